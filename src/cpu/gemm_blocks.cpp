#include "cpu/gemm_blocks.h"

#include <algorithm>

namespace trefoil::cpu {

GemmBlocks choose_blocks(const CpuDevice& device, const simd::GemmKernel& kernel, const GemmSize& size) {
  constexpr size_t kSmallBlockBytes = 16 << 10;
  constexpr size_t kLargeBlockBytes = 128 << 10;
  // With fewer rows the weights cannot arrive in time, which costs more than inputs that spill from L2.
  constexpr size_t kLeastTallRows = 64;
  const size_t weight_bytes = size.panels * size.panel_bytes;
  const bool has_few_weights = weight_bytes <= kLargeBlockBytes;
  const size_t wanted = has_few_weights ? kSmallBlockBytes / (size.row_bytes + size.output_bytes)
                                        : std::max(kLargeBlockBytes / (size.row_bytes / size.overlap), kLeastTallRows);
  const size_t tiles = std::max<size_t>(divide_up(size.rows, kernel.rows), 1);
  size_t blocks = divide_up(tiles, std::max<size_t>(std::min(wanted, GemmBlocks::kMostRows) / kernel.rows, 1));

  const size_t items = size.least_blocks;
  const bool are_shared_by_rows = weight_bytes <= 4 * size.rows * (size.input_bytes + size.output_bytes);
  if (are_shared_by_rows) {
    const size_t wanted_blocks = has_few_weights ? items : device.workers();
    blocks = std::min(round_up(std::max(blocks, wanted_blocks), std::min(items, device.workers())), tiles);
  } else if (size.panels < items / 4) {
    blocks = std::max(blocks, std::min(items, tiles));
  }
  const size_t panels = divide_up(size.panels, divide_up(items, blocks));
  return {divide_up(tiles, blocks) * kernel.rows,
          size.rows <= kernel.few_rows ? round_up(panels, kernel.panels_at_once) : panels, are_shared_by_rows};
}

}  // namespace trefoil::cpu
