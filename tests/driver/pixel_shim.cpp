// The way that Pixel phones hand out the stub driver's functions: by name, and only once OpenCL is switched on.
#include "driver/stub_driver.h"

using trefoil::test::stub;

// NOLINTBEGIN(readability-identifier-naming): the phone's names
extern "C" void enableOpenCL() { stub().is_enabled = true; }

extern "C" void* loadOpenCLPointer(const char* name) {
  if (!stub().is_enabled || name == stub().missing_function) return nullptr;
#define TREFOIL_OFFER(function) {#function, reinterpret_cast<void*>(function)},
  const std::map<std::string, void*> functions{TREFOIL_OPENCL_FUNCTIONS(TREFOIL_OFFER)};
  const auto found = functions.find(name);
  return found != functions.end() ? found->second : nullptr;
}
// NOLINTEND(readability-identifier-naming)
