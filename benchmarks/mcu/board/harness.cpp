// Runs a compiled model on each frame of inputs.bin, and appends its outputs to outputs.bin. The last frame's ticks and
// stack go to counts.bin. The command line defines INPUTS and OUTPUTS, as lists such as PORT(input0, INPUT0).
#include "board.h"
#include "model.h"

namespace {

MODEL_ARENA(arena);
uint32_t elapsed;
int status;

template <int (*kRun)(void*, size_t)>
[[gnu::noinline]] void timed() {
  const uint32_t start = board::ticks();
  status = kRun(arena, sizeof arena);
  elapsed = board::ticks() - start;
}

[[gnu::noinline]] int nothing(void* /*arena*/, size_t /*bytes*/) {
  int result = 0;
  asm volatile("" : "+r"(result));  // An optimisation barrier, so that the call is made and timed.
  return result;
}

}  // namespace

int main() {
#ifdef SELF_TEST
  if (model_self_test(arena, sizeof arena) != TREFOIL_OK) return 123;
#endif
  const int inputs = board::open("inputs.bin", board::Mode::Read);
  const int outputs = board::open("outputs.bin", board::Mode::Write);
  timed<nothing>();
  const uint32_t overhead = elapsed;
  uint32_t counts[2] = {};
  for (uint8_t has_frame = 0; board::read(inputs, &has_frame, 1);) {
#define PORT(name, NAME) board::read(inputs, model_##name(arena), MODEL_##NAME##_COUNT * sizeof *model_##name(arena));
    INPUTS
#undef PORT
    counts[1] = board::stack_used_by(timed<model_run>);
    counts[0] = elapsed - overhead;
    if (status != TREFOIL_OK) return 122;
#define PORT(name, NAME) board::write(outputs, model_##name(arena), MODEL_##NAME##_COUNT * sizeof *model_##name(arena));
    OUTPUTS
  }
  board::write(board::open("counts.bin", board::Mode::Write), counts, sizeof counts);
  return 0;
}
