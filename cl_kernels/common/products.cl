// Sums of products, one channel at a time, for a vector of outputs. With DEEP, 8-bit products are summed in 64 bits.
#include "common/lanes.cl"
#include "common/wide.cl"

#if INPUT == QSYMM16
typedef char Weight;
#else
typedef Input Weight;
#endif

#if REAL_INPUT

typedef Reals Sums;

static Sums no_sums(void) { return 0; }
static Values centred(Values stored, int zero_point) { return stored; }
static Sums multiply_add(Sums sums, Values values, Values weights) { return sums + values * weights; }

#elif INPUT == QSYMM16 || DEEP

// The low words and then the high ones, for four lanes only. Mesa keeps an array of structs in memory.
typedef int8 Sums;

static Wides as_wides(Sums sums) { return (Wides){as_uints(sums.lo), sums.hi}; }
static Sums as_sums(Wides wides) { return (Sums)(as_ints(wides.low), wides.high); }
static Sums add_narrow(Sums sums, Ints terms) { return as_sums(wide_add(as_wides(sums), wide_from(terms))); }

static Sums no_sums(void) { return 0; }
static Values centred(Values stored, int zero_point) { return INPUT == QSYMM16 ? stored : stored - zero_point; }
static Sums multiply_add(Sums sums, Values values, Values weights) { return add_narrow(sums, values * weights); }

#else

// Unsigned, because the terms for the zero points may wrap on the way to a sum that fits.
typedef Uints Sums;

static Sums no_sums(void) { return 0; }
static Values centred(Values stored, int zero_point) { return stored - zero_point; }
static Sums multiply_add(Sums sums, Values values, Values weights) { return sums + as_uints(values * weights); }

#endif

static Values load_weights(global const Weight* from, int stride, int left) {
#if INPUT == QSYMM16
  if (stride == 1 && left >= LANES) return widen(UNALIGNED(char, LANES, from));
#define LOAD_WEIGHT(i) from[min(0x##i, left - 1) * stride]
  return (Values)(EACH_LANE(LOAD_WEIGHT));
#else
  return load_lanes(from, stride, left);
#endif
}

// A work-item computes TILE pixels.
#define EACH_PIXEL(p) UNROLLED for (int p = 0; p < TILE; ++p)
