// Linear attention, in F32. src/ops/linear_attention.h describes it.
#include "common/plans.cl"

float weighted_sum(global const float* weights, global const float* column, int rows, int width) {
  float sum = 0;
  for (int y = 0; y < rows; ++y) sum += weights[y] * column[y * width];
  return sum;
}

// A work-item for each column of each state, which it updates in the next state's memory. Each pass takes
// some of the tokens.
kernel void linear_attention(uint count, int pass_length, int tokens, int heads, int query_heads, int key_heads,
                             int rows, int width, int decay_count, int has_delta_rule, float scale, TENSOR(queries),
                             TENSOR(keys), TENSOR(values), TENSOR(decays), TENSOR(state), TENSOR(rates), TENSOR(output),
                             TENSOR(next_state)) {
  if (get_global_id(0) >= count) return;
  const int item = get_global_id(0);
  const int x = item % width, head = item / width % heads;
  const int done = get_global_id(2) * pass_length, first_token = item / width / heads * tokens + done;
  const int origin = item / width * rows * width + x;
  global float* column = ELEMENTS(float, next_state) + origin;
  for (int y = 0; y < rows && done == 0; ++y) column[y * width] = ELEMENTS(float, state)[origin + y * width];

  const int output_heads = max(heads, query_heads), readers = output_heads / heads;
  for (int token = first_token; token < first_token + min(pass_length, tokens - done); ++token) {
    const int at = token * heads + head;
    global const float* key = ELEMENTS(float, keys) + (token * key_heads + head / (heads / key_heads)) * rows;
    for (int y = 0; y < rows && decay_count > 0; ++y) {
      column[y * width] *= ELEMENTS(float, decays)[at * decay_count + (decay_count > 1 ? y : 0)];
    }
    float change = ELEMENTS(float, values)[at * width + x];
    if (has_delta_rule) change = ELEMENTS(float, rates)[at] * (change - weighted_sum(key, column, rows, width));
    for (int y = 0; y < rows; ++y) column[y * width] += key[y] * change;
    for (int reader = head * readers; reader < (head + 1) * readers; ++reader) {
      const int query = token * query_heads + reader / (output_heads / query_heads);
      ELEMENTS(float, output)
      [(token * output_heads + reader) * width + x] =
          scale * weighted_sum(ELEMENTS(float, queries) + query * rows, column, rows, width);
    }
  }
}
