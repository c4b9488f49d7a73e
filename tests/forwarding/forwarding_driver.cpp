#include "forwarding/forwarding_driver.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cctype>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "opencl/driver.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): a function's name
#define REAL(name) reinterpret_cast<decltype(&name)>(real_function(#name))

trefoil::test::Faults& trefoil::test::faults() {
  static const char* const kernel = std::getenv("TREFOIL_FAILING_KERNEL");
  static Faults state = [] {
    Faults initial;
    if (kernel != nullptr) initial.failing_kernel = kernel;
    return initial;
  }();
  return state;
}

namespace {

using std::size_t;
using trefoil::opencl::query;
using trefoil::opencl::query_text;
using trefoil::test::faults;
using trefoil::test::Harm;

void* real_function(const char* name) {
  static void* const library = [] {
    // PoCL would compile each kernel again for each shape of work-group, which is most of these tests' time.
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*replace=*/0);
    return dlopen(TREFOIL_OPENCL_LOADER, RTLD_NOW | RTLD_LOCAL);
  }();
  return dlsym(library, name);
}

// They are retained for good, so that no other event gets their address.
std::set<cl_event> failed_events;
std::set<cl_context> failed_contexts;
std::mutex failed_events_mutex;

std::map<cl_program, std::string> program_options;
// The buffer and the offset that end a kernel's arguments.
std::map<cl_kernel, std::pair<cl_mem, cl_uint>> last_tensors;
std::mutex kernels_mutex;

cl_int set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
  const cl_uint after = query<cl_uint>(REAL(clGetKernelInfo), kernel, CL_KERNEL_NUM_ARGS) - 1 - index;
  const std::lock_guard lock(kernels_mutex);
  if (after == 1 && value != nullptr) last_tensors[kernel].first = *static_cast<const cl_mem*>(value);
  if (after == 0 && value != nullptr) last_tensors[kernel].second = *static_cast<const cl_uint*>(value);
  return REAL(clSetKernelArg)(kernel, index, bytes, value);
}

cl_int enqueue_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                      const size_t* global, const size_t* local, cl_uint count, const cl_event* after,
                      cl_event* event) {
  const std::string name = query_text(REAL(clGetKernelInfo), kernel, CL_KERNEL_FUNCTION_NAME);
  auto* context = query<cl_context>(REAL(clGetKernelInfo), kernel, CL_KERNEL_CONTEXT);
  const std::lock_guard kernels_lock(kernels_mutex);
  const std::string& options = program_options[query<cl_program>(REAL(clGetKernelInfo), kernel, CL_KERNEL_PROGRAM)];
  ++faults().launches[name];
  faults().launched.insert({name, options});

  const bool is_victim = name == faults().victim.name && options == faults().victim.options;
  faults().harms_done += is_victim ? 1 : 0;
  if (is_victim && faults().harm == Harm::RefusesToLaunch) return CL_OUT_OF_RESOURCES;
  if (is_victim && faults().harm == Harm::Aborts && failed_contexts.insert(context).second) {
    REAL(clRetainContext)(context);
  }
  if (name != faults().failing_kernel && failed_contexts.count(context) == 0) {
    const cl_int code =
        REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, count, after, event);
    if (!is_victim || code != CL_SUCCESS) return code;
    const auto [buffer, start] = last_tensors[kernel];
    // A later pass of top-k reads the input at the positions that this one wrote, so those must stay inside it.
    const cl_uint wrong = name.rfind("top_k", 0) == 0 ? 1 : 0x5A5A5A5A;
    return REAL(clEnqueueFillBuffer)(queue, buffer, &wrong, sizeof wrong, start, sizeof wrong, 0, nullptr, nullptr);
  }
  const cl_int code = REAL(clEnqueueMarkerWithWaitList)(queue, count, after, event);
  if (event == nullptr) return code;
  REAL(clRetainEvent)(*event);
  const std::lock_guard lock(failed_events_mutex);
  failed_events.insert(*event);
  return code;
}

cl_int event_info(cl_event event, cl_event_info name, size_t room, void* to, size_t* size) {
  const cl_int code = REAL(clGetEventInfo)(event, name, room, to, size);
  if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || *static_cast<cl_int*>(to) != CL_COMPLETE) return code;
  const std::lock_guard lock(failed_events_mutex);
  if (failed_events.count(event) != 0) *static_cast<cl_int*>(to) = CL_OUT_OF_RESOURCES;
  return code;
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void* to, size_t* size) {
  if (name == CL_DEVICE_TYPE && faults().claims_gpu) {
    *static_cast<cl_device_type*>(to) = CL_DEVICE_TYPE_GPU;
    return CL_SUCCESS;
  }
  if (name == CL_DEVICE_LOCAL_MEM_TYPE && faults().claims_local_memory) {
    *static_cast<cl_device_local_mem_type*>(to) = CL_LOCAL;
    return CL_SUCCESS;
  }
  if (name == CL_DEVICE_MAX_COMPUTE_UNITS) {
    // So that launches are split alike on every machine.
    *static_cast<cl_uint*>(to) = 1;
    return CL_SUCCESS;
  }
  std::string text = "EMBEDDED_PROFILE";
  if (name == CL_DEVICE_EXTENSIONS) {
    text = query_text(REAL(clGetDeviceInfo), device, name) + " " + faults().claimed_extensions;
  } else if (name == CL_DEVICE_NAME && !faults().claimed_name.empty()) {
    text = faults().claimed_name;
  } else if (name != CL_DEVICE_PROFILE || !faults().is_embedded_profile) {
    return REAL(clGetDeviceInfo)(device, name, room, to, size);
  }
  if (size != nullptr) *size = text.size() + 1;
  if (to != nullptr) std::strncpy(static_cast<char*>(to), text.c_str(), room);
  return CL_SUCCESS;
}

// Past a name, a number, a cast, a call or a bracket.
size_t end_of_operand(const std::string& text, size_t at) {
  for (int depth = 0; at < text.size() && text[at] != '\n'; ++at) {
    const char letter = text[at];
    if (letter == '(' || letter == '[') {
      ++depth;
    } else if (depth > 0) {
      depth -= letter == ')' || letter == ']' ? 1 : 0;
    } else if (std::isalnum(letter) == 0 && letter != '_' && letter != '.') {
      break;
    }
  }
  return at;
}

// Makes each float divisor a little larger, and each root a little smaller. In integers the factor is just 1.
std::string made_inexact(std::string text) {
  for (size_t at = text.rfind(" / "); at != std::string::npos; at = text.rfind(" / ", at - 1)) {
    text.insert(end_of_operand(text, at + 3), ")");
    text.insert(at + 3, "LARGER(");
  }
  for (size_t at = text.rfind(" sqrt("); at != std::string::npos; at = text.rfind(" sqrt(", at - 1)) {
    text.insert(at, " (1 - FLT_EPSILON) *");
  }
  return "#define LARGER(y) ((y) * (1 + (__typeof__(y))1 / 8388608))\n" + text;
}

cl_program create_program(cl_context context, cl_uint /*count*/, const char** texts, const size_t* /*sizes*/,
                          cl_int* code) {
  std::string text = faults().preamble + (faults().is_inexact ? made_inexact(*texts) : *texts);
  if (faults().is_embedded_profile) text.insert(0, "#define long no_such_type\n#define ulong no_such_type\n");
  const char* characters = text.c_str();
  return REAL(clCreateProgramWithSource)(context, 1, &characters, nullptr, code);
}

cl_int build_program(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                     void (*notify)(cl_program, void*), void* data) {
  {
    const std::lock_guard lock(kernels_mutex);
    program_options[program] = options;
  }
  if (faults().harm == Harm::RefusesToCompile && options == faults().victim.options) {
    ++faults().harms_done;
    return CL_BUILD_PROGRAM_FAILURE;
  }
  if (faults().refused_option.empty() || std::strstr(options, faults().refused_option.c_str()) == nullptr) {
    return REAL(clBuildProgram)(program, count, devices, options, notify, data);
  }
  ++faults().refused_builds;
  return CL_BUILD_PROGRAM_FAILURE;
}

// Any file that can be mapped serves as a dma-buf. Unless coherence is asked for, the device works on a stale copy.
cl_mem import_dma_buf(cl_context context, cl_mem_flags flags, const cl_import_properties_arm* properties, void* memory,
                      size_t bytes, cl_int* code) {
  bool is_coherent = false;
  for (; properties[0] != 0; properties += 2) {
    if (properties[0] == CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM) is_coherent = properties[1] == CL_TRUE;
  }
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, *static_cast<int*>(memory), 0);
  return REAL(clCreateBuffer)(context, flags | (is_coherent ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR), bytes, pages,
                              code);
}

void* extension_function(cl_platform_id platform, const char* name) {
  if (std::strcmp(name, "clImportMemoryARM") == 0) return reinterpret_cast<void*>(import_dma_buf);
  return REAL(clGetExtensionFunctionAddressForPlatform)(platform, name);
}

}  // namespace

// Handing out the entry points as Pixel phones do saves a wrapper for each.
extern "C" void* loadOpenCLPointer(const char* name) {  // NOLINT(readability-identifier-naming): the phone's name
  const std::map<std::string, void*> replaced{
      {"clEnqueueNDRangeKernel", reinterpret_cast<void*>(enqueue_kernel)},
      {"clSetKernelArg", reinterpret_cast<void*>(set_argument)},
      {"clGetEventInfo", reinterpret_cast<void*>(event_info)},
      {"clGetDeviceInfo", reinterpret_cast<void*>(device_info)},
      {"clCreateProgramWithSource", reinterpret_cast<void*>(create_program)},
      {"clGetExtensionFunctionAddressForPlatform", reinterpret_cast<void*>(extension_function)},
      {"clBuildProgram", reinterpret_cast<void*>(build_program)}};
  const auto found = replaced.find(name);
  return found != replaced.end() ? found->second : real_function(name);
}
