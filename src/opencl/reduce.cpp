// Reductions, cumulative sums and top-k, as passes of cl_kernels/reduce.cl.
#include <algorithm>

#include "opencl/candidates.h"
#include "opencl/passes.h"

namespace trefoil::opencl {
namespace {

// What one work-item folds, and what it sorts or merges.
constexpr std::int32_t kFoldSlice = 64;
constexpr std::int32_t kTopKChunk = 32;

// Imported by reduce.cl, which explains it.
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

// Slices are folded at the same time, unless they must be folded `in_order`.
Result<Launch> fold_launch(OpenCLDevice& device, const ReducePlan& plan, bool in_order) {
  const std::int32_t outputs = plan.kept.count();
  const std::int32_t count = plan.reduced.count();
  const std::int32_t slice = std::min(in_order ? kLongestFold : kFoldSlice, count);
  const std::int32_t slices = (count - 1) / slice + 1;
  Work work(in_order ? outputs : outputs * slices);
  return Launch::make(device, on_numbers(sources::reduce, plan.type), "reduce",
                      work.taking(std::uint64_t{1} * slice * plan.reduced.rank()).in_passes(in_order ? slices : 1),
                      static_cast<cl_int>(plan.formula), Nest(plan.kept), outputs, Nest(plan.reduced), count, slice);
}

// Each pass folds slices of what the one before left.
Status add_tree_of_folds(OpenCLDevice& device, ReducePlan plan, Passes& passes) {
  const std::int32_t outputs = plan.kept.count();
  for (Slot from = input_slot(0); from.kind != Slot::Kind::Output;) {
    const std::int32_t slices = (plan.reduced.count() - 1) / kFoldSlice + 1;
    const Slot to = slices > 1 ? passes.reserve(element_size(plan.type) * slices * outputs) : kOutputSlot;
    TREFOIL_TRY(passes.add(fold_launch(device, plan, /*in_order=*/false), {from, to}));
    plan.kept = plan.reduced = {};
    plan.kept.append(outputs, {1});
    plan.reduced.append(slices, {outputs});
    from = to;
  }
  return {};
}

Result<KernelPointer> make_reduce(OpenCLDevice& device, const ReducePlan& plan, const std::string& name) {
  auto passes = std::make_unique<Passes>(name);
  // Floats keep their order, as a part of a product could overflow where the whole does not.
  const bool in_order = is_float(plan.type) && !is_extremum(plan.formula);
  TREFOIL_TRY(in_order ? passes->add(fold_launch(device, plan, in_order), {input_slot(0), kOutputSlot})
                       : add_tree_of_folds(device, plan, *passes));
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

Result<KernelPointer> make_top_k(OpenCLDevice& device, const TopKPlan& plan, const std::string& name) {
  auto passes = std::make_unique<Passes>(name);
  TREFOIL_TRY(add_ranking(device, plan, input_slot(0), kOutputSlot, *passes));
  return KernelPointer(std::move(passes));
}

}  // namespace

// A merge sort that drops whatever falls below the first `count` of a sorted run. For a small count it is quicker to
// repeat the first pass, which then shortens the lists more than a merge would.
Status add_ranking(OpenCLDevice& device, const TopKPlan& plan, Slot input, Slot output, Passes& passes) {
  const ProgramSource program = on_numbers(sources::reduce, plan.type);
  const std::int32_t lines = plan.outer * plan.inner;
  TopKPass pass{plan.length, plan.inner, plan.greatest, plan.last_wins_ties, plan.length, 0, 0, 0, 1};
  Slot lists[2] = {input, input};
  for (int number = 0;; ++number) {
    const bool merges = number > 0 && plan.count > kTopKChunk / 4;
    pass.chunk = merges ? 2 * pass.keep : kTopKChunk;
    pass.keep = std::min(pass.chunk, plan.count);
    pass.survivors = pass.candidates / pass.chunk * pass.keep + std::min(pass.candidates % pass.chunk, pass.keep);
    const std::int32_t chunks = (pass.candidates - 1) / pass.chunk + 1;
    // Two lists take turns. They never grow, so the first use of each sets its size.
    if (number < 2 && chunks > 1)
      lists[number] = passes.reserve(std::uint64_t{sizeof(cl_int)} * lines * pass.survivors);
    Work work(lines * chunks * divide_up(pass.keep, kTopKChunk));
    // A comparison is two steps. A merge makes at most 31 in its search, and then one for each place.
    work.taking(std::uint64_t{2} * kTopKChunk * (merges ? 2 : pass.keep));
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
  return {candidate(device, "cl_reduce", has_no_narrow_floats, make_reduce)};
}

template <>
KernelTable<CumulativeSumPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_cumulative_sum", has_no_narrow_floats, make_cumulative_sum)};
}

template <>
KernelTable<TopKPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_top_k", has_no_narrow_floats, make_top_k)};
}

}  // namespace trefoil::opencl
