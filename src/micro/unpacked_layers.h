// Tuned int8 layers for models that are built by hand. Unlike those of a compiled model, they read the weights as the
// app stores them, so these stay in flash. They need about 3 KB of stack, and nothing in the arena but their factors.
#pragma once

#include "ops/plans.h"

namespace trefoil::micro::detail {

/// By output channel. A Multiplier is in two arrays here, which saves three bytes of RAM for each.
struct ChannelFactors {
  const std::int32_t* mantissas;
  const std::int8_t* exponents;
  const std::int32_t* bias;  ///< may be null
};

bool has_unpacked_kernel(const ConvolutionPlan& plan);
/// Whether that kernel may write its output over its input.
bool works_in_place(const ConvolutionPlan& plan);
void run_unpacked(const ConvolutionPlan& plan, const std::int8_t* input, const std::int8_t* weights,
                  const ChannelFactors& factors, std::int8_t* output);
/// The tensors are aligned to four bytes.
void run_unpacked(const PoolPlan& plan, const std::int8_t* input, std::int8_t* output);

/// For Add2D with a leak or slopes.
bool has_unpacked_kernel(const BinaryPlan& plan);
void run_unpacked(const BinaryPlan& plan, const std::int8_t* a, const std::int8_t* b, const std::int8_t* slopes,
                  std::int8_t* output);

}  // namespace trefoil::micro::detail
