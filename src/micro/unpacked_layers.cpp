#include "micro/unpacked_layers.h"

#include "core/types.h"
#include "micro/kernels/rows.h"
#include "micro/unpacked_loops.h"

namespace trefoil::micro::detail {
namespace {

/// Turns sums into outputs, in the cheapest way that is exact for the layer.
class Requantizer {
 public:
  Requantizer(const ConvolutionPlan& plan, const ChannelFactors& factors) : factors_(factors), stage_(plan.stage) {
    if (stage_.min != INT8_MIN || stage_.max != INT8_MAX) return;
    const bool shrinks =
        std::all_of(factors.exponents, factors.exponents + plan.output_channels(), [](int e) { return e <= 0; });
    function_ =
        shrinks && stage_.zero_point == INT8_MIN ? requantize<Ending::Rectified> : requantize<Ending::Saturated>;
  }
  void operator()(const Results& results) const { function_(results, factors_, stage_); }
  std::int32_t bias(std::int32_t channel) const { return factors_.bias != nullptr ? factors_.bias[channel] : 0; }

 private:
  const ChannelFactors& factors_;
  const OutputStage& stage_;
  decltype(&requantize<Ending::Clamped>) function_ = requantize<Ending::Clamped>;
};

// ---- Convolutions and dense layers: two pixels at a time, whose patches are staged on the stack ----

struct Pixel {
  const std::int8_t* image;
  std::int32_t y;
  std::int32_t x;
};

/// Some output channels of one group, which are computed for all the pixels before the next ones are.
struct Panel {
  std::int32_t group;
  std::int32_t first_channel;
  std::int32_t channels;
  std::int32_t bias[kChunk];
};

// The part of a pixel's patch from `first` on.
[[gnu::noinline]] void stage_patch(const ConvolutionPlan& plan, const Pixel& pixel, std::int32_t group,
                                   std::int32_t first, std::int32_t count, Patch& patch) {
  const WindowAxis across = plan.x;
  const std::int32_t depth = plan.group_inputs, channels = plan.input_channels();
  const std::int32_t top = plan.y.source(pixel.y, 0), left = across.source(pixel.x, 0);
  if (top < 0 || left < 0 || plan.y.source(pixel.y, plan.y.size - 1) >= plan.y.input ||
      across.source(pixel.x, across.size - 1) >= across.input) {
    stage_padding(patch, count, plan.input.zero_point);
  }
  // Neighbouring taps are one run of inputs, unless something lies between them.
  const bool is_contiguous = across.dilation == 1 && plan.groups == 1;
  for (std::int32_t tap = is_contiguous ? std::max<std::int32_t>(-left, 0) : 0, taps = 1; tap < across.size;
       tap += taps) {
    const std::int32_t column = left + tap * across.dilation;
    if (!across.contains(column)) continue;
    if (is_contiguous) taps = std::min(across.size - tap, across.input - column);
    std::int32_t place = tap * depth - first;
    for (std::int32_t i = 0, row = top; i < plan.y.size; ++i, row += plan.y.dilation, place += across.size * depth) {
      const std::int32_t begin = std::max<std::int32_t>(place, 0), end = std::min(place + taps * depth, count);
      if (begin >= end || !plan.y.contains(row)) continue;
      const std::int8_t* from = pixel.image + (row * across.input + column) * channels + group * depth;
      stage_inputs(patch + begin, from + (begin - place), end - begin, plan.input.zero_point);
    }
  }
}

// An odd last channel is paired with itself.
template <auto kMultiply>
[[gnu::noinline]] void multiply_block(const Patch* patches, const std::int8_t* filter, std::int32_t filter_bytes,
                                      std::int32_t depth, std::int32_t channels, std::int32_t* sums) {
  for (; channels > 1; channels -= 2, sums += 2, filter += 2 * filter_bytes) {
    kMultiply(patches, filter, filter + filter_bytes, depth, sums);
  }
  if (channels > 0) kMultiply(patches, filter, filter, depth, sums);
}

template <int kPixels>
[[gnu::noinline]] void convolve_pixels(const ConvolutionPlan& plan, const Panel& panel, const Pixel* pixels,
                                       const std::int8_t* weights, const Requantizer& requantizer,
                                       std::int8_t* output) {
  alignas(16) Patch patches[kPixels];
  alignas(16) Sums sums[kPixels];
  const std::int32_t depth = plan.taps() * plan.group_inputs;
  auto* multiply = multiply_block<multiply_filters<kPixels>>;
  const Patch* operands = patches;
#ifdef TREFOIL_HAS_DSP
  const bool has_words = (reinterpret_cast<std::uintptr_t>(weights) | depth) % 4 == 0;
  if (has_words) multiply = multiply_block<multiply_words<kPixels>>;
  alignas(8) Patch interleaved[kPixels];
  if (has_words) operands = interleaved;
#endif
  for (std::int32_t block = 0; block < panel.channels; block += kBlock) {
    const std::int32_t channel = panel.first_channel + block;
    const std::int32_t channels = std::min(kBlock, panel.channels - block);
    for (Sums& each : sums) fill_zeros(each, 4 * channels);
    for (std::int32_t first = 0; first < depth; first += kChunk) {
      const std::int32_t count = std::min(kChunk, depth - first);
      if (block == 0 || depth > kChunk) {
        for (int p = 0; p < kPixels; ++p) stage_patch(plan, pixels[p], panel.group, first, count, patches[p]);
#ifdef TREFOIL_HAS_DSP
        if (has_words) interleave<kPixels>(patches, count, interleaved);
#endif
      }
      multiply(operands, weights + channel * depth + first, depth, count, channels, sums[0]);
    }
    requantizer({sums[0], kBlock, output, plan.output_channels(), kPixels, channel, channels, panel.bias + block});
  }
}

void convolve_panel(const ConvolutionPlan& plan, const Panel& panel, const std::int8_t* input,
                    const std::int8_t* weights, const Requantizer& requantizer, std::int8_t* output) {
  Pixel next{input, 0, 0};
  for (std::int32_t left = plan.batch * plan.y.output * plan.x.output; left > 0; left -= 2) {
    Pixel pixels[2];
    for (int p = 0; p < std::min<std::int32_t>(left, 2); ++p) {
      pixels[p] = next;
      if (++next.x < plan.x.output) continue;
      next.x = 0;
      if (++next.y == plan.y.output) next = {next.image + plan.y.input * plan.x.input * plan.input_channels(), 0, 0};
    }
    (left > 1 ? convolve_pixels<2> : convolve_pixels<1>)(plan, panel, pixels, weights, requantizer, output);
    if (left > 1) output += 2 * plan.output_channels();
  }
}

void convolve(const ConvolutionPlan& plan, const std::int8_t* input, const std::int8_t* weights,
              const Requantizer& requantizer, std::int8_t* output) {
  const std::int32_t depth = plan.taps() * plan.group_inputs;
  Panel panel;
  for (panel.group = 0; panel.group < plan.groups; ++panel.group) {
    for (std::int32_t first = 0; first < plan.group_outputs; first += kChunk) {
      panel.first_channel = panel.group * plan.group_outputs + first;
      panel.channels = std::min(kChunk, plan.group_outputs - first);
      for (std::int32_t i = 0, c = panel.first_channel; i < panel.channels; ++i, ++c) {
        panel.bias[i] =
            wrapping_add(requantizer.bias(c), -excess_of(weights + c * depth, depth, plan.input.zero_point));
      }
      convolve_panel(plan, panel, input, weights, requantizer, output);
    }
  }
}

// ---- Depthwise: a strip of a few channels at a time, whose latest rows are widened into a ring on the stack ----

constexpr std::int32_t kRingPixels = 512 / kStripLanes;
constexpr std::int32_t kMostTaps = 49;

std::int32_t reach_of(const WindowAxis& axis) { return (axis.size - 1) * axis.dilation + 1; }

bool is_depthwise(const ConvolutionPlan& plan) {
  return plan.groups > 1 && plan.group_inputs == 1 && plan.weight_strides.output == 1 &&
         plan.weight_strides.tap == plan.output_channels();
}

// How many outputs of a row the ring has room for.
std::int32_t columns_at_once(const ConvolutionPlan& plan) {
  const std::int32_t room = kRingPixels / reach_of(plan.y) - reach_of(plan.x);
  return room < 0 ? 0 : room / plan.x.stride + 1;
}

/// Some channels of some columns of the output, in all its rows.
struct Strip {
  std::int32_t first_channel;
  std::int32_t channels;
  std::int32_t first_column;
  std::int32_t columns;
};

template <int kTaps>
[[gnu::noinline]] void sum_windows(const std::int16_t* const* taps, std::int32_t count, std::int32_t offset,
                                   std::int32_t step, std::int32_t pixels, const std::int16_t* weights,
                                   std::int32_t* sums) {
  for (; pixels > 0; --pixels, offset += step, sums += kStripLanes)
    sum_window<kTaps>(taps, count, offset, weights, sums);
}

[[gnu::noinline]] void widen_row(std::int16_t* to, const std::int8_t* from, std::int32_t pixels,
                                 std::int32_t pixel_stride, std::int32_t lanes, std::int32_t zero_point) {
  for (; pixels > 0; --pixels, to += kStripLanes, from += pixel_stride) widen_inputs(to, from, lanes, zero_point);
}

[[gnu::noinline]] void slide_down(const ConvolutionPlan& plan, const Strip& strip, const std::int8_t* image,
                                  const std::int16_t* weights, const Requantizer& requantizer, std::int8_t* output) {
  constexpr std::int32_t kBatch = 8;
  alignas(16) std::int16_t ring[kRingPixels * kStripLanes];
  alignas(16) std::int32_t sums[kBatch * kStripLanes];
  const std::int16_t* taps[kMostTaps];
  const std::int32_t channels = plan.groups, zero_point = plan.input.zero_point, tap_count = plan.taps();
  const std::int32_t across = plan.x.size, tap_step = plan.x.dilation * kStripLanes;
  const std::int32_t left = plan.x.source(strip.first_column, 0);
  const std::int32_t width = (strip.columns - 1) * plan.x.stride + reach_of(plan.x), height = reach_of(plan.y);
  const std::int32_t row_length = width * kStripLanes, ring_length = height * row_length;
  const std::int32_t first = std::max<std::int32_t>(left, 0), end = std::min(left + width, plan.x.input);
  // The padding at the sides, and lanes past the last channel, stay zero.
  fill_zeros(ring, 2 * ring_length);
  std::int32_t bias[kStripLanes];
  for (std::int32_t lane = 0; lane < strip.channels; ++lane) bias[lane] = requantizer.bias(strip.first_channel + lane);

  std::int32_t row = plan.y.source(0, 0), oldest = 0;
  for (std::int32_t y = 0; y < plan.y.output; ++y) {
    const std::int32_t top = plan.y.source(y, 0);
    for (row = std::max(row, top); row < top + height; ++row) {
      std::int16_t* to = ring + oldest;
      oldest = oldest + row_length == ring_length ? 0 : oldest + row_length;
      if (!plan.y.contains(row)) {
        fill_zeros(to, 2 * row_length);
        continue;
      }
      if (first >= end) continue;
      widen_row(to + (first - left) * kStripLanes,
                image + (row * plan.x.input + first) * channels + strip.first_channel, end - first, channels,
                strip.channels, zero_point);
    }
    const std::int16_t** tap = taps;
    for (std::int32_t i = 0, at = oldest; i < plan.y.size; ++i, at += plan.y.dilation * row_length) {
      const std::int16_t* inputs = ring + (at < ring_length ? at : at - ring_length);
      for (const std::int16_t** const last = tap + across; tap != last; inputs += tap_step) *tap++ = inputs;
    }
    for (std::int32_t x = 0; x < strip.columns; x += kBatch) {
      const std::int32_t pixels = std::min(kBatch, strip.columns - x), step = plan.x.stride * kStripLanes;
      (tap_count == 9 ? sum_windows<9> : sum_windows<0>)(taps, tap_count, x * step, step, pixels, weights, sums);
      std::int8_t* to = output + (y * plan.x.output + strip.first_column + x) * channels;
      requantizer({sums, kStripLanes, to, channels, pixels, strip.first_channel, strip.channels, bias});
    }
  }
}

void convolve_depthwise(const ConvolutionPlan& plan, const std::int8_t* input, const std::int8_t* weights,
                        const Requantizer& requantizer, std::int8_t* output) {
  const std::int32_t channels = plan.groups, columns = columns_at_once(plan);
  for (std::int32_t channel = 0; channel < channels; channel += kStripLanes) {
    const std::int32_t lanes = std::min(kStripLanes, channels - channel);
    alignas(16) std::int16_t own_weights[kMostTaps * kStripLanes];
    fill_zeros(own_weights, 2 * plan.taps() * kStripLanes);
    widen_row(own_weights, weights + channel, plan.taps(), channels, lanes, /*zero_point=*/0);
    for (std::int32_t image = 0; image < plan.batch; ++image) {
      for (std::int32_t x = 0; x < plan.x.output; x += columns) {
        slide_down(plan, {channel, lanes, x, std::min(columns, plan.x.output - x)},
                   input + image * plan.y.input * plan.x.input * channels, own_weights, requantizer,
                   output + image * plan.y.output * plan.x.output * channels);
      }
    }
  }
}

}  // namespace

bool has_unpacked_kernel(const ConvolutionPlan& plan) {
  if (plan.input.type != DataType::QASYMM8_SIGNED || plan.weight_quantization.zero_point() != 0 || plan.transposed ||
      plan.is_deep() || plan.bias_type == DataType::S64) {
    return false;
  }
  if (is_depthwise(plan)) return plan.group_outputs == 1 && plan.taps() <= kMostTaps && columns_at_once(plan) > 0;
  return plan.weight_strides.output == plan.taps() * plan.group_inputs && plan.weight_strides.input == 1;
}

// Each reads all the inputs at a place onto the stack before it writes there.
bool works_in_place(const ConvolutionPlan& plan) {
  const auto keeps_size = [](const WindowAxis& axis) { return axis.stride == 1 && axis.input == axis.output; };
  if (!keeps_size(plan.y) || !keeps_size(plan.x) || plan.input_channels() != plan.output_channels()) return false;
  return is_depthwise(plan) ? plan.x.output <= columns_at_once(plan) : plan.taps() == 1 && plan.group_inputs <= kChunk;
}

void run_unpacked(const ConvolutionPlan& plan, const std::int8_t* input, const std::int8_t* weights,
                  const ChannelFactors& factors, std::int8_t* output) {
  (is_depthwise(plan) ? convolve_depthwise : convolve)(plan, input, weights, Requantizer(plan, factors), output);
}

void run_unpacked(const PoolPlan& plan, const std::int8_t* input, std::int8_t* output) {
  using Kind = op::Pooling::Kind;
  (plan.kind == Kind::Max ? pool<Isa, Kind::Max, std::int8_t> : pool<Isa, Kind::Average, std::int8_t>)(plan, input,
                                                                                                       output);
}

bool has_unpacked_kernel(const BinaryPlan& plan) { return suits_sloped_add(plan); }

void run_unpacked(const BinaryPlan& plan, const std::int8_t* a, const std::int8_t* b, const std::int8_t* slopes,
                  std::int8_t* output) {
  sloped_add(plan, a, b, slopes, output);
}

}  // namespace trefoil::micro::detail
