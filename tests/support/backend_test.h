#pragma once

#include <gtest/gtest.h>
#include <trefoil/trefoil.h>

#include <ostream>
#include <string>

#include "support/status_matchers.h"
#include "support/values.h"

namespace trefoil {

/// Names the instances of a parameterised test.
inline std::ostream& operator<<(std::ostream& stream, Backend backend) { return stream << to_string(backend); }

namespace test {

TensorInfo f32(const Shape& shape);
TensorInfo int8(const Shape& shape, float scale = 1, int zero_point = 0);
Context cpu_context(int threads);

/// A test that runs once on each backend. Without an OpenCL device that run is skipped, or fails where the environment
/// sets TREFOIL_REQUIRE_OPENCL.
class BackendTest : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;

  /// Shared by all tests, so that OpenCL compiles each program once.
  const Context& context() const;
  Tensor tensor(const TensorInfo& info, const Values& values) const;

  /// Configures the NE or the CL function, whichever suits the backend, and keeps it as `layer`.
  template <class Op, class... Arguments>
  Status configure(const Arguments&... arguments) {
    return GetParam() == Backend::OpenCL ? configure_as<Function<Op, Backend::OpenCL>>(arguments...)
                                         : configure_as<Function<Op, Backend::Cpu>>(arguments...);
  }

  /// Allocates `output`, runs `layer` and reads the result.
  Values run_into(Tensor& output);

  detail::FunctionBase layer;

 private:
  template <class Concrete, class... Arguments>
  Status configure_as(const Arguments&... arguments) {
    Concrete function;
    Status status = function.configure(arguments...);
    if (status.ok()) layer = std::move(function);
    return status;
  }
};

}  // namespace test
}  // namespace trefoil

// NOLINTBEGIN(bugprone-macro-parentheses): a class name
#define ON_EACH_BACKEND(Suite)                                                                          \
  class Suite : public ::trefoil::test::BackendTest {};                                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL), \
                           testing::PrintToStringParamName())
#define ON_OPENCL(Suite)                                \
  class Suite : public ::trefoil::test::BackendTest {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Backend::OpenCL), testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
