// The twin of src/reference/reduce.h. Each work-item walks one line.
#include "common/formula.cl"
#include "common/loop.cl"

kernel void reduce(uint items, int formula, Nest kept, Nest reduced, int count, TENSOR(input), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  global const Number* line = ELEMENTS(Number, input) + offsets_at(kept, 0, item).x;
  Number total = line[0];
  for (int i = 1; i < count; ++i) total = folded(formula, total, line[offsets_at(reduced, 0, i).x]);
  ELEMENTS(Number, output)[item] = total;
}

static bool ranks_before(global const Number* line, int stride, int i, int j, bool greatest, bool last_wins_ties) {
  const Number a = line[i * stride];
  const Number b = line[j * stride];
  if (a < b || b < a) return (b < a) == greatest;
  if (is_nan(a) != is_nan(b)) return is_nan(a);
  return last_wins_ties ? i > j : i < j;
}

kernel void rank(uint items, int length, int inner, int count, int greatest, int last_wins_ties, TENSOR(input),
                 TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int outer = item / inner;
  const int column = item - outer * inner;
  global const Number* line = ELEMENTS(Number, input) + outer * length * inner + column;
  for (int place = 0, previous = -1; place < count; ++place) {
    int best = -1;
    for (int i = 0; i < length; ++i) {
      if (best >= 0 && !ranks_before(line, inner, i, best, greatest, last_wins_ties)) continue;
      if (previous < 0 || ranks_before(line, inner, previous, i, greatest, last_wins_ties)) best = i;
    }
    ELEMENTS(int, output)[(outer * count + place) * inner + column] = previous = best;
  }
}
