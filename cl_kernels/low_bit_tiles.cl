// Dense layers with weights of BITS bits, whose blocks are whole pieces of 16 bytes. A work-item computes ROWS rows by
// CHANNELS outputs. It reads each piece with one load, and the channels share every load of the input.
#include "common/fixed_point.cl"
#include "common/lanes.cl"

#define WORD_WEIGHTS (32 / BITS)

#define EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; ++r)
#define EACH_CHANNEL(c) UNROLLED for (int c = 0; c < CHANNELS; ++c)

// Four neighbouring weights of a word. Mali converts any byte of a register, but shifts at a quarter of that speed, so
// all of a word's low halves of bytes are masked at once, and then all the high ones.
static float4 levels_of(uint word, int part) {
  if (BITS == 8) return convert_float4(as_uchar4(word));
  const float4 even = convert_float4(as_uchar4(word & 0x0F0F0F0FU));
  const float4 odd = convert_float4(as_uchar4(word >> 4 & 0x0F0F0F0FU));
  return part == 0 ? (float4)(even.x, odd.x, even.y, odd.y) : (float4)(even.z, odd.z, even.w, odd.w);
}

kernel void low_bit_tiles(uint2 items, int rows, int depth, int outputs, int row_bytes, int block_size,
                          int has_zero_points, int has_bias, OutputStage stage, TENSOR(input), TENSOR(weights),
                          TENSOR(scales), TENSOR(zero_points), TENSOR(bias), TENSOR(output)) {
  if ((uint)get_global_id(0) >= items.x || (uint)get_global_id(1) >= items.y) return;
  // The last tile on each axis moves back to be whole, and stores only what is new.
  const int new_channel = get_global_id(0) * CHANNELS;
  const int new_row = get_global_id(1) * ROWS;
  const uint channel = min(new_channel, outputs - CHANNELS);
  const uint row = min(new_row, rows - ROWS);
  const uint blocks = (uint)(depth - 1) / block_size + 1;

  float sums[ROWS][CHANNELS];
  EACH_ROW(r) EACH_CHANNEL(c) sums[r][c] = has_bias ? *PLUS(float, ELEMENTS(float, bias), channel + c) : 0;
  uint block = channel * blocks;
  for (int i = 0; i < depth; ++block) {
    float scales[CHANNELS];
    float zero_points[CHANNELS];
    EACH_CHANNEL(c) {
      scales[c] = *PLUS(float, ELEMENTS(float, scales), block + c * blocks);
      zero_points[c] = has_zero_points ? ELEMENTS(uchar, zero_points)[block + c * blocks] : 1 << (BITS - 1);
    }
    for (const int end = i + min(block_size, depth - i); i < end;) {
      uint4 pieces[CHANNELS];
      EACH_CHANNEL(c) {
        const uint place = (channel + c) * row_bytes + (uint)i / (8 / BITS);
        pieces[c] = ALIGNED_TO(1, uint4, ELEMENTS(uchar, weights) + place);
      }
      // The words move down, so that they stay in registers whether or not the compiler unrolls this loop.
      for (int word = 0; word < 4; ++word) {
        UNROLLED for (int part = 0; part < WORD_WEIGHTS / 4; ++part, i += 4) {
          float4 inputs[ROWS];
          EACH_ROW(r) inputs[r] = UNALIGNED(float, 4, PLUS(float, ELEMENTS(float, input), (row + r) * depth + i));
          EACH_CHANNEL(c) {
            const float4 weights = (levels_of(pieces[c].x, part) - zero_points[c]) * scales[c];
            EACH_ROW(r) {
              const float4 x = inputs[r];
              sums[r][c] = sums[r][c] + x.x * weights.x + x.y * weights.y + x.z * weights.z + x.w * weights.w;
            }
          }
        }
        EACH_CHANNEL(c) pieces[c] = pieces[c].yzwx;
      }
    }
  }
  EACH_ROW(r) EACH_CHANNEL(c) {
    if (row + r < new_row || channel + c < new_channel) continue;
    *PLUS(float, ELEMENTS(float, output), (row + r) * outputs + channel + c) = finish_reals((Reals)sums[r][c], stage).x;
  }
}
