// The C API of Trefoil 0.1. Run it in this folder.
#include <fcntl.h>
#include <string.h>
#include <trefoil/c_api.h>
#include <unistd.h>

#include "check.h"

static void classify(trefoil_network* network) {
  trefoil_tensor *input, *output;
  CHECK(trefoil_network_input_count(network) == 1 && trefoil_network_output_count(network) == 1);
  CHECK(!trefoil_network_input(network, 0, &input) && !trefoil_network_output(network, 0, &output));
  CHECK(strcmp(trefoil_tensor_name(input), "image") == 0 && trefoil_tensor_type(input) == TREFOIL_TYPE_S8);
  CHECK(trefoil_tensor_rank(input) == 4 && trefoil_tensor_shape(input)[1] == 3 &&
        trefoil_tensor_byte_size(input) == INPUT_COUNT);
  CHECK(trefoil_tensor_scale(output) == 1.0F / 256 && trefoil_tensor_zero_point(output) == -128);

  int8_t pixels[INPUT_COUNT], scores[OUTPUT_COUNT];
  const int8_t expected[] = EXPECTED_INTEGERS;
  for (int i = 0; i < INPUT_COUNT; ++i) pixels[i] = (int8_t)input_value(i);
  CHECK(!trefoil_network_reset(network) && !trefoil_tensor_write(input, pixels, sizeof pixels) &&
        !trefoil_network_run(network));
  CHECK(!trefoil_tensor_read(output, scores, sizeof scores) && memcmp(scores, expected, sizeof scores) == 0);
  trefoil_network_free(network);
}

int main(void) {
  // Programs in other languages have these numbers built in.
  const int errors[] = {TREFOIL_ERROR_INVALID_ARGUMENT, TREFOIL_ERROR_UNSUPPORTED,   TREFOIL_ERROR_NOT_READY,
                        TREFOIL_ERROR_BAD_FILE,         TREFOIL_ERROR_OUT_OF_MEMORY, TREFOIL_ERROR_DEVICE,
                        TREFOIL_ERROR_CANCELLED};
  const int types[] = {TREFOIL_TYPE_F32, TREFOIL_TYPE_F16, TREFOIL_TYPE_BF16, TREFOIL_TYPE_U8,  TREFOIL_TYPE_S8,
                       TREFOIL_TYPE_S16, TREFOIL_TYPE_S32, TREFOIL_TYPE_S64,  TREFOIL_TYPE_BOOL};
  for (int i = 0; i < 7; ++i) CHECK(errors[i] == i + 1);
  for (int i = 0; i < 9; ++i) CHECK(types[i] == i + 1);

  static char file[65536];
  const int descriptor = open("quantized.tflite", O_RDONLY);
  const size_t bytes = (size_t)read(descriptor, file, sizeof file);
  trefoil_model* models[3];
  CHECK(!trefoil_model_load("quantized.tflite", &models[0]) &&
        !trefoil_model_load_descriptor(descriptor, 0, bytes, &models[1]));
  CHECK(!trefoil_model_from_memory(file, bytes, &models[2]));
  close(descriptor);
  trefoil_context* contexts[3];
  CHECK(!trefoil_context_create_reference(&contexts[0]) && !trefoil_context_create_cpu(2, &contexts[1]));
  CHECK(!trefoil_context_create_opencl(1, NULL, "trefoil tuning 1\n", &contexts[2]));

  for (int i = 0; i < 3; ++i) {
    trefoil_network* network;
    trefoil_error* error = trefoil_network_create_within(contexts[i], models[i], 100, &network);
    CHECK(trefoil_error_code(error) == TREFOIL_ERROR_OUT_OF_MEMORY && *trefoil_error_message(error) && !network);
    trefoil_error_free(error);
    CHECK(*trefoil_context_description(contexts[i]) && !trefoil_network_create(contexts[i], models[i], &network));
    trefoil_context_free(contexts[i]);
    trefoil_model_free(models[i]);
    classify(network);
  }
  return 0;
}
