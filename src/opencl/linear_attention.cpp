#include <algorithm>

#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

class LinearAttentionLaunch final : public Kernel {
 public:
  LinearAttentionLaunch(const std::string& name, Launch launch) : Kernel(name), launch_(std::move(launch)) {}

  Status run(const Arguments& at) const override {
    return launch_.enqueue(
        at, {at.input(0), at.input(1), at.input(2), at.input(3), at.input(4), at.input(5), at.output(0), at.output(1)});
  }

 private:
  Launch launch_;
};

// A long prompt takes several passes, so that no work-item runs for too long.
Result<KernelPointer> make_linear_attention(OpenCLDevice& device, const LinearAttentionPlan& plan,
                                            const std::string& name) {
  const std::uint64_t token_steps = std::uint64_t{1} * plan.key_depth * (4 + plan.output_heads() / plan.heads);
  const auto pass_length =
      static_cast<std::int32_t>(std::clamp<std::uint64_t>(kMostItemSteps / token_steps, 1, plan.tokens));
  const Work work = Work(plan.batch * plan.heads * plan.value_depth)
                        .taking(token_steps * pass_length)
                        .in_passes(divide_up(plan.tokens, pass_length));
  TREFOIL_LET(launch, Launch::make(device, {&sources::linear_attention}, "linear_attention", work, pass_length,
                                   plan.tokens, plan.heads, plan.query_heads, plan.key_heads, plan.key_depth,
                                   plan.value_depth, plan.decays, cl_int{plan.has_delta_rule}, plan.scale));
  return new_kernel<LinearAttentionLaunch>(name, std::move(launch));
}

}  // namespace

template <>
KernelTable<LinearAttentionPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_linear_attention", accepts_any, make_linear_attention)};
}

}  // namespace trefoil::opencl
