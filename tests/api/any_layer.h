// Runs any operator as a function on plain arrays, with no template instantiated per operator but its binding.
#pragma once

#include <functional>

#include "support/backend_test.h"

namespace trefoil::test {

/// A tensor's descriptor and stored values. The default is an input that is left out.
struct Array {
  TensorInfo info;
  Values values;

  /// Real values.
  double at(const Dims& index) const;
};

/// Floats from `least` to `most`, the same ones for the same arguments.
Array noise(const Shape& shape, double least = -2, double most = 2);
/// element(index) at every index.
Array tabulate(const Shape& shape, const std::function<double(const Dims&)>& element);
/// The same values in another type, where they are rounded.
Array as(const Array& array, DataType type, const QuantizationInfo& quantization = {});

/// The shapes are equal, and each real value within `tolerance`, relative to its size if that is above 1.
testing::AssertionResult is_near(const Array& actual, const Array& expected, double tolerance = 1e-5);

class AnyLayerTest : public BackendTest {
 protected:
  template <class Op>
  Result<std::vector<Array>> compute_all(const Op& op, const std::vector<Array>& inputs,
                                         const std::vector<TensorInfo>& outputs) {
    const bool is_host = GetParam() != Backend::OpenCL;
    return run(is_host ? detail::binding<Op, Backend::Cpu>() : detail::binding<Op, Backend::OpenCL>(), &op, inputs,
               outputs);
  }

  /// A refusal fails the test.
  template <class Op>
  Array compute(const Op& op, const std::vector<Array>& inputs, const TensorInfo& output = {}) {
    const Result<std::vector<Array>> results = compute_all(op, inputs, {output});
    EXPECT_OK(results.status());
    return results.ok() ? results->front() : Array{};
  }

  template <class Op>
  Status validation_of(const Op& op, const std::vector<Array>& inputs, const TensorInfo& output = {}) {
    return compute_all(op, inputs, {output}).status();
  }

 private:
  /// Twice, as the first run also prepares.
  Result<std::vector<Array>> run(const detail::Binding& binding, const void* op, const std::vector<Array>& inputs,
                                 const std::vector<TensorInfo>& outputs);
};

}  // namespace trefoil::test

// NOLINTBEGIN(bugprone-macro-parentheses): a class name
#define ANY_LAYER_ON_EACH_BACKEND(Suite)                                                                \
  class Suite : public ::trefoil::test::AnyLayerTest {};                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL), \
                           testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
