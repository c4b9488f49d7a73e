// Kernels that give a line to one work-item or to a whole work-group, as cl_kernels/common/cooperative.cl explains.
#pragma once

#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {

/// A whole number of warps on every GPU.
inline constexpr std::int32_t kGroupMembers = 64;

/// The work-items that share one line.
struct Cooperation {
  std::int32_t members;

  ProgramSource applied_to(ProgramSource program) const {
    if (members > 1) program.options += join({" -DCOOPERATIVE=", members});
    return program;
  }

  /// `line_steps` are those of a whole line. A device may allow only one item in a group, so they have an item's limit.
  Result<Work> work(std::int32_t lines, std::uint64_t line_steps) const {
    const Work alone = Work(lines).taking(line_steps);
    TREFOIL_TRY(alone.check());
    if (members == 1) return alone;
    constexpr std::uint64_t kStepsToCombine = 64;
    return Work({1, lines}, {static_cast<std::size_t>(members), 1}).taking(line_steps / members + kStepsToCombine);
  }
};

/// Whether lines are long enough to give every member some work, and too few to fill a GPU by themselves.
inline bool are_few_and_long(std::int32_t lines, std::int32_t length) { return length >= 256 && lines <= 1 << 14; }

/// The same for the terms of a reduction, which must also be adjacent. If they are not, it is the items of neighbouring
/// lines that read neighbouring bytes.
inline bool are_few_long_and_dense(const Loop& kept, const Loop& reduced) {
  return are_few_and_long(kept.count(), reduced.count()) && reduced.axis(reduced.rank() - 1).strides[0] == 1;
}

/// Turns a function that also takes a Cooperation into the `make` of a candidate.
template <auto kMake, std::int32_t kMembers, class Plan>
Result<KernelPointer> with_members(OpenCLDevice& device, const Plan& plan, const std::string& name) {
  return kMake(device, plan, name, Cooperation{kMembers});
}

/// At equal costs, a GPU takes the cooperative candidate wherever that accepts the plan. A CPU runs a group's items one
/// after the other, and so would gain nothing.
template <class Plan>
KernelTable<Plan> cooperative_table(Device& device, const Candidate<Plan>& alone, const Candidate<Plan>& cooperative) {
  const bool is_cpu = as_opencl(device).capabilities().family == Family::Cpu;
  return {is_cpu ? alone : cooperative, is_cpu ? cooperative : alone};
}

}  // namespace trefoil::opencl
