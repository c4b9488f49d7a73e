#pragma once

#include <string>
#include <vector>

#include "microkernels/signatures.h"

namespace trefoil::cpu {

/// What this machine can run.
struct Processor {
  static Processor detect();

  std::string features;
  std::vector<const simd::Family*> families;
  /// Whether every core issues in order, as Cortex-A53 and A55 do.
  bool is_in_order = false;

  /// All the kernels of one kind, as in `kernels(&simd::Family::gemm)`.
  template <class Kernel>
  std::vector<const Kernel*> kernels(Span<const Kernel> simd::Family::*kind) const {
    std::vector<const Kernel*> found;
    for (const simd::Family* family : families) {
      for (const Kernel& kernel : family->*kind) found.push_back(&kernel);
    }
    return found;
  }
};

}  // namespace trefoil::cpu
