// The host's side of cl_kernels/common/epilogue.cl and combine.cl. The structs have twins there.
#pragma once

#include "opencl/launch.h"
#include "ops/chained_convolution.h"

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
  explicit Epilogue(const ChainedPlan& plan);

  cl_int input_zero_point;
  cl_int weight_zero_point;
  cl_int channels;
  cl_int bias_bytes;
  cl_int wide_sums;
  OutputStage stage;
  cl_int addend_channels;
  cl_int has_slopes;
  Binary add;
  Binary prelu;
};

/// The table that follows an Epilogue among a kernel's constants.
std::vector<cl_int> factor_table(const ConvolutionPlan& plan);

/// A program that ends in the plan's epilogue, with vectors of so many lanes.
ProgramSource with_epilogue(const Source& source, const ChainedPlan& plan, std::int32_t lanes);

/// Enqueues a kernel whose tensors are `leading` and then the epilogue's.
template <class... Addresses>
Status enqueue_with_epilogue(const Launch& launch, const Arguments& arguments, Addresses... leading) {
  return launch.enqueue(arguments,
                        {leading..., arguments.input(2), arguments.input(3), arguments.input(4), arguments.output(0)});
}

}  // namespace trefoil::opencl
