#pragma once

#include <trefoil/quantize.h>

#include <map>

#include "graph/execution/executable.h"

namespace trefoil::quantization {

using graph::kNoValue;
using graph::ValueId;

Status check_samples(const Samples& samples);

/// To measure a model as the CPU backend runs it, say `is_for_cpu`: layers with integer weights then round their
/// inputs.
Result<graph::Graph> import_with_shapes(const Model& model, const std::vector<Shape>& input_shapes,
                                        bool is_for_cpu = false);

/// Importers give all the steps of one layer its name. Inputs and outputs keep theirs, and else the earliest value.
void make_names_unique(graph::Graph& graph);

/// A graph that runs exactly as it stands, and keeps every value for inspection.
class Probe {
 public:
  static Result<Probe> make(const Context& context, graph::Graph graph);
  /// One that keeps only some values, and so takes far less memory.
  static Result<Probe> make(const Context& context, graph::Graph graph, const std::vector<ValueId>& kept);

  Status run(const Samples& samples, std::size_t index);
  /// The real numbers in an input, an output or a node's result. They last until the next call.
  Result<Span<const float>> read(ValueId id);

 private:
  std::unique_ptr<graph::Environment> environment_;
  std::unique_ptr<graph::Executable> executable_;
  std::size_t input_count_ = 0;
  std::map<ValueId, std::size_t> places_;  ///< among the program's outputs
  std::vector<std::byte> stored_;
  std::vector<float> reals_;
};

}  // namespace trefoil::quantization
