// Dense layers with weights of BITS bits and any size of block. src/ops/transformer_plans.h describes their tensors.
// A work-item reads one row of weights as the file stores it, and multiplies four rows of the input by it.
#include "common/fixed_point.cl"
#include "common/lanes.cl"

static float4 four_levels(global const uchar* row, int index) {
  if (BITS == 8) return convert_float4(vload4(0, row + index));
  const uchar2 pairs = vload2(0, row + index / 2);
  return convert_float4((pairs.xxyy >> (uchar4)(0, 4, 0, 4)) & (uchar4)15);
}

kernel void low_bit_dense(uint2 items, int rows, int depth, int outputs, int row_bytes, int block_size,
                          int has_zero_points, int has_bias, OutputStage stage, TENSOR(input), TENSOR(weights),
                          TENSOR(scales), TENSOR(zero_points), TENSOR(bias), TENSOR(output)) {
  const uint channel = get_global_id(0);
  if (channel >= outputs || get_global_id(1) >= items.y) return;
  const int first_row = get_global_id(1) * 4;
  const int4 starts = min(first_row + (int4)(0, 1, 2, 3), (int4)(rows - 1)) * depth;
  const bool is_one_row = first_row == rows - 1;
  global const float* input = ELEMENTS(float, input);
  global const uchar* row = ELEMENTS(uchar, weights) + channel * row_bytes;

  float4 totals = has_bias ? ELEMENTS(float, bias)[channel] : 0;
  int block = channel * ((depth - 1) / block_size + 1);
  for (int i = 0; i < depth; ++block) {
    const int end = i + min(block_size, depth - i);
    const float zero_point = has_zero_points ? ELEMENTS(uchar, zero_points)[block] : 1 << (BITS - 1);
    float4 sums = 0;
    for (; i % 2 == 0 && i + 4 <= end; i += 4) {
      const float4 levels = four_levels(row, i) - zero_point;
      sums.x += dot(levels, vload4(0, input + starts.x + i));
      if (is_one_row) continue;
      sums.y += dot(levels, vload4(0, input + starts.y + i));
      sums.z += dot(levels, vload4(0, input + starts.z + i));
      sums.w += dot(levels, vload4(0, input + starts.w + i));
    }
    for (; i < end; ++i) {
      const int level = BITS == 8 ? row[i] : row[i / 2] >> (i % 2 * 4) & 15;
      sums += GATHER(float4, input + i, starts) * (level - zero_point);
    }
    totals += sums * ELEMENTS(float, scales)[block];
  }
  totals = finish_reals(totals, stage);
  store_lanes(totals, ELEMENTS(float, output) + first_row * outputs + channel, outputs, rows - first_row);
}
