#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(...)                                                    \
  do {                                                                \
    if (__VA_ARGS__) break;                                           \
    fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
    exit(1);                                                          \
  } while (0)

// What quantized.tflite gives for the input of `input_value`, and model.onnx for a 128th of it.
#define INPUT_COUNT 192
#define OUTPUT_COUNT 4
#define EXPECTED_INTEGERS \
  { -23, -52, -94, -86 }
#define EXPECTED_FLOATS \
  { 0.411125F, 0.294731F, 0.130967F, 0.163177F }

static inline int input_value(int index) { return index * 37 % 256 - 128; }
