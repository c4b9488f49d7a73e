// One step of a matrix product's depth: a `Step` of a pixel times a row of `Words`, added to `Partial` sums.
// MULTIPLY_BY names the instructions, and with IMAGE the words come through the texture unit. A panel of weights is
// SLICES vectors wide. With ALIGNMENT, the host has proved that pixels and groups lie a multiple of that many bytes
// apart.
#include "common/packing.cl"

#define EACH_SLICE(s) UNROLLED for (int s = 0; s < SLICES; ++s)
#define STEP_BYTES (STEP_CHANNELS * (uint)sizeof(Input))

#define PLAIN 0
#define HALF 1
#define KHRONOS_DOT 2
#define ARM_DOT 3
#define ARM_DOT_ACCUMULATE 4
#define ARM_MATRIX 5

#if MULTIPLY_BY == ARM_DOT
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#elif MULTIPLY_BY == ARM_DOT_ACCUMULATE
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#elif MULTIPLY_BY == ARM_MATRIX
#pragma OPENCL EXTENSION cl_arm_matrix_multiply : enable
#endif

// The steps of a pixel that are loaded at once: 16 bytes where the registers allow it. Mesa unpacks bytes and halves
// into a register each, which leaves too few beside a window or the sums of rows. A texel is always read whole.
#define SHORT_BURSTS (ALIGNMENT < 16 && (!POINTWISE || (ROW_SUMS && ALIGNMENT)))
#if BYTE_INPUT && SHORT_BURSTS
#define BURST_STEPS 2
#elif MULTIPLY_BY == HALF && ALIGNMENT && !SHORT_BURSTS
#define BURST_STEPS 8
#else
#define BURST_STEPS 4
#endif
#define BURST_BYTES (BURST_STEPS * STEP_BYTES)

#if BYTE_INPUT

typedef uint Step;
typedef uint4 Burst;
typedef Uints Words;
typedef Uints Partial;

#define TO_SIGNED (UNSIGNED_BIAS * 0x01010101U)

static Step load_step(global const Input* from) { return ALIGNED_TO(1, uint, from) ^ TO_SIGNED; }
static Burst load_burst(global const Input* from) {
  return (BURST_STEPS == 2 ? ALIGNED_TO(1, uint2, from).xyxy : ALIGNED_TO(1, uint4, from)) ^ TO_SIGNED;
}
static Burst burst_of(uint4 bits) { return bits ^ TO_SIGNED; }
static Words load_words_at(global const Word* from) { return UNALIGNED(uint, LANES, from); }

// A deep layer takes the zero points off each factor, since terms for them could overflow. Others add such terms.
#if DEEP
#define STEP_ZERO (INPUT_ZERO_POINT - UNSIGNED_BIAS)
#define WORD_ZERO (WEIGHT_ZERO_POINT - UNSIGNED_BIAS)
#else
#define STEP_ZERO 0
#define WORD_ZERO 0
#endif

// One to three channels, and zeros.
static Step load_short_step(global const Input* from, int channels) {
  const uint bytes = (uchar)from[0] | (uchar)from[channels / 2] << 8 | (uchar)from[channels - 1] << 16;
  const uint used = (1U << 8 * channels) - 1;
  return ((bytes ^ TO_SIGNED) & used) | ((STEP_ZERO & 0xFF) * 0x01010101U & ~used);
}

static uint add_dot(uint sum, uint a, uint b) {
#if MULTIPLY_BY == KHRONOS_DOT
  // The accumulating form saturates, and sums must wrap.
  return sum + dot_4x8packed_ss_int(a, b);
#elif MULTIPLY_BY == ARM_DOT
  return sum + arm_dot(as_char4(a), as_char4(b));
#elif MULTIPLY_BY == ARM_DOT_ACCUMULATE
  return arm_dot_acc(as_char4(a), as_char4(b), as_int(sum));
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + (products.x + products.y + products.z + products.w);
#endif
}

static Partial accumulate(Partial sums, Step step, Words words) {
#if MULTIPLY_BY == PLAIN || DEEP
  // Whole vectors at a time, and the pixels of a tile share the unpacking.
  UNROLLED for (int above = 0; above < 32; above += 8) {
    sums += as_uints(((as_int(step << above) >> 24) - STEP_ZERO) * ((as_ints(words << above) >> 24) - WORD_ZERO));
  }
  return sums;
#else
#define DOT_LANE(i) add_dot(sums.s##i, step, words.s##i)
  return (Partial)(EACH_LANE(DOT_LANE));
#endif
}

#elif MULTIPLY_BY == HALF

typedef half Step;
typedef PASTE(half, BURST_STEPS) Burst;
typedef VECTOR(half) Words;
typedef Words Partial;

static Step load_step(global const Input* from) { return *from; }
static Burst load_burst(global const Input* from) { return UNALIGNED(half, BURST_STEPS, from); }
#if BURST_STEPS == 8
static Burst burst_of(uint4 bits) { return as_half8(bits); }
#else
static Burst burst_of(uint4 bits) { return as_half4(bits.lo); }
#endif
static Words load_words_at(global const Word* from) { return UNALIGNED(half, LANES, from); }
static Partial accumulate(Partial sums, Step step, Words words) { return sums + step * words; }

#else

typedef Value Step;
typedef Values Words;
typedef Values Partial;

#if INPUT == F16
typedef float4 Burst;
static Burst load_burst(global const Input* from) { return vload_half4(0, from); }
#elif INPUT == F32
typedef float4 Burst;
static Burst load_burst(global const Input* from) { return UNALIGNED(float, 4, from); }
static Burst burst_of(uint4 bits) { return as_float4(bits); }
#else
typedef int4 Burst;
static Burst load_burst(global const Input* from) { return convert_int4(UNALIGNED(short, 4, from)); }
#endif

static Step load_step(global const Input* from) { return load(from); }
static Words load_words_at(global const Word* from) { return load_weights(from, 1, LANES); }
static Partial accumulate(Partial sums, Step step, Words words) { return sums + step * words; }

#endif

// `i` is a constant once the loops are unrolled.
static Step step_of(Burst burst, int i) {
#if BURST_STEPS == 8
  if (i >= 4) burst.lo = burst.hi;
#endif
  return i % 4 == 0 ? burst.s0 : i % 4 == 1 ? burst.s1 : i % 4 == 2 ? burst.s2 : burst.s3;
}

// Sums in half would lose their small terms, and those of int16 or a deep layer would overflow, so they are made in
// parts.
#if MULTIPLY_BY == HALF
#define PART_STEPS 256
typedef Partial Total;
static Total no_total(void) { return 0; }
static Total add_part(Total total, Partial part) { return total + part; }
static Sums sums_of(Total total) { return widen(total); }
#else
typedef Sums Total;
static Total no_total(void) { return no_sums(); }
static Sums sums_of(Total total) { return total; }
#if INPUT == QSYMM16 || DEEP
#define PART_STEPS 256
static Total add_part(Total total, Partial part) { return add_narrow(total, as_ints(part)); }
#endif
#endif

// Mesa's CPU driver crashes on a real call that passes an image.
#define ALWAYS_INLINE __attribute__((always_inline))

#if ALIGNMENT
static Burst load_aligned_burst(global const Input* from) {
  return burst_of(BURST_BYTES == 8 ? ALIGNED_TO(ALIGNMENT, uint2, from).xyxy : ALIGNED_TO(ALIGNMENT, uint4, from));
}
#endif

#if IMAGE || ALIGNMENT
// Sixteen bytes of a panel's row are one slice, or two of halves.
#define TEXEL_SLICES (16 / (int)sizeof(Words))

static Words words_of(uint4 bits, int slice) {
#if MULTIPLY_BY == HALF
  return slice == 0 ? as_half4(bits.lo) : as_half4(bits.hi);
#elif BYTE_INPUT
  return bits;
#else
  return as_float4(bits);
#endif
}
#endif

// A place in the packed weights, at the start of a panel's row. An image is the same memory as 16-byte texels, and its
// offset counts those.
#if IMAGE

#define PACKED_WEIGHTS read_only image1d_buffer_t packed_buffer, uint packed_offset
typedef int Cursor;

static ALWAYS_INLINE Cursor first_row(PACKED_WEIGHTS) { return packed_offset; }
static Cursor advanced(Cursor at, int rows) { return at + rows * (SLICES / TEXEL_SLICES); }
static ALWAYS_INLINE Words read_words(PACKED_WEIGHTS, Cursor at, int slice) {
  return words_of(read_imageui(packed_buffer, at + slice / TEXEL_SLICES), slice);
}

#else

#define PACKED_WEIGHTS TENSOR(packed)
typedef global const Word* Cursor;

static ALWAYS_INLINE Cursor first_row(PACKED_WEIGHTS) { return ELEMENTS(Word, packed); }
static Cursor advanced(Cursor at, int rows) { return PLUS(Word, at, rows * (SLICES * LANES)); }
static ALWAYS_INLINE Words read_words(PACKED_WEIGHTS, Cursor at, int slice) {
  return load_words_at(at + slice * LANES);
}

#endif

// Where the parameters above are in scope.
#define PACKED packed_buffer, packed_offset
