// Integer products for which there is no integer kernel, computed exactly on the float ones.
//
// A float holds every whole number up to 2^24, so a sum of products of integers is exact in any order, and the same on
// every backend, as long as no partial sum can pass that. Where one could, this is long multiplication: the factors are
// split into digits, each pair of digits makes one float product, and the results are added as integers.
#include <algorithm>

#include "core/error.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {
namespace {

constexpr std::int32_t kLargestWhole = 1 << 24;

// Digits are signed, so what remains after one of at most `most` units is at most half a unit.
int digit_count(std::int32_t reach, std::int32_t most) {
  int count = 1;
  for (; reach > most; reach /= 2 * most) ++count;
  return count;
}

// Tensors that add up to the levels. Each holds multiples of some power of two, and at most `most` times that.
std::vector<ValueId> digits_of(Builder& b, const Levels& levels, std::int32_t most) {
  std::vector<ValueId> digits;
  ValueId rest = levels.id;
  for (std::int32_t reach = levels.reach; reach > most; reach /= 2 * most) {
    // Floats of this size are multiples of the digit's unit, so adding it and taking it away rounds to that.
    const ValueId large = b.scalar(0x1.8p23 * reach / most, rest);
    digits.push_back(b.minus(b.plus(rest, large), large));
    rest = b.minus(rest, digits.back());
  }
  digits.push_back(rest);
  return digits;
}

// The largest digit of the input and of the weights, for the fewest products. A tie leaves the weights more whole.
std::pair<std::int32_t, std::int32_t> digit_sizes(const Levels& input, const Levels& weights, std::int32_t depth) {
  const std::int32_t largest_product = kLargestWhole / std::max<std::int32_t>(depth, 1);
  std::pair<std::int32_t, std::int32_t> best{1, 1};
  int fewest = INT32_MAX;
  for (std::int32_t most_weight = weights.reach; most_weight >= 1; most_weight /= 2) {
    if (most_weight > largest_product) continue;
    std::int32_t most_input = input.reach;
    while (most_input > largest_product / most_weight) most_input /= 2;
    const int products = digit_count(input.reach, most_input) * digit_count(weights.reach, most_weight);
    if (products >= fewest) continue;
    fewest = products;
    best = {most_input, most_weight};
  }
  return best;
}

}  // namespace

Levels levels_of(Builder& b, ValueId quantized) {
  if (b.type(quantized) == DataType::QSYMM8_PER_CHANNEL) {
    graph::Value plain = b.graph().values[quantized];
    plain.info = {b.shape(quantized), DataType::S8};
    quantized = b.graph().add_value(std::move(plain));
  }
  const ValueId stored = b.stored_values(quantized, DataType::F32);
  const std::int32_t zero_point = b.quantization(quantized).zero_point();
  Levels levels{zero_point == 0 ? stored : b.minus(stored, b.scalar(zero_point, stored))};
  if (b.type(quantized) == DataType::QSYMM16) levels.reach = 1 << 15;
  return levels;
}

ValueId exact_sums(Builder& b, const Levels& input, const Levels& weights, std::int32_t depth,
                   const std::function<ValueId(ValueId, ValueId)>& multiply) {
  if (depth > kLargestWhole) {
    return b.fail(unsupported("the layer is too deep", "each sum has ", depth, " terms; the limit is ", kLargestWhole));
  }
  const auto [most_input, most_weight] = digit_sizes(input, weights, depth);
  const DataType type = depth > INT32_MAX / (input.reach * weights.reach) ? DataType::S64 : DataType::S32;
  const std::size_t first_node = b.graph().nodes.size();
  const std::vector<ValueId> weight_digits = digits_of(b, weights, most_weight);
  ValueId total = kNoValue;
  for (const ValueId input_digit : digits_of(b, input, most_input)) {
    for (const ValueId weight_digit : weight_digits) {
      const ValueId sums = b.convert(multiply(input_digit, weight_digit), type);
      total = total == kNoValue ? sums : b.plus(total, sums);
    }
  }
  // Winograd's transforms would make fractions.
  for (std::size_t i = first_node; i < b.graph().nodes.size(); ++i) {
    if (auto* layer = b.graph().nodes[i].operation.as<op::Convolution>()) {
      layer->method = op::Convolution::Method::Direct;
    }
  }
  return total;
}

}  // namespace trefoil::decompositions
