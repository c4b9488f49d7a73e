// Some of an image's channels are not one run of bytes, but with the strides of the whole they can still lie in it.
//
//   a = Convolution(x)           writes every pixel of `a` straight into `y`
//   y = Concatenate(a, b)        copies only `b`
//
//   q = StridedSlice(qkv)        has nothing to do
//   z = Attention(q, k, v)       reads `q` inside `qkv`
//
// This is for fixed shapes, as a value's place in its block is a plain number.
#include "graph/passes/strided_views.h"

#include "core/types.h"
#include "graph/dataflow.h"
#include "graph/passes/append_in_place.h"
#include "ops/checks.h"

namespace trefoil::graph {
namespace {

bool is_fixed_and_dense(const Value& value) {
  return value.open_shape.empty() && value.strides.empty() && !value.contents && value.info.element_count() > 0;
}

// Rows that share most of their cache lines with others are slow to read or write by themselves.
bool has_long_rows(const Value& value) {
  constexpr std::size_t kLeastRowBytes = 32;
  return ops::last_extent(value.info.shape()) * element_size(value.info.data_type()) >= kLeastRowBytes;
}

// Any other concatenation either is runs of bytes, which MemoryPlan shares as they are, or is rare.
bool joins_channels(const Graph& graph, const Node& node) {
  const auto* joined = node.operation.as<op::Concatenate>();
  if (joined == nullptr || !is_fixed_and_dense(graph.values[node.outputs[0]])) return false;
  const Shape& shape = graph.values[node.outputs[0]].info.shape();
  return ops::wrap_axis(joined->axis, shape.rank()) == shape.rank() - 1 && product(shape) > ops::last_extent(shape);
}

bool writes_any_stride(const Operation& operation) {
  return operation.as<ops::FusedLayer>() != nullptr ||
         (operation.has(ops::kHasWeights) && operation.as<op::DepthwiseConvolution>() == nullptr);
}

void place_parts(Graph& graph, const Dataflow& flow, const Node& node) {
  const TensorInfo& whole = graph.values[node.outputs[0]].info;
  // Most cores compute halves as floats, and converting them a pixel at a time costs more than the copy that it saves.
  if (is_narrow_float(whole.data_type())) return;
  for (const ValueId id : node.inputs) {
    Value& part = graph.values[id];
    const Node* producer = flow.private_producer(id);
    if (producer != nullptr && writes_any_stride(producer->operation) && is_fixed_and_dense(part) &&
        part.info.quantization() == whole.quantization() && part.info.byte_size() < whole.byte_size() &&
        has_long_rows(part)) {
      part.strides = whole.strides();
    }
  }
}

bool may_be_view(const Graph& graph, const Node& node) {
  const auto* slice = node.operation.as<op::StridedSlice>();
  if (slice == nullptr || !node.sizes.empty()) return false;
  const Value& whole = graph.values[node.inputs[0]];
  const Value& part = graph.values[node.outputs[0]];
  for (const std::int32_t step : slice->step) {
    if (step != 1) return false;
  }
  return is_fixed_and_dense(whole) && is_fixed_and_dense(part) && has_long_rows(part) &&
         !is_small_slice(part.info.byte_size(), whole.info.byte_size()) &&
         !part.info.with_strides(whole.info.strides()).is_dense();
}

}  // namespace

void make_strided_views(Graph& graph) {
  const Dataflow flow(graph);
  std::vector<bool> must_be_dense(graph.values.size());
  for (const ValueId id : graph.outputs) must_be_dense[id] = true;
  for (const Observation& observation : graph.observations) must_be_dense[observation.value] = true;
  bool has_slices = false;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Operation& operation = node->operation;
    const ValueId result = node->outputs[0];
    if (!must_be_dense[result] && may_be_view(graph, *node)) {
      graph.values[result].strides = graph.values[node->inputs[0]].info.strides();
      has_slices = true;
    }
    bool takes_strides = joins_channels(graph, *node);
    if (takes_strides) place_parts(graph, flow, *node);
    takes_strides |= operation.as<ops::Attention>() != nullptr || operation.as<op::Permute>() != nullptr ||
                     (operation.binding().sharing == Sharing::SameBytes && !must_be_dense[result]);
    for (const ValueId id : node->inputs) {
      if (id != kNoValue && !takes_strides) must_be_dense[id] = true;
    }
  }
  if (has_slices) pass_strides_on(graph);
}

}  // namespace trefoil::graph
