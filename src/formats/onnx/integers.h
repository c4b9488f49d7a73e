// ONNX writes a quantised model as float layers between conversions. This finds the integer layers.
#pragma once

#include <map>

#include "graph/decompositions/builder.h"

namespace trefoil::onnx {

using graph::kNoValue;
using graph::ValueId;

/// Every layer is imported in floats. Where its result is then quantised and its inputs have twins, it is made again
/// in integers, and the float one is left unused. The result is always within one step of the float layer's: where the
/// scales are too far apart for that, the layer is made from levels.h instead.
///
/// A twin is a QASYMM8_SIGNED value that holds the same as another: the real numbers of a float one, or the stored
/// ones of an S8 or U8 one. Those of U8 are less by 128, so that activations and weights never differ in sign.
class IntegerTwins {
 public:
  explicit IntegerTwins(graph::Graph& graph) : graph_(graph) {}

  void record(ValueId id, ValueId twin) { twins_[id] = twin; }
  /// For float weights that are an S8 constant times a scale for each index along `axis`.
  void record_channels(ValueId id, ValueId stored, std::vector<float> scales, int axis);
  /// kNoValue if it has none.
  ValueId twin_of(ValueId id, int depth = 0);

  /// Reshapes weights and then permutes them, with their twin. `channel_axis` is where the outputs are at first.
  ValueId rearrange_weights(decompositions::Builder& b, ValueId id, int channel_axis, const Shape& shape,
                            const Dims& order, bool merges_last_axes = false);
  /// Floats as QASYMM8_SIGNED, computed in integers where that is possible.
  ValueId quantize(decompositions::Builder& b, ValueId real, const QuantizationInfo& to, int depth = 0);
  /// The stored values of a twin, as S8 or U8.
  ValueId plain_integers(decompositions::Builder& b, ValueId twin, DataType type);

 private:
  struct Channels {
    ValueId stored;
    std::vector<float> scales;
    int axis;
  };

  /// A copy, since adding nodes moves them.
  std::optional<graph::Node> producer(ValueId id);
  /// Does what `node` does with other inputs. kNoValue if the operator refuses them.
  ValueId remake(const graph::Node& node, const graph::Operation& operation, std::vector<ValueId> inputs,
                 const QuantizationInfo& to);
  ValueId joined_twin(graph::Node node, int depth);
  ValueId with_room_for_bias(decompositions::Builder& b, ValueId weights, int axis, double input_scale,
                             const std::vector<double>& biases, const QuantizationInfo& to);
  ValueId remake_weighted(decompositions::Builder& b, const graph::Node& node, const graph::Operation& operation,
                          const QuantizationInfo& to);
  ValueId remake_average(decompositions::Builder& b, const graph::Node& node, const QuantizationInfo& to);
  ValueId remake_layer(decompositions::Builder& b, const graph::Node& node, const QuantizationInfo& to, int depth);

  graph::Graph& graph_;
  std::map<ValueId, ValueId> twins_;
  std::map<ValueId, Channels> channels_;
  std::map<ValueId, ValueId> channel_twins_;  ///< QSYMM8_PER_CHANNEL, which only weights may be
  std::map<ValueId, std::size_t> producers_;
  std::size_t nodes_seen_ = 0;
};

}  // namespace trefoil::onnx
