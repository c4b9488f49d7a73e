// Work-items compute four neighbouring elements at a time. At the end of a row fewer are left: the spare lanes then
// repeat the last element and are never stored, so that nothing outside a tensor is touched.
//
// INPUT and OUTPUT name the data types of a program, and are its only build options.

#define F32 1
#define F16 2
#define QASYMM8 3
#define QASYMM8_SIGNED 4
#define QSYMM16 5
#define S32 6
#define BF16 7

#define REAL_INPUT (INPUT == F32 || INPUT == F16 || INPUT == BF16)
#define REAL_OUTPUT (OUTPUT == F32 || OUTPUT == F16 || OUTPUT == BF16)

// How elements are stored. Half is only ever loaded and stored, which needs no extension.
#if INPUT == F32
typedef float Input;
#elif INPUT == F16
typedef half Input;
#elif INPUT == BF16
typedef ushort Input;
#elif INPUT == QASYMM8
typedef uchar Input;
#elif INPUT == QASYMM8_SIGNED
typedef char Input;
#elif INPUT == QSYMM16
typedef short Input;
#else
typedef int Input;
#endif

#if OUTPUT == F32
typedef float Output;
#define narrow4 convert_float4
#elif OUTPUT == F16
typedef half Output;
#elif OUTPUT == BF16
typedef ushort Output;
#elif OUTPUT == QASYMM8
typedef uchar Output;
#define narrow4 convert_uchar4
#elif OUTPUT == QASYMM8_SIGNED
typedef char Output;
#define narrow4 convert_char4
#elif OUTPUT == QSYMM16
typedef short Output;
#define narrow4 convert_short4
#else
typedef int Output;
#define narrow4 convert_int4
#endif

// How they are computed with.
#if REAL_INPUT
typedef float Value;
typedef float4 Value4;
#define widen4 convert_float4
#else
typedef int Value;
typedef int4 Value4;
#define widen4 convert_int4
#endif

#if REAL_OUTPUT
typedef float Result;
typedef float4 Result4;
#else
typedef int Result;
typedef int4 Result4;
#endif

// One work-item's share of rows that are cut into fours.
typedef struct {
  int row;
  int first;
  int left;  // from `first` to the end of the row
} Lanes;

static Lanes lanes_of(int item, int row_length) {
  const int items_per_row = (row_length - 1) / 4 + 1;
  const int row = item / items_per_row;
  const int first = (item - row * items_per_row) * 4;
  return (Lanes){row, first, row_length - first};
}

static int4 lane_numbers(int left) { return min((int4)(0, 1, 2, 3), (int4)(left - 1)); }

#define GATHER(Vector, from, index) \
  ((Vector)((from)[(index).x], (from)[(index).y], (from)[(index).z], (from)[(index).w]))

#if INPUT == F16
static Value load(global const Input* from) { return vload_half(0, from); }
static Value4 load_adjacent(global const Input* from) { return vload_half4(0, from); }
#elif INPUT == BF16
static Value load(global const Input* from) { return as_float((uint)*from << 16); }
static Value4 load_adjacent(global const Input* from) { return as_float4(convert_uint4(vload4(0, from)) << 16); }
#else
static Value load(global const Input* from) { return *from; }
static Value4 load_adjacent(global const Input* from) { return widen4(vload4(0, from)); }
#endif

#if OUTPUT == F16
static void store(Result value, global Output* to) { vstore_half_rte(value, 0, to); }
static void store_adjacent(Result4 values, global Output* to) { vstore_half4_rte(values, 0, to); }
#elif OUTPUT == BF16
// To nearest, ties to even, which would carry some NaNs into infinity or zero.
static ushort4 upper_halves(float4 values) {
  const uint4 bits = as_uint4(values);
  return convert_ushort4(select(bits + 0x7FFFU + ((bits >> 16) & 1U), bits | 0x400000U, isnan(values)) >> 16);
}
static void store(Result value, global Output* to) { *to = upper_halves((float4)value).x; }
static void store_adjacent(Result4 values, global Output* to) { vstore4(upper_halves(values), 0, to); }
#else
static void store(Result value, global Output* to) { *to = (Output)value; }
static void store_adjacent(Result4 values, global Output* to) { vstore4(narrow4(values), 0, to); }
#endif

static Value4 load4(global const Input* from, int stride, int left) {
  if (stride == 1 && left >= 4) return load_adjacent(from);
  const int4 at = lane_numbers(left) * stride;
  return (Value4)(load(from), load(from + at.y), load(from + at.z), load(from + at.w));
}

static void store4(Result4 values, global Output* to, int stride, int left) {
  if (stride == 1 && left >= 4) {
    store_adjacent(values, to);
    return;
  }
  store(values.x, to);
  if (left > 1) store(values.y, to + stride);
  if (left > 2) store(values.z, to + 2 * stride);
  if (left > 3) store(values.w, to + 3 * stride);
}
