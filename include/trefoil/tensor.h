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

/// A tensor's memory as the host sees it, from its first element on. Destroy it before running anything on the tensor.
/// It may outlive the tensor and the context, as it keeps the memory alive unless that is the caller's.
using Mapping = std::shared_ptr<void>;

/// A descriptor and, once allocated or imported, memory on one context. Movable, not copyable.
/// Threads may share a tensor while all of them only read it.
class TREFOIL_API Tensor {
 public:
  /// Belongs to no context, so every call on it fails. A tensor that was moved from is the same.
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
  /// Uses the caller's memory, which must be aligned to one element and outlive the tensor and its views. Import
  /// again between runs to swap buffers. On OpenCL, reach imported host memory only through `map`, `read` and `write`.
  /// Mali copies it unless it is whole pages.
  Status import_memory(void* data, std::size_t bytes);
  /// Uses, and retains, a `cl_mem` that belongs to this tensor's OpenCL context.
  Status import_buffer(_cl_mem* buffer);
  /// These two need OpenCL and `cl_arm_import_memory`, and are `Unsupported` on a device without it. The memory must
  /// outlive the tensor and its views. A driver may refuse `map`, `read` and `write` on it.
  Status import_dma_buf(int descriptor, std::size_t bytes);
  Status import_hardware_buffer(AHardwareBuffer* buffer);
  /// The `cl_mem` under this tensor, not retained. Null on other backends or before there is memory.
  _cl_mem* buffer() const;
  /// Where in that buffer the tensor starts, in bytes. It is not 0 for some views.
  std::size_t buffer_offset() const;

  /// Another description of this tensor's memory from `byte_offset` on, which it shares and keeps alive.
  /// The memory may be allocated later.
  Result<Tensor> view(const TensorInfo& info, std::size_t byte_offset = 0) const;

  /// These three wait for enqueued work. `bytes` must be `info().byte_size()`; the caller's side is always dense.
  Status read(void* destination, std::size_t bytes) const;
  Status write(const void* source, std::size_t bytes);
  Result<Mapping> map();

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::TensorState> state_;
};

using CLTensor = Tensor;

/// Describes an NCHW image as the NHWC one that layers take, and OIHW weights as OHWI: axis 1 goes last, by strides.
/// Give a layer `tensor.view(as_nhwc(tensor.info()))`, and it reorders the elements through its workspace.
TREFOIL_API TensorInfo as_nhwc(const TensorInfo& nchw);

}  // namespace trefoil
