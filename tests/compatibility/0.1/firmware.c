// The interface of compiled models in Trefoil 0.1. `stored` comes from firmware.tar.gz, as that release wrote it.
// `fresh` and `hooked` are compiled from quantized.tflite and custom.tflite, into the same folder and program.
#include <string.h>

#include "check.h"
#include "fresh.h"
#include "hooked.h"
#include "stored.h"

#define USE(name, NAME)                                                                             \
  do {                                                                                              \
    static NAME##_ARENA(arena);                                                                     \
    const int8_t expected[] = EXPECTED_INTEGERS;                                                    \
    CHECK(sizeof arena == NAME##_ARENA_BYTES && (uintptr_t)arena % NAME##_ARENA_ALIGNMENT == 0);    \
    CHECK(NAME##_OUTPUT0_COUNT == OUTPUT_COUNT && NAME##_OUTPUT0_SCALE == 1.0F / 256 &&             \
          NAME##_OUTPUT0_ZERO_POINT == -128);                                                       \
    CHECK(NAME##_INPUT0_SCALE == 0.00784125272F && NAME##_INPUT0_ZERO_POINT == 0);                  \
    CHECK(name##_self_test(arena, sizeof arena) == TREFOIL_OK);                                     \
    name##_reset();                                                                                 \
    for (int i = 0; i < NAME##_INPUT0_COUNT; ++i) name##_input0(arena)[i] = (int8_t)input_value(i); \
    CHECK(name##_run(arena, sizeof arena - 1) == TREFOIL_ARENA_TOO_SMALL);                          \
    CHECK(name##_run(arena + 1, sizeof arena) == TREFOIL_ARENA_MISALIGNED);                         \
    CHECK(name##_run(arena, sizeof arena) == TREFOIL_OK);                                           \
    CHECK(memcmp(name##_output0(arena), expected, sizeof expected) == 0);                           \
  } while (0)

int hooked_hook_Twice(const trefoil_hook_tensor* inputs, size_t input_count, const trefoil_hook_tensor* outputs,
                      size_t output_count, const uint8_t* options, size_t option_bytes) {
  CHECK(input_count == 2 && output_count == 1 && (option_bytes == 0 || options != NULL));
  CHECK(inputs->rank == 1 && inputs->shape[0] == 2 && outputs->bytes == 8 && inputs->scale == 0 &&
        inputs->zero_point == 0);
  for (int i = 0; i < 2; ++i) ((float*)outputs->data)[i] = 2 * ((const float*)inputs->data)[i];
  return 0;
}

int main(void) {
  USE(stored, STORED);
  USE(fresh, FRESH);
  CHECK(TREFOIL_SELF_TEST_FAILED == -3);

  static HOOKED_ARENA(arena);
  hooked_input0(arena)[0] = 1;
  hooked_input0(arena)[1] = 21;
  CHECK(hooked_run(arena, sizeof arena) == TREFOIL_OK && hooked_output0(arena)[1] == 42);
  return 0;
}
