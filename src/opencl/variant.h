// The ways to compute a convolution or a dense layer. convolution_candidates.cpp lists them and chooses.
#pragma once

#include "opencl/epilogue.h"

namespace trefoil::opencl {

/// What one work-item computes.
struct Tile {
  std::int32_t pixels;
  std::int32_t channels;
};

/// The steps, as Work counts them, for a tile of sums that have so many terms each.
inline std::uint64_t tile_steps(Tile tile, std::uint64_t terms) {
  return terms * divide_up(tile.pixels * tile.channels, 16);
}

struct Variant {
  enum class Method { Gemm, Winograd, Depthwise, SlidingDepthwise, Clblast };

  std::string name() const;

  Method method;
  Tile tile;
  MultiplyBy multiply_by = MultiplyBy::Plain;
  bool reads_image = false;
};

/// A layer, and how to run it.
struct Job {
  OpenCLDevice& device;
  const FusedPlan& plan;
  Variant variant;
  WorkGroup work_group;
};

// gemm.cpp
/// Whether each output pixel needs only the input pixel in the same place.
bool is_pointwise(const ConvolutionPlan& plan);
Grid gemm_grid(const ConvolutionPlan& plan, Tile tile);
std::uint64_t packed_bytes(const ConvolutionPlan& plan, Tile tile);
Result<KernelPointer> make_gemm(const Job& job);

// winograd.cpp
/// The 36 products between the transforms, as one grouped pointwise layer.
ConvolutionPlan winograd_products(const ConvolutionPlan& plan);
Result<KernelPointer> make_winograd(const Job& job);

// depthwise.cpp
Grid depthwise_grid(const ConvolutionPlan& plan, Tile tile);
Result<KernelPointer> make_depthwise(const Job& job);

// clblast_convolution.cpp
Result<KernelPointer> make_clblast(const Job& job);

}  // namespace trefoil::opencl
