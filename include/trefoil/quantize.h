// From a float model to an integer one, and how far two models or backends are apart.
// Callbacks run on the caller's thread, and memory does not grow with the number of samples.
#pragma once

#include <trefoil/network.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace trefoil {

/// Example inputs, which are asked for one at a time.
struct Samples {
  std::size_t count = 0;
  /// Writes sample `index` into a model's inputs, each in the type that its descriptor gives. It may be asked for a
  /// sample more than once. A failure, such as Cancelled, ends the work and is passed on.
  std::function<Status(std::size_t index, LambdaOutputs inputs)> fill{};
  /// Optional. Called after each sample, with the share of all the work that is done.
  std::function<void(double fraction)> progress{};
};

struct QuantizeOptions {
  /// Weights have a scale for each output channel. The first four name the type of the activations, and have int8
  /// weights. The last two name that of the weights: their activations stay float, so they need no samples.
  enum class Scheme : std::uint8_t { Int8, Int16, PowerOfTwoInt8, PowerOfTwoInt16, DynamicInt8, Int4 };
  /// How the range of an 8-bit tensor is chosen. One of 16 bits has room for all that was seen.
  enum class Calibration : std::uint8_t { MinMax, Percentile, KullbackLeibler };

  Scheme scheme = Scheme::Int8;
  Calibration calibration = Calibration::MinMax;
  double percentile = 99.99;  ///< at each end, the rest of the values may saturate
  /// Moves each bias by the mean error that rounding the weights causes on the samples.
  bool correct_biases = true;
  /// Layers, by their name or operator. `*` and `?` match as in a shell. A word that matches none is refused.
  std::vector<std::string> keep_int16{};
  std::vector<std::string> keep_float{};
  /// Keeps the inputs and outputs float32. Otherwise they have the type of the layers next to them.
  bool float_ports = false;
  /// As in NetworkOptions. The result has these shapes for good.
  std::vector<Shape> input_shapes{};
  /// Layers that get float activations and int8 weights, named as above.
  std::vector<std::string> keep_dynamic{};
  /// Integer layers become dynamic until each output has this cosine with the float model's, on up to 16 of the
  /// samples. It is an error if that is not enough. 0 widens nothing. Without it, a model is widened only if it is
  /// below 0.99, or 0.98 if it has only integer layers, and never in a power-of-two scheme.
  std::optional<double> min_cosine{};
};

inline bool needs_calibration(QuantizeOptions::Scheme scheme) {
  return scheme != QuantizeOptions::Scheme::DynamicInt8 && scheme != QuantizeOptions::Scheme::Int4;
}

struct QuantizedModel {
  struct Layer {
    std::string name;
    std::string op;
    TensorInfo output;
    std::string note;     ///< for people: why it is wider than the scheme, if it is
    int weight_bits = 0;  ///< only for a convolution, a dense layer or a lookup in a table
  };

  std::vector<std::byte> file;  ///< a standard .tflite
  std::vector<Layer> layers;
  std::size_t widened_layers = 0;  ///< how many of them have become dynamic for QuantizeOptions::min_cosine
};

/// Calibrates on `context`. A model that cannot be written is refused, with all such layers, before any sample is read.
/// `samples` may be empty for a scheme that needs none.
TREFOIL_API Result<QuantizedModel> quantize_model(const Context& context, const Model& model, const Samples& samples,
                                                  const QuantizeOptions& options = {});

/// One side of a comparison.
struct Contender {
  Context context;
  Model model;
  std::vector<Shape> input_shapes{};
  bool half_precision = false;
};

/// Of real values, over all samples. NaNs, or like infinities, in the same place count as equal.
struct LayerDifference {
  std::string name;
  std::string op;
  bool is_output = false;
  double largest_error = 0;
  double sqnr_db = 0;  ///< the first side's energy over that of the difference; infinite if there is none
  double cosine = 1;
};

/// The layers of `first` that `second` has too, in the order in which they run. Outputs are paired by their position,
/// and other layers by name, or else by operator and shape. Each side asks for every sample in its own input types.
TREFOIL_API Result<std::vector<LayerDifference>> compare_layers(const Contender& first, const Contender& second,
                                                                const Samples& samples);

}  // namespace trefoil
