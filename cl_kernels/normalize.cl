// Layer norm and RMS norm with one work-item per row, in the three passes that src/reference/normalize.h explains.
#include "common/division.cl"
#include "common/lanes.cl"
#include "common/plans.cl"

// Of the distances from origin + mean, or of their squares.
static float average(global const Input* input, int length, float origin, float mean, bool squares) {
  float4 sums = 0;
  for (int left = length; left > 0; left -= 4) {
    const float4 distances = load_lanes(input + (length - left), 1, left) - origin - mean;
    sums += (int4)(0, 1, 2, 3) < left ? (squares ? distances * distances : distances) : (float4)0;
  }
  return exact_divide((sums.x + sums.y) + (sums.z + sums.w), length);
}

kernel void normalize_rows(uint rows, int length, int centres, float epsilon, int has_scale, int has_shift,
                           TENSOR(input), TENSOR(scale), TENSOR(shift), TENSOR(output)) {
  const uint row = get_global_id(0);
  if (row >= rows) return;
  global const Input* input = ELEMENTS(Input, input) + row * length;
  global Output* output = ELEMENTS(Output, output) + row * length;

  const float origin = centres ? load(input) : 0;
  const float mean = centres ? average(input, length, origin, 0, /*squares=*/false) : 0;
  const float factor = exact_divide(1, exact_sqrt(average(input, length, origin, mean, /*squares=*/true) + epsilon));

  for (int left = length; left > 0; left -= 4) {
    const int at = length - left;
    float4 results = (load_lanes(input + at, 1, left) - origin - mean) * factor;
    if (has_scale) results *= load_lanes(ELEMENTS(Input, scale) + at, 1, left);
    if (has_shift) results += load_lanes(ELEMENTS(Input, shift) + at, 1, left);
    store_lanes(results, output + at, 1, left);
  }
}
