// What `bench` found. The text, the JSON, the page and comparisons are all views of this, so they cannot disagree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "cli/json.h"

namespace trefoil::cli {

struct Field {
  enum class Kind { Text, Count, Real };

  Field(std::string key, std::string text);
  Field(std::string key, double real);
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Field(std::string key, Integer count) : Field(std::move(key), static_cast<double>(count)) {
    kind = Kind::Count;
  }

  std::string key;
  Kind kind;
  std::string text;
  double number = 0;
};

/// Fields in the order in which they are shown.
struct Record {
  const Field* find(const std::string& key) const;
  /// For people, and "-" if there is no such field.
  std::string text(const std::string& key) const;
  std::optional<double> number(const std::string& key) const;

  void add(Field field);
  void add_all(const Record& other);

  std::vector<Field> fields;
};

struct Report {
  struct List {
    std::string name;
    std::vector<Record> records;
  };

  /// Empty if there is no such list.
  const std::vector<Record>& list(const std::string& name) const;
  Json json() const;

  Record summary;
  std::vector<List> lists;
};

}  // namespace trefoil::cli
