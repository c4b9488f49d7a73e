// What the kernels that pack weights have in common.
#pragma once

#include "cpu/cpu_device.h"
#include "ops/weight_formats.h"

namespace trefoil::cpu {

/// The unpacked inputs. All but the first may be null.
struct Weights {
  const std::byte* filter;
  const std::byte* bias;
  const std::byte* slopes;
  const std::byte* scales = nullptr;  ///< only if the kernel is dynamic
};

/// What one channel's 8-bit weights add up to, less their zero point.
struct ChannelSums {
  std::int64_t plain = 0;
  std::int64_t absolute = 0;
};

/// Packs constant weights once, into the persistent workspace, and others at each run, into the temporary one.
class WeightedKernel : public Kernel {
 public:
  WorkspaceSize workspace() const final;
  bool packs(size_t input) const final;
  Status prepare(const Arguments& arguments) const final;
  Status run(const Arguments& arguments) const final;

 protected:
  WeightedKernel(const std::string& name, const CpuDevice& device, const ConvolutionPlan& plan);

  virtual void pack(const Weights& weights, std::byte* packed) const = 0;
  virtual void compute(const Arguments& arguments, const std::byte* packed) const = 0;

  static constexpr size_t kMostHeaderChannels = 64;

  size_t header_bytes(size_t width, const simd::RequantizerFormat& format) const;
  /// Writes the header of `width` channels, of which the `count` from `first` on exist. 8-bit inputs reach the
  /// micro-kernel with `input_zero_point` still in them, which the bias makes up for.
  void pack_header(const Weights& weights, size_t first, size_t count, size_t width,
                   const simd::RequantizerFormat& format, const ChannelSums* sums, std::int32_t input_zero_point,
                   std::byte* header) const;

  const CpuDevice& device_;
  const ConvolutionPlan plan_;
  const WeightFormat& format_;
  const size_t size_;  ///< of an output element
  const simd::Epilogue epilogue_;
  /// The constructor of each kind of kernel sets these two.
  WorkspaceLayout layout_;
  size_t packed_bytes_ = 0;
  /// Whether it is the product of a DynamicKernel, which learns its input's scale and zero point only when it runs.
  bool is_dynamic_ = false;
};

}  // namespace trefoil::cpu
