// Compiled models in Trefoil 0.2. firmware.tar.gz has `stored` from quantized.tflite, `stream` from stateful.tflite and
// `lookup` from decoder.onnx. `fresh` is compiled from stateful.tflite, into the same folder and program.
#include <string.h>

#include "check.h"
#include "fresh.h"
#include "lookup.h"
#include "stored.h"
#include "stream.h"

#define USE_STATE(name, NAME)                                                                         \
  do {                                                                                                \
    static NAME##_ARENA(arena);                                                                       \
    const int8_t expected[] = EXPECTED_STATES;                                                        \
    CHECK(name##_self_test(arena, sizeof arena) == TREFOIL_OK);                                       \
    for (int run = 0; run < 3; ++run) {                                                               \
      if (run == 2) name##_reset();                                                                   \
      for (int i = 0; i < NAME##_INPUT0_COUNT; ++i) name##_input0(arena)[i] = (int8_t)input_value(i); \
      CHECK(name##_run(arena, sizeof arena) == TREFOIL_OK);                                           \
      CHECK(memcmp(name##_output0(arena), expected + run % 2 * 4, 4) == 0);                           \
    }                                                                                                 \
  } while (0)

static void classify(void) {
  static STORED_ARENA(arena);
  const int8_t expected[] = EXPECTED_SCORES;
  for (int i = 0; i < STORED_INPUT0_COUNT; ++i) stored_input0(arena)[i] = (int8_t)input_value(i);
  CHECK(stored_run(arena, sizeof arena) == TREFOIL_OK && memcmp(stored_output0(arena), expected, 4) == 0);
}

static int look_up(void* arena, int64_t id) {
  lookup_input0(arena)[0] = 1;
  lookup_input0(arena)[1] = id;
  lookup_input1(arena)[0] = lookup_input1(arena)[1] = 100;
  return lookup_run(arena, LOOKUP_ARENA_BYTES);
}

int main(void) {
  classify();
  USE_STATE(stream, STREAM);
  USE_STATE(fresh, FRESH);

  static LOOKUP_ARENA(arena);
  CHECK(look_up(arena, 2) == TREFOIL_OK && lookup_output0(arena)[0] == 103 && lookup_output0(arena)[1] == 130);
  CHECK(look_up(arena, 8) == TREFOIL_INDEX_OUT_OF_RANGE && TREFOIL_INDEX_OUT_OF_RANGE == -4);
  const trefoil_index_error error = lookup_index_error(arena);
  CHECK(error.index == 8 && strstr(error.node, "rows") != NULL);
  return 0;
}
