// What Trefoil 0.2 added to the C API. Run it in this folder.
#include <string.h>
#include <trefoil/c_api.h>

#include "check.h"

static int32_t code_of(trefoil_error* error) {
  const int32_t code = trefoil_error_code(error);
  trefoil_error_free(error);
  return code;
}

static float total_after(trefoil_network* decoder, int64_t* ids, int32_t count) {
  const int32_t extents[] = {1, count};
  const trefoil_input_shape shape = {"ids", extents, 2};
  trefoil_tensor *input, *output;
  CHECK(!trefoil_network_resize(decoder, &shape, 1) && !trefoil_network_find_input(decoder, "ids", &input));
  CHECK(!trefoil_tensor_import_memory(input, ids, (size_t)count * sizeof *ids));
  CHECK(!trefoil_network_start(decoder) && !trefoil_network_wait(decoder));
  trefoil_mapping* mapping;
  CHECK(!trefoil_network_find_output(decoder, "total", &output) && !trefoil_tensor_map(output, &mapping));
  const float total = ((const float*)trefoil_mapping_data(mapping))[trefoil_tensor_stride(output, 1)];
  trefoil_mapping_free(mapping);
  return total;
}

static void decode(const trefoil_context* context) {
  const int32_t empty[] = {1, 0, 2};
  trefoil_options* options;
  CHECK(!trefoil_options_create(&options) && !trefoil_options_set_input_shape(options, "past", empty, 3));
  CHECK(!trefoil_options_tie(options, "past", "present") && !trefoil_options_add_tap(options, "rows"));
  CHECK(!trefoil_options_set(options, TREFOIL_OPTION_CACHE_CAPACITY, 8));
  trefoil_model* model;
  const trefoil_tensor* port;
  CHECK(!trefoil_model_load_with("decoder.onnx", options, &model) && !trefoil_model_validate(model, options));
  CHECK(trefoil_model_input_count(model) == 2 && trefoil_model_output_count(model) == 2);
  CHECK(!trefoil_model_input(model, 0, &port) && !trefoil_tensor_axis_is_open(port, 0) &&
        trefoil_tensor_axis_is_open(port, 1));
  CHECK(!trefoil_model_output(model, 1, &port) && strcmp(trefoil_tensor_name(port), "present") == 0);

  trefoil_network *decoder, *clone;
  int64_t prompt[] = {1, 2, 3}, next[] = {4};
  CHECK(!trefoil_network_create_with(context, model, options, &decoder));
  trefoil_network_cancel(decoder);  // It has no effect on a later run.
  CHECK(total_after(decoder, prompt, 3) == 60 && total_after(decoder, next, 1) == 100);
  trefoil_tensor* tap;
  float row[2];
  CHECK(!trefoil_network_output(decoder, 2, &tap) && !trefoil_tensor_read(tap, row, sizeof row) && row[1] == 40);
  CHECK(!trefoil_network_clone(decoder, &clone) && total_after(clone, next, 1) == 40);

  const double* milliseconds;
  size_t count;
  trefoil_node node;
  CHECK(!trefoil_network_profile(decoder, &milliseconds, &count) && count == trefoil_network_node_count(decoder));
  CHECK(!trefoil_network_node(decoder, 0, &node) && strcmp(node.op, "Gather") == 0 &&
        node.backend == TREFOIL_BACKEND_CPU && node.cpu_share == 0 && trefoil_network_arena_bytes(decoder) > 0);
  trefoil_network_free(decoder);
  trefoil_network_free(clone);

  CHECK(!trefoil_options_set(options, TREFOIL_OPTION_MAX_TOTAL_BYTES, 10));
  CHECK(code_of(trefoil_network_create_with(context, model, options, &decoder)) == TREFOIL_ERROR_OUT_OF_MEMORY);
  trefoil_options_free(options);
  trefoil_model_free(model);
}

// A red 4x8 frame is turned upright, and gets a bar two pixels wide on each side.
static void convert_a_frame(const trefoil_context* context) {
  trefoil_model* model;
  trefoil_network* network;
  trefoil_tensor* input;
  CHECK(!trefoil_model_load("model.onnx", &model) && !trefoil_network_create(context, model, &network));
  CHECK(!trefoil_network_input(network, 0, &input));
  const trefoil_camera_options options = {.format = TREFOIL_FRAME_RGBA,
                                          .frame_height = 4,
                                          .frame_width = 8,
                                          .rotation = 90,
                                          .fit = TREFOIL_FIT_LETTERBOX,
                                          .nchw = 1,
                                          .padding = {2, 2, 2},
                                          .scale = {0.5F, 0.5F, 0.5F}};
  uint8_t pixels[4 * 8 * 4] = {0};
  for (size_t i = 0; i < sizeof pixels; i += 4) pixels[i] = 200;
  const trefoil_plane plane = {pixels, sizeof pixels};
  trefoil_camera* camera;
  float image[192], copy[192];
  CHECK(!trefoil_camera_create(context, &options, input, &camera) && !trefoil_camera_convert(camera, &plane, 1, input));
  CHECK(!trefoil_tensor_read(input, image, sizeof image) && image[1] == 1 && image[2] == 100 && image[64 + 2] == 0);
  CHECK(!trefoil_camera_convert_to_memory(camera, &plane, 1, copy, sizeof copy) &&
        memcmp(image, copy, sizeof copy) == 0);

  float point[] = {3, 5}, box[] = {0, 0, 3, 5};
  trefoil_camera_point_to_frame(camera, point);
  trefoil_camera_box_to_frame(camera, box);
  CHECK(point[0] == 5 && point[1] == 3 && box[0] == 0 && box[1] == 3 && box[2] == 5 && box[3] == 4);
  CHECK(trefoil_camera_content(camera).left == 2 && trefoil_camera_content(camera).width == 4);
  trefoil_camera_free(camera);
  trefoil_network_free(network);
  trefoil_model_free(model);
}

#define CHECK_NUMBERED(first, ...)                                                                   \
  do {                                                                                               \
    const int values[] = {__VA_ARGS__};                                                              \
    for (int i = 0; i < (int)(sizeof values / sizeof *values); ++i) CHECK(values[i] == (first) + i); \
  } while (0)

int main(void) {
  // Programs that are not recompiled, and those in other languages, have these numbers and sizes built in.
  CHECK_NUMBERED(1, TREFOIL_BACKEND_REFERENCE, TREFOIL_BACKEND_CPU, TREFOIL_BACKEND_OPENCL);
  CHECK_NUMBERED(1, TREFOIL_OPTION_HALF_PRECISION, TREFOIL_OPTION_PLACE_BY_TIMING, TREFOIL_OPTION_SEED,
                 TREFOIL_OPTION_CACHE_CAPACITY, TREFOIL_OPTION_MAX_TENSOR_BYTES, TREFOIL_OPTION_MAX_TOTAL_BYTES,
                 TREFOIL_OPTION_MAX_NODES, TREFOIL_OPTION_MAX_NESTING, TREFOIL_OPTION_MAX_ITERATIONS);
  CHECK_NUMBERED(1, TREFOIL_FRAME_NV21, TREFOIL_FRAME_NV12, TREFOIL_FRAME_I420, TREFOIL_FRAME_YV12, TREFOIL_FRAME_RGBA,
                 TREFOIL_FRAME_BGRA, TREFOIL_FRAME_YUV_PLANES, TREFOIL_FRAME_RGB_PLANES);
  CHECK_NUMBERED(0, TREFOIL_BT601_FULL, TREFOIL_BT601_LIMITED, TREFOIL_BT709_FULL, TREFOIL_BT709_LIMITED);
  CHECK_NUMBERED(0, TREFOIL_FILTER_BILINEAR, TREFOIL_FILTER_NEAREST, TREFOIL_FILTER_AREA, TREFOIL_FILTER_ANTIALIASED);
  CHECK_NUMBERED(0, TREFOIL_FIT_STRETCH, TREFOIL_FIT_CENTER_CROP, TREFOIL_FIT_LETTERBOX,
                 TREFOIL_FIT_LETTERBOX_TOP_LEFT);
  CHECK(sizeof(trefoil_camera_options) == 124 && sizeof(trefoil_node) == 4 * sizeof(void*) + 8);
  CHECK(sizeof(trefoil_input_shape) == 3 * sizeof(void*) && sizeof(trefoil_plane) == 2 * sizeof(void*));

  trefoil_context* context;
  CHECK(!trefoil_context_create_cpu(1, &context));
  decode(context);
  convert_a_frame(context);
  CHECK(!trefoil_context_finish(context) && !trefoil_context_queue(context));
  trefoil_context_free(context);
  return 0;
}
