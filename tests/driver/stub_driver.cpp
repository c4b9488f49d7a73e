#include "driver/stub_driver.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

trefoil::test::Stub& trefoil::test::stub() {
  static Stub state;
  return state;
}

namespace {

using std::size_t;
using trefoil::test::stub;

constexpr std::string_view kBinary = "machine code";

// Every kind of handle points to one of these.
struct Object {
  int references = 1;
  void* context = nullptr;
  std::vector<char> bytes{};
  bool is_imported = false;
};

Object the_device;

Object& object(void* handle) { return *static_cast<Object*>(handle); }

cl_int attempt(const char* call) {
  ++stub().calls[call];
  if (call == stub().fatal_call && stub().all_options.find(stub().fatal_option) != std::string::npos) raise(SIGKILL);
  return stub().calls_until_failure >= 0 && stub().calls_until_failure-- == 0 ? stub().failure : CL_SUCCESS;
}

template <class Handle>
Handle create(cl_int outcome, cl_int* code, Object made = {}) {
  if (code != nullptr) *code = outcome;
  if (outcome != CL_SUCCESS) return nullptr;
  auto* created = new Object(std::move(made));
  ++stub().live_objects;
  return reinterpret_cast<Handle>(created);
}

cl_int retain(void* handle) {
  ++object(handle).references;
  return CL_SUCCESS;
}

cl_int release(void* handle) {
  if (--object(handle).references > 0) return CL_SUCCESS;
  delete &object(handle);
  --stub().live_objects;
  return CL_SUCCESS;
}

struct Answer {
  size_t room;
  void* to;
  size_t* size;

  cl_int bytes(const void* from, size_t count) const {
    if (size != nullptr) *size = count;
    if (to == nullptr) return CL_SUCCESS;
    if (room < count) return CL_INVALID_VALUE;
    std::memcpy(to, from, count);
    return CL_SUCCESS;
  }
  cl_int operator()(const std::string& text) const { return bytes(text.c_str(), text.size() + 1); }
  template <class T>
  cl_int operator()(const T& value) const {
    return bytes(&value, sizeof(T));  // NOLINT(bugprone-sizeof-expression): some answers are handles
  }
};

cl_int enqueued(cl_int code, cl_event* event) {
  try {
    *event = create<cl_event>(code, nullptr);
    return code;
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  }
}

// As on Mali, the host cannot reach what was imported through the driver.
cl_int check_access(const char* call, cl_mem buffer, size_t offset, size_t bytes) {
  if (object(buffer).is_imported) return CL_INVALID_OPERATION;
  return offset + bytes > object(buffer).bytes.size() ? CL_INVALID_VALUE : attempt(call);
}

cl_mem import_memory(cl_context context, cl_mem_flags /*flags*/, const cl_import_properties_arm* properties,
                     void* /*memory*/, size_t bytes, cl_int* code) {
  const bool is_coherent =
      properties[2] == CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM && properties[3] == CL_TRUE;
  if (is_coherent && (properties[1] != CL_IMPORT_TYPE_DMA_BUF_ARM || !stub().knows_coherence)) {
    return create<cl_mem>(CL_INVALID_PROPERTY, code);
  }
  stub().coherent_imports += is_coherent ? 1 : 0;
  stub().import_types.push_back(properties[1]);
  const size_t size = bytes == CL_IMPORT_MEMORY_WHOLE_ALLOCATION_ARM ? 4096 : bytes;
  return create<cl_mem>(attempt("clImportMemoryARM"), code, {1, context, std::vector<char>(size), true});
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name): most go unused
cl_int clGetPlatformIDs(cl_uint, cl_platform_id* platforms, cl_uint* count) {
  if (count != nullptr) *count = stub().platforms;
  if (platforms != nullptr) *platforms = reinterpret_cast<cl_platform_id>(&the_device);
  return attempt(__func__);
}

cl_int clGetDeviceIDs(cl_platform_id, cl_device_type type, cl_uint, cl_device_id* devices, cl_uint* count) {
  if ((type & stub().type) == 0) return CL_DEVICE_NOT_FOUND;
  if (count != nullptr) *count = 1;
  if (devices != nullptr) *devices = reinterpret_cast<cl_device_id>(&the_device);
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id, cl_device_info name, size_t room, void* to, size_t* size) {
  const Answer answer{room, to, size};
  const size_t side = stub().largest_work_group;
  switch (name) {
    case CL_DEVICE_TYPE:
      return answer(stub().type);
    case CL_DEVICE_NAME:
      return answer(stub().name);
    case CL_DEVICE_VERSION:
      return answer(stub().version);
    case CL_DRIVER_VERSION:
      return answer(stub().driver_version);
    case CL_DEVICE_EXTENSIONS:
      return answer(stub().extensions);
    case CL_DEVICE_COMPILER_AVAILABLE:
      return answer(cl_bool{stub().has_compiler});
    case CL_DEVICE_IMAGE_SUPPORT:
      return answer(cl_bool{stub().image_texels > 0});
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE:
      return answer(stub().image_texels);
    case CL_DEVICE_LOCAL_MEM_TYPE:
      return answer(stub().local_memory);
    case CL_DEVICE_MAX_PARAMETER_SIZE:
      return answer(stub().parameter_bytes);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
      return answer(std::array<size_t, 3>{side, side, side});
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_ENDIAN_LITTLE:
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_DEVICE_MAX_COMPUTE_UNITS:
      return answer(cl_uint{1});
    default:
      return CL_INVALID_VALUE;
  }
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id, const char* name) {
  return std::strcmp(name, "clImportMemoryARM") == 0 ? reinterpret_cast<void*>(import_memory) : nullptr;
}

cl_context clCreateContext(const cl_context_properties*, cl_uint, const cl_device_id*,
                           void (*)(const char*, const void*, size_t, void*), void*, cl_int* code) {
  return create<cl_context>(attempt(__func__), code);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id, cl_command_queue_properties, cl_int* code) {
  return create<cl_command_queue>(attempt(__func__), code, {1, context});
}

cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info name, size_t room, void* to, size_t* size) {
  const Answer answer{room, to, size};
  if (name == CL_QUEUE_PROPERTIES) return answer(stub().queue_properties);
  return answer(name == CL_QUEUE_CONTEXT ? object(queue).context : &the_device);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags, size_t bytes, void*, cl_int* code) {
  if (bytes > stub().largest_buffer) return create<cl_mem>(CL_INVALID_BUFFER_SIZE, code);
  return create<cl_mem>(attempt(__func__), code, {1, context, std::vector<char>(bytes)});
}

// Trefoil does without an image that it cannot get, so this is not among the calls that fail.
cl_mem clCreateImage(cl_context, cl_mem_flags, const cl_image_format*, const cl_image_desc* shape, void*,
                     cl_int* code) {
  ++stub().calls[__func__];
  return create<cl_mem>(shape->image_width > stub().image_texels ? CL_INVALID_IMAGE_SIZE : CL_SUCCESS, code);
}

cl_int clGetMemObjectInfo(cl_mem buffer, cl_mem_info name, size_t room, void* to, size_t* size) {
  const Answer answer{room, to, size};
  if (name == CL_MEM_TYPE) return answer(cl_mem_object_type{CL_MEM_OBJECT_BUFFER});
  return name == CL_MEM_SIZE ? answer(object(buffer).bytes.size()) : answer(object(buffer).context);
}

cl_program clCreateProgramWithSource(cl_context, cl_uint, const char**, const size_t*, cl_int* code) {
  return create<cl_program>(attempt(__func__), code);
}

cl_program clCreateProgramWithBinary(cl_context, cl_uint, const cl_device_id*, const size_t* sizes,
                                     const unsigned char** binaries, cl_int*, cl_int* code) {
  // A real driver may crash on anything but what it wrote.
  const bool is_ours = std::string_view(reinterpret_cast<const char*>(*binaries), *sizes) == kBinary;
  if (!is_ours && !stub().survives_foreign_binaries) std::abort();
  return create<cl_program>(is_ours && stub().accepts_binaries ? attempt(__func__) : CL_INVALID_BINARY, code);
}

cl_int clBuildProgram(cl_program, cl_uint, const cl_device_id*, const char* options, void (*)(cl_program, void*),
                      void*) {
  stub().all_options += std::string(options) + "\n";
  const std::string& refused = stub().refused_option;
  if (!refused.empty() && std::strstr(options, refused.c_str()) != nullptr) return CL_BUILD_PROGRAM_FAILURE;
  return attempt(__func__);
}

cl_int clGetProgramBuildInfo(cl_program, cl_device_id, cl_program_build_info, size_t room, void* to, size_t* size) {
  return Answer{room, to, size}(std::string("the compiler's log"));
}

cl_int clGetProgramInfo(cl_program, cl_program_info name, size_t room, void* to, size_t* size) {
  const Answer answer{room, to, size};
  if (name == CL_PROGRAM_NUM_KERNELS) return answer(size_t{1});
  if (name == CL_PROGRAM_NUM_DEVICES) return answer(cl_uint{1});
  if (name == CL_PROGRAM_DEVICES) return answer(&the_device);
  if (name == CL_PROGRAM_BINARY_SIZES) return answer(kBinary.size());
  std::copy(kBinary.begin(), kBinary.end(), *static_cast<char**>(to));
  return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program, const char*, cl_int* code) { return create<cl_kernel>(attempt(__func__), code); }

cl_int clCreateKernelsInProgram(cl_program, cl_uint, cl_kernel* kernels, cl_uint*) {
  cl_int code = CL_SUCCESS;
  *kernels = create<cl_kernel>(attempt(__func__), &code);
  return code;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel, cl_device_id, cl_kernel_work_group_info, size_t room, void* to,
                                size_t* size) {
  return Answer{room, to, size}(stub().largest_work_group);
}

cl_int clSetKernelArg(cl_kernel, cl_uint, size_t, const void*) { return attempt(__func__); }

cl_int clEnqueueNDRangeKernel(cl_command_queue, cl_kernel, cl_uint, const size_t*, const size_t* global,
                              const size_t* local, cl_uint, const cl_event*, cl_event* event) {
  const bool is_uniform = global[0] % local[0] == 0 && global[1] % local[1] == 0;
  if (!is_uniform || local[0] * local[1] > stub().largest_work_group) return CL_INVALID_WORK_GROUP_SIZE;
  return enqueued(attempt(__func__), event);
}

cl_int clEnqueueReadBuffer(cl_command_queue, cl_mem buffer, cl_bool, size_t offset, size_t bytes, void* to, cl_uint,
                           const cl_event*, cl_event*) {
  const cl_int code = check_access(__func__, buffer, offset, bytes);
  if (code == CL_SUCCESS) std::memcpy(to, &object(buffer).bytes[offset], bytes);
  return code;
}

cl_int clEnqueueWriteBuffer(cl_command_queue, cl_mem buffer, cl_bool, size_t offset, size_t bytes, const void* from,
                            cl_uint, const cl_event*, cl_event*) {
  const cl_int code = check_access(__func__, buffer, offset, bytes);
  if (code == CL_SUCCESS) std::memcpy(&object(buffer).bytes[offset], from, bytes);
  return code;
}

void* clEnqueueMapBuffer(cl_command_queue, cl_mem buffer, cl_bool, cl_map_flags, size_t offset, size_t bytes, cl_uint,
                         const cl_event*, cl_event*, cl_int* code) {
  *code = check_access(__func__, buffer, offset, bytes);
  return *code == CL_SUCCESS ? &object(buffer).bytes[offset] : nullptr;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue, cl_mem, void*, cl_uint, const cl_event*, cl_event*) {
  return attempt(__func__);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue, cl_uint, const cl_event*, cl_event* event) {
  return enqueued(attempt(__func__), event);
}

cl_event clCreateUserEvent(cl_context, cl_int* code) { return create<cl_event>(attempt(__func__), code); }
cl_int clSetUserEventStatus(cl_event, cl_int) { return CL_SUCCESS; }

cl_int clSetEventCallback(cl_event event, cl_int, void (*callback)(cl_event, cl_int, void*), void* data) {
  const cl_int code = attempt(__func__);
  if (code == CL_SUCCESS) callback(event, CL_COMPLETE, data);
  return code;
}

cl_int clGetEventInfo(cl_event, cl_event_info, size_t room, void* to, size_t* size) {
  return Answer{room, to, size}(cl_int{stub().ends_commands_only_on_wait ? CL_RUNNING : CL_COMPLETE});
}

cl_int clWaitForEvents(cl_uint, const cl_event*) { return attempt(__func__); }

cl_int clFlush(cl_command_queue) { return attempt(__func__); }
cl_int clFinish(cl_command_queue) { return attempt(__func__); }

cl_int clRetainContext(cl_context handle) { return retain(handle); }
cl_int clRetainCommandQueue(cl_command_queue handle) { return retain(handle); }
cl_int clRetainMemObject(cl_mem handle) { return retain(handle); }
cl_int clRetainEvent(cl_event handle) { return retain(handle); }
cl_int clReleaseContext(cl_context handle) { return release(handle); }
cl_int clReleaseCommandQueue(cl_command_queue handle) { return release(handle); }
cl_int clReleaseMemObject(cl_mem handle) { return release(handle); }
cl_int clReleaseProgram(cl_program handle) { return release(handle); }
cl_int clReleaseKernel(cl_kernel handle) { return release(handle); }
cl_int clReleaseEvent(cl_event handle) { return release(handle); }
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
