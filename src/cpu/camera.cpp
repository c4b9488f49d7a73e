// From a camera's frame to a tensor, a line at a time.
//
// A line is one row of the resized frame, before it is turned. Its columns are filtered first, which needs no knowledge
// of how channels are interleaved and reads the frame in whole vectors. Only the rows that the filter meets are read,
// and nothing larger than a few lines is ever stored between the steps.
#include <algorithm>

#include "backend/camera_tables.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"

namespace trefoil::cpu {
namespace {

class CameraKernel final : public Kernel {
 public:
  CameraKernel(const std::string& name, const CpuDevice& device, const simd::CameraKernels& kernels,
               const CameraPlan& plan)
      : Kernel(name),
        device_(device),
        kernels_(kernels),
        plan_(plan),
        tables_(plan),
        groups_(divide_up<size_t>(plan.x.outputs, kernels.lanes)),
        band_(plan.is_transposed ? kTransposedBand : 1),
        // An odd number of cache lines, so that the pixels of one column do not compete for one set of the cache.
        line_words_((divide_up<size_t>(plan.x.extent + kernels.lanes, kWordsInCacheLine) | 1) * kWordsInCacheLine),
        lines_(layout_, device, sizeof(std::uint32_t) * band_ * line_words_),
        samples_(layout_, device, sizeof(std::int32_t) * 3 * line_words_),
        // Four bytes a pixel at most, and the slack that `filter_row` needs.
        row_(layout_, device, sizeof(std::int16_t) * 4 * (plan.x.inputs + 2)) {
    for (int c = 0; c < 3; ++c) pack_row_filter(c);
  }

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

  struct PackedFilter {
    std::vector<std::int32_t> entries;
    size_t pairs = 0;
    size_t first_byte = 0;  // of the part of a row that the filter reads
    size_t bytes = 0;
  };

  // The channels in the order of their addresses.
  struct Sources {
    int channels[3];
    const std::uint8_t* starts[3];
    bool follows[3];  // whether each sample is the byte after one of the channel before
  };

  // Mirroring costs nothing, as the pixels are packed in the order that the tensor has them.
  void pack_row_filter(int channel) {
    const CameraTableView tables = tables_.view();
    const CameraFilter filter = tables.filters.x[channel];
    const size_t stride = plan_.channels[channel].pixel_stride;
    const size_t lanes = kernels_.lanes;
    const std::int32_t first = *tables.taps_of(filter, 0);
    PackedFilter& packed = row_filters_[channel];
    packed.pairs = divide_up(filter.count, 2);
    packed.first_byte = first * stride;
    packed.bytes = (*tables.taps_of(filter, plan_.x.outputs - 1) + filter.count - 1 - first) * stride + 1;
    packed.entries = std::vector<std::int32_t>(groups_ * (1 + packed.pairs) * lanes);
    for (std::int32_t i = 0; i < plan_.x.outputs; ++i) {
      const std::int32_t* taps = tables.taps_of(filter, plan_.x.pixel_at(plan_.x.first_output + i));
      std::int32_t* lane = &packed.entries[i / lanes * (1 + packed.pairs) * lanes + i % lanes];
      lane[0] = static_cast<std::int32_t>((taps[0] - first) * stride);
      for (std::int32_t tap = 0; tap < filter.count; ++tap)
        lane[(1 + tap / 2) * lanes] |= taps[1 + tap] << (tap % 2 * 16);
    }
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
    const PackedFilter& packed = row_filters_[channel];
    kernels_.filter_columns(start + (taps[0] + first) * row_stride + packed.first_byte, row_stride, weights + first,
                            end - first, packed.bytes + followers, row);
  }

  void resize_line(const Sources& sources, std::int32_t y, std::int16_t* row, std::int32_t* samples,
                   std::uint32_t* pixels) const {
    std::int32_t* const channels[] = {samples, samples + line_words_, samples + 2 * line_words_};
    for (int first = 0, end = 1; first < 3; first = end++) {
      while (end < 3 && sources.follows[end]) ++end;
      const int channel = sources.channels[first];
      filter_columns(sources.starts[first], channel, end - first - 1, y, row);
      const PackedFilter& packed = row_filters_[channel];
      const simd::RowFilter filter{packed.entries.data(), groups_, packed.pairs,
                                   static_cast<size_t>(plan_.channels[channel].pixel_stride)};
      for (int i = first; i < end; i += 2) {
        kernels_.filter_row(row + (i - first), filter, channels[sources.channels[i]],
                            i + 1 < end ? channels[sources.channels[i + 1]] : nullptr);
      }
    }
    kernels_.convert(channels, groups_, plan_.is_yuv ? &plan_.matrix : nullptr, pixels);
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
    const size_t pixel_step = plan_.pixel_stride;
    const size_t row_step = plan_.width() * pixel_step;
    std::byte* output = arguments.output(0).as() + first * (plan_.is_transposed ? pixel_step : row_step) * size;
    simd::PixelBlock block{
        lines, line_words_, 1, count, length, output, row_step, pixel_step, plan_.color_offsets, tables_.levels.data(),
        size};
    if (plan_.is_transposed) {
      std::swap(block.row_step, block.pixel_step);
      std::swap(block.rows, block.width);
    }
    kernels_.store(block);
  }

  const CpuDevice& device_;
  const simd::CameraKernels& kernels_;
  CameraPlan plan_;
  CameraTables tables_;
  PackedFilter row_filters_[3];
  size_t groups_;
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
