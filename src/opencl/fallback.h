// Choosing among a table's kernels on a device that may be unable to run some of them.
#pragma once

#include "backend/kernel_table.h"
#include "opencl/small_cases.h"

namespace trefoil::opencl {

using KernelMaker = Closure<Result<KernelPointer>()>;

/// Whether a candidate's name says that it uses more of a driver than plain arithmetic on buffers.
bool is_specialised(const std::string& candidate);

/// Makes a candidate's kernel. If that is specialised, or loads halves through cl_khr_fp16, its programs must have
/// passed their check on this driver. If they have not, the first kind is Unsupported, and the second is made without
/// the extension and says so in its Fallback.
Result<KernelPointer> make_checked(Device& device, const std::string& name, const KernelMaker& make_kernel,
                                   const CaseMaker& make_cases);

struct Attempt {
  bool keeps_packing;
  double cost;
  const std::string* name;
  KernelMaker make;
};

/// Makes the cheapest kernel that the driver can compile, the device can run and `make_checked` allows, and notes in
/// its Fallback why that was not the cheapest of all. If the layer is beyond the device, the kernel comes from
/// `on_host`, where that is given. Attempts that keep the packed weights come before all others, even the tuner's
/// choice.
Result<KernelPointer> make_first(Device& device, std::vector<Attempt> attempts, const CaseMaker& make_cases,
                                 const KernelMaker& on_host);

template <class Plan>
Result<KernelPointer> make_first(Device& device, const KernelTable<Plan>& table, const Plan& plan,
                                 const Kernel* earlier, const KernelMaker& on_host = {}) {
  std::vector<Attempt> attempts;
  for (const Candidate<Plan>& candidate : table) {
    if (!candidate.accepts(plan)) continue;
    attempts.push_back({packs_like(candidate, earlier), candidate.cost(plan), &candidate.name,
                        [&] { return make_candidate(candidate, plan); }});
  }
  return make_first(device, std::move(attempts), CaseMaker(plan), on_host);
}

}  // namespace trefoil::opencl
