#include <string>

#include "c_api/handles.h"
#include "core/error.h"

using trefoil::Result;
using trefoil::Status;
using trefoil::c_api::create;
using trefoil::c_api::null_argument;
using trefoil::c_api::to_error;

namespace {

Result<trefoil_network> configure(const trefoil_context* context, const trefoil_model* model, uint64_t total_bytes) {
  if (context == nullptr) return null_argument("the context");
  if (model == nullptr) return null_argument("the model");
  trefoil::NetworkOptions options;
  options.limits.emplace().total_bytes = total_bytes;
  trefoil_network made;
  TREFOIL_TRY(made.network.configure(context->context, model->model, options));
  for (const trefoil::Model::Port& port : model->model.inputs()) {
    made.inputs.push_back({&made.network.input(made.inputs.size()), port.name.c_str()});
  }
  for (const trefoil::Model::Port& port : model->model.outputs()) {
    made.outputs.push_back({&made.network.output(made.outputs.size()), port.name.c_str()});
  }
  return made;
}

// `tensors` is null if the network was.
Status pick(std::vector<trefoil_tensor>* tensors, const char* kind, size_t index, trefoil_tensor** tensor) {
  if (tensor == nullptr) return null_argument("the place for the result");
  *tensor = nullptr;
  if (tensors == nullptr) return null_argument("the network");
  if (index >= tensors->size()) {
    return trefoil::invalid("no such tensor", kind, " ", index, " was asked for; the network has ", tensors->size());
  }
  *tensor = &(*tensors)[index];
  return {};
}

}  // namespace

trefoil_error* trefoil_network_create(const trefoil_context* context, const trefoil_model* model,
                                      trefoil_network** network) {
  return trefoil_network_create_within(context, model, trefoil::Limits().total_bytes, network);
}

trefoil_error* trefoil_network_create_within(const trefoil_context* context, const trefoil_model* model,
                                             uint64_t total_bytes, trefoil_network** network) {
  return create(network, [&] { return configure(context, model, total_bytes); });
}

size_t trefoil_network_input_count(const trefoil_network* network) {
  return network != nullptr ? network->inputs.size() : 0;
}

size_t trefoil_network_output_count(const trefoil_network* network) {
  return network != nullptr ? network->outputs.size() : 0;
}

trefoil_error* trefoil_network_input(trefoil_network* network, size_t index, trefoil_tensor** tensor) {
  return to_error(pick(network != nullptr ? &network->inputs : nullptr, "input", index, tensor));
}

trefoil_error* trefoil_network_output(trefoil_network* network, size_t index, trefoil_tensor** tensor) {
  return to_error(pick(network != nullptr ? &network->outputs : nullptr, "output", index, tensor));
}

trefoil_error* trefoil_network_run(trefoil_network* network) {
  return to_error(network != nullptr ? network->network.run() : null_argument("the network"));
}

trefoil_error* trefoil_network_reset(trefoil_network* network) {
  return to_error(network != nullptr ? network->network.reset() : null_argument("the network"));
}

void trefoil_network_free(trefoil_network* network) { delete network; }
