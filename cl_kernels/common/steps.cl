// One step of a matrix product's depth: a `Step` of a pixel times a row of `Words`, added to `Partial` sums.
// MULTIPLY_BY names the instructions, and with IMAGE the words come through the texture unit.
#include "common/packing.cl"

#define PLAIN 0
#define HALF 1
#define KHRONOS_DOT 2
#define ARM_DOT 3
#define ARM_DOT_ACCUMULATE 4

#if MULTIPLY_BY == ARM_DOT
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#elif MULTIPLY_BY == ARM_DOT_ACCUMULATE
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#endif

// The steps of a pixel that are loaded at once. A window leaves too few registers to unpack four steps of bytes.
#if BYTE_INPUT && !POINTWISE
#define BURST_STEPS 2
#else
#define BURST_STEPS 4
#endif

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
typedef half4 Burst;
typedef VECTOR(half) Words;
typedef Words Partial;

static Step load_step(global const Input* from) { return *from; }
static Burst load_burst(global const Input* from) { return UNALIGNED(half, 4, from); }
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
#else
typedef int4 Burst;
static Burst load_burst(global const Input* from) { return convert_int4(UNALIGNED(short, 4, from)); }
#endif

static Step load_step(global const Input* from) { return load(from); }
static Words load_words_at(global const Word* from) { return load_weights(from, 1, LANES); }
static Partial accumulate(Partial sums, Step step, Words words) { return sums + step * words; }

#endif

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

// A place in the packed weights. An image is the same memory as 16-byte texels, and its offset counts those.
#if IMAGE

#define PACKED_WEIGHTS read_only image1d_buffer_t packed_buffer, uint packed_offset
#define VECTOR_TEXELS ((int)sizeof(Words) / 16)
typedef int Cursor;

static ALWAYS_INLINE Cursor first_vector(PACKED_WEIGHTS) { return packed_offset; }
static Cursor advanced(Cursor at, int vectors) { return at + vectors * VECTOR_TEXELS; }

static ALWAYS_INLINE Words read_words(PACKED_WEIGHTS, Cursor at) {
#if MULTIPLY_BY == HALF
  return as_half8(read_imageui(packed_buffer, at));
#else
#if LANES == 4
  const Uints bits = read_imageui(packed_buffer, at);
#else
  const Uints bits = (Uints)(read_imageui(packed_buffer, at), read_imageui(packed_buffer, at + 1));
#endif
#if BYTE_INPUT
  return bits;
#else
  return VECTOR(as_float)(bits);
#endif
#endif
}

#else

#define PACKED_WEIGHTS TENSOR(packed)
typedef global const Word* Cursor;

static ALWAYS_INLINE Cursor first_vector(PACKED_WEIGHTS) { return ELEMENTS(Word, packed); }
static Cursor advanced(Cursor at, int vectors) { return PLUS(Word, at, vectors * LANES); }
static ALWAYS_INLINE Words read_words(PACKED_WEIGHTS, Cursor at) { return load_words_at(at); }

#endif

// Where the parameters above are in scope.
#define PACKED packed_buffer, packed_offset
