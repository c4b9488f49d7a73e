#include "cli/bench/report.h"

#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

Json value_of(const Field& field) {
  if (field.kind == Field::Kind::Text) return field.text;
  return field.kind == Field::Kind::Count ? Json(static_cast<std::int64_t>(field.number)) : Json(field.number);
}

Json::Members members_of(const Record& record) {
  Json::Members members;
  for (const Field& field : record.fields) members.emplace_back(field.key, value_of(field));
  return members;
}

}  // namespace

Field::Field(std::string key, std::string text) : key(std::move(key)), kind(Kind::Text), text(std::move(text)) {}
Field::Field(std::string key, double real) : key(std::move(key)), kind(Kind::Real), number(real) {}

const Field* Record::find(const std::string& key) const {
  for (const Field& field : fields) {
    if (field.key == key) return &field;
  }
  return nullptr;
}

std::string Record::text(const std::string& key) const {
  const Field* field = find(key);
  if (field == nullptr) return "-";
  if (field->kind == Field::Kind::Text) return field->text;
  if (key.rfind("share_of_", 0) == 0) return with_decimals(100 * field->number, 1) + "%";
  return with_decimals(field->number, field->kind == Field::Kind::Count ? 0 : 3);
}

std::optional<double> Record::number(const std::string& key) const {
  const Field* field = find(key);
  if (field == nullptr || field->kind == Field::Kind::Text) return std::nullopt;
  return field->number;
}

void Record::add(Field field) { fields.push_back(std::move(field)); }
void Record::add_all(const Record& other) { fields.insert(fields.end(), other.fields.begin(), other.fields.end()); }

const std::vector<Record>& Report::list(const std::string& name) const {
  static const std::vector<Record> kNone;
  for (const List& each : lists) {
    if (each.name == name) return each.records;
  }
  return kNone;
}

Json Report::json() const {
  Json::Members members = members_of(summary);
  for (const List& each : lists) {
    std::vector<Json> items;
    items.reserve(each.records.size());
    for (const Record& record : each.records) items.push_back(Json::object(members_of(record)));
    members.emplace_back(each.name, Json::array(items));
  }
  return Json::object(members);
}

}  // namespace trefoil::cli
