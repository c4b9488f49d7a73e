// From sums of products to stored outputs: the bias, requantisation and clamp, and with POST_OPS a residual addition
// and then PReLU. Each step rounds as it would in a layer of its own.
#include "common/combine.cl"
#include "common/products.cl"

#pragma import Epilogue from "src/opencl/epilogue.h"

// The parameters that end a kernel's constants, and its tensors. `factors` has a mantissa for each channel and then an
// exponent for each, and a spare vector after those.
#define EPILOGUE_CONSTANTS Epilogue epilogue, global const int *factors
#define EPILOGUE_TENSORS TENSOR(bias), TENSOR(addend), TENSOR(slopes), TENSOR(output)

// What is the same for every pixel, from one channel on.
typedef struct {
  Sums bias;
  Multipliers factors;
  Values slopes;
  global const Input* addend;
  global Output* output;
  int left;
  int addend_left;
} Outlet;

#if REAL_INPUT

static Sums load_bias(Epilogue epilogue, global const uchar* bias, int channel, int left) {
  return load_lanes((global const Input*)bias + channel, 1, left);
}

static Results finish_sums(Epilogue epilogue, Outlet outlet, Sums sums) {
  return finish_reals(sums + outlet.bias, epilogue.stage);
}

#else

static Ints load_words(global const int* from, int stride, int left) {
  if (stride == 1 && left >= LANES) return UNALIGNED(int, LANES, from);
#define LOAD_WORD(i) from[min(0x##i, left - 1) * stride]
  return (Ints)(EACH_LANE(LOAD_WORD));
}

#if INPUT == QSYMM16 || DEEP

static Sums load_bias(Epilogue epilogue, global const uchar* bias, int channel, int left) {
  global const int* words = (global const int*)(bias + channel * epilogue.bias_bytes);
  if (epilogue.bias_bytes == 4) return add_narrow(no_sums(), load_words(words, 1, left));
  return (Sums)(load_words(words, 2, left), load_words(words + 1, 2, left));
}

static Results finish_sums(Epilogue epilogue, Outlet outlet, Sums sums) {
  const Wides total = wide_add(as_wides(sums), as_wides(outlet.bias));
  const Ints wide = rescale_wide(total, outlet.factors);
  if (epilogue.wide_sums) return finish_integers(wide, epilogue.stage);
  const Ints low = as_ints(total.low);
  return finish_integers(total.high == low >> 31 ? rescale(low, outlet.factors) : wide, epilogue.stage);
}

#else

static Sums load_bias(Epilogue epilogue, global const uchar* bias, int channel, int left) {
  return as_uints(load_words((global const int*)bias + channel, 1, left));
}

static Results finish_sums(Epilogue epilogue, Outlet outlet, Sums sums) {
  const Ints total = as_ints(sums + outlet.bias);
  return OUTPUT == S32 ? total : finish_integers(rescale(total, outlet.factors), epilogue.stage);
}

#endif
#endif

static Outlet open_outlet(int channel, int left, EPILOGUE_CONSTANTS, EPILOGUE_TENSORS) {
  Outlet outlet;
  outlet.output = ELEMENTS(Output, output) + channel;
  outlet.left = left;
  outlet.bias = no_sums();
  if (epilogue.bias_bytes > 0) outlet.bias = load_bias(epilogue, ELEMENTS(uchar, bias), channel, left);
#if !REAL_INPUT
  outlet.factors = (Multipliers){UNALIGNED(int, LANES, factors + channel),
                                 UNALIGNED(int, LANES, factors + epilogue.channels + channel)};
#endif
#if POST_OPS
  outlet.slopes = epilogue.has_slopes ? load_lanes(ELEMENTS(Input, slopes) + channel, 1, left) : (Values)0;
  outlet.addend = ELEMENTS(Input, addend) + channel;
  outlet.addend_left = min(left, epilogue.addend_channels - channel);
#endif
  return outlet;
}

// In a kernel that has the parameters above. `left` counts the channels that exist from `channel` on.
#define EPILOGUE_ARGUMENTS                                                                                 \
  epilogue, factors, bias_buffer, bias_offset, addend_buffer, addend_offset, slopes_buffer, slopes_offset, \
      output_buffer, output_offset
#define OPEN_OUTLET(channel, left) open_outlet(channel, left, EPILOGUE_ARGUMENTS)

#if POST_OPS
// Naming the kind lets the compiler drop the others.
static Values apply_step(Binary step, int kind, Values a, Values b) {
  step.kind = kind;
  step.negatives = KEEP;
  return combine(step, a, b, (Values)0);
}

static Values apply_post_ops(Epilogue epilogue, Outlet outlet, Values values, int pixel) {
  if (epilogue.addend_channels > 0) {
    // A float addend may lack the last channels.
    Values addend = 0;
    if (outlet.addend_left > 0) {
      addend = load_lanes(PLUS(Input, outlet.addend, pixel * epilogue.addend_channels), 1, outlet.addend_left);
    }
    if (REAL_INPUT) addend = LANE_NUMBERS < outlet.addend_left ? addend : (Values)0;
    values = apply_step(epilogue.add, ADD, values, addend);
  }
  if (!epilogue.has_slopes) return values;
  return apply_step(epilogue.prelu, PRELU, values, outlet.slopes);
}
#endif

static void emit(Epilogue epilogue, Outlet outlet, Sums sums, int pixel) {
  Results results = finish_sums(epilogue, outlet, sums);
#if POST_OPS
  results = apply_post_ops(epilogue, outlet, results, pixel);
#endif
  store_lanes(results, PLUS(Output, outlet.output, pixel * epilogue.channels), 1, outlet.left);
}
