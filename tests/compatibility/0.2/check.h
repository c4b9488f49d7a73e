#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(...)                                                    \
  do {                                                                \
    if (__VA_ARGS__) break;                                           \
    fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
    exit(1);                                                          \
  } while (0)

// What LiteRT's reference kernels give for the input of `input_value`: one run of quantized.tflite, and the first two
// of stateful.tflite.
#define EXPECTED_SCORES \
  { 18, 38, -67, -3 }
#define EXPECTED_STATES \
  { 81, 67, -70, 42, -8, 23, -83, 17 }

static inline int input_value(int index) { return index * 37 % 256 - 128; }
