// A pointwise layer for GPUs that have real local memory. A work-group of GROUP_WIDTH panels by GROUP_HEIGHT tiles
// copies a chunk of the depth there, each operand once, and then every work-item multiplies its tile from the copy.
#include "common/blocks.cl"

// Each work-item copies one row of its panel.
#define CHUNK_STEPS GROUP_HEIGHT
#define GROUP_PIXELS (GROUP_HEIGHT * TILE)

kernel void gemm_local(uint2 items, Packing packing, int pixels, EPILOGUE_CONSTANTS, TENSOR(input), PACKED_WEIGHTS,
                       EPILOGUE_TENSORS) {
  // The spare tile in each row spreads a pixel's steps over the memory's banks.
  local Step steps[CHUNK_STEPS][GROUP_PIXELS + TILE];
  local Words words[CHUNK_STEPS][SLICES][GROUP_WIDTH];
  const int across = get_local_id(0);
  const int down = get_local_id(1);
  const Column column = column_at(packing, get_global_id(0), GROUP_WIDTH);
  const int group_pixel = (get_global_id(1) - down) * TILE;
  const Cursor weights = advanced(first_row(PACKED), column.panel * packing.panel_stride);

  Tile tile;
  start_tile(&tile, epilogue.weight_zero_point, PACKED, advanced(weights, packing.tap_steps * packing.row_stride));
  for (int first = 0; first < packing.tap_steps; first += CHUNK_STEPS) {
    const int count = min(packing.tap_steps - first, CHUNK_STEPS);
    // Neighbouring items read neighbouring steps, which the GPU joins into one request.
    for (uint i = down * GROUP_WIDTH + across; i < CHUNK_STEPS * GROUP_PIXELS; i += GROUP_WIDTH * GROUP_HEIGHT) {
      const int step = i % CHUNK_STEPS;
      const int pixel = i / CHUNK_STEPS;
      global const Input* channels =
          channels_of(packing, column.group, group_pixel + pixel, pixels, input_buffer, input_offset);
      steps[step][pixel] = load_any_step(channels, packing.group_inputs, first + step);
    }
    if (down < count) {
      EACH_SLICE(s)
      words[down][s][across] = read_words(PACKED, advanced(weights, (first + down) * packing.row_stride), s);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 0; step < count; ++step) {
      EACH_SLICE(s) { EACH_PIXEL(p) multiply(&tile, s, p, steps[step][down * TILE + p], words[step][s][across]); }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  store_tile(&tile, destination_in_block(packing, column, group_pixel + down * TILE, pixels), EPILOGUE_ARGUMENTS);
}
