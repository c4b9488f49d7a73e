// What the importers and the passes build the layers of transformers from.
#pragma once

#include "graph/decompositions/builder.h"
#include "ops/transformer.h"

namespace trefoil::decompositions {

/// The steps of attention in matrix products and a softmax. All but the last are {batch, heads, queries, keys}.
struct AttentionSteps {
  ValueId scores;
  ValueId masked;  ///< after the soft cap
  ValueId weights;
  ValueId output;  ///< in the query's layout
};
AttentionSteps attention_in_parts(Builder& b, const ops::Attention& op, ValueId query, ValueId key, ValueId value,
                                  ValueId mask);

ValueId rotary_in_parts(Builder& b, const ops::RotaryEmbedding& op, ValueId input, ValueId cosines, ValueId sines);

/// An F32 mask that is 0 where `is_seen` holds, and else `hidden`.
ValueId additive_mask(Builder& b, ValueId is_seen, double hidden = -HUGE_VAL);
/// Bool {..., queries, keys}, from the S32 positions {..., queries, 1} of the queries among the keys.
ValueId causally_seen(Builder& b, ValueId positions, Dim keys, std::int32_t window);

/// A cache {batch, ...} with the `updates` along `axis` written at S32 or S64 `positions` {batch, count}.
ValueId write_tokens(Builder& b, ValueId cache, ValueId updates, ValueId positions, int axis);

/// Weights for ops::LowBitFullyConnected, from a constant matrix with one 8-bit integer for each. It is {outputs,
/// depth}, or else `is_transposed`. Signed levels get half their range added, which the default zero point takes off
/// again.
ValueId low_bit_weights(Builder& b, ValueId levels, std::int32_t bits, bool is_transposed);
/// U8 with each byte of the last axis split into its numbers of 2, 4 or 8 bits, the lowest first.
ValueId split_bytes(Builder& b, ValueId bytes, std::int32_t bits);

}  // namespace trefoil::decompositions
