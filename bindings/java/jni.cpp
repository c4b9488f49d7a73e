// The native methods of trefoil.Native, over the C API. Text crosses as UTF-8 bytes, because JNI's own encoding differs
// from it and a model's names need not be valid in either.
#include <jni.h>
#include <trefoil/c_api.h>

#include <cstring>
#include <string>

namespace {

template <class Handle>
Handle* from(jlong address) {
  return reinterpret_cast<Handle*>(static_cast<std::intptr_t>(address));  // NOLINT(performance-no-int-to-ptr)
}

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
  return to_bytes(env, trefoil_context_description(from<trefoil_context>(context)));
}
TREFOIL_NATIVE(void, freeContext, jlong context) { trefoil_context_free(from<trefoil_context>(context)); }

TREFOIL_NATIVE(jlong, modelFromPath, jbyteArray path) {
  return create<trefoil_model>(env, native, trefoil_model_load, to_text(env, path).c_str());
}
TREFOIL_NATIVE(jlong, modelFromDescriptor, jint descriptor, jlong offset, jlong bytes) {
  return create<trefoil_model>(env, native, trefoil_model_load_descriptor, descriptor, offset, bytes);
}
TREFOIL_NATIVE(jlong, modelFromBuffer, jobject buffer) {
  return create<trefoil_model>(env, native, trefoil_model_from_memory, env->GetDirectBufferAddress(buffer),
                               env->GetDirectBufferCapacity(buffer));
}
TREFOIL_NATIVE(void, freeModel, jlong model) { trefoil_model_free(from<trefoil_model>(model)); }

TREFOIL_NATIVE(jlong, network, jlong context, jlong model, jlong total_bytes) {
  return create<trefoil_network>(env, native, trefoil_network_create_within, from<trefoil_context>(context),
                                 from<trefoil_model>(model), total_bytes);
}
TREFOIL_NATIVE(jint, inputCount, jlong network) { return trefoil_network_input_count(from<trefoil_network>(network)); }
TREFOIL_NATIVE(jint, outputCount, jlong network) {
  return trefoil_network_output_count(from<trefoil_network>(network));
}
TREFOIL_NATIVE(jlong, input, jlong network, jint index) {
  return create<trefoil_tensor>(env, native, trefoil_network_input, from<trefoil_network>(network), index);
}
TREFOIL_NATIVE(jlong, output, jlong network, jint index) {
  return create<trefoil_tensor>(env, native, trefoil_network_output, from<trefoil_network>(network), index);
}
TREFOIL_NATIVE(void, run, jlong network) {
  throw_any(env, native, trefoil_network_run(from<trefoil_network>(network)));
}
TREFOIL_NATIVE(void, reset, jlong network) {
  throw_any(env, native, trefoil_network_reset(from<trefoil_network>(network)));
}
TREFOIL_NATIVE(void, freeNetwork, jlong network) { trefoil_network_free(from<trefoil_network>(network)); }

TREFOIL_NATIVE(jbyteArray, name, jlong tensor) {
  return to_bytes(env, trefoil_tensor_name(from<trefoil_tensor>(tensor)));
}
TREFOIL_NATIVE(jint, type, jlong tensor) { return trefoil_tensor_type(from<trefoil_tensor>(tensor)); }
TREFOIL_NATIVE(jintArray, shape, jlong tensor) {
  const auto rank = static_cast<jsize>(trefoil_tensor_rank(from<trefoil_tensor>(tensor)));
  jintArray shape = env->NewIntArray(rank);
  if (shape != nullptr) env->SetIntArrayRegion(shape, 0, rank, trefoil_tensor_shape(from<trefoil_tensor>(tensor)));
  return shape;
}
TREFOIL_NATIVE(jfloat, scale, jlong tensor) { return trefoil_tensor_scale(from<trefoil_tensor>(tensor)); }
TREFOIL_NATIVE(jint, zeroPoint, jlong tensor) { return trefoil_tensor_zero_point(from<trefoil_tensor>(tensor)); }
TREFOIL_NATIVE(jint, byteSize, jlong tensor) { return trefoil_tensor_byte_size(from<trefoil_tensor>(tensor)); }
TREFOIL_NATIVE(void, write, jlong tensor, jobject buffer, jint position, jint bytes) {
  const char* start = static_cast<char*>(env->GetDirectBufferAddress(buffer));
  throw_any(env, native, trefoil_tensor_write(from<trefoil_tensor>(tensor), start + position, bytes));
}
TREFOIL_NATIVE(void, read, jlong tensor, jobject buffer, jint position, jint bytes) {
  char* start = static_cast<char*>(env->GetDirectBufferAddress(buffer));
  throw_any(env, native, trefoil_tensor_read(from<trefoil_tensor>(tensor), start + position, bytes));
}
