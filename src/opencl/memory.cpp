// An OpenCL device's buffers: its own, imported ones, images over them, and the host's way in.
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "opencl/opencl_device.h"

namespace trefoil::opencl {
namespace {

// Kernels take offsets as 32 bits.
constexpr std::size_t kMaxBufferBytes = UINT32_MAX;
constexpr std::size_t kTexelBytes = 16;

cl_mem buffer_of(Address address) { return static_cast<cl_mem>(address.base); }

Status check_importable(std::size_t bytes) {
  if (bytes <= kMaxBufferBytes) return {};
  return invalid("the memory is too large to import", "it has ", bytes, " bytes; the limit is ", kMaxBufferBytes);
}

// Importing part of a page would hand the GPU its neighbours too.
bool is_whole_pages(const void* data, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return reinterpret_cast<std::uintptr_t>(data) % page == 0 && bytes % page == 0;
}

}  // namespace

Memory OpenCLDevice::own(cl_mem buffer, std::size_t bytes, bool is_borrowed) {
  const auto release = [this, is_borrowed](cl_mem released) {
    // The app may free imported memory as soon as the import is gone, so no kernel may be left that uses it.
    if (is_borrowed) wait_if_used();
    const std::lock_guard lock(attachments_mutex_);
    if (Attachments& attached = attachments_[released]; --attached.owners == 0) {
      if (attached.image != nullptr) driver().clReleaseMemObject(attached.image);
      attachments_.erase(released);
    }
    driver().clReleaseMemObject(released);
  };
  // Whichever allocation fails, the buffer is released once.
  Owned<cl_mem> uncounted(buffer, driver().clReleaseMemObject);
  {
    const std::lock_guard lock(attachments_mutex_);
    ++attachments_[buffer].owners;
  }
  return {{uncounted.release(), release}, bytes};
}

Result<Memory> OpenCLDevice::create_buffer(cl_mem_flags flags, void* data, std::size_t bytes) {
  if (bytes > kMaxBufferBytes) {
    return failure(StatusCode::OutOfMemory, "out of memory", "a buffer of ", bytes, " bytes is needed; the limit is ",
                   kMaxBufferBytes);
  }
  cl_int code = CL_SUCCESS;
  cl_mem buffer =
      driver().clCreateBuffer(connection_.context.get(), flags, std::max<std::size_t>(bytes, 1), data, &code);
  if (code != CL_SUCCESS) return within(join({"a buffer of ", bytes, " bytes"}), check(code, "clCreateBuffer"));
  return own(buffer, bytes, (flags & CL_MEM_USE_HOST_PTR) != 0);
}

// Where the GPU shares the CPU's memory, such a buffer is mapped without a copy. Any other GPU might reach it across
// its bus.
Result<Memory> OpenCLDevice::allocate(std::size_t bytes) {
  const cl_mem_flags place = capabilities().shares_host_memory ? CL_MEM_ALLOC_HOST_PTR : 0;
  return create_buffer(CL_MEM_READ_WRITE | place, nullptr, bytes);
}

Result<Memory> OpenCLDevice::constant(const void* data, std::size_t bytes) {
  if (bytes == 0 || is_rehearsal_) return allocate(bytes);
  return create_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, const_cast<void*>(data), bytes);
}

Result<Memory> OpenCLDevice::writable(const void* data, std::size_t bytes) {
  if (is_rehearsal_) return allocate(bytes);
  return create_buffer(CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, const_cast<void*>(data), bytes);
}

Result<Memory> OpenCLDevice::import_through_arm(bool is_offered, const char* extension, std::intptr_t type,
                                                void* handle, std::size_t bytes) {
  const auto import = reinterpret_cast<decltype(&clImportMemoryARM)>(
      is_offered ? driver().clGetExtensionFunctionAddressForPlatform(
                       query<cl_platform_id>(driver().clGetDeviceInfo, connection_.id, CL_DEVICE_PLATFORM),
                       "clImportMemoryARM")
                 : nullptr);
  if (import == nullptr) return unsupported("the device cannot import that memory", "it lacks ", extension);
  // Without this property, neither side is sure to see what the other wrote to a dma-buf. A zero ends the list early.
  const cl_import_properties_arm coherence =
      type == CL_IMPORT_TYPE_DMA_BUF_ARM ? CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM : 0;
  const cl_import_properties_arm properties[] = {CL_IMPORT_TYPE_ARM, type, coherence, CL_TRUE, 0};
  cl_int code = CL_SUCCESS;
  cl_mem buffer = import(connection_.context.get(), CL_MEM_READ_WRITE, properties, handle, bytes, &code);
  if (code == CL_INVALID_PROPERTY && coherence != 0) {
    return unsupported("the device cannot import that memory",
                       "its driver cannot keep a dma-buf coherent with the CPU");
  }
  TREFOIL_TRY(check(code, "clImportMemoryARM"));
  const Memory memory = own(buffer, query<std::size_t>(driver().clGetMemObjectInfo, buffer, CL_MEM_SIZE), true);
  TREFOIL_TRY(check_importable(memory.bytes));
  return memory;
}

// Mali's driver keeps a copy of what it gets through CL_MEM_USE_HOST_PTR.
Result<Memory> OpenCLDevice::import_memory(void* data, std::size_t bytes) {
  if (bytes == 0) return allocate(0);
  if (!capabilities().imports_host_memory || !is_whole_pages(data, bytes)) {
    return create_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, data, bytes);
  }
  TREFOIL_LET(memory, import_through_arm(true, "cl_arm_import_memory_host", CL_IMPORT_TYPE_HOST_ARM, data, bytes));
  const std::lock_guard lock(attachments_mutex_);
  attachments_[buffer_of(memory.address())].host = static_cast<std::byte*>(data);
  return memory;
}

Result<Memory> OpenCLDevice::import_dma_buf(int descriptor, std::size_t bytes) {
  return import_through_arm(capabilities().imports_dma_buf, "cl_arm_import_memory_dma_buf", CL_IMPORT_TYPE_DMA_BUF_ARM,
                            &descriptor, bytes);
}

Result<Memory> OpenCLDevice::import_hardware_buffer(AHardwareBuffer* buffer) {
  return import_through_arm(capabilities().imports_hardware_buffer, "cl_arm_import_memory_android_hardware_buffer",
                            CL_IMPORT_TYPE_ANDROID_HARDWARE_BUFFER_ARM, buffer, CL_IMPORT_MEMORY_WHOLE_ALLOCATION_ARM);
}

Result<Memory> OpenCLDevice::import_buffer(_cl_mem* buffer) {
  if (buffer == nullptr) return invalid("the cl_mem is null");
  if (query<cl_context>(driver().clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) != connection_.context.get()) {
    return invalid("the cl_mem belongs to another OpenCL context");
  }
  if (query<cl_mem_object_type>(driver().clGetMemObjectInfo, buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    return invalid("the cl_mem is not a buffer");
  }
  const auto bytes = query<std::size_t>(driver().clGetMemObjectInfo, buffer, CL_MEM_SIZE);
  TREFOIL_TRY(check_importable(bytes));
  TREFOIL_TRY(check(driver().clRetainMemObject(buffer), "clRetainMemObject"));
  return own(buffer, bytes, false);
}

Address OpenCLDevice::image_over(Address address, std::size_t bytes) {
  const std::lock_guard lock(attachments_mutex_);
  Attachments& attached = attachments_[buffer_of(address)];
  if (!attached.has_tried_image) {
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
    const auto size = query<std::size_t>(driver().clGetMemObjectInfo, buffer_of(address), CL_MEM_SIZE);
    cl_image_desc shape{};
    shape.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
    shape.image_width = std::min(size / kTexelBytes, capabilities().image_texels);
    shape.buffer = buffer_of(address);
    attached.image =
        driver().clCreateImage(connection_.context.get(), CL_MEM_READ_ONLY, &format, &shape, nullptr, nullptr);
    attached.image_bytes = shape.image_width * kTexelBytes;
    attached.has_tried_image = true;
  }
  if (address.offset + bytes > attached.image_bytes) return {};
  return {attached.image, address.offset / kTexelBytes};
}

std::byte* OpenCLDevice::host_under(Address address) {
  const std::lock_guard lock(attachments_mutex_);
  const auto found = attachments_.find(buffer_of(address));
  return found != attachments_.end() && found->second.host != nullptr ? found->second.host + address.offset : nullptr;
}

Status OpenCLDevice::read(Address from, void* to, std::size_t bytes) {
  if (const std::byte* host = host_under(from)) {
    TREFOIL_TRY(finish());
    std::memmove(to, host, bytes);
    return {};
  }
  cl_event event = nullptr;
  const cl_int code =
      driver().clEnqueueReadBuffer(queue(), buffer_of(from), CL_TRUE, from.offset, bytes, to, 0, nullptr, &event);
  return after_wait(code, "clEnqueueReadBuffer", event, from.base);
}

Status OpenCLDevice::write(Address to, const void* from, std::size_t bytes) {
  if (std::byte* host = host_under(to)) {
    TREFOIL_TRY(finish());
    std::memmove(host, from, bytes);
    return {};
  }
  cl_event event = nullptr;
  const cl_int code =
      driver().clEnqueueWriteBuffer(queue(), buffer_of(to), CL_TRUE, to.offset, bytes, from, 0, nullptr, &event);
  return after_wait(code, "clEnqueueWriteBuffer", event, to.base);
}

Result<void*> OpenCLDevice::map(Address address, std::size_t bytes, bool writable) {
  if (void* host = host_under(address)) {
    TREFOIL_TRY(finish());
    return host;
  }
  const cl_map_flags flags = writable ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ;
  cl_int code = CL_SUCCESS;
  cl_event event = nullptr;
  void* mapped = driver().clEnqueueMapBuffer(queue(), buffer_of(address), CL_TRUE, flags, address.offset, bytes, 0,
                                             nullptr, &event, &code);
  const Status status = after_wait(code, "clEnqueueMapBuffer", event, address.base);
  if (status.ok()) return mapped;
  if (code == CL_SUCCESS) static_cast<void>(unmap(address, mapped));
  return status;
}

Status OpenCLDevice::unmap(Address address, void* mapped) {
  if (host_under(address) != nullptr) return {};
  cl_event event = nullptr;
  TREFOIL_TRY(check(driver().clEnqueueUnmapMemObject(used_queue(), buffer_of(address), mapped, 0, nullptr, &event),
                    "clEnqueueUnmapMemObject"));
  commands_.add(event, "clEnqueueUnmapMemObject");
  return {};
}

}  // namespace trefoil::opencl
