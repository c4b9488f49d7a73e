// Convolution from planes to planes (NCHW), with neighbouring pixels along the lanes of a vector.
//
// The other kernels put channels along the lanes. If a layer has few channels in a group, most of those lanes are
// empty, and if it is shallow, transposing a planar image costs more than convolving it. Neither matters here.
//
// The output is cut into blocks of pixels. What a block reads of each input plane is first *staged*: copied with its
// padding written out, and with a stride of s dealt into s planes along that axis, as in a polyphase filter.
//
//     a row with stride 2      staged
//     0 a b c d e f 0     ->   0 b d f      taps 0 and 2 read this plane, at offsets 0 and 1
//                              a c e 0      tap 1 reads this one
//
// Whatever the geometry, each weight then multiplies consecutive elements at a fixed offset from the output pixel's
// place. The micro-kernel gets the table of those offsets.
//
// A transposed convolution is an ordinary one for each phase of its stride. All the phases read the same staged block,
// and write to a buffer from which their pixels are interleaved.
#include "cpu/planar_convolution.h"

#include <cmath>
#include <cstdlib>
#include <utility>

#include "cpu/convolution.h"
#include "cpu/cpu.h"
#include "cpu/spans.h"
#include "cpu/weighted_kernel.h"

namespace trefoil::cpu {
namespace {

using simd::kPlanarChannels;

/// One axis of the layer as an ordinary convolution, which for a transposed layer gives a pixel of every phase at each
/// position.
struct PlanarAxis {
  PlanarAxis(const WindowAxis& axis, bool is_transposed) : layer(axis), window(axis) {
    if (is_transposed) {
      // Output pixel p is in phase (p + padding) % stride, at position (p + padding) / stride.
      phases = axis.stride;
      cropped = axis.padding % axis.stride;
      window.size = divide_up(axis.size, axis.stride);
      window.stride = 1;
      window.padding = window.size - 1 - axis.padding / axis.stride;
      window.output = divide_up(axis.output + cropped, axis.stride);
    }
    const std::int32_t last_tap = (window.size - 1) * window.dilation;
    planes = std::min(window.stride, last_tap + 1);
    halo = last_tap / window.stride;
    is_mirrored = is_transposed;
  }

  /// How far into the window a tap of the filter reads.
  std::int32_t distance(std::int32_t tap) const {
    return is_mirrored ? window.size - 1 - tap / phases : tap * window.dilation;
  }

  /// The first position of a block. Blocks are nearly equal, and all but the last are whole `unit`s.
  std::int32_t start(size_t block) const {
    if (block == static_cast<size_t>(blocks)) return window.output;
    return static_cast<std::int32_t>(std::uint64_t{block} * (window.output / unit) / blocks) * unit;
  }

  void cut(std::int32_t wanted, std::int32_t lanes) {
    unit = lanes;
    const std::int32_t units = window.output / unit;
    blocks = std::clamp(window.output / std::max(wanted, 1), 1, units);
    longest = divide_up(units, blocks) * unit + window.output % unit;
  }

  std::int32_t staged() const { return longest + halo; }

  /// A staged line has `before` zeros, and then `count` input pixels from `source` on, a stride apart.
  struct Line {
    size_t before;
    size_t count;
    size_t after;
    size_t source;
  };
  Line line(std::int32_t position, std::int32_t positions, std::int32_t plane) const {
    const std::int32_t length = positions + halo;
    const std::int32_t first = position * window.stride + plane - window.padding;
    const auto steps_to = [&](std::int32_t pixel) {
      return static_cast<size_t>(std::min(divide_up(std::max(pixel - first, 0), window.stride), length));
    };
    const size_t before = steps_to(0), end = steps_to(window.input);
    return {before, end - before, length - end, end > before ? first + before * window.stride : 0};
  }

  WindowAxis layer;
  WindowAxis window;
  bool is_mirrored;
  std::int32_t phases = 1;
  std::int32_t cropped = 0;
  std::int32_t planes;  ///< that the stride deals the input into
  std::int32_t halo;    ///< how many more staged pixels a block has than positions
  std::int32_t unit = 1;
  std::int32_t blocks = 1;
  std::int32_t longest = 0;
};

/// A 1x1 window on every pixel does not care where the rows end.
ConvolutionPlan with_rows_joined(ConvolutionPlan plan) {
  if (plan.is_pointwise()) {
    plan.x.input = plan.x.output *= plan.y.output;
    plan.y = {};
  }
  return plan;
}

/// How a layer is cut into blocks, and what that costs.
struct PlanarBlocks {
  PlanarBlocks(const simd::PlanarKernel& micro_kernel, const ConvolutionPlan& layer)
      : kernel(micro_kernel), plan(with_rows_joined(layer)), y(plan.y, plan.transposed), x(plan.x, plan.transposed) {
    if (!has_whole_vectors()) return;
    // A block's input should stay in L1, but it must be large enough to fill tiles and to outweigh its halo.
    constexpr double kStagedElements = 5000, kLeastPixels = 200, kMostPixels = 2048;
    const double most = std::min(kStagedElements / planes(), kMostPixels / x.phases / y.phases);
    const auto pixels = static_cast<std::int32_t>(std::max(most, kLeastPixels));
    const std::int32_t least_rows = std::min(2 * y.halo + 1, y.window.output);
    x.cut(std::max({pixels / least_rows, 4 * x.halo, static_cast<std::int32_t>(kLeastPixels)}),
          static_cast<std::int32_t>(kernel.lanes));
    y.cut(std::max(pixels / x.longest, least_rows), 1);
  }

  /// Whether all phases read the same pixels, so that one tile can hold several.
  bool has_like_phases() const { return plan.y.size % y.phases == 0 && plan.x.size % x.phases == 0; }
  /// Whether the rows of a block lie end to end, staged and in the output, so that a vector may run from one to the
  /// next.
  bool has_joined_rows() const { return x.halo == 0 && x.blocks == 1; }
  /// A 1x1 window needs no staged copy, and makes one only if many tiles will read it.
  bool reads_in_place() const {
    constexpr double kMostPlanes = 3 * kPlanarChannels;
    return y.window.is_pointwise() && x.window.is_pointwise() && (has_joined_rows() || y.window.output == 1) &&
           1.0 * plan.group_outputs * y.phases * x.phases <= kMostPlanes;
  }
  bool has_whole_vectors() const { return static_cast<size_t>(x.window.output) >= kernel.lanes; }
  double planes() const { return 1.0 * plan.group_inputs * y.planes * x.planes; }
  double staged_elements() const { return planes() * y.staged() * x.staged(); }
  double count() const { return 1.0 * plan.batch * plan.groups * y.blocks * x.blocks; }

  bool is_accepted() const {
    // These bounds keep every offset well inside 32 bits.
    constexpr double kMostStaged = 1 << 20, kMostDepth = 1 << 14, kMostPhases = 64;
    return plan.input.type == DataType::F32 && plan.weight_type == DataType::F32 && !plan.is_fused() &&
           has_whole_vectors() && y.layer.padding >= 0 && x.layer.padding >= 0 && staged_elements() <= kMostStaged &&
           1.0 * plan.taps() * plan.group_inputs <= kMostDepth && 1.0 * y.phases * x.phases <= kMostPhases;
  }

  double cycles() const {
    const auto lanes = static_cast<double>(kernel.lanes);
    const double row = x.window.output / lanes;
    const double vectors = (has_joined_rows() ? row : std::ceil(row)) * y.window.output * plan.batch * plan.groups;
    // A tile of few channels waits for its loads, most of which straddle two cache lines. It counts as so many.
    constexpr double kChannelsPaidFor[kPlanarChannels] = {0, 1.9, 2.8, 3.1};
    const std::int32_t joined = has_like_phases() ? y.phases * x.phases : 1;
    const std::int64_t planes_out = std::int64_t{plan.group_outputs} * joined, rest = planes_out % kPlanarChannels;
    const double channels = (static_cast<double>(planes_out - rest) + kChannelsPaidFor[rest]) / joined;
    const double products = channels * plan.taps() * plan.group_inputs * lanes / kernel.macs_per_cycle;
    const double each_store = x.phases > 2 ? lanes : plan.transposed ? 4 : 2;
    const double each_staged = x.window.stride > 2 ? 1 : (1.0 + x.window.stride) / lanes;
    const double staging = 200 + planes() * (20 + y.staged() * (4 + x.staged() * each_staged));
    // Each doubling of a block beyond the first-level cache slows everything a little.
    constexpr double kElementsInL1 = 6000;
    const double waiting = 1 + 0.08 * std::max(std::ilogb(staged_elements() / kElementsInL1), 0);
    return waiting * (vectors * (products + each_store * plan.group_outputs * y.phases * x.phases) +
                      count() * (reads_in_place() ? staging / 2 : staging));
  }

  const simd::PlanarKernel& kernel;
  ConvolutionPlan plan;
  PlanarAxis y;
  PlanarAxis x;
};

class PlanarConvolution final : public WeightedKernel {
 public:
  PlanarConvolution(const std::string& name, const CpuDevice& device, const PlanarBlocks& blocks)
      : WeightedKernel(name, device, blocks.plan),
        kernel_(blocks.kernel),
        y_(blocks.y),
        x_(blocks.x),
        phases_(static_cast<size_t>(y_.phases) * x_.phases),
        has_like_phases_(blocks.has_like_phases()),
        block_cycles_(blocks.cycles() / blocks.count()),
        has_joined_rows_(blocks.has_joined_rows()),
        reads_in_place_(blocks.reads_in_place()),
        row_stride_(round_up<size_t>(x_.staged(), has_joined_rows_ ? 1 : kernel_.lanes)),
        plane_stride_(reads_in_place_ ? static_cast<size_t>(plan_.y.input) * plan_.x.input
                                      : spread(y_.staged() * row_stride_)),
        bundles_(divide_up<size_t>(plan_.group_outputs, kPlanarChannels)),
        buffer_stride_(spread(y_.longest * row_stride_)) {
    for (std::int32_t phase = 0; phase < y_.phases * x_.phases; ++phase)
      add_phase(phase / x_.phases, phase % x_.phases);
    phase_starts_.push_back(offsets_.size());
    bundle_elements_ = (offsets_.size() + phases_) * kPlanarChannels;
    packed_bytes_ = aligned_size(std::uint64_t{sizeof(float)} * plan_.groups * bundles_ * bundle_elements_);
    const auto planes = static_cast<std::uint64_t>(reads_in_place_ ? 0 : blocks.planes());
    staged_ = {layout_, device, sizeof(float) * (planes * plane_stride_ + kernel_.lanes)};
    places_ = {layout_, device, sizeof(simd::PlanarPlace) * (buffer_stride_ / kernel_.lanes + simd::kPlanarSlack)};
    buffer_ = {layout_, device, plan_.transposed ? sizeof(float) * kPlanarChannels * phases_ * buffer_stride_ : 0};
  }

 private:
  static size_t spread(size_t elements) { return in_odd_lines(elements * sizeof(float)) / sizeof(float); }

  /// In the positions of PlanarAxis::window.
  struct Block {
    std::int32_t row;
    std::int32_t rows;
    std::int32_t column;
    std::int32_t columns;
  };

  void add_phase(std::int32_t phase_y, std::int32_t phase_x) {
    phase_starts_.push_back(offsets_.size());
    for (std::int32_t channel = 0; channel < plan_.group_inputs; ++channel) {
      for (std::int32_t i = phase_y; i < plan_.y.size; i += y_.phases) {
        for (std::int32_t j = phase_x; j < plan_.x.size; j += x_.phases) {
          const std::div_t down = std::div(y_.distance(i), y_.window.stride);
          const std::div_t across = std::div(x_.distance(j), x_.window.stride);
          const size_t plane = (down.rem * x_.planes + across.rem) * plan_.group_inputs + channel;
          offsets_.push_back(static_cast<std::int32_t>(plane * plane_stride_ + down.quot * row_stride_ + across.quot));
          weight_offsets_.push_back((i * plan_.x.size + j) * plan_.weight_strides.tap +
                                    channel * plan_.weight_strides.input);
        }
      }
    }
  }

  /// The output channels are taken four at a time, as a *bundle*. A bundle has a plane for each phase and channel, in
  /// that order, and these are cut into tiles.
  size_t channels_in(size_t bundle) const {
    return std::min(kPlanarChannels, plan_.group_outputs - bundle * kPlanarChannels);
  }
  size_t planes_per_tile(size_t bundle) const { return has_like_phases_ ? kPlanarChannels : channels_in(bundle); }

  // For each group, bundle and tile: the biases, and then the weights in the order of the offsets.
  void pack(const Weights& weights, std::byte* packed) const override {
    std::fill_n(packed, packed_bytes_, std::byte{0});
    for (size_t channel = 0; channel < static_cast<size_t>(plan_.output_channels()); ++channel) {
      const size_t in_group = channel % plan_.group_outputs, bundle = in_group / kPlanarChannels;
      float* tiles =
          reinterpret_cast<float*>(packed) + (channel / plan_.group_outputs * bundles_ + bundle) * bundle_elements_;
      const float* filter = reinterpret_cast<const float*>(weights.filter) + channel * plan_.weight_strides.output;
      for (size_t phase = 0; phase < phases_; ++phase) {
        const size_t plane = phase * channels_in(bundle) + in_group % kPlanarChannels;
        const size_t tile = plane / planes_per_tile(bundle);
        float* to = tiles + (phase_starts_[tile] + tile) * kPlanarChannels + plane % planes_per_tile(bundle);
        if (plan_.bias_type != DataType::Unknown) *to = reinterpret_cast<const float*>(weights.bias)[channel];
        for (size_t i = phase_starts_[phase]; i < phase_starts_[phase + 1]; ++i) {
          *(to += kPlanarChannels) = filter[weight_offsets_[i]];
        }
      }
    }
  }

  // Planes are written in the order of their addresses, because the copy may run over into what follows.
  void stage(const float* image, const Block& block, float* staged) const {
    const size_t width = plan_.x.input, step = x_.window.stride;
    for (std::int32_t plane = 0; plane < y_.planes * x_.planes; ++plane) {
      const PlanarAxis::Line down = y_.line(block.row, block.rows, plane / x_.planes);
      const PlanarAxis::Line across = x_.line(block.column, block.columns, plane % x_.planes);
      simd::PlanarRows rows{image + down.source * width + across.source,
                            width * y_.window.stride,
                            step,
                            nullptr,
                            row_stride_,
                            down.count,
                            across.before,
                            across.count,
                            across.after};
      if (rows.from_stride == rows.count && rows.to_stride == rows.count) rows.count *= std::exchange(rows.rows, 1);
      for (std::int32_t channel = 0; channel < plan_.group_inputs; ++channel) {
        rows.to = std::fill_n(staged, down.before * row_stride_, 0.0F);
        kernel_.copy(rows);
        std::fill_n(rows.to + down.count * row_stride_, down.after * row_stride_, 0.0F);
        rows.from += plan_.y.input * width;
        staged += plane_stride_;
      }
    }
  }

  /// The last vector of a row overlaps the one before. Returns the number of vectors.
  size_t list_places(Block block, simd::PlanarPlace* places) const {
    if (has_joined_rows_) block.columns *= std::exchange(block.rows, 1);
    const auto lanes = static_cast<std::int32_t>(kernel_.lanes), input_stride = static_cast<std::int32_t>(row_stride_);
    const std::int32_t output_stride = plan_.transposed ? input_stride : plan_.x.output;
    simd::PlanarPlace* next = places;
    for (std::int32_t row = 0; row < block.rows; ++row) {
      for (std::int32_t start = 0; start < block.columns; start += lanes) {
        const std::int32_t column = std::min(start, block.columns - lanes);
        *next++ = {row * input_stride + column, row * output_stride + column};
      }
    }
    std::fill_n(next, simd::kPlanarSlack, next[-1]);
    return next - places;
  }

  /// Interleaves the phases of one channel, which lie `apart`, into its output plane.
  void interleave(const float* phases, size_t apart, const Block& block, float* plane) const {
    const std::int32_t stride = x_.phases, origin = block.column * stride - x_.cropped;
    const std::int32_t first = std::max(origin, 0);
    const std::int32_t count = std::min(origin + block.columns * stride, plan_.x.output) - first;
    const auto source = [&](std::int32_t i) {
      return (first + i - origin) % stride * apart + (first + i - origin) / stride;
    };
    const size_t even = source(0), odd = source(1);
    for (std::int32_t row = 0; row < block.rows; ++row) {
      for (std::int32_t phase = 0; phase < y_.phases; ++phase) {
        const std::int32_t line = (block.row + row) * y_.phases + phase - y_.cropped;
        if (line < 0 || line >= plan_.y.output) continue;
        const float* from = phases + phase * stride * apart + row * row_stride_;
        float* to = plane + static_cast<size_t>(line) * plan_.x.output + first;
        if (stride == 2) kernel_.zip(from + even, from + odd, to, count);
        for (std::int32_t i = 0; stride != 2 && i < std::min(stride, count); ++i) {
          copy_elements(sizeof(float), reinterpret_cast<const std::byte*>(from + source(i)), 1,
                        reinterpret_cast<std::byte*>(to + i), stride, divide_up(count - i, stride));
        }
      }
    }
  }

  /// `task` has the staged input and its places.
  void multiply(simd::PlanarTask task, const Block& block, size_t bundle, float* output, float* buffer) const {
    const size_t output_plane = static_cast<size_t>(plan_.y.output) * plan_.x.output;
    const size_t channels = channels_in(bundle), planes = channels * phases_, step = planes_per_tile(bundle);
    output += bundle * kPlanarChannels * output_plane;
    task.plane_stride = plan_.transposed ? buffer_stride_ : output_plane;
    task.output = plan_.transposed ? buffer : output + block.row * plan_.x.output + block.column;
    for (size_t tile = 0; tile * step < planes; ++tile) {
      if (tile > 0) task.output += step * buffer_stride_;
      task.offsets = offsets_.data() + phase_starts_[tile];
      task.depth = phase_starts_[tile + 1] - phase_starts_[tile];
      kernel_.multiply[std::min(step, planes - tile * step) - 1](task);
      task.weights += (1 + task.depth) * kPlanarChannels;
    }
    for (size_t c = 0; c < channels && plan_.transposed; ++c) {
      interleave(buffer + c * buffer_stride_, channels * buffer_stride_, block, output + c * output_plane);
    }
  }

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    const size_t blocks = static_cast<size_t>(y_.blocks) * x_.blocks;
    const size_t group_inputs = static_cast<size_t>(plan_.group_inputs) * plan_.y.input * plan_.x.input;
    const size_t group_outputs = static_cast<size_t>(plan_.group_outputs) * plan_.y.output * plan_.x.output;
    device_.for_ranges(
        blocks * plan_.batch * plan_.groups, block_cycles_, [&](size_t first, size_t last, size_t worker) {
          auto* staged = staged_.of<float>(arguments, worker);
          auto* places = places_.of<simd::PlanarPlace>(arguments, worker);
          auto* buffer = buffer_.of<float>(arguments, worker);
          auto* output = arguments.output(0).as<float>();
          simd::PlanarTask task{};
          task.input = staged;
          task.places = places;
          task.lower = plan_.stage.lower;
          task.upper = plan_.stage.upper;
          Block listed{};
          for (size_t item = first; item < last; ++item) {
            const size_t group = item / blocks, i = item % blocks / x_.blocks, j = item % x_.blocks;
            const Block block{y_.start(i), y_.start(i + 1) - y_.start(i), x_.start(j), x_.start(j + 1) - x_.start(j)};
            if (block.rows != listed.rows || block.columns != listed.columns) task.vectors = list_places(block, places);
            listed = block;
            const float* image = arguments.input(0).as<float>() + group * group_inputs;
            if (reads_in_place_) {
              task.input = image + block.row * plan_.x.input + block.column;
            } else {
              stage(image, block, staged);
            }
            task.weights = reinterpret_cast<const float*>(packed) + group % plan_.groups * bundles_ * bundle_elements_;
            for (size_t bundle = 0; bundle < bundles_; ++bundle, task.weights += bundle_elements_) {
              multiply(task, block, bundle, output + group * group_outputs, buffer);
            }
          }
        });
  }

  const simd::PlanarKernel& kernel_;
  PlanarAxis y_;
  PlanarAxis x_;
  size_t phases_;
  bool has_like_phases_;
  double block_cycles_;
  bool has_joined_rows_;
  bool reads_in_place_;
  // These count elements.
  size_t row_stride_;
  size_t plane_stride_;
  size_t bundles_;  ///< per group
  size_t buffer_stride_;
  size_t bundle_elements_;

  /// For each phase and weight, where its input is in the staged block, and where it is in its filter.
  std::vector<std::int32_t> offsets_;
  std::vector<std::int32_t> weight_offsets_;
  std::vector<size_t> phase_starts_;

  Scratch staged_;
  Scratch places_;
  Scratch buffer_;  ///< for the phases of a bundle
};

}  // namespace

KernelTable<PlanarPlan> planar_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  // Unlike the matrix products, these kernels have no schedule for cores that issue in order.
  const double slowdown = cpu.processor().is_in_order ? 1.45 : 1;
  KernelTable<PlanarPlan> table;
  for (const simd::PlanarKernel* kernel : cpu.processor().planar()) {
    for (const bool scatters : {false, true}) {
      const auto blocks_of = [kernel, scatters](const ConvolutionPlan& layer) {
        return PlanarBlocks(*kernel, scatters ? planar_product_of(layer) : layer);
      };
      Candidate<PlanarPlan>& candidate = table.emplace_back();
      candidate.name = join({kernel->name, scatters ? "_col2im" : ""});
      candidate.accepts = [=](const PlanarPlan& plan) {
        return (!scatters || can_scatter(plan.convolution)) && blocks_of(plan.convolution).is_accepted();
      };
      candidate.cost = [=](const PlanarPlan& plan) {
        return slowdown * blocks_of(plan.convolution).cycles() + (scatters ? col2im_cycles(plan.convolution) : 0);
      };
      candidate.make = [=, &cpu](const PlanarPlan& plan, const std::string& name) -> Result<KernelPointer> {
        KernelPointer direct = std::make_unique<PlanarConvolution>(name, cpu, blocks_of(plan.convolution));
        if (!scatters) return direct;
        return with_col2im(cpu, plan.convolution, std::move(direct), /*is_planar=*/true);
      };
    }
  }
  return table;
}

bool prefers_planes(Device& device, const ConvolutionPlan& plan) {
  if (plan.method != op::Convolution::Method::Cheapest) return false;
  const auto transposing = [&](std::int32_t channels, std::int32_t height, std::int32_t width) {
    constexpr double kCyclesPerElement = 0.8;
    return channels > 1 ? kCyclesPerElement * plan.batch * channels * height * width : 0;
  };
  return find_cheapest(cached_table(device, planar_table), PlanarPlan{plan}).cost <
         convolution_cycles(device, plan) + transposing(plan.input_channels(), plan.y.input, plan.x.input) +
             transposing(plan.output_channels(), plan.y.output, plan.x.output);
}

}  // namespace trefoil::cpu
