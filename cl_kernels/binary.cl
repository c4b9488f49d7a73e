// Element-wise arithmetic with broadcasting. All work-items take the same branches, so one program serves every kind.
#include "common/combine.cl"
#include "common/loop.cl"

kernel void binary(uint items, Nest nest, Binary plan, TENSOR(a), TENSOR(b), TENSOR(slopes), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, nest.levels[0].extent);
  const int3 strides = strides_of(nest.levels[0]);
  const int3 at = offsets_at(nest, 1, lanes.row) + lanes.first * strides;

  const Values a = load_lanes(ELEMENTS(Input, a) + at.x, strides.x, lanes.left);
  const Values b = load_lanes(ELEMENTS(Input, b) + at.y, strides.y, lanes.left);
  Values slopes = 0;
  if (plan.negatives == SLOPES) slopes = load_lanes(ELEMENTS(Input, slopes) + at.z, strides.z, lanes.left);
  global Output* to = ELEMENTS(Output, output) + lanes.row * nest.levels[0].extent + lanes.first;
  store_lanes(combine(plan, a, b, slopes), to, 1, lanes.left);
}
