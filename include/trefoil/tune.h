#pragma once

#include <trefoil/graph.h>
#include <trefoil/network.h>

#include <functional>
#include <string>
#include <vector>

namespace trefoil {

struct TuneProgress {
  double fraction = 0;  ///< of the search, or of the time if that is further along; the last call has 1
  /// The layers timed so far, added up: as the context would have run them, and at their best.
  double before_ms = 0;
  double after_ms = 0;
  int trials = 0;
  int rejected = 0;  ///< trials that failed or gave a wrong result
};

struct TuneOptions {
  /// No trial starts after this long. What was found by then is kept.
  double seconds = 60;
  /// As the network will be configured: shapes and half precision make different layers.
  NetworkOptions network{};
  /// Called on the caller's thread after each trial. Returning false ends the search early.
  std::function<bool(const TuneProgress&)> progress{};
};

/// Searches for the fastest kernel and work-group for each convolution, dense, low-bit and attention layer of a model
/// on an OpenCL device, and checks each candidate's output against the CPU's. Returns text for
/// `ContextOptions::tuning`, which includes all that the context was created with, so one file can grow to cover many
/// models and devices. The context is unchanged.
TREFOIL_API Result<std::string> tune(const Context& context, const Model& model, const TuneOptions& options = {});

namespace detail {
/// Adds the inputs of one layer to a graph, with made-up elements for those that are constant.
TREFOIL_API Result<std::vector<Graph::Value>> add_layer_inputs(Graph& graph, Span<const TensorInfo* const> inputs);
}  // namespace detail

/// The same for a single function or operator, from the descriptors that its `validate` takes. An input that is left
/// out is null. Weights are marked constant if they will be at `configure`. A quantised result needs `output`.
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
