// Joins each operator's one definition to the code that prepares and runs its plans.
#include "micro/definition.h"

#include <type_traits>

#include "core/error.h"
#include "ops/registry.h"
#include "reference/reference.h"
#include "reference/stateful.h"

namespace trefoil::micro::detail {
namespace {

template <class Op>
const Op& cast(const void* op) {
  return *static_cast<const Op*>(op);
}

template <class Op>
const char* name_of([[maybe_unused]] const void* op) {
  if constexpr (std::is_same_v<Op, op::Add2D>) {
    if (cast<Op>(op).name != nullptr) return cast<Op>(op).name;
  }
  constexpr const char* kName = ops::traits_of<Op>().name;
  return kName;
}

template <class Op>
Status infer(const void* op, ops::Inputs inputs, Span<TensorInfo> outputs) {
  return ops::infer_outputs(cast<Op>(op), inputs, outputs);
}

template <class Op>
Status infer_recurrent(const void* op, ops::Inputs inputs, Span<TensorInfo> outputs) {
  TREFOIL_TRY(ops::infer(cast<Op>(op), inputs, outputs));
  const DataType type = outputs[0].data_type();
  return is_float(type) && type != DataType::F32 ? unsupported("a recurrent layer's floats must be F32") : Status();
}

template <class Op>
void prepare_plan(const void* op, ops::Inputs inputs, ops::Inputs outputs, Preparation& preparation) {
  if (outputs[0]->element_count() > 0) add_plan(ops::lower(cast<Op>(op), inputs, *outputs[0]), preparation);
}

struct MapPlans final : MapSink {
  explicit MapPlans(Preparation& preparation) : preparation(preparation) {}
  void add(const MapPlan& plan) override { add_plan(plan, preparation); }
  Preparation& preparation;
};

template <class Op>
void prepare_maps(const void* op, ops::Inputs inputs, ops::Inputs outputs, Preparation& preparation) {
  MapPlans maps(preparation);
  if (outputs[0]->element_count() > 0) ops::lower(cast<Op>(op), inputs, *outputs[0], maps);
}

void prepare_nothing(const void* /*op*/, ops::Inputs /*inputs*/, ops::Inputs /*outputs*/,
                     Preparation& /*preparation*/) {}

template <class Plan>
Status run_plans(const void* /*op*/, const void* plans, InputTensors inputs, OutputTensors outputs) {
  for (const auto* prepared = static_cast<const PreparedPlan<Plan>*>(plans); prepared != nullptr;
       prepared = prepared->next) {
    run_plan(*prepared, inputs, outputs);
  }
  return {};
}

Status run_nothing(const void* /*op*/, const void* /*plans*/, InputTensors /*inputs*/, OutputTensors /*outputs*/) {
  return {};
}

template <class Call>
Status lend(InputTensors inputs, OutputTensors outputs, Call call) {
  LambdaTensor<const void> from[kMaxTensors] = {};
  LambdaTensor<void> to[kMaxTensors];
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) from[i] = {&inputs[i]->info(), inputs[i]->data()};
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) to[i] = {&outputs[i]->info(), outputs[i]->data()};
  return call(LambdaInputs(from, inputs.size()), LambdaOutputs(to, outputs.size()));
}

Status run_lambda(const void* op, const void* /*plans*/, InputTensors inputs, OutputTensors outputs) {
  return lend(inputs, outputs,
              [&](LambdaInputs from, LambdaOutputs to) { return reference::lambda(cast<op::Lambda>(op), from, to); });
}

template <class Plan>
Status run_recurrent(const void* /*op*/, const void* plans, InputTensors inputs, OutputTensors outputs) {
  return lend(inputs, outputs, [&](LambdaInputs from, LambdaOutputs to) {
    if (plans != nullptr) reference::run(static_cast<const PreparedPlan<Plan>*>(plans)->plan, from, to);
    return Status();
  });
}

template <class Op>
constexpr Definition define() {
  constexpr ops::Traits kTraits = ops::traits_of<Op>();
  const auto with = [&](auto... functions) {
    return Definition{kTraits.sharing, kTraits.has(ops::kRecurrent), name_of<Op>, functions...};
  };
  if constexpr (std::is_same_v<Op, op::Lambda>) {
    return with(infer<Op>, prepare_nothing, run_lambda);
  } else if constexpr (kTraits.sharing == Sharing::SameBytes) {
    return with(infer<Op>, prepare_nothing, run_nothing);
  } else if constexpr (kTraits.has(ops::kRecurrent)) {
    return with(infer_recurrent<Op>, prepare_plan<Op>, run_recurrent<ops::PlanOf<Op>>);
  } else if constexpr (ops::kLowersToMaps<Op>) {
    return with(infer<Op>, prepare_maps<Op>, run_plans<MapPlan>);
  } else {
    return with(infer<Op>, prepare_plan<Op>, run_plans<ops::PlanOf<Op>>);
  }
}

}  // namespace

#define TREFOIL_DEFINE(space, Op, ...)                             \
  template <>                                                      \
  TREFOIL_API const Definition& definition<space::Op>() {          \
    static constexpr Definition kDefinition = define<space::Op>(); \
    return kDefinition;                                            \
  }
TREFOIL_PUBLIC_OPERATORS(TREFOIL_DEFINE)

}  // namespace trefoil::micro::detail
