// The functions for attention, rotary embedding and low-bit weights, on numbers that can be checked by hand.
#include <cmath>

#include "api/any_layer.h"

namespace trefoil::test {
namespace {

Array reals(const Shape& shape, Values values) { return {{shape, DataType::F32}, std::move(values)}; }

ANY_LAYER_ON_EACH_BACKEND(TransformerLayers);

TEST_P(TransformerLayers, LowBitWeightsHaveTheirFirstNibbleLow) {
  const Array x = reals({1, 3}, {1, 10, 100});
  const Array weights{{{2, 2}, DataType::U8}, {0xA9, 0x0B, 0x00, 0x0F}};
  const Array y = compute(op::LowBitFullyConnected{}, {x, weights, reals({2, 1}, {1, 0.5}), {}, reals({2}, {0, 4})});
  EXPECT_TRUE(is_near(y, reals({1, 2}, {321, 310})));
}

// Equal scores make each result the mean of the values that its query sees.
TEST_P(TransformerLayers, CausalAttentionSeesItsWindowOfTheLastKeys) {
  const Array query = reals({1, 2, 2, 1}, {0, 0, 0, 0});
  const Array keys = reals({1, 1, 4, 1}, {1, 2, 4, 8});
  const op::Attention windowed{0, /*is_causal=*/true, /*window=*/2};
  EXPECT_TRUE(is_near(compute(windowed, {query, keys, keys, {}}), reals({1, 2, 2, 1}, {3, 6, 3, 6})));
  const Array mask = reals({2, 4}, {0, -HUGE_VAL, -HUGE_VAL, 0, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL});
  EXPECT_TRUE(is_near(compute(op::Attention{}, {query, keys, keys, mask}), reals({1, 2, 2, 1}, {4.5, 0, 4.5, 0})));
}

TEST_P(TransformerLayers, RotaryEmbeddingTurnsPairsAndKeepsTheRest) {
  const std::vector<Array> inputs{reals({1, 1, 1, 5}, {1, 2, 3, 4, 5}), reals({2}, {0, 1}), reals({2}, {1, 0})};
  EXPECT_TRUE(is_near(compute(op::RotaryEmbedding{}, inputs), reals({1, 1, 1, 5}, {-3, 2, 1, 4, 5})));
  EXPECT_TRUE(is_near(compute(op::RotaryEmbedding{true}, inputs), reals({1, 1, 1, 5}, {-2, 1, 3, 4, 5})));
}

}  // namespace
}  // namespace trefoil::test
