#pragma once

#include <trefoil/operator.h>

#include <variant>
#include <vector>

#include "backend/kernel.h"
#include "ops/registry.h"

namespace trefoil {

using ops::Inputs;
using Outputs = Span<const TensorInfo>;

// The macro puts a comma before each plan, so the list starts with a type that is then dropped.
template <class Dropped, class... Plans>
using VariantOfRest = std::variant<Plans...>;
#define TREFOIL_AFTER_COMMA(Plan) , Plan
using Plan = VariantOfRest<void TREFOIL_PLANS(TREFOIL_AFTER_COMMA)>;
#undef TREFOIL_AFTER_COMMA

/// An operator's traits and functions, with its parameter type erased.
struct detail::Binding : ops::Traits {
  Backend backend;  ///< Cpu stands for Reference too

  Status (*infer)(const void* op, Inputs inputs, Span<TensorInfo> outputs);
  /// This and `make` are for dense tensors, except that these may be strided: the input of Permute, StridedSlice and
  /// Broadcast, all of Concatenate's tensors, all but the last axis of Attention's inputs, and the batch axes of
  /// MatMul's b if it is not constant. A Lambda, a CameraToTensor and an empty output give no plans, and
  /// post-operations are left out.
  std::vector<Plan> (*lower)(const void* op, Inputs inputs, Outputs outputs);
  /// `earlier` is null, or what this returned for the same layer at another shape; see `make_kernel`.
  Result<KernelPointer> (*make)(const void* op, Device& device, Inputs inputs, Outputs outputs, const Kernel* earlier);
  /// For a copy that changes layout or type, on the same backend.
  Result<KernelPointer> (*make_map)(Device& device, const MapPlan& plan);
  /// The name that the user gave the layer, or null.
  const char* (*label)(const void* op);
  /// Whether the parameters give the output its type or scale, so that in place it does not take the input's.
  bool (*sets_scale)(const void* op);
  /// Takes over what the parameters own, and releases it with the result.
  std::shared_ptr<void> (*adopt)(const void* op);
  /// The activation among the parameters. Null unless the operator has ops::kFusesClamp.
  Activation* (*fused_activation)(void* op) = nullptr;
};

using detail::Binding;

/// Whether kernels may write `output` exactly over `input`.
bool may_share(const Binding& binding, const TensorInfo& input, const TensorInfo& output);

}  // namespace trefoil
