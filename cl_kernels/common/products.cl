// Sums of products for four output channels, and how they become outputs: all that differs between the data types
// of a convolution or a matrix product.
#include "common/lanes.cl"
#include "common/wide.cl"

// The pixels or rows that a work-item computes. Four by four channels fit a Mali's registers at full occupancy.
#define TILE 4

typedef struct {
  int input_zero_point;
  int weight_zero_point;
  int bias_bytes;  // of one element; 0 when there is no bias
  int wide_sums;
  OutputStage stage;
} Arithmetic;

#if INPUT == QSYMM16
typedef char Weight;
#else
typedef Input Weight;
#endif

#if INPUT == F32

typedef float4 Sum;

static Value4 centred(Value4 stored, int zero_point) { return stored; }
static Sum multiply_add(Sum sum, Value4 values, Value4 weights) { return sum + values * weights; }

static Sum load_bias(Arithmetic arithmetic, global const uchar* bias, int channel, int left) {
  return arithmetic.bias_bytes == 0 ? (Sum)0 : load4((global const float*)bias + channel, 1, left);
}

static Multiplier4 load_factors(global const int* multipliers, int channel, int left) {
  return (Multiplier4){(int4)0, (int4)0};
}

static Result4 finish_sum(Arithmetic arithmetic, Sum sum, Multiplier4 factors) {
  return finish_reals(sum, arithmetic.stage);
}

#else

// Only 16-bit inputs keep the high word up to date. Sums of 8-bit products wrap at 32 bits.
typedef Wide4 Sum;

static Value4 centred(Value4 stored, int zero_point) { return stored - zero_point; }

static Sum multiply_add(Sum sum, Value4 values, Value4 weights) {
  const int4 products = values * weights;
  if (INPUT == QSYMM16) return wide_add(sum, wide_from(products));
  return (Sum){sum.low + as_uint4(products), sum.high};
}

static Sum load_bias(Arithmetic arithmetic, global const uchar* bias, int channel, int left) {
  if (arithmetic.bias_bytes == 0) return wide_from((int4)0);
  global const int* words = (global const int*)bias;
  const int4 at = channel + lane_numbers(left);
  if (arithmetic.bias_bytes == 4) return wide_from(GATHER(int4, words, at));
  return (Sum){as_uint4(GATHER(int4, words, 2 * at)), GATHER(int4, words + 1, 2 * at)};
}

static Multiplier4 load_factors(global const int* multipliers, int channel, int left) {
  const int4 at = 2 * (channel + lane_numbers(left));
  return (Multiplier4){GATHER(int4, multipliers, at), GATHER(int4, multipliers + 1, at)};
}

static Result4 finish_sum(Arithmetic arithmetic, Sum sum, Multiplier4 factors) {
  if (INPUT == QSYMM16 && arithmetic.wide_sums) return finish_integers(rescale_wide(sum, factors), arithmetic.stage);
  return finish_integers(rescale(as_int4(sum.low), factors), arithmetic.stage);
}

#endif

static Value4 load_weights(Arithmetic arithmetic, global const Weight* from, int stride, int left) {
  const int4 at = lane_numbers(left) * stride;
  const Value4 stored = stride == 1 && left >= 4 ? widen4(vload4(0, from)) : GATHER(Value4, from, at);
  return centred(stored, arithmetic.weight_zero_point);
}

// Writes the rows of a tile that exist, `row_length` elements apart.
static void store_tile(Arithmetic arithmetic, const Sum sums[TILE], Multiplier4 factors, global Output* to,
                       int row_length, int rows_left, int channels_left) {
#pragma unroll
  for (int row = 0; row < TILE; ++row) {
    if (row < rows_left) store4(finish_sum(arithmetic, sums[row], factors), to + row * row_length, 1, channels_left);
  }
}
