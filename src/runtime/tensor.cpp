#include <trefoil/tensor.h>

#include <algorithm>

#include "core/error.h"
#include "core/guarded.h"
#include "core/types.h"
#include "ops/ops.h"
#include "reference/reference.h"
#include "runtime/prepared_workspaces.h"
#include "runtime/tensor_state.h"

namespace trefoil {
namespace {

using detail::TensorState;
using Role = detail::Storage::Role;

Status check_described(const TensorState* state) {
  if (state == nullptr) {
    return failure(StatusCode::NotReady,
                   "the tensor is empty: it belongs to no context, or memory ran out as it was made");
  }
  if (state->storage->role != Role::Plain && !state->info.has_shape()) {
    return failure(StatusCode::NotReady, "this output's shape depends on values, and is known only after a run");
  }
  return check_descriptor("the tensor", state->info);
}

Status check_importable(const TensorState* state) {
  if (state == nullptr || state->storage->role == Role::Plain) TREFOIL_TRY(check_described(state));
  if (state->storage->role == Role::State) {
    return invalid("a tied tensor stays inside its network and cannot import memory; use write, read or map instead");
  }
  if (state->is_view) return invalid("a view has no memory of its own; allocate or import the tensor under it");
  return {};
}

bool is_aligned(const void* data, DataType type) {
  return reinterpret_cast<std::uintptr_t>(data) % element_size(type) == 0;
}

Status check_accessible(const Tensor& tensor) {
  TREFOIL_TRY(check_described(Access::state(tensor).get()));
  if (!tensor.has_memory()) return failure(StatusCode::NotReady, "the tensor is not allocated");
  // A network's tensor gets other memory as its shape changes, which may be too small for a view of the earlier one.
  const TensorState& state = *Access::state(tensor);
  if (state.offset + span_bytes(state.info) > state.storage->memory.bytes)
    return invalid("the view is larger than the memory that its tensor now has");
  return {};
}

Status check_transfer(const Tensor& tensor, const void* data, std::size_t bytes) {
  TREFOIL_TRY(check_accessible(tensor));
  if (bytes != tensor.info().byte_size()) {
    return invalid("wrong size", "got ", bytes, " bytes, but ", tensor.info(), " has ", tensor.info().byte_size());
  }
  if (data == nullptr && bytes > 0) return invalid("the pointer is null");
  if (!tensor.info().is_dense() && !is_aligned(data, tensor.info().data_type())) {
    return invalid("the pointer is not aligned to an element, as a strided tensor needs");
  }
  return {};
}

Status adopt(TensorState& state, Result<Memory> memory, bool is_imported = true) {
  if (!memory.ok()) return memory.status();
  if (memory->bytes < span_bytes(state.info)) {
    return invalid("the memory is too small", "got ", memory->bytes, " bytes, but ", state.info, " needs ",
                   span_bytes(state.info));
  }
  state.storage->memory = *std::move(memory);
  state.storage->is_imported = is_imported;
  state.storage->imported_address = 0;
  return {};
}

Result<Mapping> map_tensor(const Tensor& tensor, bool writable) {
  return guarded([&]() -> Result<Mapping> {
    const detail::Storage& storage = *Access::state(tensor)->storage;
    const Address address = address_of(tensor);
    const std::size_t bytes = span_bytes(tensor.info());
    if (bytes == 0) return Mapping();
    TREFOIL_LET(mapped, storage.device->map(address, bytes, writable));
    // A destructor cannot report, and a queue that fails here fails the next call on it too.
    Mapping mapping(mapped,
                    [storage, address](void* data) { static_cast<void>(storage.device->unmap(address, data)); });
    if (is_aligned(mapped, tensor.info().data_type())) return mapping;
    return invalid("misaligned view", "the memory under it is not aligned to its ", tensor.info().data_type());
  });
}

TensorInfo dense(const TensorInfo& info) { return info.with_strides({}); }

}  // namespace

Address address_of(const Tensor& tensor) {
  const TensorState& state = *Access::state(tensor);
  return state.storage->memory.address() + state.offset;
}

Status check_owner(const char* role, std::size_t index, const Tensor* tensor, const Device& device) {
  if (tensor == nullptr) return invalid("a tensor is missing", role, " ", index, " is null");
  const TensorState* state = Access::state(*tensor).get();
  if (state == nullptr || state->storage->device.get() != &device) {
    return invalid("foreign tensor", role, " ", index, " belongs to ", state != nullptr ? "another" : "no", " context");
  }
  return {};
}

Status check_usable(const char* role, std::size_t index, const Tensor* tensor, const Device& device) {
  TREFOIL_TRY(check_owner(role, index, tensor, device));
  if (!tensor->has_memory()) {
    return failure(StatusCode::NotReady, "a tensor has no memory", role, " ", index, " is not allocated");
  }
  if (Access::state(*tensor)->storage->role != Role::Plain) TREFOIL_TRY(check_accessible(*tensor));
  if (device.is_host() && !is_aligned(address_of(*tensor).as(), tensor->info().data_type())) {
    return invalid("misaligned view", role, " ", index, " is not aligned to its ", tensor->info().data_type());
  }
  return {};
}

Tensor::Tensor(const Context& context, const TensorInfo& info) {
  // A failure leaves the tensor empty, which every later call reports.
  static_cast<void>(guarded([&] {
    const auto storage = std::make_shared<detail::Storage>(detail::Storage{Access::device(context), {}});
    state_ = std::make_shared<TensorState>(TensorState{storage, info, 0, false});
    return Status();
  }));
}

const TensorInfo& Tensor::info() const {
  static const TensorInfo kNothing;
  return state_ ? state_->info : kNothing;
}

bool Tensor::has_memory() const { return state_ && state_->storage->memory.base.get() != nullptr; }

Status Tensor::allocate() {
  if (has_memory()) return {};
  TREFOIL_TRY(check_importable(state_.get()));
  Device& device = *state_->storage->device;
  const std::size_t bytes = span_bytes(info());
  TREFOIL_TRY(adopt(*state_, guarded([&] { return device.allocate(bytes); }), /*is_imported=*/false));
  // The allocator may have reused the address of a workspace that is gone.
  prepared_workspaces::forget_bytes(device, address_of(*this), bytes);
  return {};
}

Status Tensor::import_memory(void* data, std::size_t bytes) {
  TREFOIL_TRY(check_importable(state_.get()));
  if (info().element_count() == 0 && (state_->storage->role == Role::Plain || data == nullptr)) return allocate();
  if (data == nullptr) return invalid("the pointer is null");
  if (!is_aligned(data, info().data_type())) {
    return invalid("misaligned memory", info().data_type(), " needs a multiple of ", element_size(info().data_type()));
  }
  TREFOIL_TRY(adopt(*state_, guarded([&] { return state_->storage->device->import_memory(data, bytes); })));
  state_->storage->imported_address = reinterpret_cast<std::uintptr_t>(data);
  return {};
}

Status Tensor::import_buffer(_cl_mem* buffer) {
  TREFOIL_TRY(check_importable(state_.get()));
  if (buffer == nullptr) return invalid("the cl_mem is null");
  return adopt(*state_, guarded([&] { return state_->storage->device->import_buffer(buffer); }));
}

Status Tensor::import_dma_buf(int descriptor, std::size_t bytes) {
  TREFOIL_TRY(check_importable(state_.get()));
  if (descriptor < 0) return invalid("not a file descriptor", "got ", descriptor);
  return adopt(*state_, guarded([&] { return state_->storage->device->import_dma_buf(descriptor, bytes); }));
}

Status Tensor::import_hardware_buffer(AHardwareBuffer* buffer) {
  TREFOIL_TRY(check_importable(state_.get()));
  if (buffer == nullptr) return invalid("the AHardwareBuffer is null");
  return adopt(*state_, guarded([&] { return state_->storage->device->import_hardware_buffer(buffer); }));
}

std::size_t Tensor::buffer_offset() const { return state_ ? state_->offset : 0; }

_cl_mem* Tensor::buffer() const {
  return has_memory() && !state_->storage->device->is_host() ? static_cast<_cl_mem*>(address_of(*this).base) : nullptr;
}

Result<Tensor> Tensor::view(const TensorInfo& info, std::size_t byte_offset) const {
  TREFOIL_TRY(check_described(state_.get()));
  TREFOIL_TRY(check_descriptor("the view", info));
  const std::size_t available = span_bytes(state_->info);
  if (byte_offset > available || span_bytes(info) > available - byte_offset) {
    return invalid("the view leaves its tensor", "it spans ", span_bytes(info), " bytes from offset ", byte_offset,
                   ", and the tensor has ", available);
  }
  if ((state_->offset + byte_offset) % element_size(info.data_type()) != 0) {
    return invalid("misaligned view", "offset ", byte_offset, " does not fall on a ", info.data_type());
  }
  return guarded([&]() -> Result<Tensor> {
    Tensor view;
    view.state_ = std::make_shared<TensorState>(TensorState{state_->storage, info, state_->offset + byte_offset, true});
    return view;
  });
}

Status Tensor::read(void* destination, std::size_t bytes) const {
  TREFOIL_TRY(check_transfer(*this, destination, bytes));
  if (bytes == 0) return {};
  if (info().is_dense()) return state_->storage->device->read(address_of(*this), destination, bytes);
  TREFOIL_LET(mapping, map_tensor(*this, /*writable=*/false));
  reference::map(ops::conversion(info(), dense(info())), nullptr, mapping.get(), destination);
  return {};
}

Status Tensor::write(const void* source, std::size_t bytes) {
  TREFOIL_TRY(check_transfer(*this, source, bytes));
  if (bytes == 0) return {};
  if (info().is_dense()) return state_->storage->device->write(address_of(*this), source, bytes);
  TREFOIL_LET(mapping, map_tensor(*this, /*writable=*/true));
  reference::map(ops::conversion(dense(info()), info()), nullptr, source, mapping.get());
  return {};
}

Result<Mapping> Tensor::map() {
  TREFOIL_TRY(check_accessible(*this));
  return map_tensor(*this, /*writable=*/true);
}

TensorInfo as_nhwc(const TensorInfo& nchw) {
  if (nchw.shape().rank() < 3) return nchw;
  const auto reordered = [](Dims dims) {
    for (int axis = 1; axis + 1 < dims.rank(); ++axis) std::swap(dims[axis], dims[axis + 1]);
    return dims;
  };
  const TensorInfo nhwc(reordered(nchw.shape()), nchw.data_type(), nchw.quantization());
  return nhwc.with_strides(reordered(nchw.strides())).as_constant(nchw.is_constant());
}

}  // namespace trefoil
