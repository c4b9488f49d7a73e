// Cuts the layers into segments, so that each fits the RAM. A segment is one layer, or several that rows stream
// through.
#pragma once

#include "codegen/layers.h"

namespace trefoil::codegen {

/// Bytes in the arena. Every size is a multiple of the arena's alignment.
struct Buffer {
  ValueId value = kNoValue;  ///< a root, or none for scratch
  std::int64_t bytes = 0;
  std::int32_t rows = 0;  ///< if it holds only that many rows of its image, and lasts only for the segment
};

struct Segment {
  std::size_t first = 0;  ///< layers
  std::size_t last = 0;   ///< past the last
  std::vector<Buffer> made;
  std::int64_t bytes = 0;  ///< in use, with all that is waiting for later segments

  /// The first buffer made lies over this input, and starts at least `lead` bytes before it.
  ValueId overlapped = kNoValue;
  std::int64_t lead = 0;
  /// When streaming, the layer that makes each row, counted from `first`.
  std::vector<std::uint8_t> order;
  /// Unless it is 0, the layers that may go without scratch do, and run the reference kernel. This counts them.
  std::int32_t slowed_layers = 0;

  bool is_streamed() const { return last - first > 1; }
};

struct Segmentation {
  std::vector<Segment> segments;
  std::int64_t arena_bytes = 0;
};

std::int64_t aligned_bytes(const TensorInfo& info);

/// With no limit, tensors stay whole. With one, it overlaps or streams as few layers as it can to fit the limit. If
/// nothing fits, the result has the smallest arena possible.
Segmentation make_segments(const LayerList& list, std::optional<std::int64_t> most_bytes);

}  // namespace trefoil::codegen
