// What the C API's opaque handles point to, and how they are handed out.
#pragma once

#include <trefoil/c_api.h>
#include <trefoil/network.h>

#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"

struct trefoil_error {
  trefoil::Status status;
};

struct trefoil_context {
  trefoil::Context context;
};

struct trefoil_options {
  /// Its input shapes and limits stay empty, because they depend on the model.
  trefoil::NetworkOptions network;
  std::list<std::pair<std::string, trefoil::Shape>> input_shapes;
  std::optional<std::uint64_t> tensor_bytes, total_bytes, nodes, nesting, iterations;
};

struct trefoil_tensor {
  const char* name;
  const trefoil::Model::Port* port;  ///< null for a tap
  std::uint32_t open_axes;           ///< one bit for each axis
  // Both are null for a model's tensor.
  trefoil::Tensor* tensor;
  const trefoil_network* network;
};

namespace trefoil::c_api {

/// The tensors of a model or a network.
struct Ports {
  std::vector<trefoil_tensor> inputs;
  std::vector<trefoil_tensor> outputs;
};

}  // namespace trefoil::c_api

struct trefoil_model {
  trefoil::Model model;
  trefoil::Limits limits;
  trefoil::c_api::Ports ports{};
};

struct trefoil_network {
  trefoil::Network network;
  std::vector<std::string> taps;
  trefoil::c_api::Ports ports{};
  std::vector<double> milliseconds{};  ///< of the last profile
  /// A C++ tensor does not know that its network is running in the background, so the C API keeps track of that.
  bool is_started = false;
};

struct trefoil_mapping {
  trefoil::Mapping mapping;
};

namespace trefoil::c_api {

/// Null for success.
trefoil_error* to_error(const Status& status);
/// An InvalidArgument. Unlike `invalid`, it makes no template for each list of details, which saves code.
Status mistake(const char* summary, std::initializer_list<Text> details);
Status null_argument(const char* name);
trefoil_error* null_error(const char* name);
Status already_started();

trefoil_error* attempt(Status (*call)(const void*), const void* action);
/// Calls an action that gives a Status and may run out of memory. All actions share one handler, which saves code.
template <class Action>
trefoil_error* attempt(const Action& action) {
  return attempt([](const void* erased) -> Status { return (*static_cast<const Action*>(erased))(); }, &action);
}

/// Calls `make`, which allocates `*handle` and fills it. If that fails, the handle is freed and left null.
template <class Handle, class Make>
trefoil_error* build(Handle** handle, const Make& make) {
  if (handle == nullptr) return null_error("the place for the result");
  *handle = nullptr;
  trefoil_error* error = attempt(make);
  if (error != nullptr) delete std::exchange(*handle, nullptr);
  return error;
}

/// Stores a new handle to the value that `make` returns in a Result, or null if it fails.
template <class Handle, class Make>
trefoil_error* create(Handle** handle, const Make& make) {
  return build(handle, [&] {
    auto value = make();
    if (value.ok()) *handle = new Handle{std::move(*value)};
    return value.status();
  });
}

// In all of these, a pointer to a handle may be null.

/// `limits`, with those that the options set replaced.
Limits limits_of(const trefoil_options* options, Limits limits);
/// Completes the options for one model, and configures `network` with them. Without a network it only validates.
Status plan(const trefoil_options* options, const trefoil_model& model, const trefoil_context* context,
            trefoil_network* network);
Status read_shape(const int32_t* extents, size_t rank, Shape& shape);

enum class Role : bool { Input, Output };
trefoil_error* pick(const Ports* ports, Role role, size_t index, const trefoil_tensor** tensor);
Status find(const Ports& ports, Role role, const char* name, size_t& index);
/// The shapes that the inputs have now.
std::vector<Shape> input_shapes(const Ports& ports);

const TensorInfo& info_of(const trefoil_tensor* tensor);
/// Null if the tensor's elements may be used now.
trefoil_error* check_elements(const trefoil_tensor* tensor);

}  // namespace trefoil::c_api
