#include "opencl/launch.h"

#include <algorithm>

namespace trefoil::opencl {

ProgramSource typed(const Source& source, DataType input, DataType output) {
  return {&source, join({"-DINPUT=", input, " -DOUTPUT=", output})};
}

Nest::Nest(const Loop& loop) : rank(loop.rank()) {
  for (int level = 0; level < rank; ++level) levels[level] = loop.axis(rank - 1 - level);
}

WorkGroup default_work_group(Family family, Grid grid) {
  // One shape for all layers, because CPU drivers compile a kernel anew for each. Its items share their weights.
  if (family == Family::Cpu) return {1, 16};

  // A warp reads whole cache lines of weights, and few enough pixels that they stay cached. Where the grid would leave
  // more than an eighth of the items idle, the group grows the other way.
  const std::size_t size = family == Family::Adreno || family == Family::OtherGpu ? 128 : 64;
  const auto fitted = [](std::size_t wanted, std::size_t items) {
    while (wanted > 1 && 8 * (round_up(items, wanted) - items) > items) wanted /= 2;
    return wanted;
  };
  const std::size_t x = fitted(family == Family::Bifrost ? 4 : family == Family::OtherGpu ? 16 : 8, grid.x);
  const std::size_t y = fitted(size / x, grid.y);
  return {std::max(x, fitted(size / y, grid.x)), y};
}

std::vector<Choice> with_other_work_groups(const Choice& choice, Span<const WorkGroup> shapes, Grid grid) {
  const auto is_mostly_idle = [](std::size_t size, std::size_t items) { return size >= 2 * items; };
  std::vector<Choice> choices;
  for (const auto& [x, y] : shapes) {
    if (x == choice.work_group.x && y == choice.work_group.y) continue;
    if (!is_mostly_idle(x, grid.x) && !is_mostly_idle(y, grid.y)) choices.push_back({choice.candidate, {x, y}});
  }
  return choices;
}

Status Work::check() const {
  if (loop_steps <= kMostItemSteps) return {};
  return unsupported("a work-item could outlast the GPU's time limit", "it would take ", loop_steps,
                     " steps; the limit is ", kMostItemSteps);
}

Result<Launch> Launch::make_from_list(OpenCLDevice& device, const ProgramSource& program, const char* entry,
                                      const Work& work, std::initializer_list<Constant> constants) {
  TREFOIL_TRY(work.check());
  TREFOIL_LET(kernel, device.create_kernel(program, entry));
  Launch launch(device, std::move(kernel), entry, work);
  TREFOIL_TRY(launch.check_group(work));
  TREFOIL_TRY(within(entry, launch.pass_bytes(&work.grid, work.dimensions * sizeof(cl_uint))));
  for (const auto& [data, bytes, is_table] : constants) {
    TREFOIL_TRY(within(entry, is_table ? launch.pass_table(data, bytes) : launch.pass_bytes(data, bytes)));
  }
  return launch;
}

// OpenCL 1.2 runs only whole work-groups. The items that fill up the last ones return at once.
Launch::Launch(OpenCLDevice& device, Owned<cl_kernel> kernel, const char* entry, const Work& work)
    : device_(&device), kernel_(std::move(kernel)) {
  // For finding its place, and for storing its result.
  constexpr std::uint64_t kStepsOutsideLoops = 4;
  // A work-group runs on one core, and cannot be split between commands.
  constexpr std::uint64_t kMostGroupSteps = 64 * kMostItemSteps;
  auto [x, y] = device.allowed(kernel_.get(), work.group);
  while (work.loop_steps * x * y > kMostGroupSteps) (x > y ? x : y) /= 2;
  range_ = {{round_up<std::size_t>(work.grid.x, x), round_up<std::size_t>(work.grid.y, y)},
            {x, y},
            kStepsOutsideLoops + work.loop_steps,
            static_cast<std::size_t>(work.passes),
            entry};
}

Status Launch::check_group(const Work& work) const {
  const auto [x, y] = range_.local;
  if (!work.needs_exact_group || (x == work.group.x && y == work.group.y)) return {};
  return unsupported("the kernel's work-group is too large", "it needs ", work.group.x, " x ", work.group.y,
                     " items, and may have ", x, " x ", y);
}

Status Launch::pass_bytes(const void* value, std::size_t bytes) {
  return check(device_->driver().clSetKernelArg(kernel_.get(), constant_count_++, bytes, value), "clSetKernelArg");
}

Status Launch::pass_table(const void* entries, std::size_t bytes) {
  cl_mem buffer = nullptr;
  if (bytes > 0) {
    TREFOIL_LET(table, device_->constant(entries, bytes));
    buffer = static_cast<cl_mem>(table.base.get());
    tables_.push_back(std::move(table));
  }
  return pass_bytes(&buffer, sizeof(cl_mem));
}

}  // namespace trefoil::opencl
