// Work-items compute LANES neighbouring elements at a time. At the end of a row fewer are left: the spare lanes then
// repeat the last element and are never stored, so that nothing outside a tensor is touched.
//
// INPUT and OUTPUT name the data types of a program.
#include "common/vectors.cl"

#define F32 1
#define F16 2
#define QASYMM8 3
#define QASYMM8_SIGNED 4
#define QSYMM16 5
#define S32 6
#define BF16 7

#define REAL_INPUT (INPUT == F32 || INPUT == F16 || INPUT == BF16)
#define REAL_OUTPUT (OUTPUT == F32 || OUTPUT == F16 || OUTPUT == BF16)

#if defined(cl_khr_fp16) && !defined(WITHOUT_FP16) && (INPUT == F16 || OUTPUT == F16)
#define HAS_FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

// How elements are stored. Half needs no extension for that, but without it some compilers load lane by lane.
#if INPUT == F32
#define STORED_INPUT float
#elif INPUT == F16
#define STORED_INPUT half
#elif INPUT == BF16
#define STORED_INPUT ushort
#elif INPUT == QASYMM8
#define STORED_INPUT uchar
#elif INPUT == QASYMM8_SIGNED
#define STORED_INPUT char
#elif INPUT == QSYMM16
#define STORED_INPUT short
#else
#define STORED_INPUT int
#endif

#if OUTPUT == F32
#define STORED_OUTPUT float
#elif OUTPUT == F16
#define STORED_OUTPUT half
#elif OUTPUT == BF16
#define STORED_OUTPUT ushort
#elif OUTPUT == QASYMM8
#define STORED_OUTPUT uchar
#elif OUTPUT == QASYMM8_SIGNED
#define STORED_OUTPUT char
#elif OUTPUT == QSYMM16
#define STORED_OUTPUT short
#else
#define STORED_OUTPUT int
#endif

typedef STORED_INPUT Input;
typedef STORED_OUTPUT Output;

// How they are computed with.
#if REAL_INPUT
typedef float Value;
typedef Reals Values;
#define widen VECTOR(convert_float)
#else
typedef int Value;
typedef Ints Values;
#define widen VECTOR(convert_int)
#endif

#if REAL_OUTPUT
typedef float Result;
typedef Reals Results;
#else
typedef int Result;
typedef Ints Results;
#endif

// One work-item's share of rows that are cut into lanes.
typedef struct {
  int row;
  int first;
  int left;  // from `first` to the end of the row
} Lanes;

static Lanes lanes_of(uint item, uint row_length) {
  const uint items_per_row = (row_length - 1) / LANES + 1;
  const uint row = item / items_per_row;
  const int first = (item - row * items_per_row) * LANES;
  return (Lanes){row, first, row_length - first};
}

static Ints lane_numbers(int left) { return min(LANE_NUMBERS, (Ints)(left - 1)); }

// For four lanes.
#define GATHER(Vector, from, index) \
  ((Vector)((from)[(index).x], (from)[(index).y], (from)[(index).z], (from)[(index).w]))

#if INPUT == F16
static Value load(global const Input* from) { return vload_half(0, from); }
#ifdef HAS_FP16
static Values load_adjacent(global const Input* from) { return widen(UNALIGNED(half, LANES, from)); }
#else
static Values load_adjacent(global const Input* from) { return VECTOR(vload_half)(0, from); }
#endif
#elif INPUT == BF16
static Value load(global const Input* from) { return as_float((uint)*from << 16); }
static Values load_adjacent(global const Input* from) {
  return VECTOR(as_float)(VECTOR(convert_uint)(UNALIGNED(STORED_INPUT, LANES, from)) << 16);
}
#else
static Value load(global const Input* from) { return *from; }
static Values load_adjacent(global const Input* from) { return widen(UNALIGNED(STORED_INPUT, LANES, from)); }
#endif

#if OUTPUT == F16
static void store(Result value, global Output* to) { vstore_half_rte(value, 0, to); }
static void store_adjacent(Results values, global Output* to) { PASTE(VECTOR(vstore_half), _rte)(values, 0, to); }
#elif OUTPUT == BF16
// To nearest, ties to even, which would carry some NaNs into infinity or zero.
static VECTOR(ushort) upper_halves(Reals values) {
  const Uints bits = as_uints(values);
  return VECTOR(convert_ushort)(select(bits + 0x7FFFU + ((bits >> 16) & 1U), bits | 0x400000U, isnan(values)) >> 16);
}
static void store(Result value, global Output* to) { *to = upper_halves((Reals)value).s0; }
static void store_adjacent(Results values, global Output* to) { UNALIGNED(ushort, LANES, to) = upper_halves(values); }
#else
static void store(Result value, global Output* to) { *to = (Output)value; }
static void store_adjacent(Results values, global Output* to) {
  UNALIGNED(STORED_OUTPUT, LANES, to) = PASTE(convert_, VECTOR(STORED_OUTPUT))(values);
}
#endif

static Values load_lanes(global const Input* from, int stride, int left) {
  if (stride == 1 && left >= LANES) return load_adjacent(from);
#define LOAD_LANE(i) load(from + min(0x##i, left - 1) * stride)
  return (Values)(EACH_LANE(LOAD_LANE));
}

static void store_lanes(Results values, global Output* to, int stride, int left) {
  if (stride == 1 && left >= LANES) {
    store_adjacent(values, to);
    return;
  }
#define STORE_LANE(i) (0x##i < left ? store(values.s##i, to + 0x##i * stride) : (void)0)
  EACH_LANE(STORE_LANE);
}
