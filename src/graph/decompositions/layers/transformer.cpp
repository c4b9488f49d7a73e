// The public forms of ops/transformer.h, which take any float type.
#include "ops/transformer.h"

#include <cmath>

#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

ValueId as_f32_of_rank_4(Builder& b, ValueId id, const Call& in) {
  if (id == kNoValue) return id;
  SymbolicShape shape = b.dims(id);
  while (shape.rank() < 4) shape.insert(shape.begin(), 1);
  return b.reshape(as_f32(b, id, in), shape);
}

ValueId expand(Builder& b, const op::LowBitFullyConnected& op, const Call& in) {
  const std::vector<ValueId> inputs{as_f32(b, in[0], in), in[1], as_f32(b, in[2], in), in[3], as_f32(b, in[4], in)};
  const InputPrecision precision = op.may_quantize_input ? InputPrecision::Int8 : InputPrecision::Float;
  return as_input(b, b.add(ops::LowBitFullyConnected{op.bits, op.block_size, precision}, inputs), in);
}

ValueId expand(Builder& b, const op::Attention& op, const Call& in) {
  const auto depth = static_cast<float>(std::max(ops::last_extent(b.shape(in[0])), 1));
  const ops::Attention whole{op.scale != 0 ? op.scale : 1 / std::sqrt(depth), op.is_causal, op.window, op.soft_cap};
  const std::vector<ValueId> inputs{as_f32(b, in[0], in), as_f32(b, in[1], in), as_f32(b, in[2], in),
                                    as_f32_of_rank_4(b, in[3], in)};
  return as_input(b, b.add(whole, inputs), in);
}

ValueId expand(Builder& b, const op::RotaryEmbedding& op, const Call& in) {
  const std::vector<ValueId> inputs{as_f32(b, in[0], in), as_f32_of_rank_4(b, in[1], in),
                                    as_f32_of_rank_4(b, in[2], in)};
  return as_input(b, b.add(ops::RotaryEmbedding{op.is_interleaved}, inputs), in);
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {

TREFOIL_DECOMPOSED(Attention, 3)
TREFOIL_DECOMPOSED(LowBitFullyConnected, 3)
TREFOIL_DECOMPOSED(RotaryEmbedding, 3)

const decompositions::Definition* decompositions::tunable_definition(const graph::Operation& operation) {
  if (operation.as<op::Attention>() != nullptr) return &kAttentionDefinition;
  return operation.as<op::LowBitFullyConnected>() != nullptr ? &kLowBitFullyConnectedDefinition : nullptr;
}

}  // namespace trefoil
