// Input for timing. It is seeded, so that every run and every backend sees the same values.
#pragma once

#include <trefoil/network.h>

#include <cstddef>
#include <vector>

namespace trefoil::cli {

/// Floats from -1 to 1, narrow integers over their whole range, and 0 or 1 for the rest, which may be indices.
std::vector<std::byte> random_elements(const TensorInfo& info, std::size_t seed);

/// `tensor` has memory.
Status randomize(Tensor& tensor, std::size_t seed);
Status randomize_inputs(Network& network);

}  // namespace trefoil::cli
