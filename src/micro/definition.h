#pragma once

#include <trefoil/micro.h>

#include "micro/steps.h"
#include "ops/ops.h"

namespace trefoil::micro::detail {

/// How an operator's output may lie over an input.
enum class Sharing : std::uint8_t {
  Never,
  Elementwise,  ///< over one with as many elements of the same size
  View,         ///< it is the first input's bytes, and there is nothing to run
  State,        ///< each output after the first may be the very tensor that it is the next state of
};

struct Definition {
  Sharing sharing;
  const char* (*name)(const void* op);
  Status (*infer)(const void* op, ops::Inputs inputs, Span<TensorInfo> outputs);
  /// Lays out all that `run` needs besides tensors.
  void (*prepare)(const void* op, ops::Inputs inputs, ops::Inputs outputs, Preparation& preparation);
  Status (*run)(const void* op, const void* steps, InputTensors inputs, OutputTensors outputs);
};

}  // namespace trefoil::micro::detail
