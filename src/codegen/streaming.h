#pragma once

#include <map>

#include "codegen/layers.h"

namespace trefoil::codegen {

/// An order in which some layers can make their rows, such that few rows wait between them.
struct Stream {
  std::vector<std::uint8_t> order;  ///< the layer of each row, counted from the first
  /// For each image that is needed only inside the stream: the most rows that must be kept at once.
  std::map<ValueId, std::int32_t> capacities;
};

/// For the layers from `first` up to `last`, if they can stream.
std::optional<Stream> make_stream(const LayerList& list, std::size_t first, std::size_t last);

}  // namespace trefoil::codegen
