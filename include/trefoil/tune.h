#pragma once

#include <trefoil/graph.h>
#include <trefoil/network.h>

#include <functional>
#include <string>
#include <vector>

namespace trefoil {

struct TuneProgress {
  double fraction = 0;  ///< of the trials or of the time limit, whichever is further along; 1 in the last call
  /// The total time of the layers tuned so far, with the context's current kernels and with the best ones found.
  double before_ms = 0;
  double after_ms = 0;
  int trials = 0;
  int rejected = 0;  ///< trials that failed or gave a wrong result
};

struct TuneOptions {
  /// The time limit. No trial starts after it, and the results so far are kept.
  double seconds = 60;
  /// The options that the network will be configured with. Tuning applies only to the same shapes and precision.
  NetworkOptions network{};
  /// Called on the caller's thread after each trial. Returning false ends the search early.
  std::function<bool(const TuneProgress&)> progress{};
};

/// Searches for the fastest OpenCL kernel and work-group size for each convolution, dense, low-bit and attention layer
/// of a model, and checks each candidate's output against the CPU's. It returns the text to pass as
/// `ContextOptions::tuning`, and does not change `context`. The text includes the tuning that `context` was created
/// with, so one file can grow to cover many models and devices.
TREFOIL_API Result<std::string> tune(const Context& context, const Model& model, const TuneOptions& options = {});

namespace detail {
/// Adds the inputs of one layer to a graph, with made-up elements for those that are constant.
TREFOIL_API Result<std::vector<Graph::Value>> add_layer_inputs(Graph& graph, Span<const TensorInfo* const> inputs);
}  // namespace detail

/// Tunes a single function or operator, given the descriptors that its `validate` takes. Pass null for an omitted
/// input, and mark the weights constant if they will be constant in `configure`. For a quantised result, give its type
/// and scale in `output`.
template <class Op, class = typename Op::Signature>
Result<std::string> tune(const Context& context, const Op& op, Span<const TensorInfo* const> inputs,
                         const TensorInfo& output = {}, const TuneOptions& options = {}) {
  Graph graph;
  const Result<std::vector<Graph::Value>> values = detail::add_layer_inputs(graph, inputs);
  if (!values.ok()) return values.status();
  graph.output("output", graph.add(op, *values, output));
  const Result<Model> model = graph.model();
  return model.ok() ? tune(context, *model, options) : model.status();
}

}  // namespace trefoil
