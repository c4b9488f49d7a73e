#pragma once

#include "support/model_builder.h"

namespace trefoil::test {

/// A small image model made of what rewrite passes look for, and of near misses that they must leave alone.
struct RandomGraph {
  Model model;
  std::vector<std::string> computed;  ///< the name of every node's output
  Values input;
};

/// `type` is F32 or QASYMM8_SIGNED.
RandomGraph random_graph(DataType type, std::uint32_t seed);

}  // namespace trefoil::test
