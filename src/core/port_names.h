// How a name finds an input or an output, in every API and in the command.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace trefoil {

struct PortNames {
  std::string_view own;
  std::string_view in_signature;  ///< empty if there is none
};

/// The first of `count` ports with this as its own name, or else the first that a signature calls so.
template <class NamesOf>
std::optional<std::size_t> find_by_name(std::string_view name, std::size_t count, NamesOf names_of) {
  std::optional<std::size_t> by_signature;
  for (std::size_t i = 0; i < count; ++i) {
    const PortNames names = names_of(i);
    if (names.own == name) return i;
    if (!by_signature && !name.empty() && names.in_signature == name) by_signature = i;
  }
  return by_signature;
}

/// The same among a model's inputs or outputs.
template <class Ports>
std::optional<std::size_t> find_by_name(std::string_view name, const Ports& ports) {
  return find_by_name(name, ports.size(), [&](std::size_t i) {
    return PortNames{ports[i].name, ports[i].signature_name};
  });
}

}  // namespace trefoil
