// Layer norm and RMS norm of rows, in the three passes that src/reference/normalize.h explains.
#include "common/cooperative.cl"
#include "common/division.cl"
#include "common/lanes.cl"
#include "common/plans.cl"

// A member's share of the sum of the distances from origin + mean, or of their squares.
static float partial_sum(global const Input* input, int length, float origin, float mean, bool squares) {
  float4 sums = 0;
  for (int left = length - 4 * MEMBER; left > 0; left -= 4 * MEMBERS) {
    const float4 distances = load_lanes(input + (length - left), 1, left) - origin - mean;
    sums += (int4)(0, 1, 2, 3) < left ? (squares ? distances * distances : distances) : (float4)0;
  }
  return (sums.x + sums.y) + (sums.z + sums.w);
}

kernel void normalize_rows(Lines rows, int length, int centres, float epsilon, int has_scale, int has_shift,
                           TENSOR(input), TENSOR(scale), TENSOR(shift), TENSOR(output)) {
  FOLD_MEMORY(float, shared);
  if (IS_SPARE_ITEM(rows)) return;
  global const Input* input = ELEMENTS(Input, input) + LINE * length;
  global Output* output = ELEMENTS(Output, output) + LINE * length;

  const float origin = centres ? load(input) : 0;
  float mean = 0;
  if (centres) {
    float sum = partial_sum(input, length, origin, 0, /*squares=*/false);
    FOLD_MEMBERS(float, shared, MEMBERS, sum, a + b);
    mean = exact_divide(sum, length);
  }
  float squares = partial_sum(input, length, origin, mean, /*squares=*/true);
  FOLD_MEMBERS(float, shared, MEMBERS, squares, a + b);
  const float factor = exact_divide(1, exact_sqrt(exact_divide(squares, length) + epsilon));

  for (int left = length - 4 * MEMBER; left > 0; left -= 4 * MEMBERS) {
    const int at = length - left;
    float4 results = (load_lanes(input + at, 1, left) - origin - mean) * factor;
    if (has_scale) results *= load_lanes(ELEMENTS(Input, scale) + at, 1, left);
    if (has_shift) results += load_lanes(ELEMENTS(Input, shift) + at, 1, left);
    store_lanes(results, output + at, 1, left);
  }
}
