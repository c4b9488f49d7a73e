// Reductions, cumulative sums and top-k, as passes of cl_kernels/reduce.cl.
#include <algorithm>

#include "opencl/cooperative.h"
#include "opencl/passes.h"

namespace trefoil::opencl {
namespace {

// What one work-item folds, and what it sorts or merges.
constexpr std::int32_t kFoldSlice = 64;
constexpr std::int32_t kTopKChunk = 32;
// Up to this count, top-k does without merging.
constexpr std::int32_t kFewRanks = kTopKChunk / 4;

// These two are imported by reduce.cl, which explains them.
struct FoldPass {
  cl_int formula;
  Nest kept;
  cl_int outputs;
  Nest reduced;
  cl_int count;
  cl_int slice;
};

struct TopKPass {
  cl_int length;
  cl_int inner;
  cl_int greatest;
  cl_int last_wins_ties;
  cl_int candidates;
  cl_int chunk;
  cl_int keep;
  cl_int survivors;  // the length of the list that it writes
  cl_int is_first;   // the candidates are all positions, and there is no list to read
};

Result<Launch> fold_launch(OpenCLDevice& device, const ReducePlan& plan, Cooperation cooperation, const Work& work,
                           std::int32_t slice) {
  const FoldPass pass{static_cast<cl_int>(plan.formula),
                      Nest(plan.kept),
                      plan.kept.count(),
                      Nest(plan.reduced),
                      plan.reduced.count(),
                      slice};
  return Launch::make(device, cooperation.applied_to(on_numbers(sources::reduce, plan.type)), "reduce", work, pass);
}

// One slice after the other.
Status add_folds_in_order(OpenCLDevice& device, const ReducePlan& plan, Passes& passes) {
  const std::int32_t slice = std::min(kLongestFold, plan.reduced.count());
  Work work(plan.kept.count());
  work.taking(std::uint64_t{1} * slice * plan.reduced.rank()).in_passes(divide_up(plan.reduced.count(), slice));
  return passes.add(fold_launch(device, plan, {1}, work, slice), {input_slot(0), kOutputSlot});
}

// Each pass folds slices of what the one before left, all at the same time.
Status add_tree_of_folds(OpenCLDevice& device, ReducePlan plan, Cooperation cooperation, Passes& passes) {
  const std::int32_t outputs = plan.kept.count();
  for (Slot from = input_slot(0); from.kind != Slot::Kind::Output;) {
    const std::int32_t slice = std::min(kFoldSlice * cooperation.members, plan.reduced.count());
    const std::int32_t slices = divide_up(plan.reduced.count(), slice);
    const Slot to = slices > 1 ? passes.reserve(element_size(plan.type) * slices * outputs) : kOutputSlot;
    TREFOIL_LET(work, cooperation.work(outputs * slices, std::uint64_t{1} * slice * plan.reduced.rank()));
    TREFOIL_TRY(passes.add(fold_launch(device, plan, cooperation, work, slice), {from, to}));
    plan.kept = plan.reduced = {};
    plan.kept.append(outputs, {1});
    plan.reduced.append(slices, {outputs});
    from = to;
  }
  return {};
}

// Floats keep their order, as a part of a product could overflow where the whole does not.
bool keeps_order(const ReducePlan& plan) { return is_float(plan.type) && !is_extremum(plan.formula); }

Result<KernelPointer> make_reduce(OpenCLDevice& device, const ReducePlan& plan, const std::string& name,
                                  Cooperation cooperation) {
  auto passes = std::make_unique<Passes>(name);
  TREFOIL_TRY(keeps_order(plan) ? add_folds_in_order(device, plan, *passes)
                                : add_tree_of_folds(device, plan, cooperation, *passes));
  return KernelPointer(std::move(passes));
}

Result<KernelPointer> make_cumulative_sum(OpenCLDevice& device, const CumulativeSumPlan& plan,
                                          const std::string& name) {
  auto passes = std::make_unique<Passes>(name);
  const std::int32_t slice = std::min(kLongestFold, plan.length);
  Work work(plan.outer * plan.inner);
  work.taking(slice).in_passes((plan.length - 1) / slice + 1);
  TREFOIL_TRY(passes->add(Launch::make(device, on_numbers(sources::reduce, plan.type), "cumulative_sum", work,
                                       static_cast<cl_int>(Formula::Add), plan.length, plan.inner,
                                       cl_int{plan.is_exclusive}, cl_int{plan.backwards}, slice),
                          {input_slot(0), kOutputSlot}));
  return KernelPointer(std::move(passes));
}

Result<KernelPointer> make_top_k(OpenCLDevice& device, const TopKPlan& plan, const std::string& name,
                                 Cooperation cooperation) {
  auto passes = std::make_unique<Passes>(name);
  TREFOIL_TRY(add_ranking(device, plan, input_slot(0), kOutputSlot, *passes, cooperation));
  return KernelPointer(std::move(passes));
}

bool suits_shared_folds(const ReducePlan& plan) {
  return has_no_narrow_floats(plan) && !keeps_order(plan) && are_few_long_and_dense(plan.kept, plan.reduced);
}

bool suits_selection(const TopKPlan& plan) {
  return has_no_narrow_floats(plan) && plan.count <= kFewRanks && plan.inner == 1 &&
         are_few_and_long(plan.outer, plan.length);
}

}  // namespace

// A merge sort that drops whatever falls below the first `count` of a sorted run. For a small count it is quicker to
// repeat the first pass, which then shortens the lists more than a merge would.
Status add_ranking(OpenCLDevice& device, const TopKPlan& plan, Slot input, Slot output, Passes& passes,
                   Cooperation cooperation) {
  const ProgramSource program = cooperation.applied_to(on_numbers(sources::reduce, plan.type));
  const std::int32_t lines = plan.outer * plan.inner;
  TopKPass pass{plan.length, plan.inner, plan.greatest, plan.last_wins_ties, plan.length, 0, 0, 0, 1};
  Slot lists[2] = {input, input};
  for (int number = 0;; ++number) {
    const bool merges = number > 0 && plan.count > kFewRanks;
    pass.chunk = merges ? 2 * pass.keep : kTopKChunk * cooperation.members;
    pass.keep = std::min(pass.chunk, plan.count);
    pass.survivors = pass.candidates / pass.chunk * pass.keep + std::min(pass.candidates % pass.chunk, pass.keep);
    const std::int32_t chunks = (pass.candidates - 1) / pass.chunk + 1;
    // Two lists take turns. They never grow, so the first use of each sets its size.
    if (number < 2 && chunks > 1)
      lists[number] = passes.reserve(std::uint64_t{sizeof(cl_int)} * lines * pass.survivors);
    // A comparison is two steps. A merge makes at most 31 in its search, and then one for each place. A work-group's
    // selection makes two for each candidate and place.
    const std::int32_t comparisons =
        merges ? 2 * kTopKChunk : pass.chunk * pass.keep * (cooperation.members > 1 ? 2 : 1);
    TREFOIL_LET(work,
                cooperation.work(lines * chunks * divide_up(pass.keep, kTopKChunk), std::uint64_t{2} * comparisons));
    TREFOIL_TRY(passes.add(merges ? Launch::make(device, program, "merge_ranks", work, pass, kTopKChunk)
                                  : Launch::make(device, program, "top_k_chunks", work, pass),
                           {input, lists[1 - number % 2], chunks > 1 ? lists[number % 2] : output}));
    if (chunks == 1) return {};
    pass.candidates = pass.survivors;
    pass.is_first = 0;
  }
}

template <>
KernelTable<ReducePlan> kernel_table(Device& device) {
  return cooperative_table(
      device, candidate<ReducePlan>(device, "cl_reduce", has_no_narrow_floats, with_members<make_reduce, 1>),
      candidate<ReducePlan>(device, "cl_reduce_cooperative", suits_shared_folds,
                            with_members<make_reduce, kGroupMembers>));
}

template <>
KernelTable<CumulativeSumPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_cumulative_sum", has_no_narrow_floats, make_cumulative_sum)};
}

template <>
KernelTable<TopKPlan> kernel_table(Device& device) {
  return cooperative_table(
      device, candidate<TopKPlan>(device, "cl_top_k", has_no_narrow_floats, with_members<make_top_k, 1>),
      candidate<TopKPlan>(device, "cl_top_k_cooperative", suits_selection, with_members<make_top_k, kGroupMembers>));
}

}  // namespace trefoil::opencl
