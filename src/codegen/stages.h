// Cuts the layers into stages, so that each fits the RAM. A stage is one layer, or several that rows stream through.
#pragma once

#include "codegen/layers.h"

namespace trefoil::codegen {

/// Bytes in the arena. Every size is a multiple of the arena's alignment.
struct Buffer {
  ValueId value = kNoValue;  ///< a root, or none for scratch
  std::int64_t bytes = 0;
  std::int32_t rows = 0;  ///< if it holds only that many rows of its image, and lasts only for the stage
};

struct Stage {
  std::size_t first = 0;  ///< layers
  std::size_t last = 0;   ///< past the last
  std::vector<Buffer> made;
  std::int64_t bytes = 0;  ///< in use, with all that is waiting for later stages

  /// The first buffer made lies over this input, and starts at least `lead` bytes before it.
  ValueId overlapped = kNoValue;
  std::int64_t lead = 0;
  /// When streaming, the layer that makes each row, counted from `first`.
  std::vector<std::uint8_t> order;

  bool is_streamed() const { return last - first > 1; }
};

struct Staging {
  std::vector<Stage> stages;
  /// By value, for roots in the arena: the last layer that needs it. Past all layers for an output, and -1 for an
  /// input that nothing reads.
  std::vector<std::ptrdiff_t> last_use;
  std::int64_t arena_bytes = 0;
};

std::int64_t aligned_bytes(const TensorInfo& info);

/// With no limit, tensors stay whole. With one, as few layers as will meet it overlap or stream; where none will, the
/// result is the smallest arena that there is.
Staging make_stages(const LayerList& program, std::optional<std::int64_t> most_bytes);

}  // namespace trefoil::codegen
