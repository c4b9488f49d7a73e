// Low-bit dense layers, attention and rotary embedding. The first two have several tiles, among which `tune` chooses.
#include <algorithm>
#include <limits>

#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

/// What one work-item computes: rows by channels of a dense layer, or keys at a time by values of attention.
struct Tiling {
  const char* name;
  std::int32_t height;
  std::int32_t width;
  /// It takes any sizes. The others need sizes that let them load whole vectors.
  bool is_general = false;
};

// ---- Low-bit dense layers ----

constexpr Tiling kLowBitTilings[] = {{"cl_low_bit_dense_1x1", 1, 1},
                                     {"cl_low_bit_dense_1x4", 1, 4},
                                     {"cl_low_bit_dense_4x2", 4, 2},
                                     {"cl_low_bit_dense", 4, 1, /*is_general=*/true}};

Span<const Tiling> tilings_for(const LowBitDensePlan& /*plan*/) { return kLowBitTilings; }

bool fits(const Tiling& tiling, const LowBitDensePlan& plan) {
  const std::int32_t piece = 128 / plan.bits;
  return tiling.is_general || (plan.depth % piece == 0 && plan.block_size % piece == 0 && plan.rows >= tiling.height &&
                               plan.outputs >= tiling.width);
}

Grid tiled_grid(const Tiling& tiling, const LowBitDensePlan& plan) {
  return {divide_up(plan.outputs, tiling.width), divide_up(plan.rows, tiling.height)};
}

// For every 32 terms. Unpacking a channel's weights counts as four loads. The general kernel reads them in eight.
double item_loads(const Tiling& tiling, const LowBitDensePlan& plan) {
  return 8 * std::min(tiling.height, plan.rows) + (tiling.is_general ? 12 : 4 + plan.bits / 4) * tiling.width;
}

Result<KernelPointer> make_tiled(OpenCLDevice& device, const Tiling& tiling, const LowBitDensePlan& plan,
                                 WorkGroup group) {
  const Work work = Work(tiled_grid(tiling, plan), group).taking(plan.depth);
  ProgramSource program = typed(tiling.is_general ? sources::low_bit_dense : sources::low_bit_tiles, DataType::F32);
  program.options += join({" -DBITS=", plan.bits, " -DROWS=", tiling.height, " -DCHANNELS=", tiling.width});
  TREFOIL_LET(launch, Launch::make(device, program, tiling.is_general ? "low_bit_dense" : "low_bit_tiles", work,
                                   plan.rows, plan.depth, plan.outputs, plan.row_bytes, plan.block_size,
                                   cl_int{plan.has_zero_points}, cl_int{plan.has_bias}, plan.stage));
  return single_launch(tiling.name, std::move(launch), 0, 1, 2, 3, 4);
}

// ---- Attention ----

constexpr Tiling kAttentionTilings[] = {
    {"cl_attention_4x16", 4, 16}, {"cl_attention_2x32", 2, 32}, {"cl_attention", 1, 16, /*is_general=*/true}};

Span<const Tiling> tilings_for(const AttentionPlan& /*plan*/) { return kAttentionTilings; }

bool fits(const Tiling& tiling, const AttentionPlan& plan) {
  return has_no_narrow_floats(plan) &&
         (tiling.is_general || (plan.depth % kLanes == 0 && plan.value_depth % kLanes == 0));
}

Grid tiled_grid(const Tiling& tiling, const AttentionPlan& plan) {
  return {divide_up(plan.value_depth, tiling.width), plan.batches * plan.heads * plan.queries};
}

// For each key: its row, a share of the query's, and the item's part of its value.
double item_loads(const Tiling& tiling, const AttentionPlan& plan) {
  return (plan.depth * (1 + 1.0 / tiling.height) + tiling.width) / kLanes;
}

Result<KernelPointer> make_tiled(OpenCLDevice& device, const Tiling& tiling, const AttentionPlan& plan,
                                 WorkGroup group) {
  const std::uint64_t keys = plan.window > 0 ? std::min(plan.window, plan.keys) : plan.keys;
  const Work work =
      Work(tiled_grid(tiling, plan), group).taking(keys * (divide_up(plan.depth, kLanes) + kStepsPerFunction));
  ProgramSource program = typed(sources::attention, DataType::F32);
  program.options += join({" -DKEYS=", tiling.height, " -DVALUES=", tiling.width});
  TREFOIL_LET(launch,
              Launch::make(device, program, "attention", work, plan.heads, plan.group, plan.queries, plan.keys,
                           plan.depth, plan.value_depth, plan.query_strides, plan.key_strides, plan.value_strides,
                           plan.mask_strides, plan.output_strides, plan.scale, plan.soft_cap, plan.window,
                           cl_int{plan.is_causal}, cl_int{plan.has_mask}, cl_int{plan.zeroes_hidden_rows}));
  return single_launch(tiling.name, std::move(launch), 0, 1, 2, 3);
}

// ---- Choosing, for either ----

template <class Plan>
const Choice* tuned_choice(const OpenCLDevice& device, const Tiling& tiling, const Plan& plan) {
  const Choice* tuned = device.tuning().find(device.capabilities().name, plan);
  return tuned != nullptr && tuned->candidate == tiling.name ? tuned : nullptr;
}

// These kernels are bound by loads. The threads that a small layer leaves idle count too.
template <class Plan>
double tiling_cost(const OpenCLDevice& device, const Tiling& tiling, const Plan& plan) {
  constexpr double kThreadsPerGpuCore = 256;
  if (tuned_choice(device, tiling, plan) != nullptr) return 0;
  const Capabilities& capabilities = device.capabilities();
  const double threads = capabilities.family == Family::Cpu ? 1 : kThreadsPerGpuCore * capabilities.compute_units;
  const Grid grid = tiled_grid(tiling, plan);
  return std::max(1.0 * grid.x * grid.y, threads) * item_loads(tiling, plan);
}

template <class Plan>
WorkGroup work_group_for(const OpenCLDevice& device, const Tiling& tiling, const Plan& plan) {
  const Choice* tuned = tuned_choice(device, tiling, plan);
  if (tuned != nullptr) return tuned->work_group;
  const Family family = device.capabilities().family;
  // A token at a time leaves the grid of a dense layer one row high.
  if (family == Family::Cpu && std::is_same_v<Plan, LowBitDensePlan>) return {64, 1};
  return default_work_group(family, tiled_grid(tiling, plan));
}

template <class Plan>
const Tiling& tiling_named(const Plan& plan, const std::string& name) {
  const Span<const Tiling> tilings = tilings_for(plan);
  return *std::find_if(tilings.begin(), tilings.end(), [&](const Tiling& tiling) { return name == tiling.name; });
}

template <class Plan>
KernelTable<Plan> tiled_table(OpenCLDevice& device) {
  KernelTable<Plan> table;
  const Plan of_this_kind;
  for (const Tiling& tiling : tilings_for(of_this_kind)) {
    table.push_back({tiling.name, [&tiling](const Plan& plan) { return fits(tiling, plan); },
                     [&device, &tiling](const Plan& plan) { return tiling_cost(device, tiling, plan); },
                     [&device, &tiling](const Plan& plan, const std::string& /*name*/) {
                       return make_tiled(device, tiling, plan, work_group_for(device, tiling, plan));
                     }});
  }
  return table;
}

Result<KernelPointer> make_rotary(OpenCLDevice& device, const RotaryPlan& plan, const std::string& name) {
  TREFOIL_LET(launch, Launch::make(device, {&sources::rotary}, "rotary", Work(plan.rows() * plan.depth),
                                   plan.extents[1], plan.extents[2], plan.table_strides, plan.depth, plan.pairs,
                                   plan.second_angles, cl_int{plan.is_interleaved}));
  return single_launch(name, std::move(launch), 0, 1, 2);
}

}  // namespace

template <class Plan>
std::vector<Choice> candidate_choices(Device& any_device, const Plan& plan) {
  const OpenCLDevice& device = as_opencl(any_device);
  std::vector<Choice> choices;
  double least = std::numeric_limits<double>::infinity();
  for (const Tiling& tiling : tilings_for(plan)) {
    if (!fits(tiling, plan)) continue;
    choices.push_back({tiling.name, work_group_for(device, tiling, plan)});
    const double cost = tiling_cost(device, tiling, plan);
    if (cost < least) std::swap(choices.front(), choices.back());
    least = std::min(least, cost);
  }
  return choices;
}

template <class Plan>
std::vector<Choice> work_group_choices(Device& /*device*/, const Plan& plan, const Choice& choice) {
  constexpr WorkGroup kShapes[] = {{16, 1}, {32, 1}, {64, 1}, {128, 1}, {16, 4}, {8, 8},
                                   {4, 16}, {4, 4},  {2, 32}, {2, 8},   {1, 16}, {1, 4}};
  const Grid grid = tiled_grid(tiling_named(plan, choice.candidate), plan);
  return with_other_work_groups(choice, kShapes, grid);
}

template <class Plan>
Result<KernelPointer> make_choice(Device& device, const Plan& plan, const Choice& choice) {
  return make_tiled(as_opencl(device), tiling_named(plan, choice.candidate), plan, choice.work_group);
}

template std::vector<Choice> candidate_choices(Device&, const LowBitDensePlan&);
template std::vector<Choice> candidate_choices(Device&, const AttentionPlan&);
template std::vector<Choice> work_group_choices(Device&, const LowBitDensePlan&, const Choice&);
template std::vector<Choice> work_group_choices(Device&, const AttentionPlan&, const Choice&);
template Result<KernelPointer> make_choice(Device&, const LowBitDensePlan&, const Choice&);
template Result<KernelPointer> make_choice(Device&, const AttentionPlan&, const Choice&);

template <>
KernelTable<LowBitDensePlan> kernel_table(Device& device) {
  return tiled_table<LowBitDensePlan>(as_opencl(device));
}

template <>
KernelTable<AttentionPlan> kernel_table(Device& device) {
  return tiled_table<AttentionPlan>(as_opencl(device));
}

template <>
KernelTable<RotaryPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_rotary", accepts_any, make_rotary)};
}

}  // namespace trefoil::opencl
