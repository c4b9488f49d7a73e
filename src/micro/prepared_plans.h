// A layer's plans are kept in the arena with their tables, so that running it only calls a kernel.
#pragma once

#include <trefoil/micro.h>

#include <new>

#include "core/types.h"
#include "ops/recurrent_plans.h"

namespace trefoil::micro::detail {

using InputTensors = Span<const Tensor* const>;
using OutputTensors = Span<Tensor* const>;

template <class Plan>
struct PreparedPlan {
  Plan plan;
  const void* table;
  const PreparedPlan* next;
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

  /// A layer's plans have one type, and must not depend on their order. They are never destroyed.
  template <class Plan>
  void add(const Plan& plan, const void* table, std::uint64_t macs = 0) {
    macs_ += macs;
    if (auto* place = take<PreparedPlan<Plan>>(1)) {
      plans_ = new (place) PreparedPlan<Plan>{plan, table, static_cast<const PreparedPlan<Plan>*>(plans_)};
    }
  }

  const void* plans() const { return plans_; }
  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t macs() const { return macs_; }

  /// For a layer with weights: whether its kernel may write over its first input.
  bool works_in_place = false;

 private:
  std::byte* memory_;
  const void* plans_ = nullptr;
  std::uint64_t bytes_ = 0;
  std::uint64_t macs_ = 0;
};

void add_plan(ConvolutionPlan plan, Preparation& preparation);
void add_plan(MatMulPlan plan, Preparation& preparation);
void add_plan(const BinaryPlan& plan, Preparation& preparation);
void add_plan(const MapPlan& plan, Preparation& preparation);
void add_plan(const PoolPlan& plan, Preparation& preparation);
void add_plan(const MeanPlan& plan, Preparation& preparation);
void add_plan(const SoftmaxPlan& plan, Preparation& preparation);
void add_plan(const ResizePlan& plan, Preparation& preparation);
void add_plan(const RecurrentPlan& plan, Preparation& preparation);
void add_plan(const SvdfPlan& plan, Preparation& preparation);

void run_plan(const PreparedPlan<ConvolutionPlan>& prepared, InputTensors inputs, OutputTensors outputs);
void run_plan(const PreparedPlan<MatMulPlan>& prepared, InputTensors inputs, OutputTensors outputs);
void run_plan(const PreparedPlan<BinaryPlan>& prepared, InputTensors inputs, OutputTensors outputs);
void run_plan(const PreparedPlan<MapPlan>& prepared, InputTensors inputs, OutputTensors outputs);
void run_plan(const PreparedPlan<PoolPlan>& prepared, InputTensors inputs, OutputTensors outputs);
void run_plan(const PreparedPlan<MeanPlan>& prepared, InputTensors inputs, OutputTensors outputs);
void run_plan(const PreparedPlan<SoftmaxPlan>& prepared, InputTensors inputs, OutputTensors outputs);
void run_plan(const PreparedPlan<ResizePlan>& prepared, InputTensors inputs, OutputTensors outputs);

}  // namespace trefoil::micro::detail
