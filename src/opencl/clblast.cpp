#include "opencl/clblast.h"

#include <dlfcn.h>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

using std::size_t;

// The values that all BLAS interfaces use.
constexpr int kRowMajor = 101;
constexpr int kAsItIs = 111;
constexpr int kTransposed = 112;

// After the sizes, each matrix is an offset and a row length, in elements.
using Multiply = cl_int (*)(int, int, int, size_t, size_t, size_t, float, cl_mem, size_t, size_t, cl_mem, size_t,
                            size_t, float, cl_mem, size_t, size_t, cl_command_queue*, cl_event*, cl_mem);
using ScratchBytes = cl_int (*)(int, int, int, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t,
                                cl_command_queue*, size_t*);

}  // namespace

// Its cache would keep our context alive.
Clblast::~Clblast() {
  if (clear_cache_ != nullptr) reinterpret_cast<cl_int (*)()>(clear_cache_)();
}

bool Clblast::is_present() {
  std::call_once(opened_, [this] {
    void* library = dlopen("libclblast.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) library = dlopen("libclblast.so", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return;
    multiply_ = dlsym(library, "CLBlastSgemmWithTempBuffer");
    scratch_bytes_ = dlsym(library, "CLBlastSGemmTempBufferSize");
    clear_cache_ = dlsym(library, "CLBlastClearCache");
  });
  return multiply_ != nullptr && scratch_bytes_ != nullptr;
}

// Any offset makes it copy a matrix that it could otherwise use in place, so this asks for the worst case.
Result<size_t> Clblast::scratch_bytes(cl_command_queue queue, const Product& product) {
  const auto [rows, columns, depth] = product;
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  TREFOIL_TRY(
      check(reinterpret_cast<ScratchBytes>(scratch_bytes_)(kRowMajor, kAsItIs, kTransposed, rows, columns, depth, 1,
                                                           depth, 1, depth, 1, columns, &queue, &bytes),
            "CLBlastSGemmTempBufferSize"));
  return bytes;
}

Result<cl_event> Clblast::multiply(cl_command_queue queue, const Product& product, Address a, Address b, Address c,
                                   cl_mem scratch) {
  const auto [rows, columns, depth] = product;
  const auto buffer = [](Address address) { return static_cast<cl_mem>(address.base); };
  const auto first = [](Address address) { return address.offset / sizeof(float); };
  const std::lock_guard lock(mutex_);
  cl_event event = nullptr;
  TREFOIL_TRY(check(reinterpret_cast<Multiply>(multiply_)(kRowMajor, kAsItIs, kTransposed, rows, columns, depth, 1,
                                                          buffer(a), first(a), depth, buffer(b), first(b), depth, 0,
                                                          buffer(c), first(c), columns, &queue, &event, scratch),
                    "CLBlastSgemmWithTempBuffer"));
  return event;
}

}  // namespace trefoil::opencl
