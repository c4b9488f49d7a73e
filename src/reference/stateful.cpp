#include "reference/stateful.h"

#include "core/dispatch.h"
#include "reference/extended_lstm.h"
#include "reference/linear_attention.h"
#include "reference/recurrent.h"
#include "reference/requantize.h"
#include "reference/svdf.h"

namespace trefoil::reference {
namespace {

using typed::MemoryOf;
using typed::SumOf;

template <class T>
const T* as(const LambdaTensor<const void>& tensor) {
  return static_cast<const T*>(tensor.data);
}

template <class T>
T* as(const LambdaTensor<void>& tensor) {
  return static_cast<T*>(tensor.data);
}

template <class T>
void run_as(const RecurrentPlan& plan, LambdaInputs in, LambdaOutputs out) {
  if (plan.kind == RecurrentPlan::Kind::Lstm) {
    return typed::lstm(plan, as<T>(in[0]), as<T>(in[1]), as<T>(in[2]), as<SumOf<T>>(in[3]), as<T>(in[4]),
                       as<MemoryOf<T>>(in[5]), as<T>(out[0]), as<T>(out[1]), as<MemoryOf<T>>(out[2]));
  }
  const auto kernel = plan.kind == RecurrentPlan::Kind::Gru ? &typed::gru<T> : &typed::rnn<T>;
  kernel(plan, as<T>(in[0]), as<T>(in[1]), as<T>(in[2]), as<SumOf<T>>(in[3]), as<T>(in[4]), as<T>(out[0]),
         as<T>(out[1]));
}

template <class T>
void run_as(const ExtendedLstmPlan& plan, LambdaInputs in, LambdaOutputs out) {
  const typed::ExtendedLstmWeights<T> weights{as<T>(in[1]),           as<T>(in[2]),           as<SumOf<T>>(in[3]),
                                              as<MemoryOf<T>>(in[6]), as<MemoryOf<T>>(in[7]), as<T>(in[8]),
                                              as<SumOf<T>>(in[9])};
  typed::extended_lstm(plan, as<T>(in[0]), weights, as<T>(in[4]), as<MemoryOf<T>>(in[5]), as<T>(out[0]), as<T>(out[1]),
                       as<MemoryOf<T>>(out[2]), as<MemoryOf<T>>(out[3]));
}

template <class T>
void run_as(const SvdfPlan& plan, LambdaInputs in, LambdaOutputs out) {
  typed::svdf(plan, as<T>(in[0]), as<T>(in[1]), as<MemoryOf<T>>(in[2]), as<SumOf<T>>(in[3]), as<MemoryOf<T>>(in[4]),
              as<T>(out[0]), as<MemoryOf<T>>(out[1]));
}

template <class Visit>
void with_scaled_type(DataType type, Visit visit) {
  if (type == DataType::S32) return visit(std::int32_t{});
  with_quantized_type(type == DataType::S16 ? DataType::QSYMM16 : type, visit);
}

}  // namespace

void run(const RecurrentPlan& plan, LambdaInputs inputs, LambdaOutputs outputs) {
  if (plan.type == DataType::F32) return run_as<float>(plan, inputs, outputs);
  run_as<std::int8_t>(plan, inputs, outputs);
}

void run(const ExtendedLstmPlan& plan, LambdaInputs inputs, LambdaOutputs outputs) {
  if (plan.lstm.type == DataType::F32) return run_as<float>(plan, inputs, outputs);
  run_as<std::int8_t>(plan, inputs, outputs);
}

void run(const SvdfPlan& plan, LambdaInputs inputs, LambdaOutputs outputs) {
  if (plan.type == DataType::F32) return run_as<float>(plan, inputs, outputs);
  run_as<std::int8_t>(plan, inputs, outputs);
}

void run(const LinearAttentionPlan& plan, LambdaInputs in, LambdaOutputs out) {
  typed::linear_attention(plan, as<float>(in[0]), as<float>(in[1]), as<float>(in[2]), as<float>(in[3]),
                          as<float>(in[4]), as<float>(in[5]), as<float>(out[0]), as<float>(out[1]));
}

void run(const RequantizePlan& plan, LambdaInputs inputs, LambdaOutputs outputs) {
  with_scaled_type(plan.input_type, [&](auto in) {
    with_scaled_type(plan.output_type, [&](auto out) {
      typed::requantize(plan, as<decltype(in)>(inputs[0]), as<decltype(out)>(outputs[0]));
    });
  });
}

}  // namespace trefoil::reference
