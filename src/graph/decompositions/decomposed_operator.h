// An operator of compound_ops.h has one definition: a function `expand`, which decomposes it into simpler ones.
// Validating builds that small graph, and configuring makes a kernel of it.
#pragma once

#include <trefoil/compound_ops.h>

#include "core/error.h"
#include "graph/decompositions/decompositions.h"
#include "runtime/left_out.h"

namespace trefoil::decompositions {

/// An operator's tensors. An input that was left out is kNoValue.
struct Call {
  ValueId operator[](std::size_t index) const { return inputs[index]; }

  std::vector<ValueId> inputs;
  Outputs outputs;  ///< as the caller describes them
};

/// A value for each output.
struct Results : std::vector<ValueId> {
  using vector::vector;
  Results(ValueId only) : vector{only} {}
  Results(std::vector<ValueId> all) : vector(std::move(all)) {}
};

struct Definition {
  Results (*expand)(Builder& b, const void* op, const Call& call);
  std::size_t required_inputs;  ///< so many, from the first on, may not be null
  bool stays_on_host = false;
  Sharing sharing = Sharing::Never;
};

/// What describes a computed result: nothing, unless `input` is quantised, and then the output, which needs its scale.
TensorInfo computed_like(Builder& b, ValueId input, const Call& call);
/// A float input as F32, so that the steps lose nothing between them. One that was left out stays so.
ValueId as_f32(Builder& b, ValueId input, const Call& call);
/// An F32 result in the type of the first input.
ValueId as_input(Builder& b, ValueId result, const Call& call);
/// Adds nothing for an activation that changes nothing.
ValueId activated(Builder& b, const Activation& activation, ValueId input);
/// For a result in plain integers, which it returns. Any activation that would change something is a failure.
ValueId refuse_activation(Builder& b, const Activation& activation, ValueId result);

/// The graph's inputs are the operator's, kNoValue among them. Its outputs are distinct values that nodes write.
Result<graph::Graph> decompose(const Definition& definition, const void* op, Inputs inputs, Outputs outputs);
/// For the public forms of attention and of low-bit layers, which the tuner looks into. Null for any other operator.
const Definition* tunable_definition(const graph::Operation& operation);

Status infer(const Definition& definition, const void* op, Inputs inputs, Span<TensorInfo> outputs);
Result<KernelPointer> make(const Definition& definition, const void* op, Device& device, Inputs inputs,
                           Outputs outputs);
Result<KernelPointer> make_map(Device& device, const MapPlan& plan);

// These are outside `bind`, where each operator would add a copy of them to the library.
inline std::vector<Plan> no_plans(const void* /*op*/, Inputs /*inputs*/, Outputs /*outputs*/) { return {}; }
inline const char* no_label(const void* /*op*/) { return nullptr; }
inline bool sets_no_scale(const void* /*op*/) { return false; }
inline std::shared_ptr<void> adopt_nothing(const void* /*op*/) { return nullptr; }

template <const Definition& kDefinition>
constexpr Binding bind(const char* name, Backend backend) {
  return {{name, kDefinition.sharing, kDefinition.stays_on_host ? unsigned{ops::kStaysOnHost} : 0},
          backend,
          [](const void* op, Inputs in, Span<TensorInfo> out) { return infer(kDefinition, op, in, out); },
          no_plans,
          [](const void* op, Device& device, Inputs in, Outputs out, const Kernel* /*earlier*/) {
            return make(kDefinition, op, device, in, out);
          },
          make_map,
          no_label,
          sets_no_scale,
          adopt_nothing};
}

}  // namespace trefoil::decompositions

#define TREFOIL_DECOMPOSED_ON(Op, backend)                                                                           \
  template <>                                                                                                        \
  TREFOIL_API const Binding& detail::binding<op::Op, backend>() {                                                    \
    static constexpr Binding kBinding = TREFOIL_IF_BUILT(Op, decompositions::bind<k##Op##Definition>(#Op, backend)); \
    return kBinding;                                                                                                 \
  }

/// Joins an operator to its `expand`, in namespace trefoil. The rest of its Definition follows.
#define TREFOIL_DECOMPOSED(Op, ...)                                                                               \
  constexpr decompositions::Definition k##Op##Definition{                                                         \
      [](decompositions::Builder& b, const void* parameters, const decompositions::Call& call) {                  \
        return decompositions::Results(decompositions::expand(b, *static_cast<const op::Op*>(parameters), call)); \
      },                                                                                                          \
      __VA_ARGS__};                                                                                               \
  TREFOIL_DECOMPOSED_ON(Op, Backend::Cpu) TREFOIL_DECOMPOSED_ON(Op, Backend::OpenCL)
