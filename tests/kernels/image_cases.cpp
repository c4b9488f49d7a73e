// Pooling and resizing.
#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {
namespace {

Operand draw_image(Random& random, DataType type) {
  const std::int32_t batch = random.pick({1, 1, 2, 3});
  const std::int32_t channels = draw_channels(random);
  const Size2D size = draw_image_size(random, (random.one_in(10) ? 120'000 : 12'000) / (batch * channels));
  return draw_operand(random, {batch, size.height, size.width, channels}, type);
}

}  // namespace

void draw(Random& random, DataType type, Cases<PoolPlan>& cases) {
  using Kind = op::Pooling::Kind;
  const bool is_planes = type == DataType::F32 && random.one_in(3);
  Operand input =
      is_planes ? draw_operand(random, {random.between(1, 4), random.between(1, 30), random.between(8, 90), 1}, type)
                : draw_image(random, type);
  const Size2D image{input.info.shape()[1], input.info.shape()[2]};
  op::Pooling op;
  if (random.one_in(3)) {
    const std::int32_t side = random.between(2, 3);
    const std::int32_t stride = random.pick({1, 2, 2});
    op = {Kind::Max, {side, side}, {stride, stride}};
  } else if (random.one_in(3)) {
    const bool is_real = is_float(type) && random.one_in(3);
    op = {is_real ? random.pick({Kind::Sum, Kind::L2}) : random.pick({Kind::Max, Kind::Average}),
          {random.between(1, 16), random.between(1, 24)},
          {random.pick({1, 1, 2, 9}), random.pick({1, 1, 3, 20})}};
  } else {
    op = {random.pick({Kind::Max, Kind::Average, Kind::Average}),
          {random.between(1, 5), random.between(1, 6)},
          {random.between(1, 3), random.between(1, 3)}};
  }
  if (random.one_in(6)) {
    op.window = image;
  } else {
    op.padding = draw_padding(random, image, op.window);
  }
  op.activation = draw_clamp(random, input.info);
  const std::string description =
      join({"pool of kind ", static_cast<int>(op.kind), ", ", describe(op.window), ", stride ", describe(op.stride),
            ", padding ", describe(op.padding), ", ", describe(op.activation)});
  add_case(op, {description, {std::move(input)}, {}}, cases);
}

void draw(Random& random, DataType type, Cases<ResizePlan>& cases) {
  using Interpolation = op::Scale::Interpolation;
  using Sampling = op::Scale::Sampling;
  Operand input = draw_image(random, type);
  const Shape& image = input.info.shape();
  const op::Scale op{
      random.one_in(4) ? Size2D{2 * image[1], 2 * image[2]} : draw_image_size(random, 20'000 / (image[0] * image[3])),
      random.pick({Interpolation::Nearest, Interpolation::Bilinear, Interpolation::Bilinear, Interpolation::Area}),
      random.pick({Sampling::TopLeft, Sampling::HalfPixel, Sampling::AlignCorners})};
  const std::string description = join({op.interpolation == Interpolation::Nearest ? "nearest"
                                        : op.interpolation == Interpolation::Area  ? "area"
                                                                                   : "bilinear",
                                        " resize, sampling ", static_cast<int>(op.sampling)});
  add_case(op, {description, {std::move(input)}, {}}, cases);
}

}  // namespace trefoil::test
