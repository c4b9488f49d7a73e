#pragma once

#include <optional>

#include "quantize/calibration.h"

namespace trefoil::quantization {

/// The least power of two that is not below `scale`, if those are wanted.
float allowed_scale(double scale, bool is_power_of_two);

/// The type, scale and zero point of each F32 value, at each precision that some layer wants it in.
class Scales {
 public:
  Scales(const graph::Graph& graph, const Precisions& precisions, const std::vector<Observation>& seen,
         bool are_powers_of_two);

  /// With no shape.
  TensorInfo of(ValueId id, Precision precision) const;

 private:
  /// Values that layers of Role::Selects tie together. Each value starts in one for 8 bits and one for 16.
  struct Group {
    std::size_t leader;
    Range range{};
    std::optional<QuantizationInfo> prescribed{};  ///< by TFLite
    bool is_constant = false;
  };

  std::size_t leader_of(ValueId id, Precision precision) const;
  void coarsen(ValueId id, Precision precision, double least_scale);
  void limit_factor(const graph::Graph& graph, const graph::Node& node, Precision precision,
                    const std::vector<Observation>& seen);
  void tie(const graph::Graph& graph, const graph::Node& node, Precision precision);

  std::vector<Group> groups_;
  bool are_powers_of_two_;
};

}  // namespace trefoil::quantization
