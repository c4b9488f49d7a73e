// An OpenCL driver that passes every call on to the system's, but has the faults of phones' drivers on demand. It is
// built as libOpenCL.so.1, so a program that links it, or has its folder in LD_LIBRARY_PATH, finds it first.
#pragma once

#include <map>
#include <set>
#include <string>

namespace trefoil::test {

enum class Harm {
  Miscomputes,  ///< the first four bytes of its last tensor are wrong
  RefusesToCompile,
  RefusesToLaunch,
  Aborts,  ///< it ends with an error, and so does every later kernel in its context
};

/// One kernel of one program.
struct BuiltKernel {
  std::string name;
  std::string options;

  bool operator<(const BuiltKernel& other) const { return name + options < other.name + other.options; }
};

struct Faults {
  /// Kernels of this name write nothing, and say so only in their event. It starts as $TREFOIL_FAILING_KERNEL.
  std::string failing_kernel;
  /// Division and square roots are wrong in their last bits, as OpenCL allows.
  bool is_inexact = false;
  bool claims_gpu = false;
  std::string claimed_name;
  bool claims_local_memory = false;
  std::string claimed_extensions;
  /// Programs do not compile if their options contain this.
  std::string refused_option;
  bool is_embedded_profile = false;
  /// Comes before every program, to stand in for the functions of a claimed extension.
  std::string preamble;
  BuiltKernel victim;
  Harm harm = Harm::Miscomputes;  ///< what happens to the victim

  // What happened.
  std::map<std::string, int> launches;  ///< by the kernel's name
  std::set<BuiltKernel> launched;
  int refused_builds = 0;
  int harms_done = 0;
};

Faults& faults();

}  // namespace trefoil::test
