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
  /// A network's input or output takes memory whatever its shape is at the moment. A state takes none, as the network
  /// moves it.
  enum class Role : std::uint8_t { Plain, Port, State } role = Role::Plain;
  bool is_imported = false;
  /// What import_memory was given. On OpenCL each import is a cl_mem of its own, and only this shows that two overlap.
  std::uintptr_t imported_address = 0;
};

struct TensorState {
  std::shared_ptr<Storage> storage;
  TensorInfo info;
  std::size_t offset = 0;
  bool is_view = false;
};

}  // namespace detail

using detail::Access;

/// Only for a tensor that has memory.
Address address_of(const Tensor& tensor);

/// Whether a tensor is there and belongs to `device`. `role` and `index` name it in the message.
Status check_owner(const char* role, std::size_t index, const Tensor* tensor, const Device& device);
/// Also whether it has memory that kernels can use.
Status check_usable(const char* role, std::size_t index, const Tensor* tensor, const Device& device);

}  // namespace trefoil
