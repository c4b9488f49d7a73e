// For the operators that a pass makes for the CPU alone. They have a kernel and no plan, and may work in place.
#pragma once

#include "cpu/fused_floats.h"
#include "graph/graph.h"
#include "ops/checks.h"
#include "runtime/composite_kernels.h"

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

/// The `make` of an operator in cpu/fused_floats.h.
template <class Op>
Result<KernelPointer> make_fused_kernel(const void* op, Device& device, Inputs inputs, Outputs outputs,
                                        const Kernel* /*earlier*/) {
  if (outputs[0].element_count() == 0) return sequence_kernel({});
  return cpu::make_fused(*static_cast<const Op*>(op), device, inputs);
}

template <class Op>
Operation cpu_operation(const Binding& binding, const Op& op) {
  return {binding, binding, &op, [](const void* from) -> std::shared_ptr<void> {
            return std::make_shared<Op>(*static_cast<const Op*>(from));
          }};
}

}  // namespace trefoil::graph
