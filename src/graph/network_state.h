#pragma once

#include <trefoil/network.h>

#include "graph/background_run.h"
#include "graph/execution/executable.h"

namespace trefoil {

/// What a configured Network is: a model's Executable, and the handles that the app has to its ports.
struct detail::NetworkState {
  NetworkState(const Context& context, const Model& own_model, const NetworkOptions& options,
               const std::vector<graph::InputExample>& examples, std::vector<graph::Tie> own_ties);

  Status plan_first_shapes();
  Status reshape(const std::vector<TensorInfo>& wanted);
  Status reset();
  std::vector<TensorInfo> current_inputs() const;
  /// The part of a run that must be done before the app can call `cancel` for it.
  Status begin_run(bool can_be_cancelled);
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
  /// Comes last, so that a run ends before anything else is destroyed.
  graph::BackgroundRun background;
};

}  // namespace trefoil
