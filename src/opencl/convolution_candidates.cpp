// The candidates for convolutions and dense layers: which exist on a device, what each accepts, and which is the
// default.
#include <algorithm>
#include <limits>

#include "opencl/opencl.h"
#include "opencl/variant.h"
#include "ops/weight_formats.h"

namespace trefoil::opencl {
namespace {

using Loads = Variant::Loads;
using Method = Variant::Method;

constexpr double kNeverByDefault = std::numeric_limits<double>::infinity();

// A tile's speed on each Family, against the best one's. Where it is 0, only the tuner picks the tile. The figures for
// GPUs follow from registers and loads per product, and those for CPUs were measured on PoCL.
struct TileSpeeds {
  Tile tile;
  double speeds[5];
};

constexpr TileSpeeds kGemmTiles[] = {
    // Bifrost, Valhall, Adreno, other GPUs, CPU
    {{4, 4}, {1, 1, 0.7, 0.7, 0.3}}, {{4, 8}, {1.3, 1.3, 1, 1, 0.5}}, {{1, 4}, {0.4, 0.4, 0.3, 0.3, 0}},
    {{6, 16}, {0, 0, 0, 0, 1}},      {{1, 16}, {0, 0, 0, 0, 0.3}},
};
constexpr TileSpeeds kDepthwiseTiles[] = {
    {{4, 4}, {1, 1, 1, 1, 0.4}},
    {{2, 4}, {0.8, 0.8, 0.8, 0.8, 0}},
    {{4, 16}, {0, 0, 0, 0, 1}},
};

struct VariantCandidate {
  Variant variant;
  double speed;
};

// How a way of reading changes a tile's speed. The texture unit takes work off Mali's load unit, which would be the
// bottleneck, but becomes one itself if it gets the pixels too. Adreno's nearest cache is only for images.
double reading_speed(const Capabilities& device, bool image, Loads loads) {
  const bool is_adreno = device.family == Family::Adreno;
  if (loads == Loads::Image) return is_adreno ? 1.6 : 0;
  const double aligned = loads == Loads::Aligned ? 1.15 : 1;
  return !image ? aligned : is_adreno || (device.is_mali() && !device.has_few_registers) ? 1.2 * aligned : 0;
}

// The variant with each way of reading that suits it. A CPU gains nothing from the ways that need aligned pixels.
void add_readings(const Capabilities& device, Variant variant, double speed,
                  std::vector<VariantCandidate>& candidates) {
  const Tile tile = variant.tile;
  // It takes eight halves to fill 16 bytes.
  const bool has_whole_texels = tile.channels == 8 || (tile.channels == 4 && variant.multiply_by != MultiplyBy::Half);
  const bool takes_images = has_whole_texels && device.image_texels > 0 && tile.pixels > 1;
  for (const Loads loads : {Loads::Unaligned, Loads::Aligned, Loads::Image}) {
    if (loads != Loads::Unaligned && (device.family == Family::Cpu || !has_whole_texels || tile.pixels == 3)) break;
    // Floats are always aligned to 4 bytes.
    if (loads == Loads::Aligned && variant.method == Method::Winograd && device.load_alignment == 4) continue;
    for (const bool image : {false, true}) {
      if (image ? !takes_images : loads == Loads::Image) continue;
      variant.reads_image = image;
      variant.loads = loads;
      candidates.push_back({variant, speed * reading_speed(device, image, loads)});
    }
  }
}

void add_gemm_candidates(const Capabilities& device, Tile tile, double speed,
                         std::vector<VariantCandidate>& candidates) {
  const bool is_cpu = device.family == Family::Cpu;
  add_readings(device, {Method::Gemm, tile}, speed, candidates);
  if (tile.pixels > 1) add_readings(device, {Method::Winograd, tile}, speed, candidates);
  if (tile.channels == kMostLanes) return;
  for (const MultiplyBy dot : {device.dot, device.second_dot}) {
    if (dot != MultiplyBy::Plain)
      add_readings(device, {Method::Gemm, tile, dot}, (is_cpu ? 0.9 : 3) * speed, candidates);
  }
  if (device.has_half)
    add_readings(device, {Method::Gemm, tile, MultiplyBy::Half}, is_cpu ? 0 : 1.5 * speed, candidates);
}

// Shorter tiles, for the layers where those of four pixels would spill.
void add_mali_tiles(const Capabilities& device, std::vector<VariantCandidate>& candidates) {
  add_readings(device, {Method::Gemm, {3, 8}}, 1.2, candidates);
  if (device.has_half) add_readings(device, {Method::Gemm, {2, 8}, MultiplyBy::Half}, 1.5 * 1.1, candidates);
  candidates.push_back({{Method::Depthwise, {1, 4}}, 0.1});
}

// Nothing but timing can tell whether sharing operands pays, so these are left to the tuner.
void add_cooperative_candidates(const Capabilities& device, std::vector<VariantCandidate>& candidates) {
  if (device.has_matrix_multiply) {
    for (const Tile tile : {Tile{4, 4}, Tile{4, 8}})
      candidates.push_back({{Method::Gemm, tile, MultiplyBy::ArmMatrix}, 0});
  }
  if (!device.has_local_memory || device.family == Family::Cpu) return;
  for (const Method method : {Method::Gemm, Method::Winograd}) {
    candidates.push_back({{method, {4, 8}, MultiplyBy::Plain, false, Loads::Local}, 0});
  }
  if (device.dot != MultiplyBy::Plain)
    candidates.push_back({{Method::Gemm, {4, 8}, device.dot, false, Loads::Local}, 0});
}

std::vector<VariantCandidate> candidates_of(const Capabilities& device) {
  const auto family = static_cast<int>(device.family);
  std::vector<VariantCandidate> candidates;
  for (const auto& [tile, speeds] : kDepthwiseTiles) {
    candidates.push_back({{Method::SlidingDepthwise, tile}, speeds[family]});
    if (tile.pixels == 4) candidates.push_back({{Method::Depthwise, tile}, speeds[family] / 2});
  }
  for (const auto& [tile, speeds] : kGemmTiles) add_gemm_candidates(device, tile, speeds[family], candidates);
  if (device.is_mali()) add_mali_tiles(device, candidates);
  add_cooperative_candidates(device, candidates);
  return candidates;
}

// Those kernels read the weights where they lie, so they need the output channels innermost.
bool is_depthwise(const ConvolutionPlan& plan) {
  return plan.groups > 1 && plan.group_inputs == 1 && plan.weight_strides.output == 1 && !plan.transposed &&
         plan.weight_strides.tap == plan.output_channels();
}

// The 64-bit sums of int16 layers, and of deep 8-bit ones, take three times the registers.
bool has_wide_sums(const ConvolutionPlan& plan) {
  return weight_format(plan).sums == WeightFormat::Sums::Int64 || plan.is_deep();
}

bool fits_registers(const ConvolutionPlan& plan, Tile tile) { return !has_wide_sums(plan) || tile.channels == kLanes; }

bool can_slide(const ConvolutionPlan& plan, Tile tile) {
  return plan.group_outputs == 1 && plan.groups % tile.channels == 0 && plan.x.dilation == 1 && plan.x.stride <= 2 &&
         (plan.x.size == 3 || plan.x.size == 5);
}

// Where the tensor lies is left to the kernel, which finds out only when it runs.
bool can_load(const Capabilities& device, const Variant& variant, const ConvolutionPlan& plan) {
  if (variant.is_cooperative()) return plan.is_pointwise() && !has_wide_sums(plan);
  if (variant.loads == Loads::Unaligned) return true;
  const DataType type = plan.input.type;
  if (has_wide_sums(plan) || (type == DataType::F16 && variant.multiply_by != MultiplyBy::Half)) return false;
  const std::size_t alignment = variant.loads == Loads::Image ? 16 : device.load_alignment;
  return element_size(type) < alignment && plan.group_inputs * element_size(type) % alignment == 0;
}

bool can_multiply(const Capabilities& device, const Variant& variant, const ConvolutionPlan& plan) {
  // Sums in half have two levels, and the second has as many terms as there are parts.
  constexpr std::int32_t kMostHalfParts = 64;
  const DataType type = plan.input.type;
  const bool is_half = variant.multiply_by == MultiplyBy::Half;
  if (is_half && (type != DataType::F16 || plan.taps() * divide_up(plan.group_inputs, 256) > kMostHalfParts)) {
    return false;
  }
  const bool has_bytes = weight_format(plan).sums == WeightFormat::Sums::Int32;
  const bool is_dot =
      !is_half && variant.multiply_by != MultiplyBy::Plain && variant.multiply_by != MultiplyBy::ArmMatrix;
  if ((is_dot && !has_bytes) || !can_load(device, variant, plan)) return false;
  if (!variant.reads_image) return true;
  return (is_half || has_bytes || type == DataType::F32) && plan.constant_weights &&
         packed_bytes(plan, variant.tile) / 16 <= device.image_texels;
}

bool suits_winograd(const ConvolutionPlan& plan) {
  constexpr std::int64_t kMostPoints = 1 << 24;
  const auto is_plain = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (plan.input.type != DataType::F32 || plan.groups > 1 || plan.transposed || !plan.constant_weights) return false;
  const std::int64_t tiles = winograd_products(plan).x.output;
  return is_plain(plan.y) && is_plain(plan.x) && plan.group_inputs >= 8 &&
         36 * tiles * std::max(plan.group_inputs, plan.group_outputs) <= kMostPoints;
}

// CLBlast's launches cannot be split.
bool fits_one_command(const OpenCLDevice& device, const ConvolutionPlan& plan) {
  const Tile tile{kLanes, kLanes};
  const Grid grid = gemm_grid(plan, tile);
  const std::uint64_t steps = tile_steps(tile, plan.group_inputs);
  return steps <= kMostItemSteps && steps * grid.x <= device.most_command_steps() / grid.y;
}

bool accepts(OpenCLDevice& device, const Variant& variant, const ConvolutionPlan& plan) {
  if (plan.input.type == DataType::BF16 || !fits_registers(plan, variant.tile)) return false;
  switch (variant.method) {
    case Method::Depthwise:
      return is_depthwise(plan);
    case Method::SlidingDepthwise:
      return is_depthwise(plan) && can_slide(plan, variant.tile);
    case Method::Gemm:
      return !is_depthwise(plan) && can_multiply(device.capabilities(), variant, plan);
    case Method::Winograd:
      return plan.method != op::Convolution::Method::Direct && suits_winograd(plan) &&
             can_multiply(device.capabilities(), variant, winograd_products(plan));
    case Method::Clblast:
      return plan.input.type == DataType::F32 && plan.is_pointwise() && plan.groups == 1 &&
             plan.weight_strides.output == plan.group_inputs && plan.weight_strides.input == 1 &&
             fits_one_command(device, plan) && device.clblast().is_present();
  }
  return false;
}

Grid grid_of(const Variant& variant, const ConvolutionPlan& plan) {
  if (variant.method == Method::Winograd) return gemm_grid(winograd_products(plan), variant.tile);
  return variant.method == Method::Gemm ? gemm_grid(plan, variant.tile) : depthwise_grid(plan, variant.tile);
}

// Whether a tile would spill from the 64 registers of a Mali work-item, or from those of an older GPU. The rules
// follow Mesa's compiler, which `benchmarks/compare mali-spills` holds them to.
bool would_spill(const Capabilities& device, const Variant& variant, const ConvolutionPlan& plan) {
  const Tile tile = variant.tile;
  if (!device.is_mali() && !device.has_few_registers) return false;
  if (has_wide_sums(plan)) return device.is_mali() && tile.pixels > 1;
  if (variant.multiply_by == MultiplyBy::Half) {
    // Sums in half have two levels, and Mesa gives each half a register. Phases take a few more.
    return device.is_mali() && !device.pairs_halves && tile.pixels > 2 && (tile.channels > kLanes || plan.transposed);
  }
  if (tile.channels == kLanes) return false;
  if (device.has_few_registers || !is_float(plan.input.type)) return true;
  // A window's place takes the registers of one pixel's sums.
  const ConvolutionPlan products = variant.method == Method::Winograd ? winograd_products(plan) : plan;
  return tile.pixels > 3 && !is_one_row(products, tile);
}

// In products. Lanes and pixels that fill up a tile count, and so do the threads that a small layer leaves idle.
double estimate(const Capabilities& device, const VariantCandidate& candidate, const ConvolutionPlan& plan) {
  constexpr double kThreadsPerGpuCore = 256;
  // What Winograd's transforms cost, in products for each point of each channel and for each launch.
  constexpr double kPerPoint = 24;
  constexpr double kPerLaunch = 300'000;
  if (candidate.speed == 0 || would_spill(device, candidate.variant, plan)) return kNeverByDefault;
  const Grid grid = grid_of(candidate.variant, plan);
  const double threads = device.family == Family::Cpu ? 1 : kThreadsPerGpuCore * device.compute_units;
  const double outputs =
      std::max(1.0 * grid.x * grid.y, threads) * candidate.variant.tile.pixels * candidate.variant.tile.channels;
  if (candidate.variant.method != Method::Winograd) return outputs * plan.taps() * plan.group_inputs / candidate.speed;
  const ConvolutionPlan products = winograd_products(plan);
  const double points = 1.0 * products.x.output * (products.input_channels() + products.output_channels());
  return winograd_bias(plan) * (outputs * plan.group_inputs / candidate.speed + kPerPoint * points + 2 * kPerLaunch);
}

std::vector<VariantCandidate> candidates_with_clblast(OpenCLDevice& device) {
  std::vector<VariantCandidate> candidates = candidates_of(device.capabilities());
  candidates.push_back({{Method::Clblast, {1, kLanes}}, 0});
  return candidates;
}

// Null unless the tuner chose this variant. An older file may know an Adreno only by the name that several share.
const Choice* tuned_choice(OpenCLDevice& device, const Variant& variant, const FusedPlan& plan) {
  const Capabilities& names = device.capabilities();
  const Choice* tuned = device.tuning().find(names.name, plan);
  if (tuned == nullptr && names.driver_name != names.name) tuned = device.tuning().find(names.driver_name, plan);
  return tuned != nullptr && tuned->candidate == variant.name() ? tuned : nullptr;
}

double cost(OpenCLDevice& device, const VariantCandidate& candidate, const FusedPlan& plan) {
  if (tuned_choice(device, candidate.variant, plan) != nullptr) return 0;
  return estimate(device.capabilities(), candidate, plan.convolution);
}

Choice choice_of(OpenCLDevice& device, const Variant& variant, const FusedPlan& plan) {
  if (variant.is_cooperative()) return {variant.name(), cooperative_work_group(variant)};
  if (const Choice* tuned = tuned_choice(device, variant, plan)) return *tuned;
  return {variant.name(), default_work_group(device.capabilities().family, grid_of(variant, plan.convolution))};
}

Result<KernelPointer> make(const Job& job) {
  switch (job.variant.method) {
    case Method::Gemm:
      return make_gemm(job);
    case Method::Winograd:
      return make_winograd(job);
    case Method::Clblast:
      return make_clblast(job);
    default:
      return make_depthwise(job);
  }
}

// The layout depends on the width of a panel alone: tiles of any height read it, with any instruction, from a buffer or
// an image. The other methods read the weights where they lie.
std::string packing_of(const Variant& variant) {
  if (variant.method != Method::Gemm && variant.method != Method::Winograd) return {};
  return join({variant.method == Method::Gemm ? "cl_gemm " : "cl_winograd ", variant.tile.channels});
}

const Variant& variant_named(const std::vector<VariantCandidate>& candidates, const std::string& name) {
  return std::find_if(candidates.begin(), candidates.end(),
                      [&](const VariantCandidate& candidate) { return candidate.variant.name() == name; })
      ->variant;
}

}  // namespace

std::string Variant::name() const {
  constexpr const char* kMethods[] = {"gemm", "winograd", "depthwise", "depthwise_sliding"};
  constexpr const char* kInstructions[] = {"", "_fp16", "_dot", "_arm_dot", "_arm_dot", "_mmul"};
  // With the pixels in an image too, "_image" becomes "_images".
  constexpr const char* kLoads[] = {"", "_aligned", "s", "_local"};
  if (method == Method::Clblast) return "clblast";
  return join({"cl_", kMethods[static_cast<int>(method)], "_", tile.pixels, "x", tile.channels,
               kInstructions[static_cast<int>(multiply_by)], reads_image ? "_image" : "",
               kLoads[static_cast<int>(loads)]});
}

// CLBlast is in the table only where a tuning file names it, so that no other app ever loads the library.
template <>
KernelTable<FusedPlan> kernel_table(Device& any_device) {
  OpenCLDevice& device = as_opencl(any_device);
  const bool wants_clblast = device.tuning().names_candidate("clblast");
  KernelTable<FusedPlan> table;
  for (const VariantCandidate& candidate :
       wants_clblast ? candidates_with_clblast(device) : candidates_of(device.capabilities())) {
    table.push_back(
        {candidate.variant.name(),
         [&device, candidate](const FusedPlan& plan) { return accepts(device, candidate.variant, plan.convolution); },
         [&device, candidate](const FusedPlan& plan) { return cost(device, candidate, plan); },
         [&device, candidate](const FusedPlan& plan, const std::string& /*name*/) {
           return make({device, plan, candidate.variant, choice_of(device, candidate.variant, plan).work_group});
         },
         packing_of(candidate.variant)});
  }
  return table;
}

template <>
KernelTable<ConvolutionPlan> kernel_table(Device& device) {
  KernelTable<ConvolutionPlan> table;
  for (const Candidate<FusedPlan>& candidate : cached_table(device, kernel_table<FusedPlan>)) {
    table.push_back(
        {candidate.name,
         [&candidate](const ConvolutionPlan& plan) { return !plan.is_fused() && candidate.accepts({plan}); },
         [&candidate](const ConvolutionPlan& plan) { return candidate.cost({plan}); },
         [&candidate](const ConvolutionPlan& plan, const std::string& name) { return candidate.make({plan}, name); },
         candidate.packing});
  }
  return table;
}

std::vector<Choice> candidate_choices(Device& any_device, const FusedPlan& plan) {
  OpenCLDevice& device = as_opencl(any_device);
  std::vector<VariantCandidate> candidates = candidates_with_clblast(device);
  const auto refuses = [&](const VariantCandidate& candidate) {
    return !accepts(device, candidate.variant, plan.convolution);
  };
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), refuses), candidates.end());
  std::stable_sort(candidates.begin(), candidates.end(), [&](const VariantCandidate& a, const VariantCandidate& b) {
    return cost(device, a, plan) < cost(device, b, plan);
  });
  std::vector<Choice> choices;
  choices.reserve(candidates.size());
  for (const VariantCandidate& candidate : candidates) choices.push_back(choice_of(device, candidate.variant, plan));
  return choices;
}

std::vector<Choice> work_group_choices(Device& device, const FusedPlan& plan, const Choice& choice) {
  constexpr WorkGroup kShapes[] = {{4, 16}, {16, 4}, {8, 8},  {4, 4},   {1, 16},
                                   {64, 1}, {8, 16}, {2, 32}, {16, 16}, {1, 64}};
  const Variant variant = variant_named(candidates_with_clblast(as_opencl(device)), choice.candidate);
  if (variant.method == Method::Clblast || variant.is_cooperative()) return {};
  const Grid grid = grid_of(variant, plan.convolution);
  return with_other_work_groups(choice, kShapes, grid);
}

Result<KernelPointer> make_choice(Device& device, const FusedPlan& plan, const Choice& choice) {
  return make({as_opencl(device), plan, variant_named(candidates_with_clblast(as_opencl(device)), choice.candidate),
               choice.work_group});
}

std::string tuning_with(Device& device, const std::vector<std::pair<std::string, Choice>>& choices) {
  Tuning tuning = as_opencl(device).tuning();
  for (const auto& [layer, choice] : choices) tuning.set(as_opencl(device).capabilities().name, layer, choice);
  return tuning.text();
}

}  // namespace trefoil::opencl
