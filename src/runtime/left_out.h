// What stands in for the parts that a build leaves out.
#pragma once

#include "core/build_options.h"
#include "runtime/binding.h"

namespace trefoil {

inline Status left_out(const char* part, StatusCode code = StatusCode::Unsupported) {
  return failure(code, "TREFOIL_LEAVE_OUT kept it out of this build", part);
}

/// Refuses every layer, and no longer refers to the operator's kernels.
constexpr Binding with_no_kernels(Binding binding, decltype(Binding::infer) refuse) {
  binding.infer = refuse;
  binding.lower = nullptr;
  binding.make = nullptr;
  return binding;
}

#define TREFOIL_IF_BUILT(Op, binding) \
  (is_built(#Op) ? (binding)          \
                 : with_no_kernels(binding, [](const void*, Inputs, Span<TensorInfo>) { return left_out(#Op); }))

}  // namespace trefoil
