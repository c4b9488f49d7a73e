#include <trefoil/quantize.h>

#include "core/error.h"
#include "core/guarded.h"
#include "core/types.h"
#include "formats/tflite/writer.h"
#include "graph/passes/simplify.h"
#include "quantize/conversion.h"
#include "quantize/masks.h"
#include "quantize/standard_form.h"
#include "quantize/weights.h"
#include "runtime/access.h"

namespace trefoil {
namespace {

using namespace quantization;

Status check_is_plain_float(const graph::Graph& graph) {
  if (!graph.states.empty()) return unsupported("a model that keeps state between runs cannot be quantised");
  for (const graph::Node& node : graph.nodes) {
    for (const ValueId id : {node.inputs.empty() ? kNoValue : node.inputs[0], node.outputs[0]}) {
      if (id == kNoValue || !is_quantized(graph.values[id].info.data_type())) continue;
      return invalid("the model is already quantised", "'", graph.values[id].name, "' is ", graph.values[id].info);
    }
  }
  return {};
}

Status widen_deep_layers(const graph::Graph& graph, Precisions& precisions) {
  for (const graph::Node& node : graph.nodes) {
    Precision& precision = precisions[node.outputs[0]];
    if (precision != Precision::Int8 || role_of(graph, node, precision) != Role::Weighted) continue;
    TREFOIL_LET(can_overflow, int8_sums_can_overflow(graph, node));
    if (can_overflow) precision = Precision::Int16;
  }
  return {};
}

// An integer addition keeps only a few bits below the step of its coarser input, and LiteRT aborts on a finer result.
bool has_scales_far_apart(const graph::Node& node, const std::vector<Observation>& seen) {
  constexpr float kMostRatio = 1 << 10;
  if (!adds_or_subtracts(node.operation)) return false;
  const float result = seen[node.outputs[0]].clipped.magnitude();
  const float inputs = std::max(seen[node.inputs[0]].whole.magnitude(), seen[node.inputs[1]].whole.magnitude());
  return inputs > kMostRatio * (result > 0 ? result : 1);
}

// An integer softmax has a fixed step. A row whose peak is below that rounds to nothing, and LiteRT may abort on it.
bool is_too_flat(const graph::Node& node, const std::vector<Observation>& seen, Precision precision) {
  const float step = precision == Precision::Int8 ? 0x1p-8F : 0x1p-15F;
  return node.operation.as<op::Softmax>() != nullptr && seen[node.outputs[0]].least_peak < step;
}

// TFLite's integer kernel rounds the distance between its samples to 10 bits, and the error adds up along an axis.
bool resize_would_drift(const graph::Graph& graph, const graph::Node& node) {
  constexpr double kMostPixels = 1.0 / 32;
  const auto* scale = node.operation.as<op::Scale>();
  if (scale == nullptr || scale->interpolation != op::Scale::Interpolation::Bilinear) return false;
  const int corners = scale->sampling == op::Scale::Sampling::AlignCorners ? 1 : 0;
  const auto drift = [&](int axis) {
    const double from = graph.values[node.inputs[0]].info.shape()[axis] - corners;
    const double to = graph.values[node.outputs[0]].info.shape()[axis] - corners;
    return to > 0 ? std::abs(std::round(from / to * 0x1p10) * 0x1p-10 * to - from) : 0;
  };
  return std::max(drift(1), drift(2)) > kMostPixels;
}

std::vector<QuantizedModel::Layer> describe(const graph::Graph& floats, const graph::Graph& integers,
                                            const Precisions& precisions, const Precisions& chosen, Precision usual,
                                            const std::vector<Observation>& seen) {
  std::vector<QuantizedModel::Layer> layers;
  for (const graph::Node& node : floats.nodes) {
    const ValueId id = node.outputs[0];
    const Role role = role_of(floats, node, chosen[id]);
    const char* note = seen[id].saturates && precisions[id] != Precision::Float ? "saturates its mask" : "";
    if (precisions[id] != usual && floats.values[id].info.data_type() == DataType::F32) {
      note = precisions[id] == chosen[id]          ? "as asked"
             : role == Role::FloatOnly             ? "has no integer form"
             : seen[id].makes_mask                 ? "makes a mask"
             : seen[id].reads_mask                 ? "keeps a mask"
             : is_too_flat(node, seen, chosen[id]) ? "would round to 0"
             : resize_would_drift(floats, node)    ? "would drift"
             : has_scales_far_apart(node, seen)    ? "has scales too far apart"
             : role == Role::Weighted              ? "could overflow"
                                                   : "like its neighbours";
    }
    layers.push_back({floats.values[id].name, node.operation.name(), integers.values[id].info, note});
  }
  return layers;
}

}  // namespace

Result<QuantizedModel> quantize_model(const Context& context, const Model& model, const Samples& samples,
                                      const QuantizeOptions& options) {
  return guarded([&]() -> Result<QuantizedModel> {
    TREFOIL_TRY(check_samples(samples));
    if (!(options.percentile > 50 && options.percentile <= 100)) {
      return invalid("the percentile is out of range", "got ", options.percentile, "; accepted: above 50, up to 100");
    }
    TREFOIL_LET(floats, import_with_shapes(model, options.input_shapes));
    TREFOIL_TRY(check_is_plain_float(floats));
    // In the order of compare_layers, so that its names are good here.
    const graph::Graph imported = floats;
    graph::simplify(floats);
    make_names_unique(floats);
    TREFOIL_LET(chosen, chosen_precisions({floats.values, imported.nodes, {}, {}, {}, {}}, options));
    TREFOIL_TRY(put_in_standard_form(floats, chosen));
    make_names_unique(floats);
    TREFOIL_TRY(tflite::check_writable(floats));

    TREFOIL_LET(seen, calibrate(context, floats, samples, options));
    Precisions precisions = chosen;
    saturate_masks(floats, seen, precisions);
    keep_other_masks_in_float(floats, seen, precisions);
    TREFOIL_TRY(widen_deep_layers(floats, precisions));
    for (const graph::Node& node : floats.nodes) {
      Precision& precision = precisions[node.outputs[0]];
      if (has_scales_far_apart(node, seen) || is_too_flat(node, seen, precision) || resize_would_drift(floats, node)) {
        precision = Precision::Float;
      }
    }
    widen_where_needed(floats, precisions);
    TREFOIL_LET(integers, convert_to_integers(context, floats, precisions, seen, options));
    make_names_unique(integers);
    TREFOIL_LET(file, tflite::write(integers, detail::Access::source(model)));
    TREFOIL_LET(written, Model::from_memory(file.data(), file.size(), floats.budget.limits()));
    TREFOIL_TRY(within("the quantised model would not run", Network::validate(written)));
    return QuantizedModel{std::move(file),
                          describe(floats, integers, precisions, chosen, precision_of(options.scheme), seen)};
  });
}

}  // namespace trefoil
