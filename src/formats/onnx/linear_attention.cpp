// The layers that hybrid language models have in place of attention: a short causal convolution, linear attention, and
// the gates around it. The first two are in ONNX's standard too.
#include <cmath>

#include "formats/onnx/attention.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// (input {batch, channels, tokens}, weights {channels, 1, taps}, bias, the tokens before) -> (result, the last tokens)
void causal_convolution(NodeImport& n) {
  if (n.integer("ndim", 1) != 1) return n.refuse_attribute("ndim", n.integer("ndim", 1), "1");
  for (const char* name : {"channels_last", "state_window"}) {
    if (n.flag(name)) return n.refuse_attribute(name, n.integer(name, 0), "0");
  }
  const bool has_swish = n.choice("activation", {"none", "silu", "swish"}) != "none";
  const std::int32_t dilation = n.integer("dilation", 1);
  const Dims order = channels_last(3);
  const ValueId x = n.arrange(n.operand(0), order);
  const ValueId weights = n.arrange(n.operand(1), {1, 2, 0});
  if (!n.require(n.ok() && dilation > 0 && n.dims(weights)[0] == 1 && n.dims(weights)[1].example() > 0,
                 "the weights must be {channels, 1, taps}, and the dilation positive")) {
    return;
  }
  const SymbolicShape shape = n.dims(x);
  const Dim history = (n.dims(weights)[1] - 1) * dilation;
  const ValueId joined = n.has_input(3) ? n.add(op::Concatenate{1}, {n.arrange(n.operand(3), order), x})
                                        : n.pad(x, {0, history, 0}, {0, 0, 0}, 0);
  const ValueId image = n.reshape(joined, {shape[0], 1, history + shape[1], shape[2]});
  const std::vector<ValueId> inputs{image, n.add(op::ExpandDims{0}, {weights}), n.has_input(2) ? n.input(2) : kNoValue};
  const ValueId y = n.reshape(n.add(op::DepthwiseConvolution{{}, {}, {1, dilation}}, inputs), shape);
  n.set_output({has_swish ? n.add(Activation{Activation::Kind::Swish}, {y}) : y, order});
  n.set_output({n.slice(joined, 1, shape[1], shape[1] + history), order}, 1);
}

// (query, key, value, state, the logarithm of the decay, rate) -> (result, next state)
void linear_attention(NodeImport& n) {
  if (n.flag("state_window")) return n.refuse_attribute("state_window", n.integer("state_window", 0), "0");
  n.attribute("chunk_size");  // It is only a hint.
  const std::string rule = n.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const std::int32_t heads = n.integer("kv_num_heads", 0);
  const Operand query = split_heads(n, n.real_input(0), n.integer("q_num_heads", 0));
  const ValueId value = split_heads(n, n.real_input(2), heads).id;
  const ValueId keys = n.real_input(1);
  const DataType type = n.type(n.operand(0).id);
  if (!n.require(is_float(type) && n.rank(keys) == 3, "floats, and a key of three axes, are needed")) return;
  const SymbolicShape shape = n.dims(query.id);
  const std::int32_t key_heads = n.extent(keys, 2) / std::max(n.extent(query.id, 3), 1);

  const ValueId decay = rule == "gated" || rule == "gated_delta"
                            ? split_heads(n, n.apply(Formula::Exp, {n.real_input(4)}), heads).id
                            : kNoValue;
  ValueId rate = kNoValue;
  if (rule == "delta" || rule == "gated_delta") {
    rate = n.reshape(n.broadcast(n.real_input(5), {shape[0], shape[1], heads}), {shape[0], shape[1], heads, 1});
  }
  const ValueId state =
      n.has_input(3) ? n.real_input(3) : n.broadcast(n.scalar(0, value), {shape[0], heads, shape[3], n.dims(value)[3]});
  const std::vector<ValueId> inputs{query.id, split_heads(n, keys, key_heads).id, value, decay, state, rate};
  const std::vector<ValueId> results = n.add_many(ops::LinearAttention{attention_scale(n, query)}, inputs, {{}, {}});
  if (!n.ok()) return;
  n.set_output(n.convert(merge_heads(n, {results[0], query.order}), type));
  n.set_output(n.convert(results[1], n.has_input(3) ? n.type(n.operand(3).id) : type), 1);
}

// (what decays, its bias and factor, what gives the rate) -> (the logarithm of the decay, rate)
void linear_attention_gate(NodeImport& n) {
  const ValueId x = n.real_input(0);
  const ValueId softened = n.apply(Formula::Softplus, {n.plus(x, n.real_input(1))});
  n.set_output(n.convert(n.times(softened, n.real_input(2)), n.type(n.operand(0).id)));
  if (n.wants_output(1)) n.set_output(n.add(Activation::logistic(), {n.input(3)}), 1);
}

// (input, a scale for each element of a head, gate)
void gated_rms_norm(NodeImport& n) {
  const bool is_sigmoid = n.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  const ops::Normalize op{/*centres=*/false, n.real("epsilon", 1e-5F)};
  const ValueId x = n.real_input(0);
  const ValueId scale = n.real_input(1);
  if (!n.require(
          n.rank(x) > 0 && n.rank(scale) == 1 && n.extent(scale, 0) > 0 && n.extent(x, -1) % n.extent(scale, 0) == 0,
          "the length of the scale must divide the last axis")) {
    return;
  }
  const SymbolicShape shape = n.dims(x);
  const ValueId by_heads = n.reshape(x, {shape.product() / n.dims(scale)[0], n.dims(scale)[0]});
  const ValueId normalised = n.reshape(decompositions::normalize(n, op, by_heads, {-1}, scale, kNoValue), shape);
  const ValueId gate =
      n.add(is_sigmoid ? Activation::logistic() : Activation{Activation::Kind::Swish}, {n.real_input(2)});
  n.set_output(n.convert(n.times(normalised, gate), n.type(n.operand(0).id)));
}

constexpr OperatorImport kLinearAttentionOperators[] = {
    {"CausalConvWithState", causal_convolution},
    {"LinearAttention", linear_attention},
    {"com.microsoft.CausalConvWithState", causal_convolution},
    {"com.microsoft.GatedRMSNorm", gated_rms_norm},
    {"com.microsoft.LinearAttention", linear_attention},
    {"com.microsoft.LinearAttentionGate", linear_attention_gate},
};

}  // namespace

OperatorTable linear_attention_operators() { return kLinearAttentionOperators; }

}  // namespace trefoil::onnx
