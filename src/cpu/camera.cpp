// From a camera's frame to a tensor, a line at a time.
//
// A line is one row of the resized frame, before it is turned. Its columns are filtered first, which needs no knowledge
// of how channels are interleaved and reads the frame in whole vectors. Only the rows that the filter meets are read,
// and nothing larger than a few lines is ever stored between the steps.
#include <algorithm>
#include <cmath>

#include "backend/camera_tables.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"

namespace trefoil::cpu {
namespace {

// A RowFilter with its memory.
class PackedRowFilter {
 public:
  // Mirroring costs nothing, as the pixels are packed in the order that the tensor has them.
  PackedRowFilter(const CameraPlan& plan, const CameraTableView& tables, int channel, std::int32_t lanes)
      : filter_(tables.filters.x[channel]),
        stride_(plan.channels[channel].pixel_stride),
        groups_(divide_up(plan.x.outputs, lanes)) {
    const auto taps_at = [&](std::int32_t i) {
      return tables.taps_of(filter_, plan.x.pixel_at(plan.x.first_output + std::min(i, plan.x.outputs - 1)));
    };
    first_byte_ = *tables.taps_of(filter_, 0) * stride_;
    bytes_ = (*tables.taps_of(filter_, plan.x.outputs - 1) + filter_.count - 1) * stride_ + 1 - first_byte_;
    // Wider pixels seldom have room in a shuffle, and `sample_rgb` needs their own offsets.
    shuffles_ = stride_ <= 2;
    for (std::int32_t i = 0; i < plan.x.outputs; i += 4) {
      shuffles_ = shuffles_ && (std::abs(*taps_at(i + 3) - *taps_at(i)) + 1) * stride_ < simd::kShuffledSamples;
    }
    const std::int32_t first_weights = shuffles_ ? 2 : 1;
    const size_t group_size = size_t{1} * (first_weights + divide_up(filter_.count, 2)) * lanes;
    entries_ = std::vector<std::int32_t>(groups_ * group_size);
    for (std::int32_t i = 0; i < plan.x.outputs; ++i) {
      const std::int32_t* taps = taps_at(i);
      std::int32_t* lane = &entries_[i / lanes * group_size + i % lanes];
      const std::int32_t base = shuffles_ ? std::min(*taps_at(i & ~3), *taps_at(i | 3)) : taps[0];
      lane[0] = base * stride_ - first_byte_;
      const auto two_bytes_of = [&](std::int32_t tap) { return 2 * (taps[0] + tap - base) * stride_ * 0x101 + 0x100; };
      if (shuffles_) lane[lanes] = two_bytes_of(0) | two_bytes_of(1) << 16;
      for (std::int32_t tap = 0; tap < filter_.count; ++tap)
        lane[(first_weights + tap / 2) * lanes] |= taps[1 + tap] << (tap % 2 * 16);
    }
  }

  simd::RowFilter view() const {
    return {entries_.data(), groups_, static_cast<size_t>(filter_.count), static_cast<size_t>(stride_), shuffles_};
  }
  // The part of a row that it reads.
  size_t first_byte() const { return first_byte_; }
  size_t bytes() const { return bytes_; }

 private:
  CameraFilter filter_;
  std::int32_t stride_;
  size_t groups_;
  std::int32_t first_byte_;
  std::int32_t bytes_;
  bool shuffles_;
  std::vector<std::int32_t> entries_;
};

simd::Normalization::Method fastest_method(const CameraPlan& plan, const std::vector<std::uint32_t>& table) {
  using Method = simd::Normalization::Method;
  if (plan.output.type == DataType::F32) {
    // ARMv7's NEON flushes subnormals, which cannot arise from numbers of this size.
    const auto is_ordinary = [](float value) { return value == 0 || std::fabs(value) > 0x1p-40F; };
    bool are_ordinary = true;
    for (int c = 0; c < 3; ++c) are_ordinary = are_ordinary && is_ordinary(plan.mean[c]) && is_ordinary(plan.scale[c]);
    return are_ordinary ? Method::Affine : Method::Table;
  }
  bool flips = element_size(plan.output.type) == 1;
  for (size_t i = 0; i < table.size(); ++i) flips = flips && (table[i] ^ table[i / 256 * 256]) % 256 == i % 256;
  return flips ? Method::Flip : Method::Table;
}

class CameraKernel final : public Kernel {
 public:
  CameraKernel(const std::string& name, const CpuDevice& device, const simd::CameraKernels& kernels,
               const CameraPlan& plan)
      : Kernel(name),
        device_(device),
        kernels_(kernels),
        plan_(plan),
        tables_(plan),
        method_(fastest_method(plan, tables_.levels)),
        row_filters_{packed_filter(0), packed_filter(1), packed_filter(2)},
        band_(plan.is_transposed ? kTransposedBand : 1),
        // An odd number of cache lines, so that the pixels of one column do not compete for one set of the cache.
        line_words_((divide_up<size_t>(plan.x.extent + kernels.lanes, kWordsInCacheLine) | 1) * kWordsInCacheLine),
        lines_(layout_, device, sizeof(std::uint32_t) * band_ * line_words_),
        samples_(layout_, device, sizeof(std::int32_t) * 3 * line_words_),
        // Four bytes a pixel at most, and the slack that `filter_row` needs.
        row_(layout_, device, sizeof(std::int16_t) * (4 * (plan.x.inputs + 1) + simd::kShuffledSamples)) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    const Sources sources = sources_of(arguments);
    const double line_cycles = 5.0 * plan_.x.extent + 0.2 * plan_.x.inputs * tables_.filters.y[0].count;
    device_.for_ranges(divide_up<size_t>(plan_.y.extent, band_), line_cycles * static_cast<double>(band_),
                       [&](size_t first, size_t last, size_t worker) {
                         for (size_t band = first; band < last; ++band) run_band(arguments, sources, band, worker);
                       });
    return {};
  }

 private:
  // Lines that become columns are stored several at a time, so that each row of the tensor gets whole cache lines.
  static constexpr size_t kTransposedBand = 32;
  static constexpr size_t kWordsInCacheLine = 16;

  // The channels in the order of their addresses.
  struct Sources {
    int channels[3];
    const std::uint8_t* starts[3];
    bool follows[3];  // whether each sample is the byte after one of the channel before
  };

  PackedRowFilter packed_filter(int channel) const {
    return {plan_, tables_.view(), channel, static_cast<std::int32_t>(kernels_.lanes)};
  }

  // Android gives U and V as two buffers even when they are interleaved, so only their addresses can tell.
  Sources sources_of(const Arguments& arguments) const {
    const auto start = [&](int channel) { return channel_address(plan_, arguments, channel).as<const std::uint8_t>(); };
    Sources sources{{0, 1, 2}, {}, {}};
    int* order = sources.channels;
    for (const int i : {0, 1, 0}) {
      if (std::less<>()(start(order[i + 1]), start(order[i]))) std::swap(order[i], order[i + 1]);
    }
    for (int i = 0; i < 3; ++i) {
      sources.starts[i] = start(order[i]);
      if (i == 0 || sources.starts[i] != sources.starts[i - 1] + 1) continue;
      const CameraChannel& own = plan_.channels[order[i]];
      const CameraChannel& before = plan_.channels[order[i - 1]];
      sources.follows[i] = own.pixel_stride > 1 && own.pixel_stride == before.pixel_stride &&
                           own.row_stride == before.row_stride &&
                           plan_.is_subsampled(order[i]) == plan_.is_subsampled(order[i - 1]);
    }
    return sources;
  }

  // Filters the columns of a channel, and of the `followers` that are interleaved with it.
  void filter_columns(const std::uint8_t* start, int channel, size_t followers, std::int32_t y,
                      std::int16_t* row) const {
    const CameraFilter filter = tables_.filters.y[channel];
    const std::int32_t* taps = tables_.view().taps_of(filter, y);
    const std::int32_t* weights = taps + 1;
    size_t first = 0;
    size_t end = filter.count;
    while (weights[first] == 0) ++first;
    while (weights[end - 1] == 0) --end;
    const size_t row_stride = plan_.channels[channel].row_stride;
    const PackedRowFilter& packed = row_filters_[channel];
    kernels_.filter_columns(start + (taps[0] + first) * row_stride + packed.first_byte(), row_stride, weights + first,
                            end - first, packed.bytes() + followers, row);
  }

  // Filtering whole rows of RGB would be wasted on the pixels that a small filter skips. False if this cannot serve.
  bool sample_rgb_line(const Sources& sources, std::int32_t y, std::uint32_t* pixels) const {
    const simd::RowFilter filter = row_filters_[0].view();
    const std::int32_t rows = tables_.filters.y[0].count;
    if (!sources.follows[1] || !sources.follows[2] || filter.shuffles || filter.taps > 2 ||
        static_cast<size_t>(rows) > filter.taps)
      return false;
    const std::int32_t* taps = tables_.view().taps_of(tables_.filters.y[0], y);
    // The frame need not have a byte after the last pixel's third.
    if (taps[0] + rows == plan_.y.first_input + plan_.y.inputs) return false;
    const size_t row_stride = plan_.channels[0].row_stride;
    const std::uint8_t* upper = sources.starts[0] + taps[0] * row_stride + row_filters_[0].first_byte();
    const simd::RgbRows from{{upper, upper + (rows - 1) * row_stride},
                             {taps[1], rows > 1 ? taps[2] : 0},
                             {sources.channels[0], sources.channels[1], sources.channels[2]}};
    kernels_.sample_rgb(from, filter, pixels);
    return true;
  }

  void resize_line(const Sources& sources, std::int32_t y, std::int16_t* row, std::int32_t* samples,
                   std::uint32_t* pixels) const {
    if (sample_rgb_line(sources, y, pixels)) return;
    std::int32_t* const channels[] = {samples, samples + line_words_, samples + 2 * line_words_};
    for (int first = 0, end = 1; first < 3; first = end++) {
      while (end < 3 && sources.follows[end]) ++end;
      const int channel = sources.channels[first];
      filter_columns(sources.starts[first], channel, end - first - 1, y, row);
      const simd::RowFilter filter = row_filters_[channel].view();
      for (int i = first; i < end; i += 2) {
        kernels_.filter_row(row + (i - first), filter, channels[sources.channels[i]],
                            i + 1 < end ? channels[sources.channels[i + 1]] : nullptr);
      }
    }
    kernels_.convert(channels, row_filters_[0].view().groups, plan_.is_yuv ? &plan_.matrix : nullptr, pixels);
  }

  void run_band(const Arguments& arguments, const Sources& sources, size_t band, size_t worker) const {
    const std::uint32_t padding = plan_.padding[0] | plan_.padding[1] << 8 | plan_.padding[2] << 16;
    const size_t first = band * band_;
    const size_t count = std::min(band_, plan_.y.extent - first);
    const size_t length = plan_.x.extent;
    auto* lines = lines_.of<std::uint32_t>(arguments, worker);
    for (size_t i = 0; i < count; ++i) {
      std::uint32_t* line = lines + i * line_words_;
      std::uint32_t* filled = line;
      if (const std::int32_t y = plan_.y.pixel_at(static_cast<std::int32_t>(first + i)); y >= 0) {
        filled = std::fill_n(line, plan_.x.first_output, padding);
        resize_line(sources, y, row_.of<std::int16_t>(arguments, worker), samples_.of<std::int32_t>(arguments, worker),
                    filled);
        filled += plan_.x.outputs;
      }
      std::fill(filled, line + length, padding);
    }

    const size_t size = element_size(plan_.output.type);
    const size_t pixel_step = plan_.pixel_stride();
    const size_t row_step = plan_.width() * pixel_step;
    std::byte* output = arguments.output(0).as() + first * (plan_.is_transposed ? pixel_step : row_step) * size;
    simd::PixelBlock block{
        lines, line_words_, 1, count, length, output, row_step, pixel_step, static_cast<size_t>(plan_.color_stride())};
    if (plan_.is_transposed) {
      std::swap(block.row_step, block.pixel_step);
      std::swap(block.rows, block.width);
    }
    kernels_.store(block, {method_, size, tables_.levels.data(), plan_.mean, plan_.scale});
  }

  const CpuDevice& device_;
  const simd::CameraKernels& kernels_;
  CameraPlan plan_;
  CameraTables tables_;
  simd::Normalization::Method method_;
  PackedRowFilter row_filters_[3];
  size_t band_;
  size_t line_words_;
  WorkspaceLayout layout_;
  Scratch lines_;
  Scratch samples_;
  Scratch row_;
};

}  // namespace

template <>
KernelTable<CameraPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<CameraPlan> table{reference_candidate<CameraPlan>()};
  for (const simd::CameraKernels* kernels : cpu.processor().camera()) {
    table.push_back({kernels->name, [](const CameraPlan& /*plan*/) { return true; }, no_cost<CameraPlan>,
                     [&cpu, kernels](const CameraPlan& plan, const std::string& name) {
                       return new_kernel<CameraKernel>(name, cpu, *kernels, plan);
                     }});
  }
  return table;
}

}  // namespace trefoil::cpu
