// Binary arithmetic, maps, copies and fills. map.cl imports Map.
#include "backend/tables.h"
#include "opencl/candidates.h"
#include "opencl/epilogue.h"

namespace trefoil::opencl {
namespace {

constexpr std::int32_t kBytesPerMove = sizeof(cl_uchar16);

struct Map {
  explicit Map(const MapPlan& plan)
      : method(static_cast<cl_int>(plan.method)),
        function(static_cast<cl_int>(plan.function)),
        slope(plan.slope),
        intercept(plan.intercept),
        input_scale(plan.input.scale),
        input_zero_point(plan.input.zero_point),
        output_scale(plan.output.scale),
        factor(plan.factor),
        negative_factor(plan.negative_factor),
        table_shift(plan.table_shift),
        ties_to_even(plan.ties_to_even ? 1 : 0),
        stage(plan.stage) {}

  cl_int method;
  cl_int function;
  cl_float slope;
  cl_float intercept;
  cl_float input_scale;
  cl_int input_zero_point;
  cl_float output_scale;
  Multiplier factor;
  Multiplier negative_factor;
  cl_int table_shift;
  cl_int ties_to_even;
  OutputStage stage;
};

std::int32_t items_for(const Loop& loop) { return lane_items(loop.rows(), loop.inner().extent); }

// The unbroken runs of bytes that a copy or a fill consists of: whole rows where it can, else single elements.
struct Runs {
  Runs(const Loop& elements, std::int32_t element_bytes) : bytes(element_bytes) {
    int rank = elements.rank();
    if (elements.inner().strides[0] == 1 && elements.inner().strides[1] == 1) bytes *= elements.axis(--rank).extent;
    for (int level = 0; level < rank; ++level) {
      const Loop::Axis& axis = elements.axis(level);
      loop.append(axis.extent, {axis.strides[0] * element_bytes, axis.strides[1] * element_bytes});
    }
  }

  Loop loop;
  std::int32_t bytes;
};

cl_uchar16 repeated(std::uint64_t element, std::int32_t element_bytes) {
  cl_uchar16 pattern{};
  for (int i = 0; i < kBytesPerMove; ++i) pattern.s[i] = static_cast<cl_uchar>(element >> (i % element_bytes * 8));
  return pattern;
}

Result<KernelPointer> make_binary(OpenCLDevice& device, const BinaryPlan& plan, const std::string& name) {
  TREFOIL_LET(launch, Launch::make(device, typed(sources::binary, plan.type), "binary", items_for(plan.loop),
                                   Nest(plan.loop), Binary(plan)));
  return single_launch(name, std::move(launch), 0, 1, 2);
}

Result<KernelPointer> make_move(OpenCLDevice& device, const MapPlan& plan, const std::string& name) {
  const auto size = static_cast<std::int32_t>(element_size(plan.output.type));
  const Runs runs(plan.loop, size);
  const std::int32_t items = runs.loop.count() * divide_up(runs.bytes, kBytesPerMove);
  TREFOIL_LET(launch, Launch::make(device, {&sources::move}, "move", items, Nest(runs.loop), runs.bytes,
                                   plan.input_offset * size, plan.output_offset * size,
                                   cl_int{plan.method == MapPlan::Method::Fill}, repeated(plan.fill, size)));
  return single_launch(name, std::move(launch), plan.source);
}

Result<KernelPointer> make_map(OpenCLDevice& device, const MapPlan& plan, const std::string& name) {
  ProgramSource program = typed(sources::map, plan.input.type, plan.output.type);
  if (plan.method == MapPlan::Method::Real && plan.function > Activation::Kind::HardSwish) {
    program.options += " -DRARE_CURVE";
  }
  const Work work = Work(items_for(plan.loop)).taking(kStepsPerFunction);
  TREFOIL_LET(launch, Launch::make(device, program, "map", work, Nest(plan.loop), plan.input_offset, plan.output_offset,
                                   Map(plan), make_table(plan)));
  return single_launch(name, std::move(launch), plan.source);
}

bool only_moves(const MapPlan& plan) {
  return plan.method == MapPlan::Method::Copy || plan.method == MapPlan::Method::Fill;
}

bool computes(const MapPlan& plan) { return !only_moves(plan); }

}  // namespace

template <>
KernelTable<BinaryPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_binary", accepts_any, make_binary)};
}

template <>
KernelTable<MapPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_move", only_moves, make_move), candidate(device, "cl_map", computes, make_map)};
}

}  // namespace trefoil::opencl
