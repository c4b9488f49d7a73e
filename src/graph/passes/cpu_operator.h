// For the operators that a pass makes for the CPU alone. They have a kernel and no plan, and may work in place.
#pragma once

#include "graph/graph.h"
#include "ops/checks.h"

namespace trefoil::graph {

/// The output has the shape of the first input, and the type and scale that it is described with.
constexpr Binding cpu_binding(const char* name, decltype(Binding::make) make) {
  return {{name, Sharing::Elementwise, 0},
          Backend::Cpu,
          [](const void* /*op*/, Inputs inputs, Span<TensorInfo> outputs) {
            return ops::settle_output(outputs[0], inputs[0]->shape(), outputs[0].data_type());
          },
          [](const void* /*op*/, Inputs /*inputs*/, Outputs /*outputs*/) { return std::vector<Plan>(); },
          make,
          [](Device& device, const MapPlan& plan) {
            return detail::binding<op::StridedSlice, Backend::Cpu>().make_map(device, plan);
          },
          [](const void* /*op*/) -> const char* { return nullptr; },
          [](const void* /*op*/) { return false; },
          [](const void* /*op*/) { return std::shared_ptr<void>(); }};
}

template <class Op>
Operation cpu_operation(const Binding& binding, const Op& op) {
  return {binding, binding, &op, [](const void* from) -> std::shared_ptr<void> {
            return std::make_shared<Op>(*static_cast<const Op*>(from));
          }};
}

}  // namespace trefoil::graph
