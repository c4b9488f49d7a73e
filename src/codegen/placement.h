// Gives every buffer its offset. The arena is no larger than the fullest segment needs, so where the free bytes are
// scattered, tensors are first moved together.
#pragma once

#include <map>

#include "codegen/segments.h"

namespace trefoil::codegen {

/// By root value. Scratch is kNoValue.
using Offsets = std::map<ValueId, std::int64_t>;

struct Move {
  std::int64_t from;
  std::int64_t to;
  std::int64_t bytes;
};

struct PlacedSegment {
  std::vector<Move> moves;  ///< before it runs
  Offsets offsets;          ///< of what it reads and makes
};

struct Placement {
  Offsets at_start;
  std::vector<PlacedSegment> segments;
  Offsets at_end;
};

Placement place(const LayerList& list, const Segmentation& segmentation);

}  // namespace trefoil::codegen
