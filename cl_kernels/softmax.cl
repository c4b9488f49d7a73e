// Softmax of rows. Integer sums are exact, so it does not matter how a row is shared out.
#include "common/cooperative.cl"
#include "common/division.cl"
#include "common/lanes.cl"
#include "common/wide.cl"

#pragma import Softmax from "src/opencl/reduction.cpp"

static int4 lanes_inside(int left) { return (int4)(0, 1, 2, 3) < left; }

#if REAL_INPUT

typedef float4 Totals;
typedef float RowFactor;

static Totals no_totals(void) { return 0; }
static Totals add_terms(Totals totals, float4 terms) { return totals + terms; }
static Totals add_totals(Totals a, Totals b) { return a + b; }

static float4 exponentials(Softmax plan, global const int* table, float4 below) { return exp(-below * plan.beta); }
static RowFactor row_factor(Softmax plan, Totals totals) {
  return exact_divide(1, (totals.x + totals.y) + (totals.z + totals.w));
}
static float4 probabilities(Softmax plan, float4 terms, RowFactor factor) { return terms * factor; }

#else

typedef Wides Totals;
typedef Multipliers RowFactor;

static Totals no_totals(void) { return wide_from((int4)0); }
static Totals add_terms(Totals totals, int4 terms) { return wide_add(totals, wide_from(terms)); }
static Totals add_totals(Totals a, Totals b) { return wide_add(a, b); }

static int4 exponentials(Softmax plan, global const int* table, int4 below) {
  if (sizeof(Input) == 1) return GATHER(int4, table, below);
  return 2 * doubling_high_product(GATHER(int4, table, below & 0xFF), GATHER(int4, table + 256, below >> 8));
}

// (2^61 - 1) / divisor by long division, for a divisor in [2^30, 2^31).
static int reciprocal(uint divisor) {
  uint remainder = (1U << 30) - 1;
  uint quotient = 0;
  for (int bit = 0; bit < 31; ++bit) {
    remainder = 2 * remainder + 1;
    const uint fits = remainder >= divisor;
    quotient = 2 * quotient + fits;
    remainder -= fits * divisor;
  }
  return quotient;
}

// The largest element contributes 2^30, so the sum's top 31 bits lie in [2^30, 2^31).
static RowFactor row_factor(Softmax plan, Totals totals) {
  const Wides pairs = wide_add(totals, (Wides){totals.low.yxwz, totals.high.yxwz});
  const Wides sum = wide_add(pairs, (Wides){pairs.low.zwxy, pairs.high.zwxy});
  const int dropped = sum.high.x != 0 ? 33 - clz(sum.high.x) : (int)(sum.low.x >> 31);
  const int exponent = plan.factor.exponent - dropped;
  if (exponent < -31) return in_lanes(0, 0);
  const int4 mantissa = (int4)reciprocal(wide_shift(sum, (int4)dropped).low.x);
  return (RowFactor){doubling_high_product(mantissa, (int4)plan.factor.mantissa), (int4)exponent};
}

static int4 probabilities(Softmax plan, int4 terms, RowFactor factor) {
  return finish_integers(rescale(terms, factor), plan.stage);
}

#endif

kernel void softmax(Lines rows, int length, Softmax plan, global const int* table, TENSOR(input), TENSOR(output)) {
  FOLD_MEMORY(Value, shared_peaks);
  FOLD_MEMORY(Totals, shared_totals);
  if (IS_SPARE_ITEM(rows)) return;
  global const Input* input = ELEMENTS(Input, input) + LINE * length;
  global Output* output = ELEMENTS(Output, output) + LINE * length;

  Values peaks = (Values)load(input);
  for (int left = length - 4 * MEMBER; left > 0; left -= 4 * MEMBERS) {
    const Values values = load_lanes(input + (length - left), 1, left);
    peaks = peaks < values ? values : peaks;
  }
  Value largest = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
  FOLD_MEMBERS(Value, shared_peaks, MEMBERS, largest, a < b ? b : a);

  Totals totals = no_totals();
  for (int left = length - 4 * MEMBER; left > 0; left -= 4 * MEMBERS) {
    const Values terms = exponentials(plan, table, largest - load_lanes(input + (length - left), 1, left));
    totals = add_terms(totals, lanes_inside(left) ? terms : (Values)0);
  }
  FOLD_MEMBERS(Totals, shared_totals, MEMBERS, totals, add_totals(a, b));

  const RowFactor factor = row_factor(plan, totals);
  for (int left = length - 4 * MEMBER; left > 0; left -= 4 * MEMBERS) {
    const Values terms = exponentials(plan, table, largest - load_lanes(input + (length - left), 1, left));
    store_lanes(probabilities(plan, terms, factor), output + (length - left), 1, left);
  }
}
