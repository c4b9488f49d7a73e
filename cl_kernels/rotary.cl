// Rotary embedding, in F32. src/ops/transformer_plans.h describes its tensors.
#include "common/plans.cl"
#include "common/strides.cl"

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
