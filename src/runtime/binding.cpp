// Joins each operator's definition to the kernel tables.
#include "runtime/binding.h"

#include <type_traits>

#include "backend/reference_candidates.h"
#include "cpu/cpu.h"
#include "cpu/dynamic_convolution.h"
#include "cpu/planar_convolution.h"
#include "cpu/stateful.h"
#include "opencl/fallback.h"
#include "opencl/opencl.h"
#include "ops/checks.h"
#include "reference/stateful.h"
#include "runtime/composite_kernels.h"
#include "runtime/left_out.h"

namespace trefoil {
namespace {

template <class Plan>
KernelTable<Plan> reference_table(Device& /*device*/) {
  return {reference_candidate<Plan>()};
}

KernelTable<MapPlan> reference_copy_table(Device& /*device*/) { return {reference_copy_candidate()}; }

Result<KernelPointer> make_dynamic(Device& device, const ConvolutionPlan& plan, const Kernel* earlier) {
  return make_cheapest(cached_table(device, cpu::dynamic_table), plan, earlier);
}

template <Backend kBackend, class Plan>
Result<KernelPointer> make_primitive(Device& device, const Plan& plan, const Kernel* earlier = nullptr) {
  if constexpr (kBackend == Backend::OpenCL && !is_built("OpenCL")) {
    return left_out("OpenCL");
  } else if constexpr (kBackend == Backend::OpenCL) {
    return opencl::make_first(device, cached_table(device, opencl::kernel_table<Plan>), plan, earlier);
  } else if constexpr (std::is_same_v<Plan, FusedPlan>) {
    const MakeKernel<ConvolutionPlan> make_layer =
        plan.is_dynamic() ? make_dynamic : make_primitive<kBackend, ConvolutionPlan>;
    return fused_host_kernel(device, plan, earlier, make_layer, make_primitive<kBackend>);
  } else {
    if constexpr (kBackend == Backend::Cpu) {
      if (device.backend() == Backend::Cpu) {
        return make_cheapest(cached_table(device, cpu::kernel_table<Plan>), plan, earlier);
      }
    }
    return make_cheapest(cached_table(device, reference_table<Plan>), plan);
  }
}

template <Backend kBackend>
Result<KernelPointer> make_copy(Device& device, const MapPlan& plan) {
  if constexpr (kBackend == Backend::OpenCL) return make_primitive<kBackend>(device, plan);
  return make_cheapest(cached_table(device, device.backend() == Backend::Cpu ? cpu::copy_table : reference_copy_table),
                       plan);
}

using Family = cpu::Processor::Elements (cpu::Processor::*)() const;
template <class Op>
constexpr Family kFamilyOf = nullptr;
template <>
constexpr Family kFamilyOf<op::Add> = &cpu::Processor::additions;
template <>
constexpr Family kFamilyOf<op::Subtract> = &cpu::Processor::subtractions;
template <>
constexpr Family kFamilyOf<op::Multiply> = &cpu::Processor::multiplications;
template <>
constexpr Family kFamilyOf<op::PRelu> = &cpu::Processor::prelus;

template <class Op>
KernelTable<BinaryPlan> family_table(Device& device) {
  return device.backend() == Backend::Cpu ? cpu::binary_table(device, kFamilyOf<Op>)
                                          : reference_table<BinaryPlan>(device);
}

template <class Op, class... Ops>
constexpr bool kIsAmong = (std::is_same_v<Op, Ops> || ...);

// The reference kernel for a plan of stateful models.
template <class Plan>
Result<KernelPointer> make_on_host(Device& device, const Plan& plan, Inputs inputs, Outputs outputs) {
  const DataType type = outputs[0].data_type();
  if (is_float(type) && type != DataType::F32) return unsupported("no kernel accepts this layer");
  const auto call = [plan](LambdaInputs from, LambdaOutputs to) {
    reference::run(plan, from, to);
    return Status();
  };
  return host_kernel("reference", call, device, inputs, outputs);
}

template <class Plan>
Result<KernelPointer> make_stateful(Device& device, const Plan& plan, Inputs inputs, Outputs outputs) {
  if (device.backend() == Backend::Cpu) {
    Result<KernelPointer> kernel = make_cheapest(cached_table(device, cpu::stateful_table<Plan>), {plan, inputs});
    if (kernel.ok()) return kernel;
  }
  return make_on_host(device, plan, inputs, outputs);
}

// `validate` does not know the device, so a layer that is beyond this one must still run. It gets the reference kernel,
// on mapped memory. A network moves such a node to the CPU backend instead.
template <class Plan>
Result<KernelPointer> make_for_opencl(Device& device, const Plan& plan, Inputs inputs, Outputs outputs,
                                      const Kernel* earlier) {
  return opencl::make_first(device, cached_table(device, opencl::kernel_table<Plan>), plan, earlier, [&] {
    if constexpr (kIsAmong<Plan, LinearAttentionPlan, RecurrentPlan, SvdfPlan, RequantizePlan>) {
      return make_on_host(device, plan, inputs, outputs);
    } else {
      return mapped_kernel(make_primitive<Backend::Reference>(device, plan), device, inputs, outputs);
    }
  });
}

struct MapList final : MapSink {
  void add(const MapPlan& plan) override { plans.push_back(plan); }
  std::vector<MapPlan> plans;
};

template <class Op>
const Op& cast(const void* op) {
  return *static_cast<const Op*>(op);
}

// A cast among floats is a map, and one to or from a plain integer is a formula.
constexpr ops::Evaluate kConvert{Formula::Convert};

template <class Op>
bool casts_integers([[maybe_unused]] const void* op, [[maybe_unused]] Inputs inputs) {
  if constexpr (std::is_same_v<Op, op::Cast>) {
    const DataType from = inputs[0] != nullptr ? inputs[0]->data_type() : DataType::Unknown;
    const DataType to = cast<Op>(op).to;
    return (is_plain(from) && (is_plain(to) || is_float(to))) || (is_float(from) && is_plain(to));
  }
  return false;
}

template <class Op>
Status infer_in_any_build(const void* op, Inputs inputs, Span<TensorInfo> outputs) {
  if (casts_integers<Op>(op, inputs)) {
    TREFOIL_TRY(check_descriptor("input", *inputs[0]));
    return ops::settle_output(outputs[0], inputs[0]->shape(), cast<op::Cast>(op).to);
  }
  return ops::infer_outputs(cast<Op>(op), inputs, outputs);
}

template <class Op>
Status infer(const void* op, Inputs inputs, Span<TensorInfo> outputs) {
  TREFOIL_TRY(infer_in_any_build<Op>(op, inputs, outputs));
  if constexpr (!kLeftOut.empty()) {
    for (const TensorInfo* input : inputs) {
      // Weights may be stored in a type that nothing computes in.
      if (input != nullptr && !input->is_constant() && !is_built(input->data_type())) {
        return left_out(to_string(input->data_type()));
      }
    }
    for (const TensorInfo& output : outputs) {
      if (!is_built(output.data_type())) return left_out(to_string(output.data_type()));
    }
  }
  return {};
}

template <class Op>
std::vector<Plan> lower([[maybe_unused]] const void* op, [[maybe_unused]] Inputs inputs, Outputs outputs) {
  if (outputs[0].element_count() == 0) return {};
  if (casts_integers<Op>(op, inputs)) return {ops::lower(kConvert, inputs, outputs[0])};
  if constexpr (kIsAmong<Op, op::Lambda, op::CameraToTensor>) {
    return {};
  } else if constexpr (kIsAmong<Op, ops::FusedLayer, ops::PlanarConvolution>) {
    return {ops::lower(cast<Op>(op), inputs, outputs[0]).convolution};
  } else if constexpr (ops::kLowersToMaps<Op>) {
    MapList maps;
    ops::lower(cast<Op>(op), inputs, outputs[0], maps);
    return {maps.plans.begin(), maps.plans.end()};
  } else {
    return {ops::lower(cast<Op>(op), inputs, outputs[0])};
  }
}

template <class Op, Backend kBackend>
Result<KernelPointer> make(const void* op, Device& device, Inputs inputs, Outputs outputs,
                           [[maybe_unused]] const Kernel* earlier) {
  [[maybe_unused]] constexpr ops::Traits kTraits = ops::traits_of<Op>();
  if constexpr (std::is_same_v<Op, op::Lambda>) {
    return lambda_kernel(cast<Op>(op), device, inputs, outputs);
  } else if (outputs[0].element_count() == 0) {
    return sequence_kernel({});
  } else if constexpr (kBackend == Backend::Cpu && (kTraits.has(ops::kRecurrent) || kIsAmong<Op, ops::Requantize>)) {
    return make_stateful(device, ops::lower(cast<Op>(op), inputs, outputs[0]), inputs, outputs);
  } else if constexpr (std::is_same_v<Op, ops::PlanarConvolution>) {
    if (device.backend() != Backend::Cpu) return unsupported("no kernel accepts this layer");
    return make_cheapest(cached_table(device, cpu::planar_table), cast<Op>(op).plan);
  } else if constexpr (kTraits.stays_on_host) {
    return make_on_host(device, ops::lower(cast<Op>(op), inputs, outputs[0]), inputs, outputs);
  } else if constexpr (ops::kLowersToMaps<Op>) {
    MapList maps;
    ops::lower(cast<Op>(op), inputs, outputs[0], maps);
    std::vector<KernelPointer> steps;
    for (const MapPlan& plan : maps.plans) {
      TREFOIL_LET(step, make_primitive<kBackend>(device, plan));
      steps.push_back(std::move(step));
    }
    return sequence_kernel(std::move(steps));
  } else if constexpr (kBackend == Backend::Cpu && kIsAmong<Op, op::Add, op::Subtract, op::Multiply, op::PRelu>) {
    return make_cheapest(cached_table(device, family_table<Op>), ops::lower(cast<Op>(op), inputs, outputs[0]));
  } else {
    if constexpr (std::is_same_v<Op, op::Cast>) {
      if (casts_integers<Op>(op, inputs)) {
        return make<ops::Evaluate, kBackend>(&kConvert, device, inputs, outputs, earlier);
      }
    }
    const auto plan = ops::lower(cast<Op>(op), inputs, outputs[0]);
    if constexpr (kBackend == Backend::OpenCL && is_built("OpenCL")) {
      return make_for_opencl(device, plan, inputs, outputs, earlier);
    } else {
      return make_primitive<kBackend>(device, plan, earlier);
    }
  }
}

template <class Op>
const char* label([[maybe_unused]] const void* op) {
  if constexpr (std::is_same_v<Op, op::Add2D>) return cast<Op>(op).name;
  return nullptr;
}

template <class Op>
bool sets_scale([[maybe_unused]] const void* op) {
  if constexpr (std::is_same_v<Op, op::Add2D>) return cast<Op>(op).output_exponent.has_value();
  return std::is_same_v<Op, op::Cast>;
}

template <class Op>
std::shared_ptr<void> adopt([[maybe_unused]] const void* op) {
  if constexpr (std::is_same_v<Op, op::Lambda>) {
    if (cast<Op>(op).free != nullptr) return {cast<Op>(op).parameters, cast<Op>(op).free};
  }
  return nullptr;
}

template <class Op, Backend kBackend>
constexpr Binding bind() {
  Binding binding{ops::traits_of<Op>(), kBackend,  infer<Op>,      lower<Op>, make<Op, kBackend>,
                  make_copy<kBackend>,  label<Op>, sets_scale<Op>, adopt<Op>};
  if constexpr (ops::traits_of<Op>().has(ops::kFusesClamp)) {
    binding.fused_activation = [](void* op) { return &static_cast<Op*>(op)->activation; };
  }
  return binding;
}

}  // namespace

bool may_share(const Binding& binding, const TensorInfo& input, const TensorInfo& output) {
  if (binding.sharing == Sharing::Never) return false;
  // Empty tensors of any types have equal sizes, but a graph's example may be empty where its later shapes are not.
  return element_size(input.data_type()) == element_size(output.data_type()) &&
         input.element_count() == output.element_count();
}

#define TREFOIL_BIND_ON(backend, visibility, space, Op)                                     \
  template <>                                                                               \
  visibility const Binding& detail::binding<space::Op, backend>() {                         \
    static constexpr Binding kBinding = TREFOIL_IF_BUILT(Op, (bind<space::Op, backend>())); \
    return kBinding;                                                                        \
  }
#define TREFOIL_BIND(...) TREFOIL_BIND_ON(Backend::Cpu, __VA_ARGS__) TREFOIL_BIND_ON(Backend::OpenCL, __VA_ARGS__)
#define TREFOIL_BIND_PUBLIC(space, Op, ...) TREFOIL_BIND(TREFOIL_API, space, Op)
#define TREFOIL_BIND_INTERNAL(space, Op, ...) TREFOIL_BIND(/*hidden*/, space, Op)

TREFOIL_PUBLIC_OPERATORS(TREFOIL_BIND_PUBLIC)
TREFOIL_HOST_OPERATORS(TREFOIL_BIND_PUBLIC)
TREFOIL_INTERNAL_OPERATORS(TREFOIL_BIND_INTERNAL)

}  // namespace trefoil
