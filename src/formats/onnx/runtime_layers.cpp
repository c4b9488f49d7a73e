// The fused layers, other than attention, that ONNX Runtime's optimiser and its model builder write.
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

ValueId optional_real(NodeImport& n, std::size_t index) { return n.has_input(index) ? n.real_input(index) : kNoValue; }

// Over the last axis, in F32 whatever the input's type.
ValueId last_axis_norm(NodeImport& n, ValueId x, bool centres, ValueId scale, ValueId shift) {
  const ops::Normalize op{centres, n.real("epsilon", 1e-12F)};
  const ValueId real = n.convert(x, DataType::F32);
  return n.convert(decompositions::normalize(n, op, real, {-1}, scale, shift), n.type(x));
}

// (input, skip, scale, shift if it centres, bias) -> (result, -, -, the sum that was normalised)
void skip_norm(NodeImport& n, bool centres) {
  const std::size_t bias = centres ? 4 : 3;
  // The bias comes first, where it folds into the layer that made the input.
  const ValueId x = n.input(0);
  const ValueId biased = n.has_input(bias) ? n.plus(x, n.input(bias)) : x;
  const ValueId sum = n.plus(biased, n.input(1));
  const ValueId scale = optional_real(n, 2);
  n.set_output(last_axis_norm(n, sum, centres, scale, centres ? optional_real(n, 3) : kNoValue));
  n.set_output(sum, 3);
}

// (words, segments, their tables with that of positions between, scale, shift, mask, positions)
// -> (result, the length of each sequence, the sum that was normalised)
// The quantised form has no positions. After the mask come the scales of the five constants, and then their zero
// points.
void embedding_norm(NodeImport& n, bool is_quantized) {
  const ValueId words = n.input(0);
  if (is_quantized && !n.require(n.has_input(5) && n.has_input(6), "a scale and a shift are needed")) return;
  n.attribute("mask_index_type");  // It says only whether the second output is wanted.
  if (!n.require(n.rank(words) == 2, "the words must be a matrix")) return;
  const SymbolicShape shape = n.dims(words);
  const auto real = [&](std::size_t index, ValueId stored) {
    if (!is_quantized) return stored;
    const ValueId levels = n.convert(stored, DataType::F32);
    const ValueId centred = n.minus(levels, n.convert(n.input(index + 11), DataType::F32));
    return n.times(centred, n.input(index + 6));
  };
  const auto look_up = [&](std::size_t table, ValueId indices) {
    return real(table, decompositions::gather(n, n.input(table), indices, 0, 0, IndexRange::NonNegative));
  };
  ValueId sum = look_up(2, words);
  sum = n.plus(sum, look_up(3, !is_quantized && n.has_input(8) ? n.input(8) : n.count_up(DataType::S32, shape[1])));
  if (n.has_input(1)) sum = n.plus(sum, look_up(4, n.input(1)));
  const ValueId scale = real(5, optional_real(n, 5));
  n.set_output(last_axis_norm(n, sum, /*centres=*/true, scale, real(6, optional_real(n, 6))));
  n.set_output(
      n.has_input(7) ? n.reduce(Formula::Add, n.input(7), {1}, false) : n.broadcast(n.indices({0}), {shape[0]}), 1);
  n.set_output(sum, 2);
}

void biased_gelu(NodeImport& n, Formula formula) {
  const Operand x = n.operand(0);
  n.set_output(n.combine(formula, {n.has_input(1) ? n.combine(Formula::Add, {x, n.operand(1)}) : x}));
}

void quick_gelu(NodeImport& n) {
  const Operand x = n.operand(0);
  const float alpha = n.real("alpha", 1.702F);
  const ValueId steep = alpha == 1 ? x.id : n.times(x.id, n.scalar(alpha, x.id));
  n.set_output({n.times(x.id, n.add(Activation::logistic(), {steep})), x.order});
}

void scaled_matmul(NodeImport& n) {
  for (const char* name : {"transBatchA", "transBatchB"}) {
    if (n.flag(name)) return n.refuse_attribute(name, 1, "0");
  }
  const auto factor = [&](std::size_t index, const char* is_transposed) {
    const Operand x = n.operand(index);
    return n.flag(is_transposed) && x.order.rank() >= 2 ? n.plain(n.move_axis(n.in_file_order(x), -1, -2)) : x;
  };
  const Operand left = factor(0, "transA");
  const Operand y = matrix_product(n, left, factor(1, "transB"));
  const float alpha = n.real("alpha", 1);
  n.set_output({alpha == 1 ? y.id : n.times(y.id, n.scalar(alpha, y.id)), y.order});
}

// (input, weights, bias, an addend)
void fused_convolution(NodeImport& n) {
  const Operand x = n.operand(0);
  const ValueId weights = n.input(1);
  Operand y = convolution(n, x, weights, n.has_input(2) ? n.input(2) : kNoValue);
  if (n.has_input(3)) y = n.combine(Formula::Add, {y, n.operand(3)});
  FileNode activation{
      n.choice("activation", {"Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "Clip"}), {}, {}, {}};
  const char* const names[2][2] = {{"alpha", "beta"}, {"min", "max"}};
  const Attribute* parameters = n.attribute("activation_params");
  for (std::size_t i = 0; parameters != nullptr && i < std::min<std::size_t>(parameters->floats.size(), 2); ++i) {
    activation.attributes.push_back(
        {names[activation.op == "Clip" ? 1 : 0][i], {}, {parameters->floats[i]}, {}, {}, {}});
  }
  n.set_output(n.import_inner(std::move(activation), {y})[0]);
}

// The attributes of the activation have a prefix, and the others are Gemm's.
void fused_gemm(NodeImport& n) {
  constexpr std::string_view kPrefix = "activation_";
  FileNode gemm{"Gemm", {}, {}, {}};
  FileNode activation{n.choice("activation", {"Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "Elu",
                                              "Selu", "Softplus", "Softsign", "ThresholdedRelu"}),
                      {},
                      {},
                      {}};
  for (const Attribute& given : n.node().attributes) {
    if (given.name == "activation") continue;
    const bool has_prefix = given.name.rfind(kPrefix, 0) == 0;
    Attribute& copy = (has_prefix ? activation : gemm).attributes.emplace_back(given);
    n.attribute(given.name.c_str());  // The inner node checks it.
    if (has_prefix) copy.name.erase(0, kPrefix.size());
  }
  const Operand y = n.import_inner(std::move(gemm), n.inputs())[0];
  n.set_output(n.import_inner(std::move(activation), {y})[0]);
}

constexpr OperatorImport kRuntimeLayerOperators[] = {
    {"com.microsoft.BiasGelu", [](NodeImport& n) { biased_gelu(n, Formula::Gelu); }},
    {"com.microsoft.EmbedLayerNormalization", [](NodeImport& n) { embedding_norm(n, /*is_quantized=*/false); }},
    {"com.microsoft.FastGelu", [](NodeImport& n) { biased_gelu(n, Formula::GeluByTanh); }},
    {"com.microsoft.FusedConv", fused_convolution},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", scaled_matmul},
    {"com.microsoft.Gelu", [](NodeImport& n) { biased_gelu(n, Formula::Gelu); }},
    {"com.microsoft.QEmbedLayerNormalization", [](NodeImport& n) { embedding_norm(n, /*is_quantized=*/true); }},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.SkipLayerNormalization", [](NodeImport& n) { skip_norm(n, /*centres=*/true); }},
    {"com.microsoft.SkipSimplifiedLayerNormalization", [](NodeImport& n) { skip_norm(n, /*centres=*/false); }},
};

}  // namespace

OperatorTable runtime_layer_operators() { return kRuntimeLayerOperators; }

}  // namespace trefoil::onnx
