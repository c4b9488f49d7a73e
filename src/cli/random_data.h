// Input for timing. It is seeded, so that every run and every backend sees the same values.
#pragma once

#include <trefoil/network.h>

#include <cstddef>
#include <vector>

namespace trefoil::cli {

/// Floats from -1 to 1, narrow integers over their whole range, and 0 or 1 for the rest, which may be indices.
std::vector<std::byte> random_elements(const TensorInfo& info, std::size_t seed);

/// The elements of a model's input in one of the attempts of `graph::until_indices_fit`.
std::vector<std::byte> made_up_elements(const TensorInfo& info, std::size_t input, std::size_t attempt);

/// Writes those of all inputs.
Status make_up_inputs(std::size_t attempt, LambdaOutputs inputs);

/// `tensor` has memory.
Status randomize(Tensor& tensor, std::size_t seed);
/// A network that gathers or scatters is run to find inputs that give it valid indices, and is then reset.
Status randomize_inputs(Network& network);

}  // namespace trefoil::cli
