#include "cli/json.h"

#include <cstdio>
#include <nlohmann/json.hpp>

namespace trefoil::cli {

Json::Json(const std::string& text)
    : text_(nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace)) {}

Json::Json(double number) : text_(nlohmann::json(number).dump()) {}

Json Json::object(const Members& members) {
  Json whole;
  whole.text_ = "{";
  for (const auto& [key, value] : members) {
    whole.text_ += (whole.text_.size() > 1 ? "," : "") + Json(key).text_ + ":" + value.text_;
  }
  whole.text_ += "}";
  return whole;
}

Json Json::array(const std::vector<Json>& items) {
  Json whole;
  whole.text_ = "[";
  for (const Json& item : items) whole.text_ += (whole.text_.size() > 1 ? "," : "") + item.text_;
  whole.text_ += "]";
  return whole;
}

void Json::print() const { std::puts(text_.c_str()); }

Json::Members describe_tensor(const std::string& name, const TensorInfo& info) {
  const Json shape =
      info.has_shape() ? Json::array(std::vector<Json>(info.shape().begin(), info.shape().end())) : Json::null();
  Json::Members members{{"name", name}, {"type", to_string(info.data_type())}, {"shape", shape}};
  if (info.quantization().scale() > 0) {
    members.emplace_back("scale", double{info.quantization().scale()});
    members.emplace_back("zero_point", info.quantization().zero_point());
  }
  return members;
}

Json describe_ports(Span<const Model::Port> ports) {
  std::vector<Json> entries;
  for (const Model::Port& port : ports) entries.push_back(Json::object(describe_tensor(port.name, port.info)));
  return Json::array(entries);
}

}  // namespace trefoil::cli
