#include "cli/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "core/dispatch.h"
#include "core/types.h"

namespace trefoil::cli {

double stored_value(Span<const std::byte> elements, DataType type, std::size_t index) {
  return with_element_type(type, [&](auto element) {
    std::memcpy(&element, &elements[index * sizeof element], sizeof element);
    if constexpr (std::is_integral_v<decltype(element)>) {
      return static_cast<double>(element);
    } else {
      return double{static_cast<float>(element)};
    }
  });
}

void set_stored_value(Span<std::byte> elements, DataType type, std::size_t index, double value) {
  with_element_type(type, [&](auto element) {
    using Element = decltype(element);
    if constexpr (std::is_integral_v<Element>) {
      const IntegerRange range = stored_range(type);
      element = static_cast<Element>(std::clamp<double>(std::round(value), range.min, range.max));
    } else {
      element = static_cast<Element>(static_cast<float>(value));
    }
    std::memcpy(&elements[index * sizeof element], &element, sizeof element);
  });
}

double stored_to_real(double stored, const TensorInfo& info) {
  if (!is_quantized(info.data_type())) return stored;
  return (stored - info.quantization().zero_point()) * info.quantization().scale();
}

double real_to_stored(double real, const TensorInfo& info) {
  if (!is_quantized(info.data_type())) return real;
  return std::round(real / info.quantization().scale()) + info.quantization().zero_point();
}

}  // namespace trefoil::cli
