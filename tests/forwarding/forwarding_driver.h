// An OpenCL driver that passes every call on to the system's, but has the faults of phones' drivers on demand. It is
// built as libOpenCL.so.1, so a program that links it, or has its folder in LD_LIBRARY_PATH, finds it first.
#pragma once

#include <map>
#include <string>

namespace trefoil::test {

struct Faults {
  /// Kernels of this name write nothing, and say so only in their event. It starts as $TREFOIL_FAILING_KERNEL.
  std::string failing_kernel;
  /// Division and square roots are wrong in their last bits, as OpenCL allows.
  bool is_inexact = false;
  bool claims_gpu = false;
  std::string claimed_extensions;
  /// Programs do not compile if their options contain this.
  std::string refused_option;
  bool is_embedded_profile = false;

  // What happened.
  std::map<std::string, int> launches;  ///< by the kernel's name
  int refused_builds = 0;
};

Faults& faults();

}  // namespace trefoil::test
