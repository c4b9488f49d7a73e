#pragma once

#include <cctype>
#include <string>

#include "core/types.h"

namespace trefoil::cpu {

/// "f32", "u8", "bool" and so on, for the candidates of plans whose types say only how elements are stored.
inline std::string stored_name(DataType type) {
  std::string name = to_string(type);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

}  // namespace trefoil::cpu
