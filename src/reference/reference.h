// Plain kernels: the specification of each primitive, and what a microcontroller runs.
// They use no heap, and no floating point on integer tensors. What needs either is put in a table beforehand,
// in the caller's memory, and every backend uses those same tables.
// The functions here choose by type among templates in namespace `typed`, one header for each. Generated firmware calls
// those directly, so all that they use at run time is defined in headers.
// Half and BFloat16 elements are computed as float, and rounded once, when a result is stored.
#pragma once

#include "core/resize_sample.h"
#include "ops/general_plans.h"

namespace trefoil::reference {

/// Each is null unless the plan has it.
struct ConvolutionExtras {
  const Multiplier* multipliers = nullptr;  ///< plan.multiplier(c) for each output channel, if it is quantised
  const void* bias = nullptr;
  const float* addend = nullptr;
  const float* slopes = nullptr;
};
void convolution(const ConvolutionPlan& plan, const void* input, const void* weights, const ConvolutionExtras& extras,
                 void* output);
void matmul(const MatMulPlan& plan, const Multiplier* multipliers, const void* a, const void* b, void* output);

void binary(const BinaryPlan& plan, const void* a, const void* b, const void* slopes, void* output);

/// Lookup has 256 entries, indexed by the input's byte. Interpolate has 1025, the middle one for 0. Others have none.
std::size_t map_table_size(const MapPlan& plan);
void fill_map_table(const MapPlan& plan, std::int16_t* table);
void map(const MapPlan& plan, const std::int16_t* table, const void* input, void* output);
/// The part of `map` that moves elements, or turns one float type into another.
void copy(const MapPlan& plan, const void* input, void* output);

void pool(const PoolPlan& plan, const void* input, void* output);
void mean(const MeanPlan& plan, const void* input, void* output);

/// exp(-beta * scale * d) with 30 fraction bits: for d below 256, then for 256 times each such d.
inline constexpr std::size_t kSoftmaxTableSize = 512;
void fill_softmax_table(const SoftmaxPlan& plan, std::int32_t* table);
void softmax(const SoftmaxPlan& plan, const std::int32_t* table, const void* input, void* output);

/// Writes plan.y.output samples, then plan.x.output.
void fill_resize_samples(const ResizePlan& plan, ResizeSample* samples);
void resize(const ResizePlan& plan, const ResizeSample* samples, const void* input, void* output);

/// Operands that the formula does not have are null.
void formula(const FormulaPlan& plan, const void* const (&operands)[3], void* output);
void reduce(const ReducePlan& plan, const void* input, void* output);
void cumulative_sum(const CumulativeSumPlan& plan, const void* input, void* output);
void top_k(const TopKPlan& plan, const void* input, std::int32_t* output);
void gather(const GatherPlan& plan, const void* input, const void* indices, void* output);
std::optional<std::int64_t> find_bad_index(const GatherPlan& plan, const void* indices);
void scatter(const ScatterPlan& plan, const void* input, const std::int32_t* rows, const void* updates, void* output);

/// Calls the user's `run`, or copies if there is none.
Status lambda(const op::Lambda& op, LambdaInputs inputs, LambdaOutputs outputs);

}  // namespace trefoil::reference
