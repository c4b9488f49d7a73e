#pragma once

#include <algorithm>

#include "backend/host_device.h"
#include "backend/kernel_table.h"
#include "cpu/processor.h"

namespace trefoil::cpu {

using std::size_t;

class CpuDevice final : public HostDevice {
 public:
  CpuDevice(Processor processor, std::shared_ptr<Scheduler> scheduler);

  static const CpuDevice& of(const Device& device) { return static_cast<const CpuDevice&>(device); }

  Backend backend() const override { return Backend::Cpu; }
  const Processor& processor() const { return processor_; }
  size_t workers() const { return workers_; }

  /// Null if the processor has no vector kernels.
  const simd::TypeKernels* type_kernels(DataType type) const;

  /// How many items to cut a job of roughly this many cycles into. Several per worker even out fast and slow cores,
  /// but each must be worth more than handing it out costs.
  size_t items_for(double cycles) const;

  /// Calls visit(first, last, worker) on ranges that together cover 0 to `count`, in parallel if that pays.
  template <class Visit>
  void for_ranges(size_t count, double cycles_each, const Visit& visit) const {
    const size_t items = std::min(count, items_for(static_cast<double>(count) * cycles_each));
    if (items <= 1) return visit(size_t{0}, count, size_t{0});
    const auto run_item = [&](std::uint64_t item, size_t worker) {
      visit(static_cast<size_t>(count * item / items), static_cast<size_t>(count * (item + 1) / items), worker);
    };
    const auto task = [](const void* closure, size_t item, int worker) {
      (*static_cast<decltype(&run_item)>(closure))(item, worker);
    };
    scheduler_->run(items, task, &run_item);
  }

 private:
  Processor processor_;
  std::shared_ptr<Scheduler> scheduler_;
  size_t workers_;
};

/// A piece of the temporary workspace for each worker.
class Scratch {
 public:
  Scratch() = default;
  Scratch(WorkspaceLayout& layout, const CpuDevice& device, std::uint64_t bytes)
      : stride_(aligned_size(bytes)), offset_(layout.add(std::uint64_t{stride_} * device.workers())) {}

  template <class T = std::byte>
  T* of(const Arguments& arguments, size_t worker) const {
    return (arguments.temporary + (offset_ + worker * stride_)).as<T>();
  }

 private:
  size_t stride_ = 0;
  size_t offset_ = 0;
};

/// Rounds up to an odd number of cache lines. Arrays that lie so far apart are spread over all the cache's sets.
constexpr size_t in_odd_lines(size_t bytes) { return (divide_up(bytes, kAlignment) | 1) * kAlignment; }

/// "f32", "s8" and so on, for the names of candidates.
const char* short_name(DataType type);

/// For a primitive that needs only the TypeKernels of its element type.
template <class Concrete, class Plan>
Candidate<Plan> candidate_for_type(const CpuDevice& device, const simd::TypeKernels* kernels, const char* what,
                                   bool (*suits)(const Plan&) = nullptr) {
  return {join({kernels->name, "_", short_name(kernels->type), "_", what}),
          [=](const Plan& plan) { return data_type(plan) == kernels->type && (!suits || suits(plan)); }, no_cost<Plan>,
          [kernels, &device](const Plan& plan, const std::string& name) {
            return new_kernel<Concrete>(name, device, *kernels, plan);
          }};
}

template <class Concrete, class Plan>
void add_candidate_per_type(KernelTable<Plan>& table, const CpuDevice& device, const char* what,
                            bool (*suits)(const Plan&) = nullptr) {
  for (const simd::TypeKernels* kernels : device.processor().reductions()) {
    table.push_back(candidate_for_type<Concrete, Plan>(device, kernels, what, suits));
  }
}

}  // namespace trefoil::cpu
