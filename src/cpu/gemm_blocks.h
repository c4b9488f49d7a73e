// Cuts a matrix product into blocks. A block is one call of the micro-kernel, and the smallest piece of work that a
// thread takes. Within it the loops are
//
//     for each panel
//       for each tile of rows
//         for the whole depth: multiply, with the tile's sums in registers
//
// The depth is never cut, as it is in BLAS, because a sum must be complete before it can be requantised or clamped,
// and layers are seldom deep enough to need it. So a block's inputs are read once for each panel, and all the weights
// once for each block of rows. That leaves two things to choose.
//
// The height, for the caches. If all the panels stay in L2, reading them again is cheap, and a block is made so
// short that its inputs and outputs stay in L1. Otherwise every block fetches the weights from further away, and is
// made as tall as L2 allows, so that many rows share that cost. Blocks are then evened out, so that the last is no
// sliver.
//
// The direction in which threads share the work. By rows, every thread reads all the weights, but finds in its own
// cache the pixels that it wrote in the layer before. By panels, every thread reads the whole image, but only its own
// weights. Rows are better unless the weights are far larger than the images, as in the last layers of a network, or
// for a few tokens. Either way the other direction is cut too if there would be too few blocks to balance the load.
#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// The product of one group of a convolution.
struct GemmSize {
  size_t rows;
  size_t panels;
  size_t panel_bytes;
  size_t row_bytes;     ///< as the micro-kernel reads a row
  size_t overlap;       ///< how many rows read each of those bytes, because their windows overlap
  size_t input_bytes;   ///< of one pixel
  size_t output_bytes;  ///< of one pixel
  size_t least_blocks;  ///< to balance the load
};

struct GemmBlocks {
  static constexpr size_t kMostRows = 128;  ///< in whole tiles

  size_t rows;
  size_t panels;
  bool are_shared_by_rows;
};

GemmBlocks choose_blocks(const CpuDevice& device, const simd::GemmKernel& kernel, const GemmSize& size);

/// Whether a block should ask for its weights ahead of time. The first finds them where the last run left them, and
/// the others find them in L2 if they fit. A small layer's are not worth the instructions.
inline bool are_weights_far(size_t bytes, bool is_first_block) { return bytes > (is_first_block ? 64U : 256U) << 10; }

}  // namespace trefoil::cpu
