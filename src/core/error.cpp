#include "core/error.h"

trefoil::Status trefoil::detail::missing_value() { return invalid("a Result was given neither a value nor a failure"); }

#ifndef TREFOIL_FREESTANDING

#include <cstdio>

#include "core/guarded.h"

namespace trefoil {
namespace {

void append(std::string& text, std::initializer_list<Text> parts) {
  for (const Text& part : parts) part.append_to(text);
}

void describe(std::string& text, double number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.8g", number);
  text += digits;
}

void describe(std::string& text, const Dims& dims) {
  text += "[";
  for (int axis = 0; axis < dims.rank(); ++axis) append(text, {axis > 0 ? ", " : "", dims[axis]});
  text += dims.overflowed() ? ", ...]" : "]";
}

void describe(std::string& text, const QuantizationInfo& quantization) {
  if (quantization.empty()) {
    text += "no scale";
  } else if (!quantization.channel_scales().empty()) {
    append(text, {quantization.channel_scales().size(), " scales"});
  } else {
    append(text, {"scale ", quantization.scale(), ", zero point ", quantization.zero_point()});
  }
}

void describe(std::string& text, const TensorInfo& info) {
  append(text, {info.data_type(), " ", info.has_shape() ? Text(info.shape()) : "with no shape"});
  if (!info.quantization().empty()) append(text, {" (", info.quantization(), ")"});
  if (!info.is_dense()) append(text, {" with strides ", info.strides()});
}

}  // namespace

void Text::append_to(std::string& text) const {
  // clang-format off
  switch (kind_) {
    case Kind::Literal: text += static_cast<const char*>(object_); break;
    case Kind::View: text += *static_cast<const std::string_view*>(object_); break;
    case Kind::String: text += *static_cast<const std::string*>(object_); break;
    case Kind::Signed: text += std::to_string(static_cast<std::int64_t>(bits_)); break;
    case Kind::Unsigned: text += std::to_string(bits_); break;
    case Kind::Real: describe(text, real_); break;
    case Kind::Dims: describe(text, *static_cast<const Dims*>(object_)); break;
    case Kind::Quantization: describe(text, *static_cast<const QuantizationInfo*>(object_)); break;
    case Kind::Descriptor: describe(text, *static_cast<const TensorInfo*>(object_)); break;
  }
  // clang-format on
}

std::string join(std::initializer_list<Text> parts) {
  std::string text;
  append(text, parts);
  return text;
}

Status failure_of(StatusCode code, const char* summary, std::initializer_list<Text> details) noexcept {
  return guarded([&] {
    std::string text = join({summary, details.size() > 0 ? ": " : ""});
    append(text, details);
    return Status(code, std::move(text));
  });
}

Status within(std::string_view place, const Status& status) noexcept {
  if (status.ok()) return {};
  return guarded([&] { return Status(status.code(), join({place, ": ", status.message()})); });
}

}  // namespace trefoil

#endif
