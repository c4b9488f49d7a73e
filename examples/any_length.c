// Runs a model on inputs of several lengths with the C API, as an app does with sentences:
//
//   any_length MODEL INPUT OUTPUT FILE...
//
// The model has one input, named INPUT, whose last open axis is the length. Each FILE holds raw elements for it, and
// for each the program prints the shape and the elements of the float output that is named OUTPUT.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <trefoil/c_api.h>

static void fail(const char* subject, const char* message) {
  fprintf(stderr, "%s: %s\n", subject, message);
  exit(EXIT_FAILURE);
}

static void require(trefoil_error* error) {
  if (error != NULL) fail("trefoil", trefoil_error_message(error));
}

// Resizes the input along its last open axis, so that it has the given number of bytes.
static void fit_length(trefoil_network* network, const trefoil_tensor* input, size_t bytes) {
  int32_t extents[TREFOIL_MAX_RANK];
  const size_t rank = trefoil_tensor_rank(input);
  memcpy(extents, trefoil_tensor_shape(input), rank * sizeof *extents);
  size_t axis = rank;
  while (axis > 0 && !trefoil_tensor_axis_is_open(input, axis - 1)) --axis;
  if (axis == 0) fail(trefoil_tensor_name(input), "it has no open axis");

  const size_t step_bytes = trefoil_tensor_byte_size(input) / (size_t)extents[axis - 1];
  extents[axis - 1] = (int32_t)(bytes / step_bytes);
  const trefoil_input_shape shape = {trefoil_tensor_name(input), extents, rank};
  require(trefoil_network_resize(network, &shape, 1));
}

// The file is read straight into the input's own memory.
static void load_input(trefoil_network* network, trefoil_tensor* input, const char* path) {
  FILE* file = fopen(path, "rb");
  const long bytes = file != NULL && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  if (bytes <= 0) fail(path, "it is empty, or cannot be read");
  fit_length(network, input, (size_t)bytes);
  if (trefoil_tensor_byte_size(input) != (size_t)bytes) fail(path, "its size fits no length of the input");

  trefoil_mapping* mapping;
  require(trefoil_tensor_map(input, &mapping));
  rewind(file);
  if (fread(trefoil_mapping_data(mapping), (size_t)bytes, 1, file) != 1) fail(path, "it cannot be read");
  trefoil_mapping_free(mapping);
  fclose(file);
}

static void print_output(trefoil_tensor* output) {
  if (trefoil_tensor_type(output) != TREFOIL_TYPE_F32) fail(trefoil_tensor_name(output), "it is not a float tensor");
  for (size_t axis = 0; axis < trefoil_tensor_rank(output); ++axis) {
    printf("%s%d", axis > 0 ? "x" : "", (int)trefoil_tensor_shape(output)[axis]);
  }
  trefoil_mapping* mapping;
  require(trefoil_tensor_map(output, &mapping));
  const float* elements = trefoil_mapping_data(mapping);
  for (size_t i = 0; i < trefoil_tensor_byte_size(output) / sizeof(float); ++i) printf(" %.9g", elements[i]);
  printf("\n");
  trefoil_mapping_free(mapping);
}

int main(int argc, char** argv) {
  if (argc < 5) fail("usage", "any_length MODEL INPUT OUTPUT FILE...");
  trefoil_context* context;
  trefoil_model* model;
  trefoil_network* network;
  require(trefoil_context_create_cpu(0, &context));
  require(trefoil_model_load(argv[1], &model));
  if (trefoil_model_input_count(model) != 1) fail(argv[1], "this program needs a model with one input");
  require(trefoil_network_create(context, model, &network));
  trefoil_model_free(model);
  trefoil_context_free(context);

  trefoil_tensor* input;
  trefoil_tensor* output;
  require(trefoil_network_find_input(network, argv[2], &input));
  require(trefoil_network_find_output(network, argv[3], &output));
  for (int i = 4; i < argc; ++i) {
    load_input(network, input, argv[i]);
    require(trefoil_network_run(network));
    print_output(output);
  }
  trefoil_network_free(network);
  return EXIT_SUCCESS;
}
