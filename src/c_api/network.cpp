#include "c_api/handles.h"

using trefoil::Status;
using trefoil::c_api::attempt;
using trefoil::c_api::build;
using trefoil::c_api::mistake;
using trefoil::c_api::null_argument;
using trefoil::c_api::null_error;
using trefoil::c_api::pick;
using trefoil::c_api::Ports;
using trefoil::c_api::Role;
using trefoil::c_api::to_error;

namespace {

// Makes the network's tensors from those of its model, or of the network that it is a clone of.
void attach_tensors(trefoil_network& made, const Ports& ports) {
  made.ports.inputs = std::vector(ports.inputs);
  for (size_t i = 0; i < ports.inputs.size(); ++i) {
    made.ports.inputs[i].tensor = &made.network.input(i);
    made.ports.inputs[i].network = &made;
  }
  made.ports.outputs = std::vector<trefoil_tensor>(made.network.output_count());
  const size_t first_tap = made.ports.outputs.size() - made.taps.size();
  for (size_t i = 0; i < made.ports.outputs.size(); ++i) {
    trefoil_tensor& output = made.ports.outputs[i];
    if (i < first_tap) {
      output = ports.outputs[i];
    } else {
      output.name = made.taps[i - first_tap].c_str();
    }
    output.tensor = &made.network.output(i);
    output.network = &made;
  }
}

// The tensors belong to a network that is not constant, so handing them out for writing is sound.
trefoil_error* pick_tensor(trefoil_network* network, Role role, size_t index, trefoil_tensor** tensor) {
  return pick(network != nullptr ? &network->ports : nullptr, role, index, const_cast<const trefoil_tensor**>(tensor));
}

trefoil_error* find_tensor(trefoil_network* network, Role role, const char* name, trefoil_tensor** tensor) {
  if (tensor != nullptr) *tensor = nullptr;
  if (network == nullptr || name == nullptr) return null_error("the network or the name");
  size_t index = 0;
  if (trefoil_error* error = to_error(find(network->ports, role, name, index))) return error;
  return pick_tensor(network, role, index, tensor);
}

}  // namespace

trefoil_error* trefoil_network_create(const trefoil_context* context, const trefoil_model* model,
                                      trefoil_network** network) {
  return trefoil_network_create_with(context, model, nullptr, network);
}

trefoil_error* trefoil_network_create_within(const trefoil_context* context, const trefoil_model* model,
                                             uint64_t total_bytes, trefoil_network** network) {
  trefoil_options options;
  options.total_bytes = total_bytes;
  return trefoil_network_create_with(context, model, &options, network);
}

trefoil_error* trefoil_network_create_with(const trefoil_context* context, const trefoil_model* model,
                                           const trefoil_options* options, trefoil_network** network) {
  return build(network, [&]() -> Status {
    if (context == nullptr) return null_argument("the context");
    if (model == nullptr) return null_argument("the model");
    *network = new trefoil_network;
    TREFOIL_TRY(trefoil::c_api::plan(options, *model, context, *network));
    attach_tensors(**network, model->ports);
    return {};
  });
}

trefoil_error* trefoil_network_clone(const trefoil_network* network, trefoil_network** clone) {
  return build(clone, [&]() -> Status {
    if (network == nullptr) return null_argument("the network");
    TREFOIL_LET(twin, network->network.clone());
    *clone = new trefoil_network{std::move(twin), network->taps};
    attach_tensors(**clone, network->ports);
    return {};
  });
}

size_t trefoil_network_input_count(const trefoil_network* network) {
  return network != nullptr ? network->ports.inputs.size() : 0;
}

size_t trefoil_network_output_count(const trefoil_network* network) {
  return network != nullptr ? network->ports.outputs.size() : 0;
}

trefoil_error* trefoil_network_input(trefoil_network* network, size_t index, trefoil_tensor** tensor) {
  return pick_tensor(network, Role::Input, index, tensor);
}

trefoil_error* trefoil_network_output(trefoil_network* network, size_t index, trefoil_tensor** tensor) {
  return pick_tensor(network, Role::Output, index, tensor);
}

trefoil_error* trefoil_network_find_input(trefoil_network* network, const char* name, trefoil_tensor** tensor) {
  return find_tensor(network, Role::Input, name, tensor);
}

trefoil_error* trefoil_network_find_output(trefoil_network* network, const char* name, trefoil_tensor** tensor) {
  return find_tensor(network, Role::Output, name, tensor);
}

trefoil_error* trefoil_network_resize(trefoil_network* network, const trefoil_input_shape* shapes, size_t count) {
  if (network == nullptr || (shapes == nullptr && count > 0)) return null_error("the network or the list of shapes");
  // A run in the background may be changing the shapes that are read here.
  if (network->is_started) return to_error(trefoil::c_api::already_started());
  return attempt([&]() -> Status {
    std::vector<trefoil::Shape> wanted = input_shapes(network->ports);
    for (size_t i = 0; i < count; ++i) {
      size_t index = i;
      if (shapes[i].name != nullptr) TREFOIL_TRY(find(network->ports, Role::Input, shapes[i].name, index));
      if (index >= wanted.size()) {
        return mistake("too many shapes", {"got ", count, "; the model has ", wanted.size(), " inputs"});
      }
      TREFOIL_TRY(trefoil::c_api::read_shape(shapes[i].extents, shapes[i].rank, wanted[index]));
    }
    return network->network.resize(wanted);
  });
}

trefoil_error* trefoil_network_run(trefoil_network* network) {
  return network != nullptr ? to_error(network->network.run()) : null_error("the network");
}

trefoil_error* trefoil_network_start(trefoil_network* network) {
  if (network == nullptr) return null_error("the network");
  trefoil_error* error = to_error(network->network.start());
  if (error == nullptr) network->is_started = true;
  return error;
}

trefoil_error* trefoil_network_wait(trefoil_network* network) {
  if (network == nullptr) return null_error("the network");
  network->is_started = false;
  return to_error(network->network.wait());
}

void trefoil_network_cancel(trefoil_network* network) {
  if (network != nullptr) network->network.cancel();
}

trefoil_error* trefoil_network_reset(trefoil_network* network) {
  return network != nullptr ? to_error(network->network.reset()) : null_error("the network");
}

trefoil_error* trefoil_network_profile(trefoil_network* network, const double** milliseconds, size_t* count) {
  if (milliseconds == nullptr || count == nullptr) return null_error("the place for the result");
  *milliseconds = nullptr;
  *count = 0;
  if (network == nullptr) return null_error("the network");
  trefoil::Result<std::vector<double>> times = network->network.profile();
  if (!times.ok()) return to_error(times.status());
  network->milliseconds.swap(*times);
  *milliseconds = network->milliseconds.data();
  *count = network->milliseconds.size();
  return nullptr;
}

size_t trefoil_network_node_count(const trefoil_network* network) {
  return network != nullptr ? network->network.nodes().size() : 0;
}

trefoil_error* trefoil_network_node(const trefoil_network* network, size_t index, trefoil_node* node) {
  if (node == nullptr) return null_error("the place for the result");
  *node = {};
  if (network == nullptr) return null_error("the network");
  const auto nodes = network->network.nodes();
  if (index >= nodes.size()) {
    return to_error(mistake("no such node", {"node", " ", index, " was asked for; there are ", nodes.size()}));
  }
  const trefoil::Network::Node& from = nodes[index];
  const int32_t backend = from.backend == trefoil::Backend::OpenCL ? TREFOIL_BACKEND_OPENCL
                          : from.backend == trefoil::Backend::Cpu  ? TREFOIL_BACKEND_CPU
                                                                   : TREFOIL_BACKEND_REFERENCE;
  *node = {from.name.c_str(), from.op.c_str(), from.kernel.c_str(), from.reason.c_str(), backend, from.cpu_share};
  return nullptr;
}

size_t trefoil_network_arena_bytes(const trefoil_network* network) {
  return network != nullptr ? network->network.arena_bytes() : 0;
}

void trefoil_network_free(trefoil_network* network) { delete network; }
