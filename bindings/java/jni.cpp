// The native methods of trefoil.Native, over the C API. Text crosses as UTF-8 bytes, because JNI's own encoding differs
// from it and a model's names need not be valid in either.
#include <jni.h>
#include <trefoil/c_api.h>

#include <cstring>
#include <string>
#include <vector>

namespace {

/// A handle as Java holds it. It converts to whichever pointer a function of the C API takes.
struct Address {
  jlong value;

  template <class Handle>
  operator Handle*() const {
    return reinterpret_cast<Handle*>(static_cast<std::intptr_t>(value));  // NOLINT(performance-no-int-to-ptr)
  }
};

Address from(jlong address) { return {address}; }

jbyteArray to_bytes(JNIEnv* env, const char* text) {
  const auto length = static_cast<jsize>(std::strlen(text));
  jbyteArray bytes = env->NewByteArray(length);
  if (bytes != nullptr) env->SetByteArrayRegion(bytes, 0, length, reinterpret_cast<const jbyte*>(text));
  return bytes;
}

std::string to_text(JNIEnv* env, jbyteArray bytes) {
  std::string text(env->GetArrayLength(bytes), '\0');
  env->GetByteArrayRegion(bytes, 0, static_cast<jsize>(text.size()), reinterpret_cast<jbyte*>(text.data()));
  return text;
}

std::vector<jint> to_vector(JNIEnv* env, jintArray array) {
  std::vector<jint> values(env->GetArrayLength(array));
  if (!values.empty()) env->GetIntArrayRegion(array, 0, static_cast<jsize>(values.size()), values.data());
  return values;
}

jintArray to_array(JNIEnv* env, const jint* values, std::size_t count) {
  jintArray array = env->NewIntArray(static_cast<jsize>(count));
  if (array != nullptr) env->SetIntArrayRegion(array, 0, static_cast<jsize>(count), values);
  return array;
}

std::size_t size_of(JNIEnv* env, jobject buffer) {
  return static_cast<std::size_t>(env->GetDirectBufferCapacity(buffer));
}

/// The array keeps the buffers alive for as long as the native method runs.
std::vector<trefoil_plane> to_planes(JNIEnv* env, jobjectArray buffers) {
  std::vector<trefoil_plane> planes;
  for (jsize i = 0; i < env->GetArrayLength(buffers); ++i) {
    jobject buffer = env->GetObjectArrayElement(buffers, i);
    planes.push_back({env->GetDirectBufferAddress(buffer), size_of(env, buffer)});
    env->DeleteLocalRef(buffer);
  }
  return planes;
}

void throw_any(JNIEnv* env, jclass native, trefoil_error* error) {
  if (error == nullptr) return;
  const jint code = trefoil_error_code(error);
  jbyteArray message = to_bytes(env, trefoil_error_message(error));
  trefoil_error_free(error);
  if (message == nullptr) return;  // Java has thrown its own error
  env->CallStaticVoidMethod(native, env->GetStaticMethodID(native, "fail", "(I[B)V"), code, message);
}

/// Calls a function of the C API whose last argument receives a handle.
template <class Handle, class Function, class... Arguments>
jlong create(JNIEnv* env, jclass native, Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  throw_any(env, native, function(arguments..., &handle));
  return reinterpret_cast<std::intptr_t>(handle);
}

}  // namespace

#define TREFOIL_NATIVE(Result, name, ...)                                                      \
  extern "C" JNIEXPORT Result JNICALL Java_trefoil_Native_##name([[maybe_unused]] JNIEnv* env, \
                                                                 [[maybe_unused]] jclass native, ##__VA_ARGS__)

TREFOIL_NATIVE(jlong, referenceContext) {
  return create<trefoil_context>(env, native, trefoil_context_create_reference);
}
TREFOIL_NATIVE(jlong, cpuContext, jint threads) {
  return create<trefoil_context>(env, native, trefoil_context_create_cpu, threads);
}
TREFOIL_NATIVE(jlong, openClContext, jint threads, jbyteArray cache, jbyteArray tuning) {
  return create<trefoil_context>(env, native, trefoil_context_create_opencl, threads, to_text(env, cache).c_str(),
                                 to_text(env, tuning).c_str());
}
TREFOIL_NATIVE(jbyteArray, description, jlong context) {
  return to_bytes(env, trefoil_context_description(from(context)));
}
TREFOIL_NATIVE(void, freeContext, jlong context) { trefoil_context_free(from(context)); }

TREFOIL_NATIVE(jlong, options) { return create<trefoil_options>(env, native, trefoil_options_create); }
TREFOIL_NATIVE(void, setOption, jlong options, jint option, jlong value) {
  throw_any(env, native, trefoil_options_set(from(options), option, value));
}
TREFOIL_NATIVE(void, setInputShape, jlong options, jbyteArray input, jintArray shape) {
  const std::vector<jint> extents = to_vector(env, shape);
  const std::string name = to_text(env, input);
  throw_any(env, native, trefoil_options_set_input_shape(from(options), name.c_str(), extents.data(), extents.size()));
}
TREFOIL_NATIVE(void, setConstantInput, jlong options, jbyteArray input, jbyteArray elements) {
  const std::string name = to_text(env, input), bytes = to_text(env, elements);
  throw_any(env, native, trefoil_options_set_constant_input(from(options), name.c_str(), bytes.data(), bytes.size()));
}
TREFOIL_NATIVE(void, tie, jlong options, jbyteArray input, jbyteArray output) {
  throw_any(env, native, trefoil_options_tie(from(options), to_text(env, input).c_str(), to_text(env, output).c_str()));
}
TREFOIL_NATIVE(void, addTap, jlong options, jbyteArray name) {
  throw_any(env, native, trefoil_options_add_tap(from(options), to_text(env, name).c_str()));
}
TREFOIL_NATIVE(void, setCpuShares, jlong options, jfloatArray array) {
  std::vector<jfloat> shares(env->GetArrayLength(array));
  if (!shares.empty()) env->GetFloatArrayRegion(array, 0, static_cast<jsize>(shares.size()), shares.data());
  throw_any(env, native, trefoil_options_set_cpu_shares(from(options), shares.data(), shares.size()));
}
TREFOIL_NATIVE(void, freeOptions, jlong options) { trefoil_options_free(from(options)); }

TREFOIL_NATIVE(jlong, modelFromPath, jbyteArray path, jlong options) {
  return create<trefoil_model>(env, native, trefoil_model_load_with, to_text(env, path).c_str(), from(options));
}
TREFOIL_NATIVE(jlong, modelFromDescriptor, jint descriptor, jlong offset, jlong bytes, jlong options) {
  return create<trefoil_model>(env, native, trefoil_model_load_descriptor_with, descriptor, offset, bytes,
                               from(options));
}
TREFOIL_NATIVE(jlong, modelFromBuffer, jobject buffer, jlong options) {
  return create<trefoil_model>(env, native, trefoil_model_from_memory_with, env->GetDirectBufferAddress(buffer),
                               size_of(env, buffer), from(options));
}
TREFOIL_NATIVE(jint, modelTensorCount, jlong model, jboolean outputs) {
  return outputs ? trefoil_model_output_count(from(model)) : trefoil_model_input_count(from(model));
}
TREFOIL_NATIVE(jlong, modelTensor, jlong model, jboolean is_output, jint index) {
  return create<const trefoil_tensor>(env, native, is_output ? trefoil_model_output : trefoil_model_input, from(model),
                                      index);
}
TREFOIL_NATIVE(void, validate, jlong model, jlong options) {
  throw_any(env, native, trefoil_model_validate(from(model), from(options)));
}
TREFOIL_NATIVE(void, freeModel, jlong model) { trefoil_model_free(from(model)); }

TREFOIL_NATIVE(jlong, network, jlong context, jlong model, jlong options) {
  return create<trefoil_network>(env, native, trefoil_network_create_with, from(context), from(model), from(options));
}
TREFOIL_NATIVE(jlong, copy, jlong network) {
  return create<trefoil_network>(env, native, trefoil_network_clone, from(network));
}
TREFOIL_NATIVE(jint, tensorCount, jlong network, jboolean outputs) {
  return outputs ? trefoil_network_output_count(from(network)) : trefoil_network_input_count(from(network));
}
TREFOIL_NATIVE(jlong, tensor, jlong network, jboolean is_output, jint index) {
  return create<trefoil_tensor>(env, native, is_output ? trefoil_network_output : trefoil_network_input, from(network),
                                index);
}
TREFOIL_NATIVE(jlong, find, jlong network, jboolean is_output, jbyteArray name) {
  return create<trefoil_tensor>(env, native, is_output ? trefoil_network_find_output : trefoil_network_find_input,
                                from(network), to_text(env, name).c_str());
}
TREFOIL_NATIVE(void, resize, jlong network, jobjectArray names, jobjectArray shapes) {
  const jsize count = env->GetArrayLength(shapes);
  std::vector<std::string> texts(count);
  std::vector<std::vector<jint>> extents(count);
  std::vector<trefoil_input_shape> list(count);
  for (jsize i = 0; i < count; ++i) {
    jobject name = env->GetObjectArrayElement(names, i);
    jobject shape = env->GetObjectArrayElement(shapes, i);
    if (name != nullptr) texts[i] = to_text(env, static_cast<jbyteArray>(name));
    extents[i] = to_vector(env, static_cast<jintArray>(shape));
    list[i] = {name != nullptr ? texts[i].c_str() : nullptr, extents[i].data(), extents[i].size()};
    // A language model has more inputs than a native method may have local references.
    env->DeleteLocalRef(name);
    env->DeleteLocalRef(shape);
  }
  throw_any(env, native, trefoil_network_resize(from(network), list.data(), list.size()));
}
TREFOIL_NATIVE(void, run, jlong network) { throw_any(env, native, trefoil_network_run(from(network))); }
TREFOIL_NATIVE(void, start, jlong network) { throw_any(env, native, trefoil_network_start(from(network))); }
TREFOIL_NATIVE(void, await, jlong network) { throw_any(env, native, trefoil_network_wait(from(network))); }
TREFOIL_NATIVE(void, cancel, jlong network) { trefoil_network_cancel(from(network)); }
TREFOIL_NATIVE(void, reset, jlong network) { throw_any(env, native, trefoil_network_reset(from(network))); }
TREFOIL_NATIVE(jdoubleArray, profile, jlong network) {
  const double* milliseconds = nullptr;
  std::size_t count = 0;
  throw_any(env, native, trefoil_network_profile(from(network), &milliseconds, &count));
  if (env->ExceptionCheck()) return nullptr;
  jdoubleArray array = env->NewDoubleArray(static_cast<jsize>(count));
  if (array != nullptr && count > 0) env->SetDoubleArrayRegion(array, 0, static_cast<jsize>(count), milliseconds);
  return array;
}
TREFOIL_NATIVE(jint, nodeCount, jlong network) { return trefoil_network_node_count(from(network)); }
TREFOIL_NATIVE(jobject, node, jlong network, jint index) {
  trefoil_node node;
  throw_any(env, native, trefoil_network_node(from(network), index, &node));
  std::vector<jbyteArray> texts;
  for (const char* text : {node.name, node.op, node.kernel, node.reason}) {
    if (!env->ExceptionCheck()) texts.push_back(to_bytes(env, text));
  }
  if (env->ExceptionCheck()) return nullptr;
  jmethodID make = env->GetStaticMethodID(native, "makeNode", "([B[B[B[BIF)Ltrefoil/Node;");
  return env->CallStaticObjectMethod(native, make, texts[0], texts[1], texts[2], texts[3], node.backend,
                                     node.cpu_share);
}
TREFOIL_NATIVE(jlong, arenaBytes, jlong network) { return trefoil_network_arena_bytes(from(network)); }
TREFOIL_NATIVE(void, freeNetwork, jlong network) { trefoil_network_free(from(network)); }

TREFOIL_NATIVE(jbyteArray, name, jlong tensor) { return to_bytes(env, trefoil_tensor_name(from(tensor))); }
TREFOIL_NATIVE(jbyteArray, signatureName, jlong tensor) {
  return to_bytes(env, trefoil_tensor_signature_name(from(tensor)));
}
TREFOIL_NATIVE(jint, type, jlong tensor) { return trefoil_tensor_type(from(tensor)); }
TREFOIL_NATIVE(jintArray, shape, jlong tensor) {
  return to_array(env, trefoil_tensor_shape(from(tensor)), trefoil_tensor_rank(from(tensor)));
}
TREFOIL_NATIVE(jboolean, isOpen, jlong tensor, jint axis) { return trefoil_tensor_axis_is_open(from(tensor), axis); }
TREFOIL_NATIVE(jint, stride, jlong tensor, jint axis) { return trefoil_tensor_stride(from(tensor), axis); }
TREFOIL_NATIVE(jfloat, scale, jlong tensor) { return trefoil_tensor_scale(from(tensor)); }
TREFOIL_NATIVE(jint, zeroPoint, jlong tensor) { return trefoil_tensor_zero_point(from(tensor)); }
TREFOIL_NATIVE(jint, byteSize, jlong tensor) { return trefoil_tensor_byte_size(from(tensor)); }
TREFOIL_NATIVE(void, write, jlong tensor, jobject buffer, jint position, jint bytes) {
  const char* start = static_cast<char*>(env->GetDirectBufferAddress(buffer));
  throw_any(env, native, trefoil_tensor_write(from(tensor), start + position, bytes));
}
TREFOIL_NATIVE(void, read, jlong tensor, jobject buffer, jint position, jint bytes) {
  char* start = static_cast<char*>(env->GetDirectBufferAddress(buffer));
  throw_any(env, native, trefoil_tensor_read(from(tensor), start + position, bytes));
}
TREFOIL_NATIVE(void, bind, jlong tensor, jobject buffer) {
  void* data = env->GetDirectBufferAddress(buffer);
  throw_any(env, native, trefoil_tensor_import_memory(from(tensor), data, size_of(env, buffer)));
}
TREFOIL_NATIVE(void, allocate, jlong tensor) { throw_any(env, native, trefoil_tensor_allocate(from(tensor))); }
TREFOIL_NATIVE(jlong, map, jlong tensor) {
  return create<trefoil_mapping>(env, native, trefoil_tensor_map, from(tensor));
}
TREFOIL_NATIVE(jobject, mappedBytes, jlong mapping, jint bytes) {
  return bytes > 0 ? env->NewDirectByteBuffer(trefoil_mapping_data(from(mapping)), bytes) : nullptr;
}
TREFOIL_NATIVE(void, freeMapping, jlong mapping) { trefoil_mapping_free(from(mapping)); }

TREFOIL_NATIVE(jlong, camera, jlong context, jintArray words, jlong like) {
  trefoil_camera_options options;
  static_assert(sizeof options == 31 * sizeof(jint), "CameraOptions.java lays out the same fields");
  std::memcpy(&options, to_vector(env, words).data(), sizeof options);
  return create<trefoil_camera>(env, native, trefoil_camera_create, from(context), &options, from(like));
}
TREFOIL_NATIVE(void, convert, jlong camera, jobjectArray buffers, jlong tensor) {
  const std::vector<trefoil_plane> planes = to_planes(env, buffers);
  throw_any(env, native, trefoil_camera_convert(from(camera), planes.data(), planes.size(), from(tensor)));
}
TREFOIL_NATIVE(void, convertToBuffer, jlong camera, jobjectArray buffers, jobject destination) {
  const std::vector<trefoil_plane> planes = to_planes(env, buffers);
  throw_any(env, native,
            trefoil_camera_convert_to_memory(from(camera), planes.data(), planes.size(),
                                             env->GetDirectBufferAddress(destination), size_of(env, destination)));
}
TREFOIL_NATIVE(jfloatArray, toFrame, jlong camera, jfloatArray coordinates) {
  const jsize count = env->GetArrayLength(coordinates);
  float values[4] = {};
  env->GetFloatArrayRegion(coordinates, 0, count, values);
  if (count == 2) {
    trefoil_camera_point_to_frame(from(camera), values);
  } else {
    trefoil_camera_box_to_frame(from(camera), values);
  }
  env->SetFloatArrayRegion(coordinates, 0, count, values);
  return coordinates;
}
TREFOIL_NATIVE(jintArray, content, jlong camera) {
  const auto [top, left, height, width] = trefoil_camera_content(from(camera));
  const jint values[] = {top, left, height, width};
  return to_array(env, values, 4);
}
TREFOIL_NATIVE(void, freeCamera, jlong camera) { trefoil_camera_free(from(camera)); }
