// A mean in two steps, so that a few long sums still keep many work-items busy: slices of each sum, then their total.
// The sums of slices lie as {slices, outputs}. Or else in one step, with a work-group for each sum.
#include "common/cooperative.cl"
#include "common/division.cl"
#include "common/lanes.cl"
#include "common/loop.cl"
#include "common/wide.cl"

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

static float mean_of(Total total, int divisor, int sum_shift, Multiplier factor, OutputStage stage) {
  return exact_divide(total.sum, divisor);
}

#else

// Only the first lane counts.
typedef Wides Total;

static Total no_total(void) { return wide_from((int4)0); }
static Total add_term(Total total, int term) { return wide_add(total, wide_from((int4)term)); }
static Total add_totals(Total a, Total b) { return wide_add(a, b); }

// A slice is short enough for its sum to fit 32 bits.
static int slice_sum(Total total, int terms, int zero_point) { return as_int(total.low.x) - terms * zero_point; }

static int mean_of(Total total, int divisor, int sum_shift, Multiplier factor, OutputStage stage) {
  const int4 sum = as_int4(wide_shift(total, (int4)sum_shift).low);
  return finish_integers(rescale(sum, in_all_lanes(factor)), stage).x;
}

#endif

#ifdef COOPERATIVE

kernel void whole_mean(Lines outputs, Nest kept, Nest reduced, int count, int zero_point, int divisor, int sum_shift,
                       Multiplier factor, OutputStage stage, TENSOR(input), TENSOR(output)) {
  FOLD_MEMORY(Total, shared);
  global const Input* input = ELEMENTS(Input, input) + offsets_at(kept, 0, LINE).x;
  Total total = no_total();
  for (int i = MEMBER; i < count; i += MEMBERS)
    total = add_term(total, load(input + offsets_at(reduced, 0, i).x) - zero_point);
  FOLD_MEMBERS(Total, shared, MEMBERS, total, add_totals(a, b));
  if (MEMBER == 0) store(mean_of(total, divisor, sum_shift, factor, stage), ELEMENTS(Output, output) + LINE);
}

#else

kernel void sum_slices(uint items, Nest kept, int outputs, Nest reduced, int count, int slice_length, int zero_point,
                       TENSOR(input), TENSOR(sums)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int slice = item / outputs;
  global const Input* input = ELEMENTS(Input, input) + offsets_at(kept, 0, item - slice * outputs).x;
  const int first = slice * slice_length;
  const int terms = min(slice_length, count - first);
  Total total = no_total();
  for (int i = 0; i < terms; ++i) total = add_term(total, load(input + offsets_at(reduced, 0, first + i).x));
  ELEMENTS(Value, sums)[item] = slice_sum(total, terms, zero_point);
}

kernel void join_slices(uint outputs, int slices, int divisor, int sum_shift, Multiplier factor, OutputStage stage,
                        TENSOR(sums), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= outputs) return;
  Total total = no_total();
  for (int slice = 0; slice < slices; ++slice) total = add_term(total, ELEMENTS(Value, sums)[slice * outputs + item]);
  store(mean_of(total, divisor, sum_shift, factor, stage), ELEMENTS(Output, output) + item);
}

#endif
