// A step is a plan with its table, kept in the arena, so that running a layer only calls the reference kernel.
#pragma once

#include <trefoil/micro.h>

#include <new>

#include "core/types.h"
#include "ops/recurrent_plans.h"

namespace trefoil::micro::detail {

using InputTensors = Span<const Tensor* const>;
using OutputTensors = Span<Tensor* const>;

template <class Plan>
struct Step {
  Plan plan;
  const void* table;
  const Step* next;
};

/// Hands out a layer's part of the arena. Without memory it only counts, so one piece of code measures and fills.
class Preparation {
 public:
  explicit Preparation(std::byte* memory) : memory_(memory) {}

  /// Null while counting, or if `count` is 0.
  template <class T>
  T* take(std::uint64_t count) {
    static_assert(alignof(T) <= Model::kArenaAlignment);
    const std::uint64_t offset = bytes_;
    bytes_ += round_up<std::uint64_t>(count * sizeof(T), Model::kArenaAlignment);
    return memory_ != nullptr && count > 0 ? reinterpret_cast<T*>(memory_ + offset) : nullptr;
  }

  /// A layer's steps have one type of plan, and must not depend on their order. They are never destroyed.
  template <class Plan>
  void add(const Plan& plan, const void* table, std::uint64_t macs = 0) {
    macs_ += macs;
    if (auto* place = take<Step<Plan>>(1)) {
      steps_ = new (place) Step<Plan>{plan, table, static_cast<const Step<Plan>*>(steps_)};
    }
  }

  const void* steps() const { return steps_; }
  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t macs() const { return macs_; }

 private:
  std::byte* memory_;
  const void* steps_ = nullptr;
  std::uint64_t bytes_ = 0;
  std::uint64_t macs_ = 0;
};

void add_step(ConvolutionPlan plan, Preparation& preparation);
void add_step(MatMulPlan plan, Preparation& preparation);
void add_step(const BinaryPlan& plan, Preparation& preparation);
void add_step(const MapPlan& plan, Preparation& preparation);
void add_step(const PoolPlan& plan, Preparation& preparation);
void add_step(const MeanPlan& plan, Preparation& preparation);
void add_step(const SoftmaxPlan& plan, Preparation& preparation);
void add_step(const ResizePlan& plan, Preparation& preparation);
void add_step(const RecurrentPlan& plan, Preparation& preparation);
void add_step(const SvdfPlan& plan, Preparation& preparation);

void run_step(const Step<ConvolutionPlan>& step, InputTensors inputs, OutputTensors outputs);
void run_step(const Step<MatMulPlan>& step, InputTensors inputs, OutputTensors outputs);
void run_step(const Step<BinaryPlan>& step, InputTensors inputs, OutputTensors outputs);
void run_step(const Step<MapPlan>& step, InputTensors inputs, OutputTensors outputs);
void run_step(const Step<PoolPlan>& step, InputTensors inputs, OutputTensors outputs);
void run_step(const Step<MeanPlan>& step, InputTensors inputs, OutputTensors outputs);
void run_step(const Step<SoftmaxPlan>& step, InputTensors inputs, OutputTensors outputs);
void run_step(const Step<ResizePlan>& step, InputTensors inputs, OutputTensors outputs);

}  // namespace trefoil::micro::detail
