// The host's side of cl_kernels/common/epilogue.cl and combine.cl, which import the structs.
#pragma once

#include "opencl/launch.h"
#include "ops/fused_layer.h"

namespace trefoil::opencl {

struct Binary {
  explicit Binary(const BinaryPlan& plan);

  cl_int kind;
  cl_int negatives;
  cl_float leak;
  cl_int zero_points[3];
  cl_int headroom;
  Multiplier input_factors[2];
  Multiplier factor;
  Multiplier negative_factor;
  WeightedSum sum;
  WeightedSum negative_sum;
  OutputStage stage;
};

struct Epilogue {
  explicit Epilogue(const FusedPlan& plan);

  cl_int input_zero_point;
  cl_int weight_zero_point;
  cl_int channels;
  cl_int bias_bytes;  ///< of one element; 0 when there is no bias
  cl_int wide_sums;
  OutputStage stage;
  cl_int addend_channels = 0;
  cl_int has_slopes;
  Binary add;
  Binary prelu;
};

/// The table that follows an Epilogue among a kernel's constants.
std::vector<cl_int> factor_table(const ConvolutionPlan& plan);

/// A program that ends in the plan's epilogue, with vectors of so many lanes.
ProgramSource with_epilogue(const Source& source, const FusedPlan& plan, std::int32_t lanes);

/// Which of a layer's inputs the epilogue reads.
struct EpilogueInputs {
  /// No layer has this input, so its address is null.
  static constexpr std::size_t kNone = UINT8_MAX;

  explicit EpilogueInputs(const FusedPlan& plan);

  /// Enqueues a kernel whose tensors are `leading` and then the epilogue's.
  template <class... Addresses>
  Status enqueue(const Launch& launch, const Arguments& arguments, Addresses... leading) const {
    return launch.enqueue(arguments, {leading..., arguments.input(2), arguments.input(addend), arguments.input(slopes),
                                      arguments.output(0)});
  }

  std::size_t addend = kNone;
  std::size_t slopes = kNone;
};

}  // namespace trefoil::opencl
