// From the type NUMBER to the type RESULT, as Formula::Convert says.
#include "common/plans.cl"
#include "common/vectors.cl"

kernel void convert(uint items, int to_bool, TENSOR(input), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const NUMBER x = ELEMENTS(NUMBER, input)[item];
#if IS_REAL && !REAL_RESULT
  const RESULT result = isnan(x) ? 0 : PASTE(PASTE(convert_, RESULT), _sat)(x);
#else
  const RESULT result = (RESULT)x;
#endif
  ELEMENTS(RESULT, output)[item] = to_bool ? x != 0 : result;
}
