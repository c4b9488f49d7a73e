// Quantises float models, and compares two models or backends layer by layer. Callbacks run on the caller's thread, and
// memory use does not grow with the number of samples. docs/quantization.md is the guide.
#pragma once

#include <trefoil/network.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace trefoil {

/// Sample inputs, which the library asks for one at a time.
struct Samples {
  std::size_t count = 0;
  /// Writes sample `index` into the model's inputs, each in the type that its descriptor gives. It may be called more
  /// than once for the same sample. If it returns a failure, such as Cancelled, the work stops with that status.
  std::function<Status(std::size_t index, LambdaOutputs inputs)> fill{};
  /// If set, this is called after each sample with the fraction of the work that is done.
  std::function<void(double fraction)> progress{};
};

struct QuantizeOptions {
  /// The first four schemes have int8 weights, and are named after their activations. The last two are named after
  /// their weights; their activations stay float, so they need no samples. Weights have a scale for each output
  /// channel.
  enum class Scheme : std::uint8_t { Int8, Int16, PowerOfTwoInt8, PowerOfTwoInt16, DynamicInt8, Int4 };
  /// How the range of an 8-bit tensor is chosen. A 16-bit tensor always covers every value that was seen.
  enum class Calibration : std::uint8_t { MinMax, Percentile, KullbackLeibler };

  Scheme scheme = Scheme::Int8;
  Calibration calibration = Calibration::MinMax;
  double percentile = 99.99;  ///< for Calibration::Percentile: values beyond it, at either end, may saturate
  /// Adjusts each bias to cancel the mean error that rounding the weights causes on the samples.
  bool correct_biases = true;
  /// Layers to keep in int16 or in float, by name or by operator. `*` and `?` match as in a shell, and a pattern that
  /// matches no layer is an error.
  std::vector<std::string> keep_int16{};
  std::vector<std::string> keep_float{};
  /// Keeps the inputs and outputs float32. Otherwise they have the type of the layers next to them.
  bool float_ports = false;
  /// As in NetworkOptions. These shapes are fixed in the quantised model.
  std::vector<Shape> input_shapes{};
  /// Layers to make dynamic, which means int8 weights and float activations. They are matched as for `keep_int16`.
  std::vector<std::string> keep_dynamic{};
  /// The cosine similarity with the float model that every output must reach, on up to 16 of the samples. Integer
  /// layers are made dynamic until it does, and it is an error if it cannot. 0 turns this off. If it is not set, layers
  /// are changed only when the cosine is below 0.99, or 0.98 in a model with only integer layers, and never in a
  /// power-of-two scheme.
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
    std::string note;     ///< why the layer has more precision than the scheme, if it does
    int weight_bits = 0;  ///< set only for convolutions, dense layers and embedding lookups
  };

  std::vector<std::byte> file;  ///< a standard .tflite
  std::vector<Layer> layers;
  std::size_t widened_layers = 0;  ///< how many layers were made dynamic to reach QuantizeOptions::min_cosine
};

/// Quantises a model, running the calibration on `context`. If some layers cannot be written to a .tflite file, it
/// fails and lists them all before it reads any sample. `samples` may be empty if the scheme needs no calibration.
TREFOIL_API Result<QuantizedModel> quantize_model(const Context& context, const Model& model, const Samples& samples,
                                                  const QuantizeOptions& options = {});

/// One side of a comparison.
struct Contender {
  Context context;
  Model model;
  std::vector<Shape> input_shapes{};
  bool half_precision = false;
};

/// How far one layer's dequantised outputs differ, over all samples. Two NaNs, or two infinities of the same sign,
/// count as equal.
struct LayerDifference {
  std::string name;
  std::string op;
  bool is_output = false;
  double largest_error = 0;
  double sqnr_db = 0;  ///< the first side's energy divided by that of the difference; infinite if they are equal
  double cosine = 1;
};

/// Compares the layers that both sides have, in the order in which `first` runs them. Outputs are paired by position,
/// and other layers by name, or else by operator and shape. Each side asks for every sample in its own input types.
TREFOIL_API Result<std::vector<LayerDifference>> compare_layers(const Contender& first, const Contender& second,
                                                                const Samples& samples);

}  // namespace trefoil
