#include "support/networks.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "graph/network_state.h"

namespace trefoil::test {

Status run_on(Network& network, const std::vector<Values>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) store(network.input(i), inputs[i]);
  return network.run();
}

testing::AssertionResult agree(const Tensor& got_tensor, const Tensor& expected_tensor) {
  if (got_tensor.info().with_strides({}) != expected_tensor.info().with_strides({})) {
    return testing::AssertionFailure() << join({"it is ", got_tensor.info(), "; expected ", expected_tensor.info()});
  }
  const Values got = load(got_tensor);
  const Values expected = load(expected_tensor);
  double peak = 1;
  for (const double value : expected) peak = std::max(peak, std::fabs(value));
  // Floats may be summed in another order, which costs a few units in the last place at each layer.
  const double tolerance = got_tensor.info().data_type() == DataType::F32 ? 1e-5 * peak : 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::fabs(got[i] - expected[i]) <= tolerance) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got[i] << "; expected " << expected[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult holds(const Tensor& tensor, const Shape& shape, const Values& values) {
  if (tensor.info().shape() == shape && load(tensor) == values) return testing::AssertionSuccess();
  return testing::AssertionFailure() << join({"it is ", tensor.info(), " "}) << testing::PrintToString(load(tensor));
}

std::uint64_t imports_of(const Network& network) { return detail::Access::state(network).executable.version().first; }

}  // namespace trefoil::test
