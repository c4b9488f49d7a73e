// Whole models from C99, and from any language that can call C. docs/c-and-java.md is the guide. Later releases only
// add to this file, and never change its structs, so programs need no recompiling.
//
// Errors     A function that can fail returns NULL on success, and otherwise an error that the caller frees. It then
//            sets its result to NULL. A null argument is such an error, unless the function says that it may be null.
//            Functions that only describe a handle answer 0 or "" for NULL, and those that free one ignore it.
// Ownership  Free each handle that has a `_free` function once, in any order: each keeps alive what it needs. Tensors,
//            strings and shapes belong to the handle that gave them. Only imported memory is kept after a call.
// Threads    Any number of threads may use an error, a context, a model or unchanging options at once. A camera, and a
//            network with its tensors, are for one thread at a time, except for `trefoil_network_cancel`. Free a handle
//            only when no other call is using it.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <trefoil/export.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct trefoil_error trefoil_error;
typedef struct trefoil_context trefoil_context;
typedef struct trefoil_options trefoil_options;
typedef struct trefoil_model trefoil_model;
typedef struct trefoil_network trefoil_network;
typedef struct trefoil_tensor trefoil_tensor;
typedef struct trefoil_mapping trefoil_mapping;
typedef struct trefoil_camera trefoil_camera;

// Functions return these constants as int32_t, because the size of an enum depends on the compiler. Expect new ones.

enum {
  TREFOIL_ERROR_INVALID_ARGUMENT = 1,
  TREFOIL_ERROR_UNSUPPORTED = 2,  ///< Meaningful, but not something that Trefoil runs.
  TREFOIL_ERROR_NOT_READY = 3,
  TREFOIL_ERROR_BAD_FILE = 4,  ///< A file cannot be read, or is damaged.
  TREFOIL_ERROR_OUT_OF_MEMORY = 5,
  TREFOIL_ERROR_DEVICE = 6,  ///< There is no OpenCL device, or its driver failed.
  TREFOIL_ERROR_CANCELLED = 7
};

/// How elements are stored. A quantised tensor is one of the integer types, with a scale.
enum {
  TREFOIL_TYPE_F32 = 1,
  TREFOIL_TYPE_F16 = 2,
  TREFOIL_TYPE_BF16 = 3,
  TREFOIL_TYPE_U8 = 4,
  TREFOIL_TYPE_S8 = 5,
  TREFOIL_TYPE_S16 = 6,
  TREFOIL_TYPE_S32 = 7,
  TREFOIL_TYPE_S64 = 8,
  TREFOIL_TYPE_BOOL = 9  ///< One byte, 0 or 1.
};

enum { TREFOIL_BACKEND_REFERENCE = 1, TREFOIL_BACKEND_CPU = 2, TREFOIL_BACKEND_OPENCL = 3 };

// ---- Errors

/// One of TREFOIL_ERROR_*.
TREFOIL_API int32_t trefoil_error_code(const trefoil_error* error);
/// The cause, for people. It quotes paths and names byte for byte, so it need not be valid UTF-8.
TREFOIL_API const char* trefoil_error_message(const trefoil_error* error);
TREFOIL_API void trefoil_error_free(trefoil_error* error);

// ---- Contexts
//
// Each backend has a function of its own, so that a statically linked app carries only those that it calls.

/// Plain loops: the specification.
TREFOIL_API trefoil_error* trefoil_context_create_reference(trefoil_context** context);
/// NEON or AVX2. `threads` counts the caller's, and 0 means one per fast core.
TREFOIL_API trefoil_error* trefoil_context_create_cpu(int32_t threads, trefoil_context** context);
/// The first GPU, else the first OpenCL device of any kind. `threads` is for nodes that run on the CPU.
/// `cache_directory` is a folder of the app's own, where compiled programs are kept for the next start. `tuning` is the
/// text that `trefoil tune` wrote, not a path. Either may be null.
TREFOIL_API trefoil_error* trefoil_context_create_opencl(int32_t threads, const char* cache_directory,
                                                         const char* tuning, trefoil_context** context);
/// The device and its features, for people.
TREFOIL_API const char* trefoil_context_description(const trefoil_context* context);
/// Waits for all the work that has been enqueued on OpenCL.
TREFOIL_API trefoil_error* trefoil_context_finish(const trefoil_context* context);
/// The `cl_command_queue`, not retained, on which the app may enqueue work of its own. Null on other backends.
TREFOIL_API void* trefoil_context_queue(const trefoil_context* context);
TREFOIL_API void trefoil_context_free(trefoil_context* context);

// ---- Options
//
// These are the fields of NetworkOptions in network.h and of Limits in model.h, which describe them in full. Names of
// tensors are checked when a network is created. Wherever a function takes `const trefoil_options*`, it may be null.

enum {
  TREFOIL_OPTION_HALF_PRECISION = 1,   ///< 1 runs F32 layers in F16. Inputs and outputs stay F32.
  TREFOIL_OPTION_PLACE_BY_TIMING = 2,  ///< 1 times each node to choose between the GPU and the CPU.
  TREFOIL_OPTION_SEED = 3,             ///< For random operators.
  TREFOIL_OPTION_CACHE_CAPACITY = 4,   ///< The length for which a tied cache has room from the start.
  TREFOIL_OPTION_MAX_TENSOR_BYTES = 5,
  TREFOIL_OPTION_MAX_TOTAL_BYTES = 6,  ///< Of one network's arena, weights and graph together.
  TREFOIL_OPTION_MAX_NODES = 7,
  TREFOIL_OPTION_MAX_NESTING = 8,
  TREFOIL_OPTION_MAX_ITERATIONS = 9  ///< Of all loops together, in one run.
};

TREFOIL_API trefoil_error* trefoil_options_create(trefoil_options** options);
/// `option` is one of TREFOIL_OPTION_*.
TREFOIL_API trefoil_error* trefoil_options_set(trefoil_options* options, int32_t option, uint64_t value);
/// The shape that an input starts with, instead of the file's. `extents` may be null if the rank is 0.
TREFOIL_API trefoil_error* trefoil_options_set_input_shape(trefoil_options* options, const char* input,
                                                           const int32_t* extents, size_t rank);
/// Fixes the elements of an input of an ONNX model, so that what follows from them is computed only once.
TREFOIL_API trefoil_error* trefoil_options_set_constant_input(trefoil_options* options, const char* input,
                                                              const void* data, size_t bytes);
/// After each run the output becomes the input, shape and all, as a key-value cache does. It starts as zeros.
TREFOIL_API trefoil_error* trefoil_options_tie(trefoil_options* options, const char* input, const char* output);
/// Keeps a tensor from inside the model. It becomes an output, after the model's own.
TREFOIL_API trefoil_error* trefoil_options_add_tap(trefoil_options* options, const char* name);
/// On OpenCL, the part of each of the first `count` nodes that the CPU computes: 0 for none, and 1 for all of it.
TREFOIL_API trefoil_error* trefoil_options_set_cpu_shares(trefoil_options* options, const float* shares, size_t count);
TREFOIL_API void trefoil_options_free(trefoil_options* options);

// ---- Models

/// Reads a .tflite or .onnx file, which may be removed or renamed over afterwards. If one above 4 MiB is written to,
/// load it again before creating a network.
TREFOIL_API trefoil_error* trefoil_model_load(const char* path, trefoil_model** model);
/// The same for part of an open file, such as an uncompressed asset in an APK. The descriptor stays the caller's, who
/// may close it at once. An ONNX model with external data must be loaded by its path instead.
TREFOIL_API trefoil_error* trefoil_model_load_descriptor(int descriptor, uint64_t offset, uint64_t bytes,
                                                         trefoil_model** model);
/// Copies the bytes.
TREFOIL_API trefoil_error* trefoil_model_from_memory(const void* data, size_t bytes, trefoil_model** model);
/// These three do the same under the limits in `options`, which then also hold for the model's networks.
TREFOIL_API trefoil_error* trefoil_model_load_with(const char* path, const trefoil_options* options,
                                                   trefoil_model** model);
TREFOIL_API trefoil_error* trefoil_model_load_descriptor_with(int descriptor, uint64_t offset, uint64_t bytes,
                                                              const trefoil_options* options, trefoil_model** model);
TREFOIL_API trefoil_error* trefoil_model_from_memory_with(const void* data, size_t bytes,
                                                          const trefoil_options* options, trefoil_model** model);
TREFOIL_API size_t trefoil_model_input_count(const trefoil_model* model);
TREFOIL_API size_t trefoil_model_output_count(const trefoil_model* model);
/// A model's tensors are as its file declares them, with 1 for an open extent. They have no elements to read.
TREFOIL_API trefoil_error* trefoil_model_input(const trefoil_model* model, size_t index, const trefoil_tensor** tensor);
TREFOIL_API trefoil_error* trefoil_model_output(const trefoil_model* model, size_t index,
                                                const trefoil_tensor** tensor);
/// Checks that a network could be created, without a context. The error lists every node that cannot run.
TREFOIL_API trefoil_error* trefoil_model_validate(const trefoil_model* model, const trefoil_options* options);
TREFOIL_API void trefoil_model_free(trefoil_model* model);

// ---- Networks

typedef struct trefoil_input_shape {
  const char* name;        ///< Null stands for the input whose index is this entry's place in the list.
  const int32_t* extents;  ///< Outermost first. It may be null if the rank is 0.
  size_t rank;
} trefoil_input_shape;

/// What runs, after layers have been fused.
typedef struct trefoil_node {
  const char* name;
  const char* op;
  const char* kernel;
  const char* reason;  ///< Why it has that backend or kernel, for people. It is empty if there was no choice.
  int32_t backend;     ///< One of TREFOIL_BACKEND_*.
  float cpu_share;     ///< For an OpenCL node that is divided, the part of its rows that the CPU computes.
} trefoil_node;

/// Plans the model for the shapes in its file, with 1 for an extent that is left open. The error lists every node
/// that cannot run.
TREFOIL_API trefoil_error* trefoil_network_create(const trefoil_context* context, const trefoil_model* model,
                                                  trefoil_network** network);
/// The same, but refuses a model whose arena, weights and graph need more than `total_bytes`.
TREFOIL_API trefoil_error* trefoil_network_create_within(const trefoil_context* context, const trefoil_model* model,
                                                         uint64_t total_bytes, trefoil_network** network);
/// The same with options. A limit that they set replaces the model's.
TREFOIL_API trefoil_error* trefoil_network_create_with(const trefoil_context* context, const trefoil_model* model,
                                                       const trefoil_options* options, trefoil_network** network);
/// Another network like this one, for another thread. It shares the packed weights, and has its own memory and state.
TREFOIL_API trefoil_error* trefoil_network_clone(const trefoil_network* network, trefoil_network** clone);
TREFOIL_API size_t trefoil_network_input_count(const trefoil_network* network);
TREFOIL_API size_t trefoil_network_output_count(const trefoil_network* network);
/// A tensor lasts as long as its network, through any change of shape.
TREFOIL_API trefoil_error* trefoil_network_input(trefoil_network* network, size_t index, trefoil_tensor** tensor);
TREFOIL_API trefoil_error* trefoil_network_output(trefoil_network* network, size_t index, trefoil_tensor** tensor);
/// These two take a tensor's name or its signature name.
TREFOIL_API trefoil_error* trefoil_network_find_input(trefoil_network* network, const char* name,
                                                      trefoil_tensor** tensor);
TREFOIL_API trefoil_error* trefoil_network_find_output(trefoil_network* network, const char* name,
                                                       trefoil_tensor** tensor);
/// Gives some inputs new shapes, and leaves the others theirs. Write all the inputs again afterwards, except for a tied
/// one whose shape is the same. A failure leaves the network as it was.
TREFOIL_API trefoil_error* trefoil_network_resize(trefoil_network* network, const trefoil_input_shape* shapes,
                                                  size_t count);
/// Leaves the inputs as they are, unless they are tied, and allocates nothing while all shapes stay the same. On OpenCL
/// it only enqueues, and reading an output waits.
TREFOIL_API trefoil_error* trefoil_network_run(trefoil_network* network);
/// Begins a run on a thread of the network's own, and returns at once. Until `trefoil_network_wait` returns, calls that
/// use the network or its tensors' elements are refused. Do not ask for its tensors' descriptions or its arena's size
/// meanwhile, or touch imported memory. Freeing the network waits for the run.
TREFOIL_API trefoil_error* trefoil_network_start(trefoil_network* network);
/// Waits until that run has ended, on the GPU too, and gives its error.
TREFOIL_API trefoil_error* trefoil_network_wait(trefoil_network* network);
/// Any thread may call this. A run in progress then fails with TREFOIL_ERROR_CANCELLED before its next node. It has no
/// effect on a later run, or on nodes that OpenCL has already enqueued.
TREFOIL_API void trefoil_network_cancel(trefoil_network* network);
/// Makes the next run of a stateful model start from its initial state. Tied inputs become zeros in their first shapes.
TREFOIL_API trefoil_error* trefoil_network_reset(trefoil_network* network);
/// Runs one node at a time, and gives the milliseconds that each took. They last until the next profile.
TREFOIL_API trefoil_error* trefoil_network_profile(trefoil_network* network, const double** milliseconds,
                                                   size_t* count);
TREFOIL_API size_t trefoil_network_node_count(const trefoil_network* network);
/// The node's strings last until the network next runs or is resized.
TREFOIL_API trefoil_error* trefoil_network_node(const trefoil_network* network, size_t index, trefoil_node* node);
/// The memory for inputs, outputs, intermediate tensors and temporary workspace.
TREFOIL_API size_t trefoil_network_arena_bytes(const trefoil_network* network);
TREFOIL_API void trefoil_network_free(trefoil_network* network);

// ---- Tensors

/// As the model's file spells it, which need not be valid UTF-8.
TREFOIL_API const char* trefoil_tensor_name(const trefoil_tensor* tensor);
/// What the model's author called it, where a .tflite signature says so. Otherwise it is empty.
TREFOIL_API const char* trefoil_tensor_signature_name(const trefoil_tensor* tensor);
/// One of TREFOIL_TYPE_*.
TREFOIL_API int32_t trefoil_tensor_type(const trefoil_tensor* tensor);
/// No tensor has more axes.
#define TREFOIL_MAX_RANK 8
TREFOIL_API size_t trefoil_tensor_rank(const trefoil_tensor* tensor);
/// As many extents as the rank, outermost first. Ask for the rank, shape and byte size again after a resize, and
/// after each run if the tensor is tied or its shape depends on values.
TREFOIL_API const int32_t* trefoil_tensor_shape(const trefoil_tensor* tensor);
/// 1 for an axis of an input whose extent the file leaves open, such as a batch or a sentence's length. Otherwise 0.
TREFOIL_API int32_t trefoil_tensor_axis_is_open(const trefoil_tensor* tensor, size_t axis);
/// real = scale * (stored - zero point). The scale is 0 unless one scale holds for the whole tensor.
TREFOIL_API float trefoil_tensor_scale(const trefoil_tensor* tensor);
TREFOIL_API int32_t trefoil_tensor_zero_point(const trefoil_tensor* tensor);
TREFOIL_API size_t trefoil_tensor_byte_size(const trefoil_tensor* tensor);
/// These copy all the elements, laid end to end, so `bytes` must be the byte size. If that is 0, the pointer may be
/// null.
TREFOIL_API trefoil_error* trefoil_tensor_write(trefoil_tensor* tensor, const void* source, size_t bytes);
TREFOIL_API trefoil_error* trefoil_tensor_read(const trefoil_tensor* tensor, void* destination, size_t bytes);

/// Makes kernels use the caller's memory for this input or output, with no copy. It must be aligned to one element, and
/// last until other memory is imported or the network is freed, and its mappings too. It stays in use for every shape
/// that fits in it, and a run refuses any other. A tied tensor cannot import memory. On OpenCL, reach imported memory
/// only by reading, writing or mapping the tensor.
TREFOIL_API trefoil_error* trefoil_tensor_import_memory(trefoil_tensor* tensor, void* data, size_t bytes);
/// The same on OpenCL, for a `cl_mem` of the context's, which is retained.
TREFOIL_API trefoil_error* trefoil_tensor_import_buffer(trefoil_tensor* tensor, void* buffer);
/// The same for a dma-buf and an `AHardwareBuffer`. Both need OpenCL with `cl_arm_import_memory`.
TREFOIL_API trefoil_error* trefoil_tensor_import_dma_buf(trefoil_tensor* tensor, int descriptor, size_t bytes);
TREFOIL_API trefoil_error* trefoil_tensor_import_hardware_buffer(trefoil_tensor* tensor, void* buffer);
/// Gives a tensor that has outgrown its imported memory some of its own again. It leaves any other tensor as it is.
TREFOIL_API trefoil_error* trefoil_tensor_allocate(trefoil_tensor* tensor);

/// Waits for enqueued work, and shows the tensor's memory to the caller, who may read and write it in place. Free the
/// mapping before the network runs, is resized or is reset.
TREFOIL_API trefoil_error* trefoil_tensor_map(trefoil_tensor* tensor, trefoil_mapping** mapping);
/// How many elements apart the neighbours along an axis are in a mapping. Only a tied cache has gaps between them.
TREFOIL_API int32_t trefoil_tensor_stride(const trefoil_tensor* tensor, size_t axis);
/// The first element, or null if the tensor has none.
TREFOIL_API void* trefoil_mapping_data(const trefoil_mapping* mapping);
TREFOIL_API void trefoil_mapping_free(trefoil_mapping* mapping);

// ---- Camera frames
//
// A camera turns a frame into an image of three channels in one pass. docs/camera.md describes each step.

enum {
  // These are one plane: a single buffer in which the channels follow one another with no gap.
  TREFOIL_FRAME_NV21 = 1,
  TREFOIL_FRAME_NV12 = 2,
  TREFOIL_FRAME_I420 = 3,
  TREFOIL_FRAME_YV12 = 4,
  TREFOIL_FRAME_RGBA = 5,
  TREFOIL_FRAME_BGRA = 6,
  // These are three planes, each with its own strides. The planes may overlap.
  TREFOIL_FRAME_YUV_PLANES = 7,  ///< Y, U and V, as in Android's YUV_420_888.
  TREFOIL_FRAME_RGB_PLANES = 8
};
enum { TREFOIL_BT601_FULL = 0, TREFOIL_BT601_LIMITED = 1, TREFOIL_BT709_FULL = 2, TREFOIL_BT709_LIMITED = 3 };
enum {
  TREFOIL_FILTER_BILINEAR = 0,
  TREFOIL_FILTER_NEAREST = 1,
  TREFOIL_FILTER_AREA = 2,
  TREFOIL_FILTER_ANTIALIASED = 3
};
enum {
  TREFOIL_FIT_STRETCH = 0,
  TREFOIL_FIT_CENTER_CROP = 1,
  TREFOIL_FIT_LETTERBOX = 2,
  TREFOIL_FIT_LETTERBOX_TOP_LEFT = 3
};

typedef struct trefoil_region {
  int32_t top, left, height, width;
} trefoil_region;

/// Start from zeros, which are the defaults, and set at least the format and the frame's size.
typedef struct trefoil_camera_options {
  int32_t format;  ///< One of TREFOIL_FRAME_*.
  int32_t frame_height, frame_width;
  /// In bytes, for each plane. A format of one plane takes only the first row stride, where 0 means no padding.
  int32_t row_strides[3], pixel_strides[3];
  int32_t color_space;    ///< One of TREFOIL_BT*, for a YUV frame.
  trefoil_region crop;    ///< In the frame as it is stored. All zeros stand for the whole frame.
  int32_t rotation;       ///< Clockwise: 0, 90, 180 or 270 degrees.
  int32_t mirror;         ///< 1 exchanges left and right.
  int32_t filter, fit;    ///< One of TREFOIL_FILTER_*, and one of TREFOIL_FIT_*.
  int32_t height, width;  ///< Of the image. Leave them at 0 to take them from a tensor.
  int32_t nchw, bgr;      ///< 1 puts the channels before the rows, and 1 puts blue first.
  int32_t padding[3];     ///< The levels of a letterbox's bars, from 0 to 255.
  /// For each of the image's channels, the real value is (level - mean) * scale. Three scales of 0 stand for 1.
  float mean[3], scale[3];
} trefoil_camera_options;

typedef struct trefoil_plane {
  const void* data;
  size_t bytes;  ///< It need reach only to the plane's last sample.
} trefoil_plane;

/// Makes images with the shape, type and quantisation of `like`, which is usually a network's input. If `like` is null,
/// they are F32, with the size in the options.
TREFOIL_API trefoil_error* trefoil_camera_create(const trefoil_context* context, const trefoil_camera_options* options,
                                                 const trefoil_tensor* like, trefoil_camera** camera);
/// Converts a frame of one or three planes straight into the input of a network on the camera's context. The frame's
/// memory may be reused as soon as this returns.
TREFOIL_API trefoil_error* trefoil_camera_convert(trefoil_camera* camera, const trefoil_plane* planes, size_t count,
                                                  trefoil_tensor* input);
/// The same, into the caller's memory, which is aligned to one element and has exactly the image's size.
TREFOIL_API trefoil_error* trefoil_camera_convert_to_memory(trefoil_camera* camera, const trefoil_plane* planes,
                                                            size_t count, void* destination, size_t bytes);
/// These two take coordinates from pixels of the image back to pixels of the frame as it is stored, in place. A point
/// is x and y. A box is left, top, right and bottom, and is cut to the part of the frame that the image shows.
TREFOIL_API void trefoil_camera_point_to_frame(const trefoil_camera* camera, float point[2]);
TREFOIL_API void trefoil_camera_box_to_frame(const trefoil_camera* camera, float box[4]);
/// The part of the image that is not padding.
TREFOIL_API trefoil_region trefoil_camera_content(const trefoil_camera* camera);
TREFOIL_API void trefoil_camera_free(trefoil_camera* camera);

#ifdef __cplusplus
}
#endif
