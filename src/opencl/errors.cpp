#include <string_view>

#include "core/error.h"
#include "opencl/driver.h"

namespace trefoil::opencl {

// The errors that the calls in TREFOIL_OPENCL_FUNCTIONS can return.
const char* error_name(cl_int code) {
#define TREFOIL_NAME(error) \
  case error:               \
    return #error
  switch (code) {
    TREFOIL_NAME(CL_DEVICE_NOT_FOUND);
    TREFOIL_NAME(CL_DEVICE_NOT_AVAILABLE);
    TREFOIL_NAME(CL_COMPILER_NOT_AVAILABLE);
    TREFOIL_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    TREFOIL_NAME(CL_OUT_OF_RESOURCES);
    TREFOIL_NAME(CL_OUT_OF_HOST_MEMORY);
    TREFOIL_NAME(CL_BUILD_PROGRAM_FAILURE);
    TREFOIL_NAME(CL_MAP_FAILURE);
    TREFOIL_NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    TREFOIL_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    TREFOIL_NAME(CL_INVALID_VALUE);
    TREFOIL_NAME(CL_INVALID_DEVICE_TYPE);
    TREFOIL_NAME(CL_INVALID_PLATFORM);
    TREFOIL_NAME(CL_INVALID_DEVICE);
    TREFOIL_NAME(CL_INVALID_CONTEXT);
    TREFOIL_NAME(CL_INVALID_QUEUE_PROPERTIES);
    TREFOIL_NAME(CL_INVALID_COMMAND_QUEUE);
    TREFOIL_NAME(CL_INVALID_HOST_PTR);
    TREFOIL_NAME(CL_INVALID_MEM_OBJECT);
    TREFOIL_NAME(CL_INVALID_BINARY);
    TREFOIL_NAME(CL_INVALID_BUILD_OPTIONS);
    TREFOIL_NAME(CL_INVALID_PROGRAM);
    TREFOIL_NAME(CL_INVALID_PROGRAM_EXECUTABLE);
    TREFOIL_NAME(CL_INVALID_KERNEL_NAME);
    TREFOIL_NAME(CL_INVALID_KERNEL_DEFINITION);
    TREFOIL_NAME(CL_INVALID_KERNEL);
    TREFOIL_NAME(CL_INVALID_ARG_INDEX);
    TREFOIL_NAME(CL_INVALID_ARG_VALUE);
    TREFOIL_NAME(CL_INVALID_ARG_SIZE);
    TREFOIL_NAME(CL_INVALID_KERNEL_ARGS);
    TREFOIL_NAME(CL_INVALID_WORK_DIMENSION);
    TREFOIL_NAME(CL_INVALID_WORK_GROUP_SIZE);
    TREFOIL_NAME(CL_INVALID_WORK_ITEM_SIZE);
    TREFOIL_NAME(CL_INVALID_GLOBAL_OFFSET);
    TREFOIL_NAME(CL_INVALID_EVENT_WAIT_LIST);
    TREFOIL_NAME(CL_INVALID_OPERATION);
    TREFOIL_NAME(CL_INVALID_BUFFER_SIZE);
    TREFOIL_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    TREFOIL_NAME(CL_INVALID_PROPERTY);
    default:
      return "an error of the vendor's own";
  }
#undef TREFOIL_NAME
}

namespace {

constexpr char kCannotCompile[] = "the OpenCL driver cannot compile a kernel";

// Some drivers finish compiling only when a kernel is created.
bool is_from_compiler(cl_int code) {
  return code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS ||
         code == CL_INVALID_PROGRAM_EXECUTABLE || code == CL_INVALID_KERNEL_DEFINITION;
}

// Buffers are never empty, so one of an invalid size is too large.
bool is_lack_of_memory(cl_int code) {
  return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
}

}  // namespace

Status check(cl_int code, const char* call) {
  if (code == CL_SUCCESS) return {};
  const bool lacks_memory = is_lack_of_memory(code);
  return failure(lacks_memory ? StatusCode::OutOfMemory : StatusCode::DeviceError,
                 lacks_memory             ? "out of memory"
                 : is_from_compiler(code) ? kCannotCompile
                                          : "the OpenCL driver failed",
                 call, " returned ", error_name(code), " (", code, ")");
}

bool is_compile_failure(const Status& status) {
  return std::string_view(status.message()).find(kCannotCompile) != std::string_view::npos;
}

}  // namespace trefoil::opencl
