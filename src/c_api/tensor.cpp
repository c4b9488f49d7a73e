#include "c_api/handles.h"

using trefoil::DataType;
using trefoil::c_api::check_elements;
using trefoil::c_api::create;
using trefoil::c_api::info_of;
using trefoil::c_api::to_error;

namespace trefoil::c_api {

const TensorInfo& info_of(const trefoil_tensor* tensor) {
  static const TensorInfo kNothing;
  if (tensor == nullptr) return kNothing;
  return tensor->tensor != nullptr ? tensor->tensor->info() : tensor->port->info;
}

trefoil_error* check_elements(const trefoil_tensor* tensor) {
  if (tensor == nullptr) return null_error("the tensor");
  if (tensor->network == nullptr) return to_error(mistake("a model's tensor has no elements", {"use a network's"}));
  return tensor->network->is_started ? to_error(already_started()) : nullptr;
}

}  // namespace trefoil::c_api

const char* trefoil_tensor_name(const trefoil_tensor* tensor) { return tensor != nullptr ? tensor->name : ""; }

const char* trefoil_tensor_signature_name(const trefoil_tensor* tensor) {
  return tensor != nullptr && tensor->port != nullptr ? tensor->port->signature_name.c_str() : "";
}

int32_t trefoil_tensor_type(const trefoil_tensor* tensor) {
  switch (info_of(tensor).data_type()) {
    case DataType::Unknown:
      break;
    case DataType::F32:
      return TREFOIL_TYPE_F32;
    case DataType::F16:
      return TREFOIL_TYPE_F16;
    case DataType::BF16:
      return TREFOIL_TYPE_BF16;
    case DataType::U8:
    case DataType::QASYMM8:
      return TREFOIL_TYPE_U8;
    case DataType::S8:
    case DataType::QASYMM8_SIGNED:
    case DataType::QSYMM8_PER_CHANNEL:
      return TREFOIL_TYPE_S8;
    case DataType::S16:
    case DataType::QSYMM16:
      return TREFOIL_TYPE_S16;
    case DataType::S32:
      return TREFOIL_TYPE_S32;
    case DataType::S64:
      return TREFOIL_TYPE_S64;
    case DataType::Bool:
      return TREFOIL_TYPE_BOOL;
  }
  return 0;
}

static_assert(trefoil::kMaxRank <= TREFOIL_MAX_RANK);

size_t trefoil_tensor_rank(const trefoil_tensor* tensor) { return info_of(tensor).shape().rank(); }

const int32_t* trefoil_tensor_shape(const trefoil_tensor* tensor) {
  return tensor != nullptr ? info_of(tensor).shape().begin() : nullptr;
}

int32_t trefoil_tensor_axis_is_open(const trefoil_tensor* tensor, size_t axis) {
  return tensor != nullptr && axis < trefoil::kMaxRank ? (tensor->open_axes >> axis) & 1 : 0;
}

float trefoil_tensor_scale(const trefoil_tensor* tensor) { return info_of(tensor).quantization().scale(); }

int32_t trefoil_tensor_zero_point(const trefoil_tensor* tensor) { return info_of(tensor).quantization().zero_point(); }

size_t trefoil_tensor_byte_size(const trefoil_tensor* tensor) { return info_of(tensor).byte_size(); }

int32_t trefoil_tensor_stride(const trefoil_tensor* tensor, size_t axis) {
  return axis < trefoil_tensor_rank(tensor) ? info_of(tensor).strides()[static_cast<int>(axis)] : 0;
}

trefoil_error* trefoil_tensor_write(trefoil_tensor* tensor, const void* source, size_t bytes) {
  if (trefoil_error* error = check_elements(tensor)) return error;
  return to_error(tensor->tensor->write(source, bytes));
}

trefoil_error* trefoil_tensor_read(const trefoil_tensor* tensor, void* destination, size_t bytes) {
  if (trefoil_error* error = check_elements(tensor)) return error;
  return to_error(tensor->tensor->read(destination, bytes));
}

trefoil_error* trefoil_tensor_import_memory(trefoil_tensor* tensor, void* data, size_t bytes) {
  if (trefoil_error* error = check_elements(tensor)) return error;
  return to_error(tensor->tensor->import_memory(data, bytes));
}

trefoil_error* trefoil_tensor_import_buffer(trefoil_tensor* tensor, void* buffer) {
  if (trefoil_error* error = check_elements(tensor)) return error;
  return to_error(tensor->tensor->import_buffer(static_cast<_cl_mem*>(buffer)));
}

trefoil_error* trefoil_tensor_import_dma_buf(trefoil_tensor* tensor, int descriptor, size_t bytes) {
  if (trefoil_error* error = check_elements(tensor)) return error;
  return to_error(tensor->tensor->import_dma_buf(descriptor, bytes));
}

trefoil_error* trefoil_tensor_import_hardware_buffer(trefoil_tensor* tensor, void* buffer) {
  if (trefoil_error* error = check_elements(tensor)) return error;
  return to_error(tensor->tensor->import_hardware_buffer(static_cast<AHardwareBuffer*>(buffer)));
}

trefoil_error* trefoil_tensor_allocate(trefoil_tensor* tensor) {
  if (trefoil_error* error = check_elements(tensor)) return error;
  return to_error(tensor->tensor->allocate());
}

trefoil_error* trefoil_tensor_map(trefoil_tensor* tensor, trefoil_mapping** mapping) {
  if (mapping != nullptr) *mapping = nullptr;
  if (trefoil_error* error = check_elements(tensor)) return error;
  return create(mapping, [&] { return tensor->tensor->map(); });
}

void* trefoil_mapping_data(const trefoil_mapping* mapping) {
  return mapping != nullptr ? mapping->mapping.get() : nullptr;
}

void trefoil_mapping_free(trefoil_mapping* mapping) { delete mapping; }
