#include "c_api/handles.h"

using trefoil::Model;
using trefoil::c_api::create;
using trefoil::c_api::null_argument;

trefoil_error* trefoil_model_load(const char* path, trefoil_model** model) {
  return create(model, [&] { return path != nullptr ? Model::load(path) : null_argument("the path"); });
}

trefoil_error* trefoil_model_load_descriptor(int descriptor, uint64_t offset, uint64_t bytes, trefoil_model** model) {
  return create(model, [&] { return Model::load(descriptor, offset, bytes); });
}

trefoil_error* trefoil_model_from_memory(const void* data, size_t bytes, trefoil_model** model) {
  return create(model, [&] { return Model::from_memory(data, bytes); });
}

void trefoil_model_free(trefoil_model* model) { delete model; }
