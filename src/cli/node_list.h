#pragma once

#include <trefoil/network.h>

#include <string>
#include <vector>

namespace trefoil::cli {

/// Whether a word of --on-cpu means this node: by its number, a range such as 3-7 or 12-, its operator or its name.
bool means_node(const std::string& word, std::size_t index, const std::string& name, const std::string& op);

/// Refuses a word that means none of the network's nodes.
Status check_node_list(const std::vector<std::string>& words, const Network& network);

}  // namespace trefoil::cli
