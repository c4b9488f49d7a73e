#include "cli/random_data.h"

#include <algorithm>
#include <random>

#include "cli/elements.h"
#include "core/error.h"
#include "core/types.h"
#include "graph/made_up_inputs.h"

namespace trefoil::cli {

std::vector<std::byte> random_elements(const TensorInfo& info, std::size_t seed) {
  const DataType type = info.data_type();
  const IntegerRange range = element_size(type) <= 2 ? stored_range(type) : IntegerRange{0, 1};
  std::uniform_int_distribution<std::int32_t> integer(range.min, range.max);
  std::uniform_real_distribution<float> real(-1, 1);
  std::mt19937 generator(static_cast<std::mt19937::result_type>(seed));

  std::vector<std::byte> elements(info.byte_size());
  for (std::size_t i = 0; i < info.element_count(); ++i) {
    set_stored_value(elements, type, i, is_float(type) ? real(generator) : static_cast<float>(integer(generator)));
  }
  return elements;
}

std::vector<std::byte> made_up_elements(const TensorInfo& info, std::size_t input, std::size_t attempt) {
  const std::optional<std::int32_t> value = graph::made_up_value(attempt, input, info);
  if (!value) return random_elements(info, input);
  std::vector<std::byte> elements(info.byte_size());
  for (std::size_t i = 0; i < info.element_count(); ++i) set_stored_value(elements, info.data_type(), i, *value);
  return elements;
}

Status make_up_inputs(std::size_t attempt, LambdaOutputs inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<std::byte> elements = made_up_elements(*inputs[i].info, i, attempt);
    std::copy(elements.begin(), elements.end(), static_cast<std::byte*>(inputs[i].data));
  }
  return {};
}

Status randomize(Tensor& tensor, std::size_t seed) {
  const std::vector<std::byte> elements = random_elements(tensor.info(), seed);
  return tensor.write(elements.data(), elements.size());
}

Status randomize_inputs(Network& network) {
  const auto fill = [&](std::size_t attempt) -> Status {
    for (std::size_t i = 0; i < network.input_count(); ++i) {
      const std::vector<std::byte> elements = made_up_elements(network.input(i).info(), i, attempt);
      TREFOIL_TRY(network.input(i).write(elements.data(), elements.size()));
    }
    return {};
  };
  const auto takes_indices = [](const Network::Node& node) { return node.op == "Gather" || node.op == "Scatter"; };
  if (std::none_of(network.nodes().begin(), network.nodes().end(), takes_indices)) return fill(0);

  return graph::until_indices_fit(network.input_count(), [&](std::size_t attempt) -> Status {
    TREFOIL_TRY(fill(attempt));
    Status ran = network.run();
    TREFOIL_TRY(network.reset());
    // Writing waits for the device, which may only then report a bad index.
    TREFOIL_TRY(fill(attempt));
    return ran;
  });
}

}  // namespace trefoil::cli
