#pragma once

#include <map>
#include <string>
#include <vector>

#include "codegen/literals.h"

namespace trefoil::codegen {

/// The arrays in flash. One that two layers need is stored once.
class Constants {
 public:
  /// `section` may be empty.
  explicit Constants(const std::string& section)
      : attribute_(section.empty() ? "" : "__attribute__((section(\"" + section + "\"))) ") {}

  /// Returns the name of an array with these items, which is `name` if it is new. No items give a null pointer.
  std::string add(const std::string& name, const std::string& type, const std::vector<std::string>& items,
                  std::size_t item_bytes) {
    if (items.empty()) return "nullptr";
    const std::string list = braced(items);
    const auto [entry, is_new] = names_.try_emplace(type + list, name);
    if (is_new) {
      // Kernels read bytes a word at a time.
      text_ += (item_bytes < 4 ? "\nalignas(4) " : "\n") + attribute_ + "constexpr " + type + " " + name +
               "[] = " + list + ";\n";
      bytes_ += items.size() * item_bytes;
    }
    return entry->second;
  }

  std::string add(const std::string& name, DataType type, const void* elements, std::size_t count) {
    return add(name, c_type(type), literals(type, elements, count), element_size(type));
  }

  const std::string& text() const { return text_; }
  std::size_t bytes() const { return bytes_; }

 private:
  std::string attribute_;
  std::map<std::string, std::string> names_;  ///< by type and contents
  std::string text_;
  std::size_t bytes_ = 0;
};

}  // namespace trefoil::codegen
