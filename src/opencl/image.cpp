// Pooling and resizing.
#include <algorithm>

#include "backend/tables.h"
#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

class TwoPassPool final : public Kernel {
 public:
  TwoPassPool(const std::string& name, Launch down, Launch across, std::size_t column_count)
      : Kernel(name), down_(std::move(down)), across_(std::move(across)), column_count_(column_count) {}

  WorkspaceSize workspace() const override { return {column_count_ * sizeof(cl_int), 0}; }

  Status run(const Arguments& arguments) const override {
    TREFOIL_TRY(down_.enqueue(arguments, {arguments.input(0), arguments.temporary}));
    return across_.enqueue(arguments, {arguments.temporary, arguments.output(0)});
  }

 private:
  Launch down_;
  Launch across_;
  std::size_t column_count_;
};

// Two passes save work where windows overlap, and spread a large window over many work-items.
bool pays_to_separate(const PoolPlan& plan) {
  constexpr int kLeastOverlappingArea = 25;
  constexpr int kLeastArea = 256;
  const std::int32_t height = std::min(plan.y.size, plan.y.input);
  const std::int32_t width = std::min(plan.x.size, plan.x.input);
  const bool overlaps = plan.x.output > 1 && width >= 3 * plan.x.stride;
  const double column_bytes = 4.0 * plan.batch * plan.y.output * plan.x.input * plan.channels;
  return height > 1 && width > 1 && height * width >= (overlaps ? kLeastOverlappingArea : kLeastArea) &&
         2 * column_bytes < kTooLarge;
}

static_assert(sizeof(ResizeSample) == 16 && kResizeFractionBits == 14, "as in resize.cl");

Result<KernelPointer> make_pool(OpenCLDevice& device, const PoolPlan& plan, const std::string& name) {
  const ProgramSource program = typed(sources::pool, plan.type);
  const std::int32_t rows = plan.batch * plan.y.output;
  const std::int32_t items = lane_items(rows * plan.x.output, plan.channels);
  const auto kind = static_cast<cl_int>(plan.kind);
  const std::uint64_t height = std::min(plan.y.size, plan.y.input);
  const std::uint64_t width = std::min(plan.x.size, plan.x.input);
  if (!pays_to_separate(plan)) {
    TREFOIL_LET(launch, Launch::make(device, program, "pool", Work(items).taking(height * width), kind, plan.y, plan.x,
                                     plan.channels, plan.stage));
    return single_launch(name, std::move(launch), 0);
  }
  const std::int32_t row_length = plan.x.input * plan.channels;
  TREFOIL_LET(down, Launch::make(device, program, "pool_down", Work(lane_items(rows, row_length)).taking(height), kind,
                                 plan.y, row_length));
  TREFOIL_LET(across, Launch::make(device, program, "pool_across", Work(items).taking(width), kind, plan.y, plan.x,
                                   plan.channels, plan.stage));
  return new_kernel<TwoPassPool>(name, std::move(down), std::move(across), rows * row_length);
}

Result<KernelPointer> make_resize(OpenCLDevice& device, const ResizePlan& plan, const std::string& name) {
  const std::int32_t items = lane_items(plan.batch * plan.y.output * plan.x.output, plan.channels);
  const std::vector<ResizeSample> samples = make_table(plan);
  // The most pixels under one sample, among the rows' samples and among the columns'.
  std::int32_t reach[2] = {2, 2};
  for (std::size_t i = 0; i < samples.size() && plan.interpolation == decltype(plan.interpolation)::Area; ++i) {
    std::int32_t& most = reach[i < static_cast<std::size_t>(plan.y.output) ? 0 : 1];
    most = std::max(most, samples[i].high - samples[i].low + 1);
  }
  const Work work = Work(items).taking(std::uint64_t{1} * reach[0] * reach[1]);
  const auto interpolation = static_cast<cl_int>(plan.interpolation);
  const cl_int2 input_size{{plan.y.input, plan.x.input}};
  const cl_int2 output_size{{plan.y.output, plan.x.output}};
  TREFOIL_LET(launch, Launch::make(device, typed(sources::resize, plan.type), "resize", work, interpolation, input_size,
                                   output_size, plan.channels, samples));
  return single_launch(name, std::move(launch), 0);
}

}  // namespace

template <>
KernelTable<PoolPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_pool", is_not_bfloat, make_pool)};
}

template <>
KernelTable<ResizePlan> kernel_table(Device& device) {
  return {candidate(device, "cl_resize", is_not_bfloat, make_resize)};
}

}  // namespace trefoil::opencl
