#include "c_api/handles.h"

using trefoil::Limits;
using trefoil::Model;
using trefoil::Result;
using trefoil::Status;
using trefoil::c_api::null_argument;
using trefoil::c_api::pick;
using trefoil::c_api::Role;

namespace {

std::vector<trefoil_tensor> declared_tensors(trefoil::Span<const Model::Port> ports) {
  std::vector<trefoil_tensor> tensors(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) tensors[i] = {ports[i].name.c_str(), &ports[i], 0, nullptr, nullptr};
  return tensors;
}

Status keep_model(const Result<Model>& model, const Limits& limits, trefoil_model*& made) {
  if (!model.ok()) return model.status();
  made = new trefoil_model{*model, limits};
  made->ports.inputs = declared_tensors(model->inputs());
  made->ports.outputs = declared_tensors(model->outputs());
  for (size_t i = 0; i < model->inputs().size(); ++i) {
    for (const int32_t axis : model->open_axes(i)) made->ports.inputs[i].open_axes |= 1U << axis;
  }
  return {};
}

template <class Load>
trefoil_error* open_model(const trefoil_options* options, trefoil_model** model, const Load& load) {
  const Limits limits = trefoil::c_api::limits_of(options, {});
  return trefoil::c_api::build(model, [&] { return keep_model(load(limits), limits, *model); });
}

}  // namespace

trefoil_error* trefoil_model_load(const char* path, trefoil_model** model) {
  return trefoil_model_load_with(path, nullptr, model);
}

trefoil_error* trefoil_model_load_descriptor(int descriptor, uint64_t offset, uint64_t bytes, trefoil_model** model) {
  return trefoil_model_load_descriptor_with(descriptor, offset, bytes, nullptr, model);
}

trefoil_error* trefoil_model_from_memory(const void* data, size_t bytes, trefoil_model** model) {
  return trefoil_model_from_memory_with(data, bytes, nullptr, model);
}

trefoil_error* trefoil_model_load_with(const char* path, const trefoil_options* options, trefoil_model** model) {
  return open_model(options, model, [&](const Limits& limits) {
    return path != nullptr ? Model::load(path, limits) : null_argument("the path");
  });
}

trefoil_error* trefoil_model_load_descriptor_with(int descriptor, uint64_t offset, uint64_t bytes,
                                                  const trefoil_options* options, trefoil_model** model) {
  return open_model(options, model,
                    [&](const Limits& limits) { return Model::load(descriptor, offset, bytes, limits); });
}

trefoil_error* trefoil_model_from_memory_with(const void* data, size_t bytes, const trefoil_options* options,
                                              trefoil_model** model) {
  return open_model(options, model, [&](const Limits& limits) { return Model::from_memory(data, bytes, limits); });
}

size_t trefoil_model_input_count(const trefoil_model* model) {
  return model != nullptr ? model->ports.inputs.size() : 0;
}

size_t trefoil_model_output_count(const trefoil_model* model) {
  return model != nullptr ? model->ports.outputs.size() : 0;
}

trefoil_error* trefoil_model_input(const trefoil_model* model, size_t index, const trefoil_tensor** tensor) {
  return pick(model != nullptr ? &model->ports : nullptr, Role::Input, index, tensor);
}

trefoil_error* trefoil_model_output(const trefoil_model* model, size_t index, const trefoil_tensor** tensor) {
  return pick(model != nullptr ? &model->ports : nullptr, Role::Output, index, tensor);
}

trefoil_error* trefoil_model_validate(const trefoil_model* model, const trefoil_options* options) {
  if (model == nullptr) return trefoil::c_api::null_error("the model");
  return trefoil::c_api::attempt([&] { return trefoil::c_api::plan(options, *model, nullptr, nullptr); });
}

void trefoil_model_free(trefoil_model* model) { delete model; }
