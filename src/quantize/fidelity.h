// How close the outputs of a quantised model are to those of its float original.
#pragma once

#include "quantize/probe.h"

namespace trefoil::quantization {

/// A few of the samples, spread evenly, and few enough that the graph's outputs for all of them can be kept.
Samples few_of(const Samples& samples, const graph::Graph& graph);

/// The float model's outputs for some samples. One that holds plain integers, such as a class, is stood in for by the
/// real numbers that it is derived from.
class FloatOutputs {
 public:
  static Result<FloatOutputs> record(const Context& context, const graph::Graph& floats, const Samples& samples);

  /// The lowest among the outputs. With `forgives_last_rounding`, an element that is as close as the output's own steps
  /// allow counts as exact: a probability that is tiny in every sample has lost nothing by becoming 0.
  Result<double> least_cosine(const Model& quantized, bool forgives_last_rounding) const;

 private:
  FloatOutputs(const Context& context, Samples samples) : context_(context), samples_(std::move(samples)) {}

  Status fill_quantized(std::size_t index, LambdaOutputs inputs) const;

  Context context_;
  Samples samples_;
  std::vector<std::vector<float>> outputs_;  ///< each with one sample after another
};

}  // namespace trefoil::quantization
