// For tests that run one network many times.
#pragma once

#include <gtest/gtest.h>
#include <trefoil/network.h>

#include "support/values.h"

namespace trefoil::test {

/// Writes the first inputs, and runs.
Status run_on(Network& network, const std::vector<Values>& inputs);

/// Floats may have been summed in another order. All else must be equal.
testing::AssertionResult agree(const Tensor& got, const Tensor& expected);
testing::AssertionResult holds(const Tensor& tensor, const Shape& shape, const Values& values);

/// How often the network has imported its model.
std::uint64_t imports_of(const Network& network);

}  // namespace trefoil::test
