#include <limits>

#include "c_api/handles.h"

using trefoil::Status;
using trefoil::c_api::attempt;
using trefoil::c_api::mistake;
using trefoil::c_api::null_error;
using trefoil::c_api::to_error;

namespace trefoil::c_api {

Limits limits_of(const trefoil_options* options, Limits limits) {
  if (options == nullptr) return limits;
  limits.tensor_bytes = options->tensor_bytes.value_or(limits.tensor_bytes);
  limits.total_bytes = options->total_bytes.value_or(limits.total_bytes);
  limits.nodes = options->nodes.value_or(limits.nodes);
  limits.nesting = static_cast<int>(options->nesting.value_or(limits.nesting));
  limits.iterations = options->iterations.value_or(limits.iterations);
  return limits;
}

Status plan(const trefoil_options* options, const trefoil_model& model, const trefoil_context* context,
            trefoil_network* network) {
  NetworkOptions resolved = options != nullptr ? options->network : NetworkOptions();
  resolved.limits = limits_of(options, model.limits);
  if (options != nullptr && !options->input_shapes.empty()) {
    resolved.input_shapes = input_shapes(model.ports);
    for (const auto& [name, shape] : options->input_shapes) {
      size_t index = 0;
      TREFOIL_TRY(find(model.ports, Role::Input, name.c_str(), index));
      resolved.input_shapes[index] = shape;
    }
  }
  if (network == nullptr) return Network::validate(model.model, resolved);
  TREFOIL_TRY(network->network.configure(context->context, model.model, resolved));
  network->taps.swap(resolved.taps);
  return {};
}

Status read_shape(const int32_t* extents, size_t rank, Shape& shape) {
  if (rank > kMaxRank) return mistake("too many axes", {"got ", rank, "; the most is ", kMaxRank});
  if (extents == nullptr && rank > 0) return null_argument("the shape");
  shape = {};
  for (size_t axis = 0; axis < rank; ++axis) shape.push_back(extents[axis]);
  return {};
}

}  // namespace trefoil::c_api

trefoil_error* trefoil_options_create(trefoil_options** options) {
  return trefoil::c_api::build(options, [&] {
    *options = new trefoil_options;
    return Status();
  });
}

trefoil_error* trefoil_options_set(trefoil_options* options, int32_t option, uint64_t value) {
  if (options == nullptr) return null_error("the options");
  constexpr uint64_t kMostInt = std::numeric_limits<int32_t>::max();
  if (value > kMostInt && (option == TREFOIL_OPTION_CACHE_CAPACITY || option == TREFOIL_OPTION_MAX_NESTING)) {
    return to_error(mistake("out of range", {"option ", option, " is ", value, "; the most is ", kMostInt}));
  }
  switch (option) {
    case TREFOIL_OPTION_HALF_PRECISION:
      options->network.half_precision = value != 0;
      break;
    case TREFOIL_OPTION_PLACE_BY_TIMING:
      options->network.place_by_timing = value != 0;
      break;
    case TREFOIL_OPTION_SEED:
      options->network.seed = value;
      break;
    case TREFOIL_OPTION_CACHE_CAPACITY:
      options->network.cache_capacity = static_cast<int32_t>(value);
      break;
    case TREFOIL_OPTION_MAX_TENSOR_BYTES:
      options->tensor_bytes = value;
      break;
    case TREFOIL_OPTION_MAX_TOTAL_BYTES:
      options->total_bytes = value;
      break;
    case TREFOIL_OPTION_MAX_NODES:
      options->nodes = value;
      break;
    case TREFOIL_OPTION_MAX_NESTING:
      options->nesting = value;
      break;
    case TREFOIL_OPTION_MAX_ITERATIONS:
      options->iterations = value;
      break;
    default:
      return to_error(mistake("unknown option", {"got ", option, "; expected one of TREFOIL_OPTION_*"}));
  }
  return nullptr;
}

trefoil_error* trefoil_options_set_input_shape(trefoil_options* options, const char* input, const int32_t* extents,
                                               size_t rank) {
  if (options == nullptr || input == nullptr) return null_error("the options or the name");
  return attempt([&] {
    trefoil::Shape shape;
    Status status = trefoil::c_api::read_shape(extents, rank, shape);
    if (status.ok()) options->input_shapes.emplace_back(input, shape);
    return status;
  });
}

trefoil_error* trefoil_options_set_constant_input(trefoil_options* options, const char* input, const void* data,
                                                  size_t bytes) {
  if (options == nullptr || input == nullptr) return null_error("the options or the name");
  if (data == nullptr && bytes > 0) return null_error("the data");
  return attempt([&] {
    const auto* first = static_cast<const std::byte*>(data);
    options->network.constant_inputs[input] = std::vector<std::byte>(first, first + bytes);
    return Status();
  });
}

trefoil_error* trefoil_options_tie(trefoil_options* options, const char* input, const char* output) {
  if (options == nullptr || input == nullptr || output == nullptr) return null_error("the options or a name");
  return attempt([&] {
    options->network.tied_inputs[input] = std::string(output);
    return Status();
  });
}

trefoil_error* trefoil_options_add_tap(trefoil_options* options, const char* name) {
  if (options == nullptr || name == nullptr) return null_error("the options or the name");
  return attempt([&] {
    options->network.taps.push_back(name);
    return Status();
  });
}

trefoil_error* trefoil_options_set_cpu_shares(trefoil_options* options, const float* shares, size_t count) {
  if (options == nullptr || (shares == nullptr && count > 0)) return null_error("the options or the list");
  return attempt([&] {
    options->network.cpu_share = [kept = std::vector<float>(shares, shares + count)](
                                     size_t index, const std::string& /*name*/, const std::string& /*op*/) {
      return index < kept.size() ? kept[index] : 0;
    };
    return Status();
  });
}

void trefoil_options_free(trefoil_options* options) { delete options; }
