// What the C API's opaque handles point to, and how they are handed out.
#pragma once

#include <trefoil/c_api.h>
#include <trefoil/network.h>

#include <utility>
#include <vector>

#include "core/guarded.h"

struct trefoil_error {
  trefoil::Status status;
};

struct trefoil_context {
  trefoil::Context context;
};

struct trefoil_model {
  trefoil::Model model;
};

struct trefoil_tensor {
  trefoil::Tensor* tensor;
  const char* name;  ///< the model's, which the network keeps alive
};

struct trefoil_network {
  trefoil::Network network;
  std::vector<trefoil_tensor> inputs{};
  std::vector<trefoil_tensor> outputs{};
};

namespace trefoil::c_api {

/// Null for success.
trefoil_error* to_error(const Status& status);
Status null_argument(const char* name);

/// Stores a new handle to the value that `make` returns in a Result, or null if it fails.
template <class Handle, class Make>
trefoil_error* create(Handle** handle, const Make& make) {
  if (handle == nullptr) return to_error(null_argument("the place for the result"));
  *handle = nullptr;
  return to_error(guarded([&] {
    auto made = make();
    if (made.ok()) *handle = new Handle{std::move(*made)};
    return made.status();
  }));
}

}  // namespace trefoil::c_api
