#include "opencl/fallback.h"

#include <algorithm>

#include "opencl/driver.h"

namespace trefoil::opencl {

// A kernel's maker says Unsupported for a limit of the device. A driver that compiles none of the kernels is at fault,
// and that is reported, not hidden behind the CPU.
Result<KernelPointer> make_first(Device& device, std::vector<Attempt> attempts, const CaseMaker& make_cases,
                                 const KernelMaker& on_host) {
  if (attempts.empty()) return unsupported("no kernel accepts this layer");
  const auto is_cheaper = [](const Attempt& a, const Attempt& b) {
    return a.keeps_packing != b.keeps_packing ? a.keeps_packing : a.cost < b.cost;
  };
  std::string reason;
  Status refusal;
  while (!attempts.empty()) {
    const auto cheapest = std::min_element(attempts.begin(), attempts.end(), is_cheaper);
    Result<KernelPointer> kernel = make_checked(device, *cheapest->name, cheapest->make, make_cases);
    if (kernel.ok() && !reason.empty()) {
      if (const std::string& own = (*kernel)->fallback().reason; !own.empty()) reason += "; " + own;
      return with_fallback(*std::move(kernel), {reason});
    }
    const Status& status = kernel.status();
    const bool is_limit = status.code() == StatusCode::Unsupported;
    if (!is_limit && !is_compile_failure(status)) return kernel;
    if (reason.empty()) {
      reason = is_limit ? join({*cheapest->name, " was passed over, as ", status.message()})
                        : join({"the driver cannot compile ", *cheapest->name});
    }
    if (refusal.ok() || is_limit) refusal = status;
    attempts.erase(cheapest);
  }
  if (refusal.code() != StatusCode::Unsupported || !on_host) return refusal;
  TREFOIL_LET(kernel, on_host());
  return with_fallback(std::move(kernel), {refusal.message(), /*runs_on_host=*/true});
}

}  // namespace trefoil::opencl
