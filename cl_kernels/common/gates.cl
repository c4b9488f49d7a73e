// The twin of src/reference/gate_functions.h, which explains the numbers.

#define GATE_ONE 32767

static int saturate16(int value) { return clamp(value, -32768, 32767); }
static int gate_product(int a, int b) { return (a * b + (1 << 14)) >> 15; }
static int gate_shift(int value, int shift) { return (value + (1 << (shift - 1)) - (value < 0)) >> shift; }

static int decayed(int value, int applies, int factor) { return applies != 0 ? gate_product(value, factor) : value; }

static int gate_decay(int x, int fraction_bits) {
  const int quarters = (x - 1) >> (fraction_bits - 2);
  if (quarters >= 64) return 0;
  const int d = (1 << 12) - ((x << (15 - fraction_bits)) - (quarters << 13));
  const int square = gate_product(d, d);
  const int higher = gate_shift(gate_product(square, square), 2) + gate_product(square, d);
  const int series = d + gate_shift(gate_product(higher, 10923) + square, 1);
  int result = saturate16(28918 + gate_product(28918, series));
  result = decayed(decayed(decayed(result, quarters & 1, 25520), quarters & 2, 19875), quarters & 4, 12055);
  return decayed(decayed(decayed(result, quarters & 8, 4435), quarters & 16, 600), quarters & 32, 11);
}

static int gate_reciprocal(int x) {
  const int divisor = (x + GATE_ONE + 1) >> 1;
  int estimate = 23130 + gate_product(divisor, -15420);
  for (int pass = 0; pass < 3; ++pass) {
    estimate += 4 * gate_product(estimate, (1 << 13) - gate_product(divisor, estimate));
  }
  return estimate;
}

static int gate_logistic(int x) {
  if (x == 0) return 1 << 14;
  const int upper = saturate16(2 * gate_reciprocal(gate_decay(abs(x), 12)));
  return x < 0 ? GATE_ONE - upper : upper;
}

static int gate_tanh(int x, int fraction_bits) {
  if (x == 0) return 0;
  const int upper = saturate16(4 * (gate_reciprocal(gate_decay(abs(x), fraction_bits - 1)) - (1 << 13)));
  return x < 0 ? -upper : upper;
}
