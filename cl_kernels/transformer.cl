// Low-bit dense layers, attention and rotary embedding, in F32. src/ops/transformer_plans.h describes their tensors.
#include "common/lanes.cl"
#include "common/plans.cl"

// A work-item reads one row of weights as the file stores it, and multiplies ROWS rows of the input by it.
#define ROWS 4

static float4 four_levels(global const uchar* row, int bits, int index) {
  if (bits == 8) return convert_float4(vload4(0, row + index));
  const uchar2 pairs = vload2(0, row + index / 2);
  return convert_float4((pairs.xxyy >> (uchar4)(0, 4, 0, 4)) & (uchar4)15);
}

kernel void low_bit_dense(uint2 items, int rows, int depth, int bits, int row_bytes, int block_size,
                          int has_zero_points, int has_bias, TENSOR(input), TENSOR(weights), TENSOR(scales),
                          TENSOR(zero_points), TENSOR(bias), TENSOR(output)) {
  const uint channel = get_global_id(0);
  const uint outputs = items.x;
  if (channel >= outputs || get_global_id(1) >= items.y) return;
  const int first_row = get_global_id(1) * ROWS;
  const int4 starts = min(first_row + (int4)(0, 1, 2, 3), rows - 1) * depth;
  const bool is_one_row = first_row == rows - 1;
  global const float* input = ELEMENTS(float, input);
  global const uchar* row = ELEMENTS(uchar, weights) + channel * row_bytes;

  float4 totals = has_bias ? ELEMENTS(float, bias)[channel] : 0;
  int block = channel * ((depth - 1) / block_size + 1);
  for (int i = 0; i < depth; ++block) {
    const int end = i + min(block_size, depth - i);
    const float zero_point = has_zero_points ? ELEMENTS(uchar, zero_points)[block] : 1 << (bits - 1);
    float4 sums = 0;
    for (; i % 2 == 0 && i + 4 <= end; i += 4) {
      const float4 levels = four_levels(row, bits, i) - zero_point;
      sums.x += dot(levels, vload4(0, input + starts.x + i));
      if (is_one_row) continue;
      sums.y += dot(levels, vload4(0, input + starts.y + i));
      sums.z += dot(levels, vload4(0, input + starts.z + i));
      sums.w += dot(levels, vload4(0, input + starts.w + i));
    }
    for (; i < end; ++i) {
      const int level = bits == 8 ? row[i] : row[i / 2] >> (i % 2 * 4) & 15;
      sums += GATHER(float4, input + i, starts) * (level - zero_point);
    }
    totals += sums * ELEMENTS(float, scales)[block];
  }
  store_lanes(totals, ELEMENTS(float, output) + first_row * outputs + channel, outputs, rows - first_row);
}

// Between batches, heads and tokens.
typedef struct {
  int batch;
  int head;
  int token;
} Strides;

static int place_of(Strides strides, int batch, int head, int token) {
  return batch * strides.batch + head * strides.head + token * strides.token;
}

static float dot_rows(global const float* a, global const float* b, int length) {
  float4 sums = 0;
  int i = 0;
  for (; i + 4 <= length; i += 4) sums += vload4(0, a + i) * vload4(0, b + i);
  for (; i < length; ++i) sums.x += a[i] * b[i];
  return (sums.x + sums.y) + (sums.z + sums.w);
}

// A work-item has one query, and as much of its result as fits in registers. It keeps the online softmax that
// src/cpu/kernels/attention.h explains, one key at a time.
#define VALUE_VECTORS 4

kernel void attention(uint items, int heads, int group, int queries, int keys, int depth, int value_depth,
                      Strides query_strides, Strides key_strides, Strides value_strides, Strides mask_strides,
                      Strides output_strides, float scale, float soft_cap, int window, int is_causal, int has_mask,
                      int zeroes_hidden_rows, TENSOR(query), TENSOR(key), TENSOR(value), TENSOR(mask), TENSOR(output)) {
  if (get_global_id(0) >= items) return;
  const int item = get_global_id(0);
  const int slices = (value_depth - 1) / (4 * VALUE_VECTORS) + 1;
  const int start = item % slices * 4 * VALUE_VECTORS;
  const int token = item / slices % queries;
  const int head = item / slices / queries % heads;
  const int batch = item / slices / queries / heads;
  global const float* query = ELEMENTS(float, query) + place_of(query_strides, batch, head, token);
  const int end = is_causal ? max(keys - (queries - 1 - token), 0) : keys;

  float largest = -FLT_MAX;
  float total = 0;
  // An initialiser would become a constant buffer, which Mesa uploads and waits for.
  float4 sums[VALUE_VECTORS];
#pragma unroll
  for (int v = 0; v < VALUE_VECTORS; ++v) sums[v] = 0;
  for (int k = window > 0 ? max(end - window, 0) : 0; k < end; ++k) {
    float score = scale * dot_rows(query, ELEMENTS(float, key) + place_of(key_strides, batch, head / group, k), depth);
    if (soft_cap > 0) score = soft_cap * tanh(score / soft_cap);
    if (has_mask) score += ELEMENTS(float, mask)[place_of(mask_strides, batch, head, token) + k];
    const float factor = score > largest ? exp(largest - score) : 1;
    largest = fmax(largest, score);
    const float weight = exp(score - largest);
    total = total * factor + weight;
    global const float* value = ELEMENTS(float, value) + place_of(value_strides, batch, head / group, k);
#pragma unroll
    for (int v = 0; v < VALUE_VECTORS; ++v) {
      const int at = min(start + 4 * v, value_depth - 1);
      sums[v] = sums[v] * factor + weight * load_lanes(value + at, 1, value_depth - at);
    }
  }
  global float* output = ELEMENTS(float, output) + place_of(output_strides, batch, head, token);
  const bool is_zero = zeroes_hidden_rows && !(total > 0);
#pragma unroll
  for (int v = 0; v < VALUE_VECTORS; ++v) {
    const int at = start + 4 * v;
    if (at < value_depth) store_lanes(is_zero ? (float4)0 : sums[v] / total, output + at, 1, value_depth - at);
  }
}

// A work-item for each element.
kernel void rotary(uint count, int heads, int tokens, Strides table_strides, int depth, int pairs, int second_angles,
                   int is_interleaved, TENSOR(input), TENSOR(cosines), TENSOR(sines), TENSOR(output)) {
  if (get_global_id(0) >= count) return;
  const int item = get_global_id(0);
  const int row = item / depth;
  const int i = item - row * depth;
  global const float* x = ELEMENTS(float, input) + item;
  float result = *x;
  if (i < 2 * pairs) {
    const bool is_second = is_interleaved ? i % 2 != 0 : i >= pairs;
    const int distance = is_interleaved ? 1 : pairs;
    const int pair = is_interleaved ? i / 2 : i % pairs;
    const int angle = place_of(table_strides, row / tokens / heads, row / tokens % heads, row % tokens) + pair +
                      (is_second ? second_angles : 0);
    const float turned = is_second ? x[-distance] : -x[distance];
    result = result * ELEMENTS(float, cosines)[angle] + turned * ELEMENTS(float, sines)[angle];
  }
  ELEMENTS(float, output)[item] = result;
}
