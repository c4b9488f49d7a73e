#include "core/types.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

using decompositions::Distribution;

ValueId drawn(NodeImport& n, Distribution distribution, const SymbolicShape& shape) {
  // Nodes draw different numbers, unless the file gives them the same seed.
  const std::string own = n.attribute("seed") != nullptr ? join({double{n.real("seed", 0)}}) : n.name();
  return decompositions::random_numbers(n, distribution, shape, n.options().seed, own);
}

ValueId in_result_type(NodeImport& n, ValueId numbers) {
  const DataType otherwise = n.has_input(0) ? n.type(n.operand(0).id) : DataType::F32;
  const Result<DataType> type = n.flag("dtype") ? data_type(n.integer("dtype", 0)) : otherwise;
  return n.check(type.status()) ? n.convert(numbers, *type) : kNoValue;
}

void draw_scaled(NodeImport& n, Distribution distribution, float origin, float scale) {
  const SymbolicShape shape = n.has_input(0) ? n.file_dims(n.operand(0)) : to_dims(n.list("shape"));
  const ValueId result = in_result_type(n, n.add(Activation::linear(scale, origin), {drawn(n, distribution, shape)}));
  if (n.require(is_float(n.type(result)), "the result must be of a float type")) n.set_output(result);
}

void draw_normal(NodeImport& n) { draw_scaled(n, Distribution::Normal, n.real("mean", 0), n.real("scale", 1)); }

void draw_uniform(NodeImport& n) {
  draw_scaled(n, Distribution::Uniform, n.real("low", 0), n.real("high", 1) - n.real("low", 0));
}

void draw_bernoulli(NodeImport& n) {
  const ValueId chances = n.real_input(0);
  n.set_output(in_result_type(n, n.apply(Formula::Less, {drawn(n, Distribution::Uniform, n.dims(chances)), chances})));
}

constexpr OperatorImport kRandomOperators[] = {
    {"Bernoulli", draw_bernoulli},   {"RandomNormal", draw_normal},       {"RandomNormalLike", draw_normal},
    {"RandomUniform", draw_uniform}, {"RandomUniformLike", draw_uniform},
};

}  // namespace

OperatorTable random_operators() { return kRandomOperators; }

}  // namespace trefoil::onnx
