// Pooling for large windows and few channels, in a time that grows only with the logarithm of the window.
//
// A maximum or a sum over a rectangle is separable: one pass reduces down the columns, and another along the rows.
// Each pass doubles its windows, since two neighbouring windows of n pixels make one of 2n. That is an element-wise
// operation between a line and a shifted copy of it, so it fills whole vectors even with one channel. Unlike a running
// sum it never subtracts, and so a NaN or a huge number stays within its own windows.
#include <cmath>
#include <cstring>

#include "cpu/pool.h"
#include "cpu/windows.h"

namespace trefoil::cpu {
namespace {

/// The bits of a float, or an int32.
using WideBits = std::uint32_t;

template <class Function>
void transform_reals(WideBits* values, size_t count, Function function) {
  for (size_t i = 0; i < count; ++i) {
    float real = 0;
    std::memcpy(&real, values + i, sizeof real);
    real = function(real);
    std::memcpy(values + i, &real, sizeof real);
  }
}

// Slides a window along the middle axis of {outer, axis, inner}, in tiles that suit the first-level cache.
struct PoolPass {
  static constexpr size_t kTileColumns = 64;
  static constexpr std::int32_t kTileElements = 4096;

  PoolPass(size_t outer, const WindowAxis& axis, size_t inner)
      : axis(axis),
        outer(outer),
        inner(inner),
        columns(std::min(inner, kTileColumns)),
        taps(std::min(axis.size, axis.input)),
        tile_outputs(std::clamp(std::max(kTileElements / static_cast<std::int32_t>(columns), 2 * taps) / axis.stride, 1,
                                axis.output)) {}

  // All windows are given `taps` pixels: one that the image cuts short reaches out into neutral values.
  std::int32_t start(std::int32_t position) const {
    const ClippedWindow window(axis, position);
    return window.first > 0 ? window.first : window.count - taps;
  }
  size_t strips() const { return divide_up(inner, columns); }
  size_t tiles_along_axis() const { return divide_up(axis.output, tile_outputs); }
  size_t tiles() const { return outer * tiles_along_axis() * strips(); }
  std::uint64_t tile_elements() const {
    const std::uint64_t reach = std::min((tile_outputs - 1) * axis.stride, start(axis.output - 1) - start(0)) + taps;
    // Windows longer than the axis may all start at one pixel, and so outnumber the pixels.
    return std::max<std::uint64_t>(reach, tile_outputs) * columns;
  }
  double tile_cycles(size_t lanes) const {
    const double sweeps = 4 + 1.5 * std::log2(taps);
    return 200 + 2 * sweeps * static_cast<double>(tile_elements()) / static_cast<double>(lanes) + 4.0 * tile_outputs;
  }

  WindowAxis axis;
  size_t outer;
  size_t inner;
  size_t columns;
  std::int32_t taps;
  std::int32_t tile_outputs;
};

struct PoolPasses {
  explicit PoolPasses(const PoolPlan& plan)
      : down(plan.batch, plan.y, static_cast<size_t>(plan.x.input) * plan.channels),
        across(static_cast<size_t>(plan.batch) * plan.y.output, plan.x, plan.channels) {}

  std::uint64_t between_bytes() const { return std::uint64_t{sizeof(WideBits)} * across.outer * down.inner; }
  std::uint64_t tile_bytes() const {
    return sizeof(WideBits) * (std::max(down.tile_elements(), across.tile_elements()) + simd::kWideSlack);
  }

  PoolPass down;
  PoolPass across;
};

class SeparablePool final : public Kernel {
 public:
  SeparablePool(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels,
                const PoolPlan& plan)
      : Kernel(name),
        device_(device),
        kernels_(kernels),
        plan_(plan),
        passes_(plan),
        size_(element_size(plan.type)),
        between_(layout_.add(passes_.between_bytes())),
        pixels_(layout_, device, passes_.tile_bytes()),
        windows_(layout_, device, passes_.tile_bytes()) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    for (const PoolPass* pass : {&passes_.down, &passes_.across}) {
      device_.for_ranges(pass->tiles(), pass->tile_cycles(kernels_.lanes),
                         [&](size_t first, size_t last, size_t worker) {
                           for (size_t index = first; index < last; ++index) run_tile(arguments, *pass, index, worker);
                         });
    }
    return {};
  }

 private:
  using Kind = op::Pooling::Kind;

  struct Tile {
    Tile(const PoolPass& pass, size_t index)
        : outer(index / pass.strips() / pass.tiles_along_axis()),
          column(index % pass.strips() * pass.columns),
          columns(std::min(pass.columns, pass.inner - column)),
          is_contiguous(columns == pass.inner),
          first(static_cast<std::int32_t>(index / pass.strips() % pass.tiles_along_axis()) * pass.tile_outputs),
          last(std::min(first + pass.tile_outputs, pass.axis.output)),
          begin(pass.start(first)),
          end(pass.start(last - 1) + pass.taps) {}

    size_t outer;
    size_t column;
    size_t columns;
    bool is_contiguous;
    std::int32_t first;  ///< of its outputs
    std::int32_t last;
    std::int32_t begin;  ///< of its inputs, with the neutral ones
    std::int32_t end;
  };

  void run_tile(const Arguments& arguments, const PoolPass& pass, size_t index, size_t worker) const {
    const Tile tile(pass, index);
    auto* pixels = pixels_.of<WideBits>(arguments, worker);
    load(arguments, pass, tile, pixels);
    WideBits* windows = reduce(pass, tile, pixels, windows_.of<WideBits>(arguments, worker));
    // Keeps only the windows that are outputs.
    if (pass.axis.stride > 1 || pass.axis.size > pass.taps) {
      WideBits* const kept = windows == pixels ? windows_.of<WideBits>(arguments, worker) : pixels;
      WideBits* to = kept;
      for (std::int32_t position = tile.first; position < tile.last; ++position) {
        const WideBits* from = windows + (pass.start(position) - tile.begin) * tile.columns;
        for (size_t column = 0; column < tile.columns; ++column) *to++ = from[column];
      }
      windows = kept;
    }
    store(arguments, pass, tile, windows);
  }

  void load(const Arguments& arguments, const PoolPass& pass, const Tile& tile, WideBits* pixels) const {
    constexpr WideBits kMinusInfinity = 0xFF800000;  // As an int32 too, it is below every stored value.
    const WideBits neutral = plan_.kind == Kind::Max ? kMinusInfinity : 0;
    const std::int32_t top = std::max(tile.begin, 0);
    const std::int32_t bottom = std::min(tile.end, pass.axis.input);
    const std::int32_t step = tile.is_contiguous ? bottom - top : 1;
    const size_t count = step * tile.columns;
    WideBits* to = std::fill_n(pixels, (top - tile.begin) * tile.columns, neutral);
    for (std::int32_t position = top; position < bottom; position += step, to += count) {
      const size_t at = (tile.outer * pass.axis.input + position) * pass.inner + tile.column;
      if (&pass == &passes_.across) {
        std::copy_n((arguments.temporary + between_).as<WideBits>() + at, count, to);
        continue;
      }
      kernels_.sum_columns(arguments.input(0).as() + at * size_, /*rows=*/1, 0, count, to);
      if (plan_.kind == Kind::L2) transform_reals(to, count, [](float x) { return x * x; });
    }
    std::fill_n(to, (tile.end - bottom) * tile.columns, neutral);
  }

  // Gives the window that starts at each pixel. Its length is built up from the leading bits of `taps`.
  WideBits* reduce(const PoolPass& pass, const Tile& tile, WideBits* pixels, WideBits* windows) const {
    const auto combine = plan_.kind == Kind::Max ? kernels_.max_wide : kernels_.add_wide;
    const size_t elements = (tile.end - tile.begin) * tile.columns;
    WideBits* shorter = pixels;
    for (int bit = 30 - __builtin_clz(pass.taps); bit >= 0; --bit, shorter = windows) {
      const size_t half = (pass.taps >> (bit + 1)) * tile.columns;
      combine(shorter, shorter + half, windows, elements + tile.columns - 2 * half);
      if ((pass.taps >> bit & 1) != 0) combine(windows, pixels + 2 * half, windows, elements - 2 * half);
    }
    return shorter;
  }

  void store(const Arguments& arguments, const PoolPass& pass, const Tile& tile, WideBits* windows) const {
    const Interior interior(pass.axis);
    const std::int32_t height = ClippedWindow(plan_.y, static_cast<std::int32_t>(tile.outer % plan_.y.output)).count;
    for (std::int32_t position = tile.first; position < tile.last;) {
      // The windows of the interior have one divisor.
      const bool is_run = tile.is_contiguous && interior.contains(position);
      const std::int32_t step = is_run ? std::min(interior.last, tile.last) - position : 1;
      const size_t count = step * tile.columns;
      const size_t at = (tile.outer * pass.axis.output + position) * pass.inner + tile.column;
      if (&pass == &passes_.down) {
        std::copy_n(windows, count, (arguments.temporary + between_).as<WideBits>() + at);
      } else {
        const std::int32_t area = height * ClippedWindow(pass.axis, position).count;
        if (plan_.kind == Kind::L2) {
          transform_reals(windows, count, [area](float sum) { return std::sqrt(sum / static_cast<float>(area)); });
        }
        kernels_.divide_wide(windows, plan_.kind == Kind::Average ? area : 1, plan_.stage,
                             arguments.output(0).as() + at * size_, count);
      }
      windows += count;
      position += step;
    }
  }

  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  PoolPlan plan_;
  PoolPasses passes_;
  size_t size_;
  WorkspaceLayout layout_;
  size_t between_;  ///< where the first pass leaves its results for the second
  Scratch pixels_;
  Scratch windows_;
};

}  // namespace

Candidate<PoolPlan> separable_pool_candidate(const CpuDevice& device, const simd::TypeKernels& kernels) {
  return {join({kernels.name, "_", short_name(kernels.type), "_separable_pool"}),
          [&](const PoolPlan& plan) {
            const PoolPasses passes(plan);
            // The other kernels need no workspace, so this one leaves room in the arena for the tensors.
            return plan.type == kernels.type &&
                   passes.between_bytes() + 2 * passes.tile_bytes() * device.workers() < kTooLarge / 2;
          },
          [&](const PoolPlan& plan) {
            const auto [down, across] = PoolPasses(plan);
            return static_cast<double>(down.tiles()) * down.tile_cycles(kernels.lanes) +
                   static_cast<double>(across.tiles()) * across.tile_cycles(kernels.lanes);
          },
          [&](const PoolPlan& plan, const std::string& name) {
            return new_kernel<SeparablePool>(name, device, kernels, plan);
          }};
}

}  // namespace trefoil::cpu
