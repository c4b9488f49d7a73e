// Convolutions in which each output channel sees one input channel, or only a few.
//
// Groups of a few channels would leave most of a GEMM's tile empty. So each pixel is spread into as many pixels as a
// group has inputs, of which the first holds every group's first input, and so on. The layer is then a depthwise one
// whose window and stride are that many times as wide:
//
//     two groups of two     a b c d    ->    a a c c | b b d d
//
// Integer micro-kernels multiply several rows of a window at once, and a window in one dimension has only one. It is
// therefore *stood up*: its taps fill columns as high as the kernel's group of rows, and each of those rows is the
// image's own, moved along by one more tap. The columns lie a group's taps apart.
//
//     six taps, groups of four     a b c d e f    ->    a e
//                                                       b f
//                                                       c 0
//                                                       d 0
#include <cstring>

#include "cpu/convolution.h"
#include "cpu/short_rows.h"
#include "cpu/weighted_kernel.h"

namespace trefoil::cpu {
namespace {

/// The depthwise layer on the spread image.
ConvolutionPlan with_single_inputs(ConvolutionPlan plan) {
  if (plan.group_inputs == 1) return plan;
  for (std::int32_t* length : {&plan.x.input, &plan.x.size, &plan.x.stride, &plan.x.padding})
    *length *= plan.group_inputs;
  plan.x.dilation = 1;
  plan.weight_strides.tap = plan.weight_strides.input;
  plan.group_inputs = 1;
  return plan;
}

/// Like the rest of the packing, this must not depend on the image's size.
bool stands_up(const simd::DepthwiseKernel& kernel, const ConvolutionPlan& plan) {
  constexpr std::int64_t kMostReach = 1024;
  return kernel.size == 0 && kernel.group > 1 && plan.y.size == 1 && plan.x.size > 2 &&
         std::int64_t{plan.x.size} * plan.x.dilation + plan.x.stride <= kMostReach;
}

/// As the micro-kernel sees it.
Size2D window_for(const simd::DepthwiseKernel& kernel, const ConvolutionPlan& plan) {
  if (!stands_up(kernel, plan)) return {plan.y.size, plan.x.size};
  const auto group = static_cast<std::int32_t>(kernel.group);
  return {std::min(plan.x.size, group), divide_up(plan.x.size, group)};
}

struct Spreading {
  const std::byte* from;
  std::byte* to;
  size_t pixels;
  size_t groups;
  size_t group_inputs;
  size_t copies;       ///< of each input, one for each of its group's outputs
  size_t pixel_bytes;  ///< of the result
};

/// kCopies is 0 for any number.
template <class Bits, size_t kCopies>
void spread_pixels(const Spreading& shared_job) {
  const Spreading job = shared_job;  // No store can alias a copy, so its fields stay in registers.
  const size_t copies = kCopies != 0 ? kCopies : job.copies;
  std::byte* pixel = job.to;
  for (size_t i = 0; i < job.pixels; ++i) {
    for (size_t input = 0; input < job.group_inputs; ++input, pixel += job.pixel_bytes) {
      const std::byte* from = job.from + (i * job.groups * job.group_inputs + input) * sizeof(Bits);
      std::byte* to = pixel;
      for (size_t group = 0; group < job.groups; ++group, from += job.group_inputs * sizeof(Bits)) {
        Bits value = 0;
        std::memcpy(&value, from, sizeof value);
        for (size_t copy = 0; copy < copies; ++copy, to += sizeof value) std::memcpy(to, &value, sizeof value);
      }
    }
  }
}

template <class Bits>
auto spreader_for(size_t copies) {
  return copies == 2 ? spread_pixels<Bits, 2> : copies == 4 ? spread_pixels<Bits, 4> : spread_pixels<Bits, 0>;
}

class DepthwiseConvolution final : public WeightedKernel {
 public:
  DepthwiseConvolution(const std::string& name, const CpuDevice& device, const simd::DepthwiseKernel& kernel,
                       const ConvolutionPlan& plan, size_t group_inputs)
      : WeightedKernel(name, device, plan),
        kernel_(kernel),
        group_inputs_(group_inputs),
        channels_(std::max<size_t>(plan.output_channels(), kernel.block)),
        pixel_bytes_(channels_ * size_),
        spreads_input_(group_inputs > 1 || channels_ != static_cast<size_t>(plan.input_channels())),
        trims_output_(channels_ != static_cast<size_t>(plan.output_channels())),
        interleave_{kernel.size > 0 ? plan.y.dilation : 1, kernel.size > 0 ? plan.x.dilation : 1},
        stands_up_(stands_up(kernel, plan)),
        window_(window_for(kernel, plan)),
        input_rows_((kernel.rows - 1) * plan.y.stride + window_.height),
        bands_(interleave_.height * divide_up<size_t>(divide_up(plan.y.output, interleave_.height), kernel.rows)),
        tap_bytes_(kernel.block * kernel.group * kernel.weight_size),
        block_bytes_(round_up(header_bytes(kernel.block, kernel.requantizer) +
                                  (window_.height + kernel.group - 1) * window_.width * tap_bytes_,
                              kAlignment)),
        padding_(std::max(plan.x.input, 1) * pixel_bytes_, static_cast<std::byte>(plan.input.zero_point)) {
    packed_bytes_ = divide_up(channels_, kernel.block) * block_bytes_;
    pointers_ = {layout_, device, (std::uint64_t{input_rows_} + kernel.rows) * sizeof(void*)};
    discarded_ = {layout_, device, plan.x.output * pixel_bytes_};
    spread_ = layout_.add(spreads_input_ ? pixels(plan.y.input, plan.x.input) * pixel_bytes_ : 0);
    untrimmed_ = layout_.add(trims_output_ ? pixels(plan.y.output, plan.x.output) * pixel_bytes_ : 0);

    // Each block of channels walks the band again, and should find it still in L1.
    constexpr size_t kStretchBytes = 24 << 10;
    constexpr size_t kLeastStretch = 32;
    const size_t width = divide_up(plan.x.output, interleave_.width);
    const double pixels_per_column =
        static_cast<double>(stands_up_ ? 1 : input_rows_) * plan.x.stride + static_cast<double>(kernel.rows);
    const auto fitting = static_cast<size_t>(kStretchBytes / pixels_per_column) / pixel_bytes_;
    stretch_ = divide_up(width, divide_up(width, std::max(fitting, kLeastStretch)));
    const std::uint64_t line =
        std::uint64_t{stretch_} * plan.x.stride + std::uint64_t{1} * window_.height * window_.width * plan.x.dilation;
    line_ = {layout_, device, stands_up_ ? line * pixel_bytes_ : 0};

    // A small image has too few bands to share out evenly. Its channels are split too.
    const size_t wanted_parts = plan.batch * bands_ < 8 * device.workers() ? device.workers() : 1;
    part_channels_ = round_up(divide_up(channels_, wanted_parts), kAlignment / size_);
    parts_ = divide_up(channels_ - kernel.block + 1, part_channels_);
  }

 private:
  size_t pixels(size_t height, size_t width) const { return plan_.batch * height * width; }

  // ---- Packing ----

  // Integer weights lose their zero point here. Every row is stored in each place that it can have in a group.
  template <class Packed>
  ChannelSums pack_channel(const std::byte* filter, Packed* taps) const {
    ChannelSums sums;
    const size_t width = window_.width;
    const size_t group = kernel_.group;
    const size_t tap_length = kernel_.block * group;
    const bool is_unsigned = format_.packer == WeightFormat::Packer::ToSigned;
    const std::int32_t zero_point = plan_.weight_quantization.zero_point();
    for (size_t tap = 0; tap < static_cast<size_t>(plan_.taps()); ++tap) {
      const std::byte* weight = filter + format_.bytes(tap * plan_.weight_strides.tap);
      const int level = (is_unsigned ? static_cast<int>(*weight) : static_cast<std::int8_t>(*weight)) - zero_point;
      sums.plain += level;
      sums.absolute += std::abs(level);
      auto value = static_cast<Packed>(level);
      if (format_.scales == WeightFormat::Scales::None) std::memcpy(&value, weight, sizeof value);
      const size_t at = stands_up_ ? tap % group * width + tap / group : tap;
      for (size_t place = 0; place < group; ++place) {
        taps[(at + (group - 1 - place) * width) * tap_length + place] = value;
      }
    }
    return sums;
  }

  void pack(const Weights& weights, std::byte* packed) const override {
    const size_t header = header_bytes(kernel_.block, kernel_.requantizer);
    const size_t count = std::min<size_t>(kernel_.block, plan_.output_channels());
    std::memset(packed, 0, packed_bytes_);
    for (size_t next = 0; next < channels_; next += kernel_.block, packed += block_bytes_) {
      const size_t first = std::min(next, channels_ - kernel_.block);
      ChannelSums sums[kMostHeaderChannels];
      for (size_t c = 0; c < count; ++c) {
        const std::byte* filter = weights.filter + format_.bytes((first + c) * plan_.weight_strides.output);
        std::byte* taps = packed + header + c * kernel_.group * kernel_.weight_size;
        if (kernel_.weight_size == 1) sums[c] = pack_channel(filter, reinterpret_cast<std::uint8_t*>(taps));
        if (kernel_.weight_size == 2) sums[c] = pack_channel(filter, reinterpret_cast<std::uint16_t*>(taps));
        if (kernel_.weight_size == 4) pack_channel(filter, reinterpret_cast<std::uint32_t*>(taps));
      }
      pack_header(weights, first, count, kernel_.block, kernel_.requantizer, sums,
                  plan_.input.zero_point + kernel_.input_offset, packed);
    }
  }

  // ---- Running ----

  // Repeats each input for its group's outputs, and adds channels to fill a block.
  void spread(const std::byte* input, std::byte* to) const {
    const size_t copies = plan_.group_outputs;
    const size_t groups = plan_.groups;
    const size_t from_bytes = groups * group_inputs_ * size_;
    const size_t to_bytes = group_inputs_ * pixel_bytes_;
    const auto spreader = size_ == 1   ? spreader_for<std::uint8_t>(copies)
                          : size_ == 2 ? spread_pixels<std::uint16_t, 0>
                                       : spreader_for<std::uint32_t>(copies);
    const size_t count = pixels(plan_.y.input, plan_.x.input) / group_inputs_;
    const auto cycles = static_cast<double>(channels_ * group_inputs_);
    device_.for_ranges(count, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      if (trims_output_) std::memset(to + first * to_bytes, 0, (last - first) * to_bytes);
      if (copies == 1 && group_inputs_ == 1) {
        return copy_rows(from_bytes, input + first * from_bytes, static_cast<std::ptrdiff_t>(from_bytes),
                         to + first * to_bytes, static_cast<std::ptrdiff_t>(to_bytes), last - first);
      }
      spreader({input + first * from_bytes, to + first * to_bytes, last - first, groups, group_inputs_, copies,
                pixel_bytes_});
    });
  }

  void trim(const std::byte* from, std::byte* output) const {
    const auto kept = static_cast<std::ptrdiff_t>(plan_.output_channels() * size_);
    device_.for_ranges(pixels(plan_.y.output, plan_.x.output), 2, [&](size_t first, size_t last, size_t /*worker*/) {
      copy_rows(kept, from + first * pixel_bytes_, static_cast<std::ptrdiff_t>(pixel_bytes_), output + first * kept,
                kept, last - first);
    });
  }

  struct Band {
    const std::byte* input;  ///< its image, at its first channel
    std::byte* output;
    std::int32_t first_row;
    size_t first_channel;
    size_t channels;
    size_t worker;
  };

  // The micro-kernel pads whole columns of a window, and not single rows. So a stretch that meets padding is copied.
  void point_at_taps(const Arguments& arguments, const Band& band, std::int32_t start, simd::DepthwiseTask& task,
                     const std::byte** inputs) const {
    const WindowAxis& x = plan_.x;
    const std::int32_t y = plan_.y.source(band.first_row, 0);
    const std::int32_t length = static_cast<std::int32_t>(task.output_columns - 1) * x.stride +
                                (window_.height * window_.width - 1) * x.dilation + 1;
    const std::int32_t first = std::max(start, 0);
    const std::int32_t inside = plan_.y.contains(y) ? std::max(std::min(start + length, x.input) - first, 0) : 0;
    const std::byte* row = inside > 0 ? band.input + (y * x.input + first) * pixel_bytes_ : nullptr;
    if (inside < length) {
      const auto stride = static_cast<std::ptrdiff_t>(pixel_bytes_);
      std::byte* line = line_.of(arguments, band.worker);
      std::memset(line, std::to_integer<int>(padding_[0]), length * pixel_bytes_);
      if (inside > 0) copy_rows(band.channels * size_, row, stride, line + (first - start) * stride, stride, inside);
      row = line;
    }
    for (std::int32_t tap = 0; tap < window_.height; ++tap) inputs[tap] = row + pixel_bytes_ * tap * x.dilation;
    task.leading_padding = 0;
    task.input_columns = length - (window_.height - 1) * x.dilation;
  }

  /// Output columns `first`, `first + interleave` and so on.
  void run_stretch(const Arguments& arguments, const Band& band, std::int32_t first, simd::DepthwiseTask& task) const {
    const std::int32_t step = interleave_.width;
    const std::int32_t start = plan_.x.source(first, 0);
    const std::int32_t leading = std::max(divide_up(-start, step), 0);
    const std::int32_t column = start + leading * step;
    task.leading_padding = leading;
    task.input_columns = std::max(divide_up(plan_.x.input - column, step), 0);
    task.output_columns = std::min<size_t>(divide_up(plan_.x.output - first, step), stretch_);

    const auto** inputs = pointers_.of<const std::byte*>(arguments, band.worker);
    auto** outputs = pointers_.of<std::byte*>(arguments, band.worker) + input_rows_;
    if (stands_up_) {
      point_at_taps(arguments, band, start, task, inputs);
    } else {
      for (size_t r = 0; r < input_rows_; ++r) {
        const std::int32_t y = plan_.y.source(band.first_row, static_cast<std::int32_t>(r));
        inputs[r] = plan_.y.contains(y) && task.input_columns > 0
                        ? band.input + (y * plan_.x.input + column) * pixel_bytes_
                        : padding_.data();
      }
    }
    for (size_t r = 0; r < kernel_.rows; ++r) {
      const size_t y = band.first_row + r * interleave_.height;
      outputs[r] = y < static_cast<size_t>(plan_.y.output) ? band.output + (y * plan_.x.output + first) * pixel_bytes_
                                                           : discarded_.of(arguments, band.worker);
    }
    task.inputs = inputs;
    task.outputs = outputs;
    kernel_.run(task);
  }

  void run_band(const Arguments& arguments, const std::byte* packed, const Band& band) const {
    simd::DepthwiseTask task{};
    task.input_stride = task.output_stride = interleave_.width * pixel_bytes_;
    task.padding = padding_.data();
    task.channels = band.channels;
    task.weights = packed + band.first_channel / kernel_.block * block_bytes_;
    task.block_bytes = block_bytes_;
    task.epilogue = epilogue_;
    task.height = window_.height;
    task.width = window_.width;
    task.stride = plan_.x.stride;
    task.dilation = plan_.x.dilation / interleave_.width * (stands_up_ ? window_.height : 1);
    const auto width = static_cast<size_t>(plan_.x.output);
    for (size_t start = 0; start < width; start += stretch_ * interleave_.width) {
      for (size_t first = start; first < std::min(start + interleave_.width, width); ++first) {
        run_stretch(arguments, band, static_cast<std::int32_t>(first), task);
      }
    }
  }

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    std::byte* input = (spreads_input_ ? arguments.temporary + spread_ : arguments.input(0)).as();
    std::byte* output = (trims_output_ ? arguments.temporary + untrimmed_ : arguments.output(0)).as();
    if (spreads_input_) spread(arguments.input(0).as(), input);
    const double cycles = static_cast<double>(kernel_.rows * std::min(part_channels_, channels_)) * plan_.x.output *
                          plan_.taps() / kernel_.macs_per_cycle;
    device_.for_ranges(plan_.batch * bands_ * parts_, cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t item = first; item < last; ++item) {
        const size_t image = item / parts_ / bands_;
        const size_t band = item / parts_ % bands_;
        const size_t row = band % interleave_.height + band / interleave_.height * interleave_.height * kernel_.rows;
        if (row >= static_cast<size_t>(plan_.y.output)) continue;
        const size_t channel = item % parts_ * part_channels_;
        run_band(arguments, packed,
                 {input + image * plan_.y.input * plan_.x.input * pixel_bytes_ + channel * size_,
                  output + image * plan_.y.output * plan_.x.output * pixel_bytes_ + channel * size_,
                  static_cast<std::int32_t>(row), channel,
                  item % parts_ + 1 < parts_ ? part_channels_ : channels_ - channel, worker});
      }
    });
    if (trims_output_) trim(output, arguments.output(0).as());
  }

  const simd::DepthwiseKernel& kernel_;
  size_t group_inputs_;  ///< before spreading
  size_t channels_;      ///< as the micro-kernel sees them
  size_t pixel_bytes_;
  bool spreads_input_;
  bool trims_output_;
  /// At stride 1, every d-th pixel of a convolution dilated by d is an undilated one on every d-th input pixel.
  Size2D interleave_;
  bool stands_up_;
  Size2D window_;
  size_t input_rows_;  ///< under a band
  size_t bands_;       ///< per image
  size_t stretch_;     ///< output columns per call
  size_t parts_;       ///< of the channels; the last takes the rest, which is at least a block
  size_t part_channels_;
  size_t tap_bytes_;
  size_t block_bytes_;
  std::vector<std::byte> padding_;  ///< a whole row

  Scratch pointers_;
  Scratch line_;
  Scratch discarded_;  ///< for the rows of a band that lie below the image
  size_t spread_;
  size_t untrimmed_;
};

bool suits(const simd::DepthwiseKernel& kernel, const WindowAxis& axis) {
  return kernel.size == 0 ||
         (static_cast<size_t>(axis.size) == kernel.size && static_cast<size_t>(axis.stride) == kernel.stride &&
          (axis.dilation == 1 || axis.stride == 1));
}

bool can_spread(const ConvolutionPlan& plan) {
  constexpr std::int32_t kMostGroupInputs = 4;
  const WindowAxis& x = plan.x;
  const bool has_even_taps =
      plan.taps() == 1 || plan.weight_strides.tap == plan.group_inputs * plan.weight_strides.input;
  const std::int32_t longest = std::max({x.input, x.size, x.stride, std::abs(x.padding)});
  return plan.group_inputs <= kMostGroupInputs && plan.groups > 1 && (x.dilation == 1 || x.size == 1) &&
         has_even_taps && longest < (1 << 20);
}

bool accepts(const simd::DepthwiseKernel& kernel, const ConvolutionPlan& layer) {
  if (layer.group_inputs != 1 && (layer.group_inputs == 0 || !can_spread(layer))) return false;
  const ConvolutionPlan plan = with_single_inputs(layer);
  // These micro-kernels have no second, wider sum to spill into.
  constexpr std::int32_t kMostTapsIn16Bits = 256;
  const bool sums_fit =
      (kernel.type != DataType::F16 && kernel.type != DataType::QSYMM16) || plan.taps() <= kMostTapsIn16Bits;
  const bool weights_fit = kernel.weight_size > 1 || plan.weight_quantization.zero_point() == 0;
  return plan.output_type() == kernel.type && !plan.transposed && !plan.is_fused() && sums_fit && weights_fit &&
         suits(kernel, plan.y) && suits(kernel, plan.x);
}

// Filling up a block of channels, or repeating them, can multiply a size. Within this bound on the packed weights and
// both images, nothing that the constructor computes from them overflows.
bool fits_in_memory(const simd::DepthwiseKernel& kernel, const ConvolutionPlan& plan) {
  const auto channels = static_cast<double>(round_up<size_t>(plan.output_channels(), kernel.block));
  const auto group = static_cast<double>(kernel.group);
  const double filter =
      (plan.y.size + group) * plan.x.size * group * static_cast<double>(kernel.weight_size) + kAlignment;
  const double pixels = plan.batch * std::max(std::max(plan.y.input, 1) * std::max(1.0 * plan.x.input, 1.0),
                                              1.0 * plan.y.output * plan.x.output);
  const auto pixel =
      static_cast<double>(std::max<size_t>(plan.output_channels(), kernel.block) * element_size(plan.input.type));
  return std::max(channels * filter, pixels * pixel) < kTooLarge;
}

double cost_of(const simd::DepthwiseKernel& kernel, const ConvolutionPlan& plan) {
  const auto channels = static_cast<double>(round_up<size_t>(plan.output_channels(), kernel.block));
  const auto rows = static_cast<double>(round_up<size_t>(plan.y.output, kernel.rows));
  const bool spreads =
      plan.group_inputs > 1 || plan.group_outputs > 1 || static_cast<size_t>(plan.groups) < kernel.block;
  const double each_copy = plan.group_outputs == 2 || plan.group_outputs == 4 ? 2.5 / plan.group_outputs : 1;
  const double spreading = spreads ? each_copy * plan.y.stride * plan.x.stride : 0;
  // The ranks of the kernels for any window hold where it fills their groups of rows.
  const ConvolutionPlan layer = with_single_inputs(plan);
  const size_t height = stands_up(kernel, layer) ? layer.x.size : layer.y.size;
  const float waste =
      kernel.size > 0 ? 1 : static_cast<float>(round_up(height, kernel.group)) / static_cast<float>(height);
  return plan.batch * rows * plan.x.output * channels * plan.group_inputs *
         (waste * static_cast<float>(plan.taps()) / kernel.macs_per_cycle + spreading);
}

}  // namespace

void add_depthwise_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device) {
  for (const simd::DepthwiseKernel* kernel : device.processor().depthwise()) {
    table.push_back({kernel->name, [kernel](const ConvolutionPlan& plan) { return accepts(*kernel, plan); },
                     [kernel](const ConvolutionPlan& plan) { return cost_of(*kernel, plan); },
                     [kernel, &device](const ConvolutionPlan& layer, const std::string& name) -> Result<KernelPointer> {
                       const ConvolutionPlan plan = with_single_inputs(layer);
                       if (!fits_in_memory(*kernel, plan)) return workspace_too_large();
                       return without_overflow(
                           layer, new_kernel<DepthwiseConvolution>(name, device, *kernel, plan, layer.group_inputs));
                     },
                     join({"depthwise ", kernel->block, "c", kernel->group, "g", kernel->weight_size, "b",
                           kernel->input_offset != 0 ? "+" : ""})});
  }
}

}  // namespace trefoil::cpu
