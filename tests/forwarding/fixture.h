#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "forwarding/forwarding_driver.h"
#include "support/backend_test.h"

namespace trefoil::test {

class FaultyDriver : public testing::Test {
 protected:
  void SetUp() override {
    faults() = {};
    const Status status = Context::create_opencl().status();
    if (!status.ok() && std::getenv("TREFOIL_REQUIRE_OPENCL") == nullptr) GTEST_SKIP() << status.message();
    ASSERT_OK(status);
  }
};

/// Sees the faults as they are now.
inline Context opencl_context() { return *Context::create_opencl({/*threads=*/1}); }

/// Small integers in no simple order, times `unit`.
inline Values scrambled(std::size_t count, double unit = 1) {
  Values values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = unit * (static_cast<double>(i * 7919 % 1009 % 9) - 4);
  return values;
}

inline Graph::Value scrambled_constant(Graph& graph, const TensorInfo& info, double unit = 1) {
  const Bytes bytes = encode(info.data_type(), scrambled(info.element_count(), unit));
  return graph.constant(info, bytes.data(), bytes.size());
}

struct Outcome {
  std::vector<Values> outputs;
  std::vector<Network::Node> nodes;
};

/// Inputs that are not given are scrambled.
inline Outcome outcome_on(const Context& context, const Result<Model>& model, const std::vector<Values>& inputs = {}) {
  Network network;
  EXPECT_OK(model.ok() ? network.configure(context, *model) : model.status());
  for (std::size_t i = 0; i < network.input_count(); ++i) {
    store(network.input(i), i < inputs.size() ? inputs[i] : scrambled(network.input(i).info().element_count()));
  }
  EXPECT_OK(network.run());
  Outcome outcome{{}, {network.nodes().begin(), network.nodes().end()}};
  for (std::size_t i = 0; i < network.output_count(); ++i) outcome.outputs.push_back(load(network.output(i)));
  return outcome;
}

/// Any NaN equals any other.
inline testing::AssertionResult are_alike(const Outcome& actual, const Outcome& expected, double tolerance) {
  for (std::size_t o = 0; o < expected.outputs.size(); ++o) {
    for (std::size_t i = 0; i < expected.outputs[o].size(); ++i) {
      const double want = expected.outputs[o][i];
      const double got = actual.outputs.at(o).at(i);
      if (got == want || std::fabs(got - want) <= tolerance || (std::isnan(got) && std::isnan(want))) continue;
      return testing::AssertionFailure() << "element " << i << " of output " << o << " is " << got << ", not " << want;
    }
  }
  return testing::AssertionSuccess();
}

/// Runs the model on OpenCL, expects the reference's values, and returns the nodes.
inline std::vector<Network::Node> expect_reference_results(const Result<Model>& model,
                                                           const std::vector<Values>& inputs = {},
                                                           double tolerance = 0) {
  const Outcome expected = outcome_on(*Context::create_reference(), model, inputs);
  const Outcome actual = outcome_on(opencl_context(), model, inputs);
  EXPECT_TRUE(are_alike(actual, expected, tolerance));
  return actual.nodes;
}

}  // namespace trefoil::test
