// Every kernel in cl_kernels/ takes its arguments in one order: the number of work-items, in one dimension or two, the
// constants of its layer, and then its tensors.
#pragma once

#include <tuple>
#include <type_traits>
#include <vector>

#include "backend/kernel.h"
#include "core/error.h"
#include "opencl/opencl_device.h"
#include "opencl/programs.h"
#include "ops/plans.h"

namespace trefoil::opencl {

/// The elements of a row that one work-item computes.
inline constexpr std::int32_t kLanes = 4;
/// Where a kernel has a choice.
inline constexpr std::int32_t kMostLanes = 16;

/// The work-items for rows that are cut into lanes.
inline std::int32_t lane_items(std::int32_t rows, std::int32_t row_length) {
  return rows * divide_up(row_length, kLanes);
}

/// The program for tensors of these types. No shape is built in, so layers of all sizes share it.
ProgramSource typed(const Source& source, DataType input, DataType output);
inline ProgramSource typed(const Source& source, DataType type) { return typed(source, type, type); }
/// The program for plain numbers of one type, with `more` build options.
ProgramSource on_numbers(const Source& source, DataType stored, const std::string& more = "");

/// A Loop as cl_kernels/common/loop.cl takes it, with the innermost level first.
struct Nest {
  explicit Nest(const Loop& loop);

  std::int32_t rank;
  Loop::Axis levels[kMaxRank];
};

static_assert(sizeof(Loop::Axis) == 16 && kMaxRank == 8, "cl_kernels/common/loop.cl must change too");

/// Work-items over vectors of channels, by tiles of pixels.
struct Grid {
  std::int32_t x;
  std::int32_t y;
};

WorkGroup default_work_group(Family family, Grid grid);
/// A tuner's choice with each of these work-groups, but for its own and those that the grid would leave mostly idle.
std::vector<Choice> with_other_work_groups(const Choice& choice, Span<const WorkGroup> shapes, Grid grid);

/// A GPU's driver stops a job that takes seconds, so work is counted in steps. A step is one turn of a simple inner
/// loop: a load or two, and up to 16 multiply-adds. A work-item has at most this many, even if it runs all alone.
inline constexpr std::uint64_t kMostItemSteps = 1 << 20;
/// What a root, a power or the like counts as.
inline constexpr std::uint64_t kStepsPerFunction = 32;

struct Work {
  /// A work-group is a whole number of warps on every GPU, and small enough that small layers reach several cores.
  Work(std::int32_t items) : grid{items, 1}, group{64, 1}, dimensions(1) {}
  Work(Grid grid, WorkGroup group) : grid(grid), group(group), dimensions(2) {}

  /// For a kernel with loops: the steps that each work-item takes in them.
  Work& taking(std::uint64_t steps) {
    loop_steps = steps;
    return *this;
  }
  /// Runs all the work-items so many times, one pass after the other. `get_global_id(2)` is the number of the pass.
  Work& in_passes(std::int32_t count) {
    passes = count;
    return *this;
  }
  /// For a kernel whose work-items rely on the shape of their group. It is Unsupported where that is not allowed.
  Work& in_exact_groups() {
    needs_exact_group = true;
    return *this;
  }
  /// Unsupported if a work-item has too many steps.
  Status check() const;

  Grid grid;
  WorkGroup group;
  std::size_t dimensions;
  std::uint64_t loop_steps = 0;
  std::int32_t passes = 1;
  bool needs_exact_group = false;
};

/// A compiled kernel that has its constants, and lacks only tensors. It may run as several commands, so a kernel finds
/// its place with `get_global_id`, never with `get_group_id`.
class Launch {
 public:
  /// A std::vector among the constants is a table, and gets a buffer. The others are passed by value.
  template <class... Constants>
  static Result<Launch> make(OpenCLDevice& device, const ProgramSource& program, const char* entry, const Work& work,
                             const Constants&... constants) {
    return make_from_list(device, program, entry, work, {Constant(constants)...});
  }

  Status enqueue(const Arguments& call, std::initializer_list<Address> tensors) const {
    return device_->enqueue(kernel_.get(), constant_count_, tensors, range_, call.use);
  }

 private:
  struct Constant {
    template <class T>
    explicit Constant(const T& value) : data(&value), bytes(sizeof value) {
      static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % 4 == 0, "kernels take no bool and no small enum");
    }
    template <class T>
    explicit Constant(const std::vector<T>& table)
        : data(table.data()), bytes(table.size() * sizeof(T)), is_table(true) {}

    const void* data;
    std::size_t bytes;
    bool is_table = false;
  };

  static Result<Launch> make_from_list(OpenCLDevice& device, const ProgramSource& program, const char* entry,
                                       const Work& work, std::initializer_list<Constant> constants);
  Launch(OpenCLDevice& device, Owned<cl_kernel> kernel, const char* entry, const Work& work);

  Status check_group(const Work& work) const;
  Status pass_bytes(const void* value, std::size_t bytes);
  Status pass_table(const void* entries, std::size_t bytes);

  OpenCLDevice* device_;
  Owned<cl_kernel> kernel_;
  Range range_;
  cl_uint constant_count_ = 0;
  std::vector<Memory> tables_;
};

/// A Kernel that is one launch, on the listed inputs and then the output.
template <class... Index>
Result<KernelPointer> single_launch(const std::string& name, Launch launch, Index... inputs) {
  class SingleLaunch final : public Kernel {
   public:
    SingleLaunch(const std::string& name, Launch launch, Index... inputs)
        : Kernel(name), launch_(std::move(launch)), inputs_(inputs...) {}

    Status run(const Arguments& arguments) const override {
      const auto enqueue = [&](Index... index) {
        return launch_.enqueue(arguments, {arguments.input(index)..., arguments.output(0)});
      };
      return std::apply(enqueue, inputs_);
    }

   private:
    Launch launch_;
    std::tuple<Index...> inputs_;
  };
  return new_kernel<SingleLaunch>(name, std::move(launch), inputs...);
}

}  // namespace trefoil::opencl
