#pragma once

#include <trefoil/network.h>

#include <string>
#include <vector>

namespace trefoil {

/// Whether one node of the file can run.
struct NodeSupport {
  std::string name;  ///< of its first output
  std::string op;    ///< as the format calls it
  Status status;
  bool needs_host = false;  ///< it became a Lambda, which firmware must supply as a hook
  /// False if its inputs were unknown or guessed, because an earlier node cannot run or because only a run can show
  /// their shapes. A status that is ok then says only that nothing was found against the node.
  bool is_checked = true;
};

/// One for each node, in the file's order. Fails only if the options do not fit the model.
Result<std::vector<NodeSupport>> check_support(const Model& model, const NetworkOptions& options);

}  // namespace trefoil
