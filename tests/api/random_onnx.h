#pragma once

#include <trefoil/model.h>

#include <cstdint>
#include <string>
#include <vector>

namespace trefoil::test {

inline constexpr std::int32_t kRandomOnnxChannels = 4;

/// A chain of ONNX operators whose parameters are mostly computed from shapes, as in an exported model.
struct RandomOnnx {
  Model model;
  std::string operators;  ///< for messages
};

/// The two inputs are [batch, kRandomOnnxChannels, length], each with a length of its own. They are declared as
/// `shapes`, where -1 leaves an axis open, and nothing else depends on those. `type` is F32 or S64. Only integer
/// graphs select elements by their values, which rounding could tip.
RandomOnnx random_onnx(DataType type, std::uint32_t seed, const std::vector<Shape>& shapes);

}  // namespace trefoil::test
