#pragma once

#include <trefoil/model.h>

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace trefoil::cli {

/// A value for --json, already written out. It spares each command the compiling of the JSON library.
class Json {
 public:
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  /// JSON has no NaN or infinity, so those are null.
  Json(double number);
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Json(Integer number) : text_(std::to_string(number)) {}

  using Members = std::vector<std::pair<std::string, Json>>;
  static Json object(const Members& members);
  static Json array(const std::vector<Json>& items);
  static Json null() { return {}; }

  const std::string& text() const { return text_; }
  /// On one line of stdout.
  void print() const;

 private:
  Json() = default;

  std::string text_ = "null";
};

/// Its name, type and shape, and any scale and zero point.
Json::Members describe_tensor(const std::string& name, const TensorInfo& info);
Json describe_ports(Span<const Model::Port> ports);

}  // namespace trefoil::cli
