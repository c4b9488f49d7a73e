#pragma once

#include <trefoil/micro.h>

#include "micro/prepared_plans.h"
#include "ops/ops.h"
#include "ops/traits.h"

namespace trefoil::micro::detail {

struct Definition {
  Sharing sharing;
  bool is_recurrent;
  const char* (*name)(const void* op);
  Status (*infer)(const void* op, ops::Inputs inputs, Span<TensorInfo> outputs);
  /// Lays out all that `run` needs besides tensors.
  void (*prepare)(const void* op, ops::Inputs inputs, ops::Inputs outputs, Preparation& preparation);
  Status (*run)(const void* op, const void* plans, InputTensors inputs, OutputTensors outputs);
};

}  // namespace trefoil::micro::detail
