#pragma once

#include <trefoil/context.h>
#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstddef>
#include <memory>

struct _cl_mem;  // NOLINT(bugprone-reserved-identifier): what OpenCL's cl_mem points to
struct AHardwareBuffer;

namespace trefoil {

namespace detail {
struct TensorState;
}

/// A pointer through which the CPU can reach a tensor's memory, starting at its first element. Destroy it before you
/// run anything that uses the tensor. It keeps the memory alive, unless that was imported, so it may outlive the tensor
/// and the context.
using Mapping = std::shared_ptr<void>;

/// A descriptor, and memory on one context once that has been allocated or imported. It is movable but not copyable.
/// Threads may share a tensor as long as they all only read it.
class TREFOIL_API Tensor {
 public:
  /// Makes a tensor with no context, on which every call fails. A moved-from tensor behaves in the same way.
  Tensor() = default;
  explicit Tensor(const Context& context, const TensorInfo& info = {});
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(Tensor&&) noexcept = default;
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;
  ~Tensor() = default;

  const TensorInfo& info() const;
  bool has_memory() const;

  /// Gives the tensor uninitialised memory of its own, unless it has memory already.
  Status allocate();
  /// Uses the caller's memory, which must be aligned for the element type and must outlive the tensor and its views.
  /// Import again between runs to swap buffers. On OpenCL, access imported memory only through `map`, `read` and
  /// `write`. Mali's driver copies it unless it consists of whole pages.
  Status import_memory(void* data, std::size_t bytes);
  /// Uses, and retains, a `cl_mem` that belongs to this tensor's OpenCL context.
  Status import_buffer(_cl_mem* buffer);
  /// These two need OpenCL and `cl_arm_import_memory`, and are `Unsupported` on a device without it. The memory must
  /// outlive the tensor and its views. A driver may refuse `map`, `read` and `write` on it.
  Status import_dma_buf(int descriptor, std::size_t bytes);
  Status import_hardware_buffer(AHardwareBuffer* buffer);
  /// Returns the tensor's `cl_mem` without retaining it. It is null on other backends, and before the tensor has
  /// memory.
  _cl_mem* buffer() const;
  /// The offset of the tensor in that buffer, in bytes. A view may start at an offset other than 0.
  std::size_t buffer_offset() const;

  /// Returns a tensor with another descriptor over the same memory, starting at `byte_offset`. The view keeps the
  /// memory alive. You may create it before the memory is allocated.
  Result<Tensor> view(const TensorInfo& info, std::size_t byte_offset = 0) const;

  /// These three wait for enqueued work. `bytes` must be `info().byte_size()`. The caller's buffer is always dense,
  /// even if the tensor has strides.
  Status read(void* destination, std::size_t bytes) const;
  Status write(const void* source, std::size_t bytes);
  Result<Mapping> map();

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::TensorState> state_;
};

using CLTensor = Tensor;

/// Describes an NCHW image as the NHWC image that layers take, or OIHW weights as OHWI, by using strides to move axis 1
/// to the end. Pass `tensor.view(as_nhwc(tensor.info()))` to a layer, which reorders the elements in its workspace.
TREFOIL_API TensorInfo as_nhwc(const TensorInfo& nchw);

}  // namespace trefoil
