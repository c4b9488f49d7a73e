#pragma once

#include <trefoil/network.h>

#include "graph/execution/executable.h"

namespace trefoil {

/// What a configured Network is: a model's Executable, and the handles that the app has to its ports.
struct detail::NetworkState {
  NetworkState(const Context& context, const Model& own_model, const NetworkOptions& options,
               const std::vector<graph::InputExample>& examples, std::vector<graph::Tie> own_ties);

  /// Plans for the first time.
  Status start();
  Status reshape(const std::vector<TensorInfo>& wanted);
  Status reset();
  std::vector<TensorInfo> current_inputs() const;
  Status run(graph::Timing* timing);

  Model model;
  graph::Environment environment;
  std::vector<graph::Tie> ties;
  std::vector<TensorInfo> first_inputs;  ///< to which `reset` returns those that are tied
  graph::Executable executable;
  /// The app may overwrite these, so the ports that they should be are kept beside them.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<graph::Port> output_ports;
  /// Described only when asked for, as a resize would spend longer on their names than on their kernels.
  mutable std::vector<Network::Node> nodes;
  mutable std::pair<std::uint64_t, std::uint64_t> nodes_version;
};

}  // namespace trefoil
