// Kernels that give a line to one work-item or to a whole work-group, as cl_kernels/common/cooperative.cl explains.
#pragma once

#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {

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

/// A candidate with an item for each line, and one with `members` for the plans that it `can_share`. A GPU takes the
/// second where it `pays`. A CPU runs a group's items one after the other, and so would gain nothing.
template <class Plan>
KernelTable<Plan> cooperative_table(Device& device, const char* name, bool (*accepts)(const Plan&),
                                    Result<KernelPointer> (*make)(OpenCLDevice&, const Plan&, const std::string&,
                                                                  Cooperation),
                                    bool (*can_share)(const Plan&), bool (*pays)(const Plan&) = accepts_any,
                                    std::int32_t members = 64) {
  const bool is_gpu = as_opencl(device).capabilities().family != Family::Cpu;
  KernelTable<Plan> table;
  for (const Cooperation cooperation : {Cooperation{1}, Cooperation{members}}) {
    const bool is_alone = cooperation.members == 1;
    const auto cost = [=](const Plan& plan) {
      const bool should_share = is_gpu && pays(plan);
      return should_share == is_alone ? 1.0 : 0.0;
    };
    table.push_back({join({name, is_alone ? "" : "_cooperative"}),
                     [=](const Plan& plan) { return accepts(plan) && (is_alone || can_share(plan)); }, cost,
                     [&device, make, cooperation](const Plan& plan, const std::string& kernel_name) {
                       return make(as_opencl(device), plan, kernel_name, cooperation);
                     }});
  }
  return table;
}

}  // namespace trefoil::opencl
