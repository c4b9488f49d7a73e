// Gathers and scatters.
#include <algorithm>

#include "opencl/candidates.h"
#include "opencl/passes.h"

namespace trefoil::opencl {
namespace {

// Up to so many updates, walking them all takes less than the launches of a sort.
constexpr std::int32_t kMostUnsortedUpdates = 64;
// In elements. A few work-items may get all of a pass's, so splitting it by work-items would not bound a command.
constexpr std::int32_t kMostUpdatesPerPass = 1 << 22;

ProgramSource indexed(DataType stored, DataType index_type) {
  return on_numbers(sources::indexing, stored, index_type == DataType::S64 ? " -DINDEX=long" : " -DINDEX=int");
}

class GatherKernel final : public Kernel {
 public:
  /// `check` is null for unchecked indices.
  GatherKernel(const std::string& name, Launch gather, Launch note, IndexChecks& checks,
               std::shared_ptr<IndexCheck> check)
      : Kernel(name), gather_(std::move(gather)), note_(std::move(note)), checks_(checks), check_(std::move(check)) {}

  Status run(const Arguments& arguments) const override {
    const Address record = check_ ? check_->record.address() : Address{};
    TREFOIL_TRY(gather_.enqueue(arguments, {arguments.input(0), arguments.input(1), record, arguments.output(0)}));
    if (!check_) return {};
    TREFOIL_TRY(note_.enqueue(arguments, {arguments.input(1), record}));
    checks_.watch(*check_, arguments);
    return {};
  }

 private:
  Launch gather_;
  Launch note_;
  IndexChecks& checks_;
  std::shared_ptr<IndexCheck> check_;
};

Result<KernelPointer> make_gather(OpenCLDevice& device, const GatherPlan& plan, const std::string& name) {
  const ProgramSource program = indexed(DataType::U8, plan.index_type);
  const bool is_checked = plan.range != IndexRange::Unchecked;
  const std::int32_t items = plan.outer * plan.count * divide_up<std::int32_t>(plan.row_bytes, sizeof(cl_uchar16));
  TREFOIL_LET(gather, Launch::make(device, program, "gather", items, plan.length, plan.row_bytes, plan.count,
                                   cl_int{is_checked}, least_index(plan.range, plan.length)));
  TREFOIL_LET(note, Launch::make(device, program, "note_bad_index", 1));
  TREFOIL_LET(record, is_checked ? device.index_checks().add(plan) : std::shared_ptr<IndexCheck>());
  return new_kernel<GatherKernel>(name, std::move(gather), std::move(note), device.index_checks(), record);
}

// A stable sort by row brings together the updates that must keep their order, and leaves the rows independent. All of
// them may name one row, so each pass takes only a stretch of the sorted list.
Result<KernelPointer> make_scatter(OpenCLDevice& device, const ScatterPlan& plan, const std::string& name) {
  const ProgramSource program = indexed(plan.type, DataType::S32);
  auto passes = std::make_unique<Passes>(name);
  TREFOIL_TRY(passes->add(Launch::make(device, program, "copy_numbers", plan.length * plan.inner),
                          {input_slot(0), kOutputSlot}));
  const bool sorts = plan.count > kMostUnsortedUpdates;
  const Slot rows = input_slot(1);
  const Slot order = sorts ? passes->reserve(sizeof(cl_int) * plan.count) : rows;
  if (sorts) {
    const TopKPlan by_row{1, plan.count, 1, plan.count, /*greatest=*/false, /*last_wins_ties=*/false, DataType::S32};
    TREFOIL_TRY(add_ranking(device, by_row, rows, order, *passes));
  }
  if (plan.count > 0) {
    const std::int32_t stretch =
        sorts ? std::clamp(kMostUpdatesPerPass / plan.inner, 1, std::min(plan.count, kLongestFold)) : plan.count;
    Work work((sorts ? stretch : 1) * plan.inner);
    // Each update is applied once, so sorted ones take a few steps for each item on average.
    work.taking(sorts ? 8 : 2 * plan.count).in_passes(divide_up(plan.count, stretch));
    TREFOIL_TRY(passes->add(Launch::make(device, program, "scatter", work, plan.length, plan.inner, plan.count, stretch,
                                         cl_int{sorts}, cl_int{plan.replaces}, static_cast<cl_int>(plan.formula)),
                            {rows, order, input_slot(2), kOutputSlot}));
  }
  return KernelPointer(std::move(passes));
}

}  // namespace

template <>
KernelTable<GatherPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_gather", has_no_narrow_floats, make_gather)};
}

template <>
KernelTable<ScatterPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_scatter", has_no_narrow_floats, make_scatter)};
}

}  // namespace trefoil::opencl
