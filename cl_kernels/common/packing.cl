// Packed weights are rows of words, with a word for each output channel, cut into panels of a vector's width.
// A row is one *step* of the depth: an input channel under a tap, or four of them as signed bytes in 8-bit layers.
// Those layers have one more row for each phase, with what the input's zero point adds to the sums.
#include "common/products.cl"

#define BYTE_INPUT (INPUT == QASYMM8 || INPUT == QASYMM8_SIGNED)

#if BYTE_INPUT
#define STEP_CHANNELS 4
typedef uint Word;
#else
#define STEP_CHANNELS 1
typedef Weight Word;
#endif

// uint8 becomes int8 by subtracting this, from values and zero points alike.
#define UNSIGNED_BIAS (INPUT == QASYMM8 ? 128 : 0)

#pragma import Packing from "src/opencl/gemm.cpp"

// One axis of a window. The outputs of a transposed convolution fall into phases, one for each step of its stride. Each
// phase meets only every `phases`-th tap, and is an ordinary convolution with those. Other layers have one phase.
#pragma import Sweep from "src/opencl/gemm.cpp"

// Phases are told apart by their first tap. All that have none are alike.
static int distinct_phases(Sweep axis) { return min(axis.phases, axis.size + 1); }
