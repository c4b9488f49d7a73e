// Choosing among a table's kernels on a device that may be unable to run some of them.
#pragma once

#include "backend/kernel_table.h"

namespace trefoil::opencl {

using KernelMaker = std::function<Result<KernelPointer>()>;

struct Attempt {
  bool keeps_packing;
  double cost;
  const std::string* name;
  KernelMaker make;
};

/// Makes the cheapest kernel that the driver can compile and the device can run, and notes in its Fallback why that was
/// not the cheapest of all. If the layer is beyond the device, the kernel comes from `on_host`, where that is given.
/// Attempts that keep the packed weights come before all others, even before one that the tuner chose.
Result<KernelPointer> make_first(std::vector<Attempt> attempts, const KernelMaker& on_host);

template <class Plan>
Result<KernelPointer> make_first(const KernelTable<Plan>& table, const Plan& plan, const Kernel* earlier,
                                 const KernelMaker& on_host = {}) {
  std::vector<Attempt> attempts;
  for (const Candidate<Plan>& candidate : table) {
    if (!candidate.accepts(plan)) continue;
    attempts.push_back({packs_like(candidate, earlier), candidate.cost(plan), &candidate.name,
                        [&] { return make_candidate(candidate, plan); }});
  }
  return make_first(std::move(attempts), on_host);
}

}  // namespace trefoil::opencl
