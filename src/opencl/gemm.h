#pragma once

#include <optional>

#include "opencl/variant.h"

namespace trefoil::opencl {

/// The two launches behind a convolution: cl_kernels/pack.cl, and gemm.cl, gemm_local.cl or gemm_mmul.cl.
class Gemm {
 public:
  /// With `transforms_weights` the job is winograd_products, and its weights are still the 3x3 ones.
  static Result<Gemm> make(const Job& job, bool transforms_weights);

  std::size_t packed_bytes() const { return packed_bytes_; }
  Status pack(const Arguments& arguments, Address packed) const;
  /// `arguments` has the epilogue's tensors.
  Status multiply(const Arguments& arguments, Address input, Address packed) const;

 private:
  // At the operator level the workspace is the caller's, and may lie too far into its buffer for an image.
  struct WithoutImage {
    std::function<Result<Launch>()> make;
    std::once_flag is_made{};
    std::optional<Result<Launch>> launch{};
  };

  Gemm(const Job& job, Launch pack, Launch multiply, std::size_t packed_bytes)
      : device_(&job.device),
        epilogue_(job.plan),
        pack_(std::move(pack)),
        multiply_(std::move(multiply)),
        packed_bytes_(packed_bytes) {}

  /// The launch that can read these weights, and what it takes for them.
  Result<std::pair<const Launch*, Address>> reader_of(Address packed) const;

  OpenCLDevice* device_;
  EpilogueInputs epilogue_;
  Launch pack_;
  Launch multiply_;
  std::size_t packed_bytes_;
  std::size_t input_image_bytes_ = 0;            ///< the input's size if `multiply_` reads it as an image too
  std::shared_ptr<WithoutImage> without_image_;  ///< null unless `multiply_` reads an image
};

/// The words between the packed weights of two groups, of two rows, and of two vectors of channels.
cl_uint4 packed_strides(const ConvolutionPlan& plan, Tile tile);

}  // namespace trefoil::opencl
