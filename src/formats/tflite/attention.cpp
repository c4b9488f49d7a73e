#include "formats/tflite/attention.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/composition.h"
#include "formats/tflite/flex_map.h"
#include "graph/decompositions/transformer.h"
#include "ops/checks.h"

namespace trefoil::tflite {
namespace {

Result<ops::Attention> read_attention(const FileNode& node, std::int32_t depth) {
  TREFOIL_LET(attributes, node.custom_options.empty() ? NumberMap() : read_flex_numbers(node.custom_options, NAN));
  const bool is_transposed = node.custom_name == kTransposedAttentionName;
  const bool has_mask = node.inputs.size() > 3 && node.inputs[3] != kNoValue;
  ops::Attention op;
  op.scale = is_transposed ? 1 : 1 / std::sqrt(static_cast<float>(std::max(depth, 1)));
  op.zeroes_hidden_rows = false;
  std::fill_n(op.has_tokens_first, 3, !is_transposed);
  for (const auto& [name, value] : attributes) {
    // These only repeat what the layout and the mask say, or advise a GPU.
    const bool changes_nothing =
        (is_transposed && ((name == "k_ts_idx" && value == 2) || (name == "v_ts_idx" && value == 3))) ||
        (name == "is_causal" && (has_mask || value == 0)) || name == "from_cache_update";
    if (name == "scale") {
      op.scale = static_cast<float>(value);
    } else if (name == "logit_cap" || name == "softcap") {
      op.soft_cap = static_cast<float>(value);
    } else if (!changes_nothing) {
      return unsupported("unsupported attribute", name, " is ", value);
    }
  }
  return op;
}

}  // namespace

bool is_whole_attention(const FileNode& composite, const Subgraph& graph) {
  const bool is_transposed = composite.custom_name == kTransposedAttentionName;
  const std::vector<ValueId>& ids = composite.inputs;
  // Without a mask, some decompositions are causal and some are not. A fifth input tells a delegate how much of a cache
  // is in use, which the mask says too.
  if ((!is_transposed && composite.custom_name != kAttentionName) || ids.size() < 4 ||
      ids.size() > (is_transposed ? 5 : 4) || std::count(ids.begin(), ids.end(), kNoValue) > 0 ||
      composite.outputs.size() != 1 || (ids.size() == 5 && graph.tensors[ids[4]].info.data_type() != DataType::S32)) {
    return false;
  }
  const auto declared = [&](std::size_t index) -> const TensorInfo& { return graph.tensors[ids[index]].info; };
  Shape shape = declared(2).shape();
  if (is_transposed && shape.rank() == 4) std::swap(shape[2], shape[3]);
  const TensorInfo value(shape, declared(2).data_type());
  const TensorInfo mask(declared(3).shape(),
                        declared(3).data_type() == DataType::Bool ? DataType::F32 : declared(3).data_type());
  const Result<ops::Attention> op = read_attention(composite, ops::last_extent(declared(0).shape()));
  const TensorInfo& wanted = graph.tensors[composite.outputs[0]].info;
  TensorInfo output;
  return op.ok() && ops::infer(*op, {&declared(0), &declared(1), &value, &mask}, output).ok() &&
         output.shape() == wanted.shape() && wanted.data_type() == DataType::F32;
}

Status attend(NodeImport& node) {
  // It absorbs any score, so a query that sees no key weighs all alike, as it does where the scores are replaced.
  constexpr double kHidden = AttentionPlan::kHidingMask;
  if (node.stored().code == schema::kCustomOperator && node.input(4) != kNoValue) {
    return unsupported("unsupported input", "number 4, the length of the cache");
  }
  Composition b(node);
  TREFOIL_LET(op, read_attention(node.stored(), b.extent(b.input(0), -1)));
  const ValueId value = op.has_tokens_first[2] ? b.input(2) : b.permute(b.input(2), {0, 1, 3, 2});
  const ValueId mask =
      b.type(b.input(3)) == DataType::Bool ? decompositions::additive_mask(b, b.input(3), kHidden) : b.input(3);
  return b.finish_all({b.add(op, {b.input(0), b.input(1), value, mask})});
}

}  // namespace trefoil::tflite
