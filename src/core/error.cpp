#include "core/error.h"

trefoil::Status trefoil::detail::missing_value() { return invalid("a Result was given neither a value nor a failure"); }

#ifndef TREFOIL_FREESTANDING

#include <cstdio>

namespace trefoil {

Text::Text(double number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.8g", number);
  value = digits;
}

Text::Text(const Dims& dims) : value("[") {
  for (int axis = 0; axis < dims.rank(); ++axis) value += (axis > 0 ? ", " : "") + std::to_string(dims[axis]);
  value += dims.overflowed() ? ", ...]" : "]";
}

Text::Text(const QuantizationInfo& quantization) {
  if (quantization.empty()) {
    value = "no scale";
  } else if (!quantization.channel_scales().empty()) {
    value = join({quantization.channel_scales().size(), " scales"});
  } else {
    value = join({"scale ", quantization.scale(), ", zero point ", quantization.zero_point()});
  }
}

Text::Text(const TensorInfo& info) : value(to_string(info.data_type())) {
  value += info.has_shape() ? join({" ", info.shape()}) : " with no shape";
  if (!info.quantization().empty()) value += join({" (", info.quantization(), ")"});
  if (!info.is_dense()) value += join({" with strides ", info.strides()});
}

std::string join(std::initializer_list<Text> parts) {
  std::string text;
  for (const Text& part : parts) text += part.value;
  return text;
}

Status within(std::string_view place, const Status& status) {
  return status.ok() ? status : Status(status.code(), join({place, ": ", status.message()}));
}

}  // namespace trefoil

#endif
