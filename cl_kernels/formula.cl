// Formulas of up to three broadcast operands, an element to each work-item.
#include "common/formula.cl"
#include "common/loop.cl"

kernel void evaluate(uint items, Nest nest, int formula, TENSOR(a), TENSOR(b), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int3 at = offsets_at(nest, 0, item);
  const Number b = formula < CONVERT ? 0 : ELEMENTS(Number, b)[at.y];
  ELEMENTS(Number, output)[item] = evaluated(formula, ELEMENTS(Number, a)[at.x], b);
}

kernel void compare(uint items, Nest nest, int formula, TENSOR(a), TENSOR(b), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int3 at = offsets_at(nest, 0, item);
  const Number a = ELEMENTS(Number, a)[at.x];
  const Number b = ELEMENTS(Number, b)[at.y];
  ELEMENTS(uchar, output)
  [item] = formula == EQUAL ? a == b : formula == NOT_EQUAL ? a != b : formula == LESS ? a < b : a <= b;
}

kernel void choose(uint items, Nest nest, TENSOR(condition), TENSOR(a), TENSOR(b), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int3 at = offsets_at(nest, 0, item);
  const bool holds = ELEMENTS(uchar, condition)[at.x] != 0;
  ELEMENTS(Number, output)[item] = holds ? ELEMENTS(Number, a)[at.y] : ELEMENTS(Number, b)[at.z];
}
