#include "cli/node_list.h"

#include <charconv>

#include "core/error.h"

namespace trefoil::cli {

bool means_node(const std::string& word, std::size_t index, const std::string& name, const std::string& op) {
  if (word == name || word == op) return true;
  const char* end = word.data() + word.size();
  std::size_t first = 0;
  const auto [dash, first_error] = std::from_chars(word.data(), end, first);
  if (first_error != std::errc()) return false;
  if (dash == end) return index == first;
  if (*dash != '-') return false;
  std::size_t last = SIZE_MAX;
  return std::from_chars(dash + 1, end, last).ptr == end && first <= index && index <= last;
}

Status check_node_list(const std::vector<std::string>& words, const Network& network) {
  const Span<const Network::Node> nodes = network.nodes();
  for (const std::string& word : words) {
    bool is_found = false;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      is_found = is_found || means_node(word, i, nodes[i].name, nodes[i].op);
    }
    if (is_found) continue;
    return invalid("--on-cpu names no node", "'", word, "' is not among the numbers, operators and names of the ",
                   nodes.size(), " nodes that `bench --backend opencl` lists");
  }
  return {};
}

}  // namespace trefoil::cli
