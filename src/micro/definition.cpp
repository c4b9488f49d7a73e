// Joins each operator's one definition to the steps that run it.
#include "micro/definition.h"

#include <type_traits>

#include "core/error.h"
#include "ops/recurrent.h"
#include "reference/reference.h"
#include "reference/stateful.h"

namespace trefoil::micro::detail {
namespace {

template <class Op>
const Op& cast(const void* op) {
  return *static_cast<const Op*>(op);
}

template <class Op>
const char* name_of([[maybe_unused]] const void* op, const char* usual) {
  if constexpr (std::is_same_v<Op, op::Add2D>) {
    if (cast<Op>(op).name != nullptr) return cast<Op>(op).name;
  }
  return usual;
}

template <class Op>
Status infer(const void* op, ops::Inputs inputs, Span<TensorInfo> outputs) {
  if constexpr (std::is_same_v<Op, op::Lambda>) {
    return ops::infer(cast<Op>(op), inputs, outputs);
  } else {
    return ops::infer(cast<Op>(op), inputs, outputs[0]);
  }
}

template <class Op>
Status infer_recurrent(const void* op, ops::Inputs inputs, Span<TensorInfo> outputs) {
  TREFOIL_TRY(ops::infer(cast<Op>(op), inputs, outputs));
  const DataType type = outputs[0].data_type();
  return is_float(type) && type != DataType::F32 ? unsupported("a recurrent layer's floats must be F32") : Status();
}

template <class Op>
void prepare_plan(const void* op, ops::Inputs inputs, ops::Inputs outputs, Preparation& preparation) {
  if (outputs[0]->element_count() > 0) add_step(ops::lower(cast<Op>(op), inputs, *outputs[0]), preparation);
}

struct MapSteps final : MapSink {
  explicit MapSteps(Preparation& preparation) : preparation(preparation) {}
  void add(const MapPlan& plan) override { add_step(plan, preparation); }
  Preparation& preparation;
};

template <class Op>
void prepare_maps(const void* op, ops::Inputs inputs, ops::Inputs outputs, Preparation& preparation) {
  MapSteps maps(preparation);
  if (outputs[0]->element_count() > 0) ops::lower(cast<Op>(op), inputs, *outputs[0], maps);
}

void prepare_nothing(const void* /*op*/, ops::Inputs /*inputs*/, ops::Inputs /*outputs*/,
                     Preparation& /*preparation*/) {}

template <class Plan>
Status run_steps(const void* /*op*/, const void* steps, InputTensors inputs, OutputTensors outputs) {
  for (const auto* step = static_cast<const Step<Plan>*>(steps); step != nullptr; step = step->next) {
    run_step(*step, inputs, outputs);
  }
  return {};
}

Status run_nothing(const void* /*op*/, const void* /*steps*/, InputTensors /*inputs*/, OutputTensors /*outputs*/) {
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

Status run_lambda(const void* op, const void* /*steps*/, InputTensors inputs, OutputTensors outputs) {
  return lend(inputs, outputs,
              [&](LambdaInputs from, LambdaOutputs to) { return reference::lambda(cast<op::Lambda>(op), from, to); });
}

template <class Plan>
Status run_recurrent(const void* /*op*/, const void* steps, InputTensors inputs, OutputTensors outputs) {
  return lend(inputs, outputs, [&](LambdaInputs from, LambdaOutputs to) {
    if (steps != nullptr) reference::run(static_cast<const Step<Plan>*>(steps)->plan, from, to);
    return Status();
  });
}

template <class Op, Sharing kSharing>
constexpr Definition define(const char* (*name)(const void*)) {
  if constexpr (std::is_same_v<Op, op::Lambda>) {
    return {kSharing, name, infer<Op>, prepare_nothing, run_lambda};
  } else if constexpr (kSharing == Sharing::View) {
    return {kSharing, name, infer<Op>, prepare_nothing, run_nothing};
  } else if constexpr (kSharing == Sharing::State) {
    using Plan = decltype(ops::lower(Op{}, {}, TensorInfo()));
    return {kSharing, name, infer_recurrent<Op>, prepare_plan<Op>, run_recurrent<Plan>};
  } else if constexpr (std::is_same_v<Op, op::Concatenate> || std::is_same_v<Op, op::Pad>) {
    return {kSharing, name, infer<Op>, prepare_maps<Op>, run_steps<MapPlan>};
  } else {
    using Plan = decltype(ops::lower(Op{}, {}, TensorInfo()));
    return {kSharing, name, infer<Op>, prepare_plan<Op>, run_steps<Plan>};
  }
}

}  // namespace

using namespace op;

#define TREFOIL_DEFINE(Op, sharing)                                               \
  template <>                                                                     \
  TREFOIL_API const Definition& definition<Op>() {                                \
    static constexpr Definition kDefinition =                                     \
        define<Op, sharing>([](const void* op) { return name_of<Op>(op, #Op); }); \
    return kDefinition;                                                           \
  }

TREFOIL_DEFINE(Activation, Sharing::Elementwise)
TREFOIL_DEFINE(Add, Sharing::Elementwise)
TREFOIL_DEFINE(Add2D, Sharing::Elementwise)
TREFOIL_DEFINE(Cast, Sharing::Elementwise)
TREFOIL_DEFINE(Concatenate, Sharing::Never)
TREFOIL_DEFINE(Convolution, Sharing::Never)
TREFOIL_DEFINE(Deconvolution, Sharing::Never)
TREFOIL_DEFINE(DepthwiseConvolution, Sharing::Never)
TREFOIL_DEFINE(Dequantize, Sharing::Elementwise)
TREFOIL_DEFINE(ExpandDims, Sharing::View)
TREFOIL_DEFINE(FullyConnected, Sharing::Never)
TREFOIL_DEFINE(GRU, Sharing::State)
TREFOIL_DEFINE(Lambda, Sharing::Never)
TREFOIL_DEFINE(LSTM, Sharing::State)
TREFOIL_DEFINE(MatMul, Sharing::Never)
TREFOIL_DEFINE(Multiply, Sharing::Elementwise)
TREFOIL_DEFINE(Pad, Sharing::Never)
TREFOIL_DEFINE(Permute, Sharing::Never)
TREFOIL_DEFINE(Pooling, Sharing::Never)
TREFOIL_DEFINE(PRelu, Sharing::Elementwise)
TREFOIL_DEFINE(Quantize, Sharing::Elementwise)
TREFOIL_DEFINE(ReduceMean, Sharing::Never)
TREFOIL_DEFINE(Reshape, Sharing::View)
TREFOIL_DEFINE(RNN, Sharing::State)
TREFOIL_DEFINE(Scale, Sharing::Never)
TREFOIL_DEFINE(Softmax, Sharing::Never)
TREFOIL_DEFINE(StridedSlice, Sharing::Never)
TREFOIL_DEFINE(Subtract, Sharing::Elementwise)
TREFOIL_DEFINE(SVDF, Sharing::State)

}  // namespace trefoil::micro::detail
