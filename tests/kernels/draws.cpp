#include "kernels/draws.h"

#include <algorithm>
#include <limits>

#include "core/error.h"
#include "core/types.h"

namespace trefoil::test {
namespace {

enum class Spread : std::uint8_t { Everywhere, BothEnds, LowEnd, HighEnd, NearZero };

std::int32_t draw_integer(Random& random, Spread spread, IntegerRange range, std::int32_t zero_point) {
  switch (spread) {
    case Spread::Everywhere:
      return random.between(range.min, range.max);
    case Spread::BothEnds:
      return random.pick({range.min, range.max});
    case Spread::LowEnd:
      return random.one_in(32) ? range.max : range.min;
    case Spread::HighEnd:
      return random.one_in(32) ? range.min : range.max;
    default:
      return std::clamp(zero_point + random.between(-3, 3), range.min, range.max);
  }
}

}  // namespace

std::int32_t draw_channels(Random& random) {
  if (random.one_in(3)) return random.pick({4, 8, 8, 16, 16, 24, 32, 32, 48, 64, 96, 128});
  return random.between(1, random.pick({4, 20, 40, 131}));
}

Size2D draw_image_size(Random& random, std::int32_t most_pixels) {
  const std::int32_t most_side = random.pick({3, 10, 16, 30, 30});
  Size2D size{random.between(1, most_side), random.between(1, most_side)};
  // Rows go first, because kernels tile along the width.
  size.width = std::clamp(most_pixels, 1, size.width);
  size.height = std::clamp(most_pixels / size.width, 1, size.height);
  return size;
}

Shape draw_shape(Random& random, int least_rank) {
  const int rank = std::max(least_rank, random.pick({0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5, 6, 8}));
  Shape shape;
  for (int axis = 0; axis + 1 < rank; ++axis) shape.push_back(random.between(1, rank > 6 ? 2 : rank > 4 ? 3 : 7));
  if (rank > 0) shape.push_back(draw_channels(random));
  return shape;
}

Shape draw_broadcast(Random& random, const Shape& whole) {
  Shape shape;
  for (int axis = random.one_in(3) ? random.between(0, whole.rank()) : 0; axis < whole.rank(); ++axis) {
    shape.push_back(random.one_in(2) ? 1 : whole[axis]);
  }
  return shape;
}

Padding2D draw_padding(Random& random, Size2D image, Size2D reach) {
  if (random.one_in(2)) return Padding2D::same();
  Padding2D padding;
  if (random.one_in(3)) {
    padding = {reach.height / 2, reach.height / 2, reach.width / 2, reach.width / 2};
  } else if (random.one_in(2)) {
    padding = {random.between(0, reach.height - 1), random.between(0, reach.height - 1),
               random.between(0, reach.width - 1), random.between(0, reach.width - 1)};
  }
  padding.bottom = std::max(padding.bottom, reach.height - image.height - padding.top);
  padding.right = std::max(padding.right, reach.width - image.width - padding.left);
  return padding;
}

float draw_scale(Random& random, double typical) {
  const auto scale = static_cast<float>(typical) * random.power(-1, 1);
  return random.one_in(4) ? std::exp2(std::round(std::log2(scale))) : scale;
}

QuantizationInfo draw_quantization(Random& random, DataType type, double typical_scale) {
  if (!is_quantized(type)) return {};
  const float scale = draw_scale(random, typical_scale);
  if (type == DataType::QSYMM16) return {scale};
  const IntegerRange range = stored_range(type);
  const std::int32_t middle = range.min + 128;
  return {scale, random.pick({range.min, range.min, range.max, middle, middle + random.between(-40, 40),
                              middle + random.between(-40, 40), random.between(range.min, range.max)})};
}

TensorInfo draw_output(Random& random, DataType type, double typical_value) {
  const double steps = type == DataType::QSYMM16 ? 16000 : 64;
  const double misfit = random.one_in(8) ? random.power(-24, 24) : random.power(-1, 1);
  return TensorInfo(type, draw_quantization(random, type, typical_value / steps * misfit));
}

Activation draw_clamp(Random& random, const TensorInfo& output) {
  const float steps = output.data_type() == DataType::QSYMM16 ? 20000 : 100;
  const float reach = is_quantized(output.data_type()) ? steps * output.quantization().scale() : 2;
  const float lower = random.real(-reach, reach / 4);
  return random.pick({Activation{}, Activation{}, Activation{}, Activation::relu(), Activation::relu6(),
                      Activation::clamp(0, reach), Activation::clamp(lower, lower + random.real(0, reach))});
}

Operand draw_operand(Random& random, const TensorInfo& info) {
  Operand operand(info);
  const std::size_t size = operand.size();
  if (is_float(info.data_type())) {
    const float reach = random.pick({1.0F, 1.0F, 4.0F, 16.0F});
    const float most = random.one_in(8) ? 0 : reach;
    for (std::size_t i = 0; i < size; ++i) operand.set(i, random.real(-reach, most));
  } else if (info.data_type() == DataType::S64) {
    for (std::byte& byte : operand.bytes) byte = static_cast<std::byte>(random.bits());
  } else {
    const IntegerRange range = info.data_type() == DataType::QSYMM8_PER_CHANNEL ? stored_range(DataType::QASYMM8_SIGNED)
                                                                                : stored_range(info.data_type());
    const Spread spread =
        random.one_in(3)
            ? random.pick({Spread::BothEnds, Spread::LowEnd, Spread::HighEnd, Spread::NearZero, Spread::NearZero})
            : Spread::Everywhere;
    for (std::size_t i = 0; i < size; ++i) {
      operand.set(i, draw_integer(random, spread, range, info.quantization().zero_point()));
    }
  }
  return operand;
}

Operand draw_operand(Random& random, const Shape& shape, DataType type) {
  const double typical_scale = (type == DataType::QSYMM16 ? 2e-4 : 0.04) * random.power(-3, 2);
  return draw_operand(random, TensorInfo(shape, type, draw_quantization(random, type, typical_scale)));
}

void sprinkle_special_values(Random& random, Operand& operand) {
  if (!is_float(operand.info.data_type())) return;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  for (std::size_t i = 0; i < operand.size(); i += random.between(1, 16)) {
    operand.set(i, random.pick({0.0, -0.0, kInfinity, -kInfinity, kNan, 100.0, -100.0, 65504.0, -65520.0, 3e9, -3e9}));
  }
}

Moments::Moments(const Operand& operand) {
  // A sample will do, and keeps the tests quick under emulation.
  const std::size_t count = std::min<std::size_t>(operand.size(), 256);
  for (std::size_t i = 0; i < count; ++i) {
    const double value = operand.get(i) - operand.info.quantization().zero_point();
    mean += value / static_cast<double>(count);
    root_mean_square += value * value / static_cast<double>(count);
  }
  root_mean_square = std::sqrt(root_mean_square);
}

double typical_value(const Operand& operand) {
  const double step = is_quantized(operand.info.data_type()) ? operand.info.quantization().scale() : 1;
  return step * std::fmax(Moments(operand).root_mean_square, 1);
}

std::string describe(Size2D size) { return join({size.height, "x", size.width}); }

std::string describe(const Padding2D& padding) {
  return padding.is_same ? "same" : join({Dims{padding.top, padding.bottom, padding.left, padding.right}});
}

std::string describe(const Activation& activation) {
  switch (activation.kind) {
    case Activation::Kind::Clamp:
      return join({"clamp from ", activation.lower, " to ", activation.upper});
    case Activation::Kind::LeakyRelu:
      return join({"leaky ReLU with slope ", activation.slope});
    case Activation::Kind::Logistic:
      return "logistic";
    case Activation::Kind::Tanh:
      return "tanh";
    default:
      return "hard swish";
  }
}

}  // namespace trefoil::test
