// Whole models from C99, and from any language that can call C. Later releases only add to this file.
//
// Errors     A function that can fail returns NULL on success, and otherwise an error that the caller frees. It then
//            sets its result to NULL. A null argument is such an error, unless the function says that it may be null.
//            Functions that only describe a handle answer 0 or "" for NULL, and those that free one ignore it.
// Ownership  Free errors, contexts, models and networks once each, in any order: a network keeps alive what it needs.
//            Tensors, strings and shapes belong to the handle that gave them. No argument is kept after the call.
// Threads    Any number of threads may use an error, a context or a model at once. A network and its tensors are for
//            one thread at a time. Free a handle only when no other call is using it.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <trefoil/export.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct trefoil_error trefoil_error;
typedef struct trefoil_context trefoil_context;
typedef struct trefoil_model trefoil_model;
typedef struct trefoil_network trefoil_network;
typedef struct trefoil_tensor trefoil_tensor;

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

/// One of TREFOIL_ERROR_*.
TREFOIL_API int32_t trefoil_error_code(const trefoil_error* error);
/// The cause, for people. It quotes paths and names byte for byte, so it need not be valid UTF-8.
TREFOIL_API const char* trefoil_error_message(const trefoil_error* error);
TREFOIL_API void trefoil_error_free(trefoil_error* error);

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
TREFOIL_API void trefoil_context_free(trefoil_context* context);

/// Reads a .tflite or .onnx file, which may be removed or renamed over afterwards. If one above 4 MiB is written to,
/// load it again before creating a network.
TREFOIL_API trefoil_error* trefoil_model_load(const char* path, trefoil_model** model);
/// The same for part of an open file, such as an uncompressed asset in an APK. The descriptor stays the caller's, who
/// may close it at once. An ONNX model with external data must be loaded by its path instead.
TREFOIL_API trefoil_error* trefoil_model_load_descriptor(int descriptor, uint64_t offset, uint64_t bytes,
                                                         trefoil_model** model);
/// Copies the bytes.
TREFOIL_API trefoil_error* trefoil_model_from_memory(const void* data, size_t bytes, trefoil_model** model);
TREFOIL_API void trefoil_model_free(trefoil_model* model);

/// Plans the model for the shapes in its file, with 1 for an extent that is left open. The error lists every node
/// that cannot run.
TREFOIL_API trefoil_error* trefoil_network_create(const trefoil_context* context, const trefoil_model* model,
                                                  trefoil_network** network);
/// The same, but refuses a model whose arena, weights and graph need more than `total_bytes`, instead of 4 GiB.
TREFOIL_API trefoil_error* trefoil_network_create_within(const trefoil_context* context, const trefoil_model* model,
                                                         uint64_t total_bytes, trefoil_network** network);
TREFOIL_API size_t trefoil_network_input_count(const trefoil_network* network);
TREFOIL_API size_t trefoil_network_output_count(const trefoil_network* network);
TREFOIL_API trefoil_error* trefoil_network_input(trefoil_network* network, size_t index, trefoil_tensor** tensor);
TREFOIL_API trefoil_error* trefoil_network_output(trefoil_network* network, size_t index, trefoil_tensor** tensor);
/// Leaves the inputs as they are, and allocates nothing unless a shape that depends on values changes. On OpenCL it
/// only enqueues, and reading an output waits.
TREFOIL_API trefoil_error* trefoil_network_run(trefoil_network* network);
/// Makes the next run of a stateful model start from its initial state.
TREFOIL_API trefoil_error* trefoil_network_reset(trefoil_network* network);
TREFOIL_API void trefoil_network_free(trefoil_network* network);

/// As the model's file spells it, which need not be valid UTF-8.
TREFOIL_API const char* trefoil_tensor_name(const trefoil_tensor* tensor);
/// One of TREFOIL_TYPE_*.
TREFOIL_API int32_t trefoil_tensor_type(const trefoil_tensor* tensor);
TREFOIL_API size_t trefoil_tensor_rank(const trefoil_tensor* tensor);
/// As many extents as the rank, outermost first. If an output's shape depends on values, ask for its rank, shape and
/// byte size after each run.
TREFOIL_API const int32_t* trefoil_tensor_shape(const trefoil_tensor* tensor);
/// real = scale * (stored - zero point). The scale is 0 unless one scale holds for the whole tensor.
TREFOIL_API float trefoil_tensor_scale(const trefoil_tensor* tensor);
TREFOIL_API int32_t trefoil_tensor_zero_point(const trefoil_tensor* tensor);
TREFOIL_API size_t trefoil_tensor_byte_size(const trefoil_tensor* tensor);
/// These copy all the elements, laid end to end, so `bytes` must be the byte size. If that is 0, the pointer may be
/// null.
TREFOIL_API trefoil_error* trefoil_tensor_write(trefoil_tensor* tensor, const void* source, size_t bytes);
TREFOIL_API trefoil_error* trefoil_tensor_read(const trefoil_tensor* tensor, void* destination, size_t bytes);

#ifdef __cplusplus
}
#endif
