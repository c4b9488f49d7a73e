#include "formats/onnx/levels.h"

#include <algorithm>
#include <cmath>

#include "backend/tables.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

using decompositions::Builder;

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

ValueId real_average(Builder& b, op::Pooling pooling, ValueId image) {
  pooling.kind = op::Pooling::Kind::Sum;
  const Shape shape = b.shape(image);
  const ValueId levels = decompositions::levels_of(b, image).id;
  const ValueId counts = b.add(pooling, {b.broadcast(b.scalar(1, levels), {1, shape[1], shape[2], 1})});
  return b.times(b.add(pooling, {levels}), b.over(b.scalar(b.quantization(image).scale(), levels), counts));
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
