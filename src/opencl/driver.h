// The OpenCL 1.2 entry points that we use. They are looked up at run time, so that an app starts without a driver.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <trefoil/span.h>
#include <trefoil/status.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#define TREFOIL_OPENCL_FUNCTIONS(X)           \
  X(clBuildProgram)                           \
  X(clCreateBuffer)                           \
  X(clCreateCommandQueue)                     \
  X(clCreateContext)                          \
  X(clCreateImage)                            \
  X(clCreateKernel)                           \
  X(clCreateKernelsInProgram)                 \
  X(clCreateProgramWithBinary)                \
  X(clCreateProgramWithSource)                \
  X(clCreateUserEvent)                        \
  X(clEnqueueMapBuffer)                       \
  X(clEnqueueMarkerWithWaitList)              \
  X(clEnqueueNDRangeKernel)                   \
  X(clEnqueueReadBuffer)                      \
  X(clEnqueueUnmapMemObject)                  \
  X(clEnqueueWriteBuffer)                     \
  X(clFinish)                                 \
  X(clFlush)                                  \
  X(clGetCommandQueueInfo)                    \
  X(clGetDeviceIDs)                           \
  X(clGetDeviceInfo)                          \
  X(clGetEventInfo)                           \
  X(clGetExtensionFunctionAddressForPlatform) \
  X(clGetKernelWorkGroupInfo)                 \
  X(clGetMemObjectInfo)                       \
  X(clGetPlatformIDs)                         \
  X(clGetProgramBuildInfo)                    \
  X(clGetProgramInfo)                         \
  X(clReleaseCommandQueue)                    \
  X(clReleaseContext)                         \
  X(clReleaseEvent)                           \
  X(clReleaseKernel)                          \
  X(clReleaseMemObject)                       \
  X(clReleaseProgram)                         \
  X(clRetainCommandQueue)                     \
  X(clRetainContext)                          \
  X(clRetainEvent)                            \
  X(clRetainMemObject)                        \
  X(clSetEventCallback)                       \
  X(clSetKernelArg)                           \
  X(clSetUserEventStatus)                     \
  X(clWaitForEvents)

namespace trefoil::opencl {

struct Driver {
  /// The first of the usual libraries that has a platform.
  static Result<Driver> open();
  static Result<Driver> open(Span<const char* const> libraries);

  // NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define TREFOIL_DECLARE(name) decltype(&::name) name = nullptr;
  TREFOIL_OPENCL_FUNCTIONS(TREFOIL_DECLARE)
#undef TREFOIL_DECLARE

  /// From OpenCL 2.0, and null where the library lacks them.
  void*(CL_API_CALL* clSVMAlloc)(cl_context, cl_mem_flags, std::size_t,
                                 cl_uint) = nullptr;          // NOLINT(readability-identifier-naming)
  void(CL_API_CALL* clSVMFree)(cl_context, void*) = nullptr;  // NOLINT(readability-identifier-naming)

  std::vector<cl_platform_id> platforms;
};

/// Holds one reference to an OpenCL object, and the driver's function that gives it up.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int(CL_API_CALL*)(Handle)>;

const char* error_name(cl_int code);
/// The outcome of a call to the driver, with an error by its name.
Status check(cl_int code, const char* call);

/// Whether `check` found that the driver could not compile a program.
bool is_compile_failure(const Status& status);

/// The answer to one of the clGet...Info calls, or 0 where the driver has none.
template <class T, class Query, class... Subject>
T query(Query function, Subject... subject) {
  T answer{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles
  return function(subject..., sizeof(T), &answer, nullptr) == CL_SUCCESS ? answer : T{};
}

template <class Query, class... Subject>
std::string query_text(Query function, Subject... subject) {
  std::size_t size = 0;
  if (function(subject..., 0, nullptr, &size) != CL_SUCCESS) return {};
  std::vector<char> text(size + 1);
  return function(subject..., size, text.data(), nullptr) == CL_SUCCESS ? text.data() : "";
}

}  // namespace trefoil::opencl
