// Writes the constants of the tuned kernels, as src/micro/kernels/packing.h lays them out.
#pragma once

#include <vector>

#include "micro/kernels/packing.h"
#include "ops/recurrent_plans.h"

namespace trefoil::codegen {

/// A layer's constants as the model has them. `bias` may be null.
struct Weights {
  const void* values;
  const void* bias;
};

struct Packed {
  std::vector<std::int32_t> words;  ///< for a float layer, the bits of floats
  std::int32_t weight_bits = 8;
};

/// `layout` is the one for the plan's type. int8 weights that all fit four bits are stored so.
Packed pack_convolution(const micro::Layout& layout, const ConvolutionPlan& plan, const Weights& weights);
Packed pack_wide_convolution(const micro::Layout& layout, const ConvolutionPlan& plan, const Weights& weights);
Packed pack_depthwise(const micro::Layout& layout, const ConvolutionPlan& plan, const Weights& weights);

Packed pack_recurrent(const micro::Layout& layout, const RecurrentPlan& plan, const Weights& weights,
                      const std::int8_t* recurrent_weights);
Packed pack_features(const micro::Layout& layout, const SvdfPlan& plan, const std::int8_t* weights);

/// Of the factors that are not zero.
std::int32_t largest_exponent(const ConvolutionPlan& plan);

/// Whether these weights and their bias keep every sum of int16 inputs within 32 bits.
bool int16_sums_fit(const ConvolutionPlan& plan, const Weights& weights);

}  // namespace trefoil::codegen
