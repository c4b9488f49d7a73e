#include "cli/random_data.h"

#include <random>

#include "cli/elements.h"
#include "core/error.h"
#include "core/types.h"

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

Status randomize(Tensor& tensor, std::size_t seed) {
  const std::vector<std::byte> elements = random_elements(tensor.info(), seed);
  return tensor.write(elements.data(), elements.size());
}

Status randomize_inputs(Network& network) {
  for (std::size_t i = 0; i < network.input_count(); ++i) TREFOIL_TRY(randomize(network.input(i), i));
  return {};
}

}  // namespace trefoil::cli
