// The ways to compute a convolution or a dense layer. convolution_candidates.cpp lists them and chooses.
#pragma once

#include "opencl/epilogue.h"

namespace trefoil::opencl {

/// What one work-item computes.
struct Tile {
  std::int32_t pixels;
  std::int32_t channels;
};

/// A product's kernel keeps a tile of 8 channels as two vectors, so that its epilogue needs only the registers of one.
inline std::int32_t lanes_of(Tile tile) { return tile.channels == kMostLanes ? kMostLanes : kLanes; }

/// The steps, as Work counts them, for a tile of sums that have so many terms each.
inline std::uint64_t tile_steps(Tile tile, std::uint64_t terms) {
  return terms * divide_up(tile.pixels * tile.channels, 16);
}

struct Variant {
  enum class Method { Gemm, Winograd, Depthwise, SlidingDepthwise, Clblast };
  /// How a product's work-items get their pixels. `Aligned` and `Image` are for pixels of whole words or texels.
  enum class Loads { Unaligned, Aligned, Image, Local };

  std::string name() const;
  /// Whether its work-items share operands, which needs a pointwise layer and one shape of work-group.
  bool is_cooperative() const { return loads == Loads::Local || multiply_by == MultiplyBy::ArmMatrix; }

  Method method;
  Tile tile;
  MultiplyBy multiply_by = MultiplyBy::Plain;
  bool reads_image = false;  ///< for the weights
  Loads loads = Loads::Unaligned;
};

/// A layer, and how to run it.
struct Job {
  OpenCLDevice& device;
  const FusedPlan& plan;
  Variant variant;
  WorkGroup work_group;
};

// gemm.cpp
/// Whether the kernel takes all the pixels as one row, with no window.
bool is_one_row(const ConvolutionPlan& plan, Tile tile);
Grid gemm_grid(const ConvolutionPlan& plan, Tile tile);
WorkGroup cooperative_work_group(const Variant& variant);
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
