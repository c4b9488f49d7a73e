// The random parts that layers are put together from. Each favours the values at which kernels change course.
#pragma once

#include <trefoil/ops.h>

#include <string>

#include "kernels/operand.h"
#include "kernels/random.h"

namespace trefoil::test {

/// From 1 to about 130, and often a whole number of vectors.
std::int32_t draw_channels(Random& random);
/// From 1x1 to 30x30, with no more than `most_pixels`.
Size2D draw_image_size(Random& random, std::int32_t most_pixels);
/// Of rank `least_rank` to 8, with a longer last axis and a few thousand elements at most.
Shape draw_shape(Random& random, int least_rank = 0);
/// A shape that broadcasts to `whole`.
Shape draw_broadcast(Random& random, const Shape& whole);

/// None, same, or explicit with less than the window's reach on each side. The window fits the padded image.
Padding2D draw_padding(Random& random, Size2D image, Size2D reach);

/// Near `typical`. Often a power of two, because those make ties to round.
float draw_scale(Random& random, double typical);
/// Nothing for a type that is not quantised.
QuantizationInfo draw_quantization(Random& random, DataType type, double typical_scale = 0.02);
/// An output whose range usually suits real values of the given size, and now and then is far off either way.
TensorInfo draw_output(Random& random, DataType type, double typical_value);
/// No bounds, ReLU, ReLU6, or bounds that cut into the output's range.
Activation draw_clamp(Random& random, const TensorInfo& output);

/// Floats of either sign; integers from all over the range, from its two ends, or from near the zero point.
Operand draw_operand(Random& random, const TensorInfo& info);
Operand draw_operand(Random& random, const Shape& shape, DataType type);
/// Turns some elements of a float operand into zeros, infinities, NaN and very large numbers.
void sprinkle_special_values(Random& random, Operand& operand);

/// Of an operand's stored values less its zero point.
struct Moments {
  explicit Moments(const Operand& operand);

  double mean = 0;
  double root_mean_square = 0;
};
/// The size of an operand's real values, and never less than one step.
double typical_value(const Operand& operand);

std::string describe(Size2D size);
std::string describe(const Padding2D& padding);
std::string describe(const Activation& activation);

}  // namespace trefoil::test
