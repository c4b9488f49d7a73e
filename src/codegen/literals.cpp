#include "codegen/literals.h"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>

#include "core/error.h"

namespace trefoil::codegen {
namespace {

bool is_alphanumeric(char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string keep_only(std::string_view text, std::string_view marks) {
  constexpr std::size_t kLongest = 72;
  std::string kept(text.substr(0, kLongest));
  for (char& c : kept) c = is_alphanumeric(c) || marks.find(c) != std::string_view::npos ? c : '_';
  return kept;
}

template <class T>
std::string integer_literal(const void* elements, std::size_t index) {
  T value;
  std::memcpy(&value, static_cast<const T*>(elements) + index, sizeof value);
  // The lowest values of the widest types have no literal.
  if (sizeof(T) >= 4 && value == std::numeric_limits<T>::min()) return sizeof(T) == 4 ? "INT32_MIN" : "INT64_MIN";
  return std::to_string(value);
}

}  // namespace

std::string quotable(std::string_view text) { return keep_only(text, " ./:;,+-=()[]"); }
std::string identifier(std::string_view text) { return keep_only(text, ""); }

const char* c_type(DataType type) {
  if (type == DataType::F32) return "float";
  if (type == DataType::F16 || type == DataType::BF16) return "uint16_t";
  if (type == DataType::QASYMM8 || type == DataType::U8 || type == DataType::Bool) return "uint8_t";
  const std::size_t size = element_size(type);
  return size == 1 ? "int8_t" : size == 2 ? "int16_t" : size == 4 ? "int32_t" : "int64_t";
}

const char* element_type(DataType type) {
  return type == DataType::F16 ? "Half" : type == DataType::BF16 ? "BFloat16" : c_type(type);
}

std::string literal(float value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  char text[32];
  std::snprintf(text, sizeof text, "%.9g", value);
  return join({text, std::strpbrk(text, ".e") != nullptr ? "F" : ".0F"});
}

std::string literal(Multiplier factor) {
  const auto& [mantissa, exponent] = factor;
  return join({"{", mantissa, ", ", exponent, "}"});
}

std::vector<std::string> literals(DataType type, const void* elements, std::size_t count) {
  const std::string_view name = c_type(type);
  const auto integer = name == "uint8_t"    ? integer_literal<std::uint8_t>
                       : name == "int8_t"   ? integer_literal<std::int8_t>
                       : name == "uint16_t" ? integer_literal<std::uint16_t>
                       : name == "int16_t"  ? integer_literal<std::int16_t>
                       : name == "int32_t"  ? integer_literal<std::int32_t>
                                            : integer_literal<std::int64_t>;
  std::vector<std::string> items(count);
  for (std::size_t i = 0; i < count; ++i) {
    items[i] = type == DataType::F32 ? literal(static_cast<const float*>(elements)[i]) : integer(elements, i);
  }
  return items;
}

std::string braced(const std::vector<std::string>& items) {
  constexpr std::size_t kWidth = 118;
  std::string text = "{";
  std::size_t column = kWidth;
  for (const std::string& item : items) {
    if (column + item.size() >= kWidth) {
      text += "\n   ";
      column = 3;
    }
    text += " " + item + ",";
    column += item.size() + 2;
  }
  return text + "\n}";
}

}  // namespace trefoil::codegen
