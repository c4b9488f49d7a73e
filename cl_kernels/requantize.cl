// A change of scale from the integer type NUMBER to the integer type RESULT.
#include "common/fixed_point.cl"

kernel void requantize(uint items, int input_zero_point, int output_zero_point, Multiplier factor, TENSOR(input),
                       TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int steps = rescale((Ints)(ELEMENTS(NUMBER, input)[item] - input_zero_point), in_all_lanes(factor)).x;
  ELEMENTS(RESULT, output)[item] = PASTE(PASTE(convert_, RESULT), _sat)(add_sat(steps, output_zero_point));
}
