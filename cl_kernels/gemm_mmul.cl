// A pointwise layer with cl_arm_matrix_multiply. Sixteen neighbouring work-items stand in a square of 4 x 4, and each
// call of arm_matrix_multiply is one product of matrices between them: item (down, across) gives that element of each
// factor, and receives that element of the result. An element is a float, or four bytes of the depth.
//
// So an item keeps the sums of an ordinary tile, but loads only a quarter of their depth: the quarter `across` of its
// pixels, and the quarter `down` of its weights. All sixteen must make every call. Work-groups are 16 items wide.
#include "common/blocks.cl"

#define SIDE 4

#if BYTE_INPUT
#define ADD_PRODUCT(sum, a, b) as_uint(arm_matrix_multiply(as_char4(a), as_char4(b), as_int(sum)))
#else
#define ADD_PRODUCT(sum, a, b) arm_matrix_multiply(a, b, sum)
#endif

// These are macros so that all the calls are in the kernel, where a test's emulation can reach local memory.
#if ROW_SUMS
#define ADD_ROW_SUM(s, p, step) \
  if (s == 0) tile.row_sums[p] = ADD_PRODUCT(tile.row_sums[p], step, 0x01010101)
#else
#define ADD_ROW_SUM(s, p, step)
#endif
#define MULTIPLY_LANE(i) ADD_PRODUCT(sums.s##i, step, words.s##i)
#define MULTIPLY_SLICE(s, step_of_p)                           \
  EACH_PIXEL(p) {                                              \
    const Step step = step_of_p;                               \
    const Partial sums = tile.partials[s][p];                  \
    tile.partials[s][p] = (Partial)(EACH_LANE(MULTIPLY_LANE)); \
    ADD_ROW_SUM(s, p, step);                                   \
  }

kernel void gemm_mmul(uint2 items, Packing packing, int pixels, EPILOGUE_CONSTANTS, TENSOR(input), PACKED_WEIGHTS,
                      EPILOGUE_TENSORS) {
  const int member = get_local_id(0);
  const int across = member % SIDE;
  const int down = member / SIDE;
  const Column column = column_at(packing, get_global_id(0) / (SIDE * SIDE) * SIDE + across, SIDE);
  const int first_pixel = (get_global_id(1) * SIDE + down) * TILE;
  const Cursor weights = advanced(first_row(PACKED), column.panel * packing.panel_stride);
  global const Input* channels[TILE];
  EACH_PIXEL(p) channels[p] = channels_of(packing, column.group, first_pixel + p, pixels, input_buffer, input_offset);

  Tile tile;
  start_tile(&tile, epilogue.weight_zero_point, PACKED, advanced(weights, packing.tap_steps * packing.row_stride));
  int first = 0;
  for (; (first + SIDE * BURST_STEPS) * STEP_CHANNELS <= packing.group_inputs; first += SIDE * BURST_STEPS) {
    Burst bursts[TILE];
    EACH_PIXEL(p) bursts[p] = load_burst(channels[p] + (first + across * BURST_STEPS) * STEP_CHANNELS);
    UNROLLED for (int i = 0; i < BURST_STEPS; ++i) {
      EACH_SLICE(s) {
        const Words words =
            read_words(PACKED, advanced(weights, (first + down * BURST_STEPS + i) * packing.row_stride), s);
        MULTIPLY_SLICE(s, step_of(bursts[p], i))
      }
    }
  }
  // Beyond the depth both factors are zero, as zero times an infinity would be NaN.
  for (; first < packing.tap_steps; first += SIDE) {
    Step steps[TILE];
    EACH_PIXEL(p) steps[p] = load_any_step(channels[p], packing.group_inputs, first + across);
    EACH_SLICE(s) {
      Words words = 0;
      if (first + down < packing.tap_steps)
        words = read_words(PACKED, advanced(weights, (first + down) * packing.row_stride), s);
      MULTIPLY_SLICE(s, steps[p])
    }
  }
  store_tile(&tile, destination_in_block(packing, column, first_pixel, pixels), EPILOGUE_ARGUMENTS);
}
