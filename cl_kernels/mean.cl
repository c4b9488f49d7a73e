// A mean in two steps, so that a few long sums still keep many work-items busy: slices of each sum, then their total.
// The sums of slices lie as {slices, outputs}. Or else in one step, with a work-group for each sum.
#include "common/cooperative.cl"
#include "common/division.cl"
#include "common/lanes.cl"
#include "common/loop.cl"
#include "common/wide.cl"

#pragma import MeanConstants from "src/opencl/reduction.cpp"

#if REAL_INPUT

// Kahan's summation, whose error does not grow with the number of terms.
typedef struct {
  float sum;
  float excess;
} Total;

static Total exactly(float sum) { return (Total){sum, 0}; }
static Total no_total(void) { return exactly(0); }

static Total add_term(Total total, float term) {
  const float corrected = term - total.excess;
  const float sum = total.sum + corrected;
  return (Total){sum, isfinite(sum) ? (sum - total.sum) - corrected : 0};
}

static Total add_totals(Total a, Total b) { return add_term(a, b.sum); }

static float slice_sum(Total total, int terms, int zero_point) { return total.sum; }

static float mean_of(Total total, MeanConstants plan) { return exact_divide(total.sum, plan.divisor); }

#else

// Only the first lane counts.
typedef Wides Total;

static Total no_total(void) { return wide_from((int4)0); }
static Total add_term(Total total, int term) { return wide_add(total, wide_from((int4)term)); }
static Total add_totals(Total a, Total b) { return wide_add(a, b); }

// A slice is short enough for its sum to fit 32 bits.
static int slice_sum(Total total, int terms, int zero_point) { return as_int(total.low.x) - terms * zero_point; }

static int mean_of(Total total, MeanConstants plan) {
  const int4 sum = as_int4(wide_shift(total, (int4)plan.sum_shift).low);
  return finish_integers(rescale(sum, in_all_lanes(plan.factor)), plan.stage).x;
}

#endif

#ifdef COOPERATIVE

kernel void whole_mean(Lines outputs, MeanConstants plan, TENSOR(input), TENSOR(output)) {
  FOLD_MEMORY(Total, shared);
  global const Input* input = ELEMENTS(Input, input) + offsets_at(plan.kept, 0, LINE).x;
  Total total = no_total();
  for (int i = MEMBER; i < plan.count; i += MEMBERS) {
    total = add_term(total, load(input + offsets_at(plan.reduced, 0, i).x) - plan.zero_point);
  }
  FOLD_MEMBERS(Total, shared, MEMBERS, total, add_totals(a, b));
  if (MEMBER == 0) store(mean_of(total, plan), ELEMENTS(Output, output) + LINE);
}

#else

kernel void sum_slices(uint items, MeanConstants plan, TENSOR(input), TENSOR(sums)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int slice = item / plan.outputs;
  global const Input* input = ELEMENTS(Input, input) + offsets_at(plan.kept, 0, item - slice * plan.outputs).x;
  const int first = slice * plan.slice_length;
  const int terms = min(plan.slice_length, plan.count - first);
  Total total = no_total();
  for (int i = 0; i < terms; ++i) total = add_term(total, load(input + offsets_at(plan.reduced, 0, first + i).x));
  ELEMENTS(Value, sums)[item] = slice_sum(total, terms, plan.zero_point);
}

kernel void join_slices(uint outputs, MeanConstants plan, TENSOR(sums), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= outputs) return;
  Total total = no_total();
  for (int slice = 0; slice < plan.slices; ++slice)
    total = add_term(total, ELEMENTS(Value, sums)[slice * outputs + item]);
  store(mean_of(total, plan), ELEMENTS(Output, output) + item);
}

#endif
