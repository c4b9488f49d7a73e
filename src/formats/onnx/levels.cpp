#include "formats/onnx/levels.h"

#include <algorithm>
#include <cmath>

#include "backend/tables.h"
#include "core/error.h"

namespace trefoil::onnx {
namespace {

using decompositions::Builder;

constexpr std::int32_t kMostLevels = 256;

// Tensors that add up to `levels`. Each holds multiples of some power of two, and at most `most` times that.
std::vector<ValueId> digits_of(Builder& b, ValueId levels, std::int32_t most) {
  std::vector<ValueId> digits;
  for (std::int32_t reach = kMostLevels; reach > most; reach /= 2 * most) {
    // Floats of this size are multiples of the digit's unit, so adding it and taking it away rounds to that.
    const ValueId large = b.scalar(0x1.8p23 * reach / most, levels);
    digits.push_back(b.minus(b.plus(levels, large), large));
    levels = b.minus(levels, digits.back());
  }
  digits.push_back(levels);
  return digits;
}

// Where each row of the result, and then each column, lies in an image of that type.
std::vector<ResizeSample> samples_for(const op::Scale& scale, const Shape& image, DataType type) {
  const TensorInfo info(image, type);
  return make_table(ops::lower(scale, {&info}, info));
}

}  // namespace

bool integer_bilinear_drifts(const op::Scale& scale, const Shape& image) {
  // Between the least and the greatest level, this moves the result by a sixteenth of a step.
  constexpr float kMostDrift = 0x1p-12F;
  const std::vector<ResizeSample> real = samples_for(scale, image, DataType::F32);
  const std::vector<ResizeSample> coarse = samples_for(scale, image, DataType::QASYMM8_SIGNED);
  return !std::equal(real.begin(), real.end(), coarse.begin(), [](const ResizeSample& a, const ResizeSample& b) {
    return std::abs(static_cast<float>(a.low - b.low) + a.fraction - b.fraction) <= kMostDrift;
  });
}

ValueId levels_of(Builder& b, ValueId quantized) {
  if (b.type(quantized) == DataType::QSYMM8_PER_CHANNEL) {
    graph::Value plain = b.graph().values[quantized];
    plain.info = {b.shape(quantized), DataType::S8};
    quantized = b.graph().add_value(std::move(plain));
  }
  const ValueId stored = b.stored_values(quantized, DataType::F32);
  const std::int32_t zero_point = b.info(quantized).quantization().zero_point();
  return zero_point == 0 ? stored : b.minus(stored, b.scalar(zero_point, stored));
}

// A float holds whole numbers up to 2^24. Where a sum could be larger, the factors are split into shorter digits.
ValueId exact_sums(Builder& b, ValueId input, ValueId weights, std::int32_t depth,
                   const std::function<ValueId(ValueId, ValueId)>& multiply) {
  constexpr std::int32_t kLargestWhole = 1 << 24;
  if (depth > kLargestWhole) {
    return b.fail(unsupported("the layer is too deep", "each sum has ", depth, " terms; the limit is ", kLargestWhole));
  }
  std::int32_t most_input = kMostLevels;
  std::int32_t most_weight = kMostLevels;
  // Two digits of the input do for most layers, and leave the weights whole.
  while (depth > kLargestWhole / (most_input * most_weight)) {
    (most_input > 16 || most_input >= most_weight ? most_input : most_weight) /= 2;
  }
  const DataType type = depth > INT32_MAX / (kMostLevels * kMostLevels) ? DataType::S64 : DataType::S32;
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

ValueId real_average(Builder& b, op::Pooling pooling, ValueId image) {
  pooling.kind = op::Pooling::Kind::Sum;
  const Shape shape = b.shape(image);
  const ValueId levels = levels_of(b, image);
  const ValueId counts = b.add(pooling, {b.broadcast(b.scalar(1, levels), {1, shape[1], shape[2], 1})});
  return b.times(b.add(pooling, {levels}), b.over(b.scalar(b.info(image).quantization().scale(), levels), counts));
}

// The kernel for floats may fuse a product with a sum, which not every device does.
ValueId real_bilinear(Builder& b, const op::Scale& scale, ValueId image) {
  const std::vector<ResizeSample> samples = samples_for(scale, b.shape(image), DataType::F32);
  const ResizeSample* first = samples.data();
  ValueId real = b.convert(image, DataType::F32);
  for (const int axis : {1, 2}) {
    const std::int32_t count = axis == 1 ? scale.size.height : scale.size.width;
    std::vector<std::int32_t> lows;
    std::vector<std::int32_t> highs;
    std::vector<double> fractions;
    for (const ResizeSample& sample : Span(first, count)) {
      lows.push_back(sample.low);
      highs.push_back(sample.high);
      fractions.push_back(sample.fraction);
    }
    first += count;
    const ValueId share = b.constant({axis == 1 ? Shape{count, 1, 1} : Shape{count, 1}, DataType::F32}, fractions);
    const ValueId low = b.times(b.add(ops::Gather{axis}, {real, b.indices(lows)}), b.minus(b.scalar(1, share), share));
    real = b.plus(low, b.times(b.add(ops::Gather{axis}, {real, b.indices(highs)}), share));
  }
  return real;
}

}  // namespace trefoil::onnx
