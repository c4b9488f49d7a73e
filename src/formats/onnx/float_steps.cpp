#include "formats/onnx/float_steps.h"

#include <algorithm>

#include "core/types.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// BatchNormalization decides for itself, as it can usually be folded into weights.
constexpr std::string_view kOperatorsWithFloatSteps[] = {
    "AffineGrid",
    "Celu",
    "Col2Im",
    "DFT",
    "DeformConv",
    "GlobalLpPool",
    "GroupNormalization",
    "InstanceNormalization",
    "LRN",
    "LayerNormalization",
    "LogSoftmax",
    "LpNormalization",
    "LpPool",
    "Mean",
    "MeanVarianceNormalization",
    "RMSNormalization",
    "ReduceL2",
    "ReduceLogSum",
    "ReduceLogSumExp",
    "ReduceSumSquare",
    "SimplifiedLayerNormalization",
    "STFT",
};

bool has_float_steps(const FileNode& node, const NodeImport& n) {
  if (node.op == "Sum" || node.op == "Einsum") return node.inputs.size() > 2;
  if (node.op == "Gemm") return n.real("alpha", 1) != 1 || (n.real("beta", 1) != 1 && n.real("beta", 1) != 0);
  return std::count(std::begin(kOperatorsWithFloatSteps), std::end(kOperatorsWithFloatSteps), node.op) > 0;
}

}  // namespace

FloatSteps::FloatSteps(Workspace& workspace, const FileNode& node)
    : node_(node), n_(workspace, node, {}), first_step_(n_.next_value()) {}

Status FloatSteps::widen(std::vector<Operand>& inputs) {
  const std::size_t like_result = node_.op == "RMSNormalization" || node_.op == "SimplifiedLayerNormalization" ? 1 : 0;
  if (like_result >= inputs.size() || !is_float(n_.type(inputs[like_result].id)) || !has_float_steps(node_, n_)) {
    return {};
  }
  result_type_ = n_.type(inputs[like_result].id);
  for (Operand& x : inputs) {
    if (is_narrow_float(n_.type(x.id))) x.id = n_.convert(x.id, DataType::F32);
  }
  return n_.status();
}

Status FloatSteps::narrow(std::vector<Operand>& results) {
  if (result_type_ == DataType::Unknown || results.empty() || results[0].id == kNoValue) return {};
  results[0].id = n_.convert(results[0].id, result_type_);
  decompositions::with_float_steps(n_, first_step_, results[0].id);
  // Statistics that the model reads are results too.
  for (const Operand& result : results) {
    if (result.id >= first_step_) n_.graph().values[result.id].is_exact = false;
  }
  return n_.status();
}

}  // namespace trefoil::onnx
