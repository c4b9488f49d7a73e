// What the runtime, the passes and firmware know about an operator without naming it. registry.h has the values.
#pragma once

#include <cstdint>

namespace trefoil {

/// How an operator's output may lie over an input.
enum class Sharing : std::uint8_t {
  Never,
  Elementwise,  ///< over one with as many elements of the same size
  SameBytes,    ///< the output is the first input's bytes under another shape, and there is nothing to run
};

namespace ops {

/// An operator has any number of these. A pass asks for one in place of listing operators, so that it handles a new
/// operator correctly without being edited.
enum Property : std::uint16_t {
  /// Every element of the output is a copy of an input's, or padding. Nothing is rounded, and scales carry over.
  kMoves = 1 << 0,
  /// Addition, subtraction or multiplication of two tensors, with broadcasting.
  kArithmetic = 1 << 1,
  /// Sums of products of its first two inputs.
  kMatrixProduct = 1 << 2,
  /// Input 1 holds weights, and input 2 a bias or nothing.
  kHasWeights = 1 << 3,
  /// Its parameters have an `activation`, which can do the work of a clamp that follows.
  kFusesClamp = 1 << 4,
  /// It also computes on quantised tensors, and then each has a single scale of its own.
  kRescales = 1 << 5,
  /// Some of its inputs are states, and its outputs after the first are the next ones.
  kRecurrent = 1 << 6,
  /// Its kernel runs on the host whatever the backend.
  kStaysOnHost = 1 << 7,
  /// Its floats are F32, even in a network of half precision.
  kOnlyF32 = 1 << 8,
};

struct Traits {
  constexpr Traits(const char* op_name, Sharing op_sharing, unsigned op_properties)
      : name(op_name), sharing(op_sharing), properties(op_properties) {}

  constexpr bool has(Property property) const { return (properties & property) != 0; }

  const char* name;
  Sharing sharing;
  unsigned properties;
  bool stays_on_host = has(kStaysOnHost);
};

}  // namespace ops
}  // namespace trefoil
