#include "opencl/driver.h"

#include <dlfcn.h>

#include "core/error.h"

#ifdef __LP64__
#define TREFOIL_LIB "lib64"
#else
#define TREFOIL_LIB "lib"
#endif

namespace trefoil::opencl {
namespace {

constexpr const char* kLibraries[] = {
#ifdef __ANDROID__
    "libOpenCL.so",
    "libGLES_mali.so",
    "libmali.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libPVROCL.so",
    "/vendor/" TREFOIL_LIB "/libOpenCL.so",
    "/system/vendor/" TREFOIL_LIB "/libOpenCL.so",
    "/vendor/" TREFOIL_LIB "/egl/libGLES_mali.so",
    "/system/vendor/" TREFOIL_LIB "/egl/libGLES_mali.so",
#else
    "libOpenCL.so.1",
    "libOpenCL.so",
    "libmali.so.1",
    "libmali.so",
#endif
};

template <class Function>
Function symbol(void* library, const char* name) {
  return reinterpret_cast<Function>(dlsym(library, name));
}

// On Android, a vendor's library that the app's linker namespace hides may still load through the `sphal` namespace.
// The result is null, and `reason` says why, if it cannot be loaded.
void* open_library(const char* name, std::string& reason) {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  if (void* library = dlopen(name, kFlags)) return library;
  const char* error = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc, musl and Bionic
  reason = error != nullptr ? error : name;
#ifdef __ANDROID__
  if (void* support = dlopen("libvndksupport.so", kFlags)) {
    const auto load = symbol<void* (*)(const char*, int)>(support, "android_load_sphal_library");
    if (load != nullptr) return load(name, kFlags);
  }
#endif
  return nullptr;
}

// Pixel phones and cars hand out their entry points through a function of their own, once OpenCL has been switched on.
Status find_functions(void* library, Driver& driver) {
  const auto enable = symbol<void (*)()>(library, "enableOpenCL");
  const auto load_pointer = symbol<void* (*)(const char*)>(library, "loadOpenCLPointer");
  if (enable != nullptr) enable();
  const char* missing = nullptr;
  const auto find = [&](const char* name, auto& function) {
    void* address = load_pointer != nullptr ? load_pointer(name) : dlsym(library, name);
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(address);
    if (address == nullptr) missing = name;
  };
  find("clSVMAlloc", driver.clSVMAlloc);
  find("clSVMFree", driver.clSVMFree);
  missing = nullptr;  // Those two are optional.
#define TREFOIL_FIND(name) find(#name, driver.name);
  TREFOIL_OPENCL_FUNCTIONS(TREFOIL_FIND)
#undef TREFOIL_FIND
  return missing == nullptr ? Status() : failure(StatusCode::DeviceError, "an entry point is missing", missing);
}

Result<Driver> driver_in(void* library) {
  Driver driver;
  TREFOIL_TRY(find_functions(library, driver));
  cl_uint count = 0;
  if (driver.clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    return failure(StatusCode::DeviceError, "it lists no platform, so no vendor's driver is installed");
  }
  driver.platforms.resize(count);
  TREFOIL_TRY(check(driver.clGetPlatformIDs(count, driver.platforms.data(), nullptr), "clGetPlatformIDs"));
  return driver;
}

}  // namespace

Result<Driver> Driver::open() { return open(kLibraries); }

// A library that was opened stays open: drivers start threads and register exit handlers that outlive any context.
Result<Driver> Driver::open(Span<const char* const> libraries) {
  std::string not_loaded;
  std::string not_usable;
  for (const char* name : libraries) {
    std::string reason;
    void* library = open_library(name, reason);
    if (library == nullptr) {
      not_loaded += join({not_loaded.empty() ? "" : "; ", reason});
      continue;
    }
    Result<Driver> driver = driver_in(library);
    if (driver.ok()) return driver;
    if (not_usable.empty()) not_usable = join({name, " was loaded, but ", driver.status().message()});
  }
  return failure(StatusCode::DeviceError, "no OpenCL driver", not_usable.empty() ? not_loaded : not_usable);
}

}  // namespace trefoil::opencl
