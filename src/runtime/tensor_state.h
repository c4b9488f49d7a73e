#pragma once

#include <trefoil/tensor.h>

#include "backend/device.h"
#include "runtime/access.h"

namespace trefoil {
namespace detail {

/// What a tensor and its views share.
struct Storage {
  std::shared_ptr<Device> device;
  Memory memory;
  bool is_arena = false;  ///< of a network, whose kernels have its addresses built in
};

struct TensorState {
  std::shared_ptr<Storage> storage;
  TensorInfo info;
  std::size_t offset = 0;
  bool is_view = false;
  /// The operator whose packed weights this tensor holds, when it serves as a persistent workspace.
  std::weak_ptr<const void> prepared_for;
};

}  // namespace detail

using detail::Access;

/// Only for a tensor that has memory.
Address address_of(const Tensor& tensor);

/// What decides an address's alignment: the pointer on the host, and the offset into a cl_mem.
std::size_t position(const Device& device, Address address);
/// Whether two runs of bytes have one in common.
bool overlap(const Device& device, Address a, std::size_t a_bytes, Address b, std::size_t b_bytes);

/// Whether two tensors that start at these bytes of one memory may have a byte in common. Strided ones that take turns,
/// as two ranges of an image's channels do, have none.
bool elements_overlap(const TensorInfo& a, std::size_t a_start, const TensorInfo& b, std::size_t b_start);

/// Whether a tensor is there and belongs to `device`. `role` and `index` name it in the message.
Status check_owner(const char* role, std::size_t index, const Tensor* tensor, const Device& device);
/// Also whether it has memory that kernels can use.
Status check_usable(const char* role, std::size_t index, const Tensor* tensor, const Device& device);

}  // namespace trefoil
