// Kernels that take several launches. Mali stops a job after five seconds, so a long line is never left to one
// work-item.
#pragma once

#include <vector>

#include "opencl/cooperative.h"
#include "ops/general_plans.h"

namespace trefoil::opencl {

/// The most terms that a work-item folds where their order forbids it to share them with others.
inline constexpr std::int32_t kLongestFold = 1 << 13;

/// Where a pass finds one of its tensors.
struct Slot {
  enum class Kind { Input, Output, Temporary };
  Kind kind;
  std::size_t index = 0;  ///< of an input, or an offset in the temporary workspace
};

inline constexpr Slot kOutputSlot{Slot::Kind::Output};
constexpr Slot input_slot(std::size_t index) { return {Slot::Kind::Input, index}; }

/// Launches that run in order, and the workspace between them.
class Passes final : public Kernel {
 public:
  using Kernel::Kernel;

  /// For a launch that takes two, three or four tensors.
  Status add(Result<Launch> launch, std::initializer_list<Slot> tensors);
  Slot reserve(std::uint64_t bytes) { return {Slot::Kind::Temporary, layout_.add(bytes)}; }

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }
  Status run(const Arguments& arguments) const override;

 private:
  struct Pass {
    Launch launch;
    std::vector<Slot> tensors;
  };

  std::vector<Pass> passes_;
  WorkspaceLayout layout_;
};

/// Adds the passes of a top-k, which are in reduce.cpp. Items can cooperate only on a small count.
Status add_ranking(OpenCLDevice& device, const TopKPlan& plan, Slot input, Slot output, Passes& passes,
                   Cooperation cooperation = {1});

}  // namespace trefoil::opencl
