// The tuned kernels that slide a window, for any instruction set. `Isa` is Portable, Dsp or Helium, which supply the
// inner loops.
//
// Outputs are written in order, a few pixels at a time. The memory planner relies on that to lay one over its input.
#pragma once

#include "micro/kernels/scalar_loops.h"

namespace trefoil::micro {

template <class Isa, class T>
inline constexpr const Layout& kLayoutOf = layout_for(Isa::kLayout, sizeof(T));

/// Whether a patch can be used where it lies in the image.
constexpr bool is_pointwise(const ConvolutionPlan& plan, const Layout& layout) {
  const auto is_inside = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.padding <= 0 && axis.source(axis.output - 1, 0) < axis.input;
  };
  return is_inside(plan.y) && is_inside(plan.x) && plan.group_inputs % layout.step == 0;
}

constexpr std::int32_t convolution_scratch_bytes(const ConvolutionPlan& plan, const Layout& layout) {
  const std::int32_t depth = whole_steps(layout, plan.taps() * plan.group_inputs);
  return depth * (layout.staged_bytes + (is_pointwise(plan, layout) ? 0 : layout.pixels * layout.element_bytes));
}

/// Copies the input under any window, with the zero point for padding. `image` is at the group's first channel.
template <class Isa, std::int32_t kElementBytes = 1>
[[gnu::noinline]] void gather_patch(const ConvolutionPlan& plan, const std::int8_t* image, std::int32_t y,
                                    std::int32_t x, std::int8_t* patch) {
  const std::int32_t depth = plan.group_inputs * kElementBytes;
  const std::int32_t pixel_stride = plan.input_channels() * kElementBytes;
  const WindowAxis across = plan.x;
  const bool is_contiguous = across.dilation == 1 && plan.groups == 1;
  Isa::fill(patch, static_cast<std::int8_t>(plan.input.zero_point), plan.taps() * depth);
  const std::int32_t first = is_contiguous ? std::max<std::int32_t>(-across.source(x, 0), 0) : 0;
  for (std::int32_t tap = first, count = 1; tap < across.size; tap += count) {
    const std::int32_t column = across.source(x, tap);
    if (!across.contains(column)) continue;
    if (is_contiguous) count = std::min(across.size - tap, across.input - column);
    for (std::int32_t i = 0; i < plan.y.size; ++i) {
      const std::int32_t row = plan.y.source(y, i);
      if (!plan.y.contains(row)) continue;
      Isa::copy(patch + (i * across.size + tap) * depth, image + (row * across.input + column) * pixel_stride,
                count * depth);
    }
  }
}

/// Finds each output pixel's patch: in the image if it is there in one piece, and else by copying.
template <class Isa, class T = std::int8_t>
class Patches {
 public:
  explicit Patches(const ConvolutionPlan& plan)
      : plan_(plan),
        is_direct_(is_pointwise(plan, kLayoutOf<Isa, T>)),
        pixel_stride_(plan.input_channels() * kElementBytes),
        row_stride_(plan.x.input * pixel_stride_),
        segment_(plan.x.size * plan.group_inputs * kElementBytes),
        inner_rows_(inner_places(plan.y)),
        inner_columns_(plan.x.dilation == 1 && plan.groups == 1 ? inner_places(plan.x) : 0) {}

  TREFOIL_MICRO_INLINE const std::int8_t* find(const std::int8_t* image, std::int32_t y, std::int32_t x,
                                               std::int8_t* room) const {
    const std::uint32_t top = plan_.y.source(y, 0);
    const std::uint32_t left = plan_.x.source(x, 0);
    if (!is_direct_ && (top >= inner_rows_ || left >= inner_columns_)) {
      gather_patch<Isa, kElementBytes>(plan_, image, y, x, room);
      return room;
    }
    const std::int8_t* corner = image + top * row_stride_ + left * pixel_stride_;
    if (is_direct_) return corner;
    const std::int32_t segment = segment_;
    const std::int32_t step = plan_.y.dilation * row_stride_;
    for (std::int32_t at = 0, end = plan_.y.size * segment, from = 0; at != end; at += segment, from += step) {
      Isa::copy(room + at, corner + from, segment);
    }
    return room;
  }

  /// The rest of the row from this pixel on, as far as no padding is met.
  TREFOIL_MICRO_INLINE PatchRun find_run(const std::int8_t* image, std::int32_t y, std::int32_t x,
                                         std::int8_t* room) const {
    const std::uint32_t top = plan_.y.source(y, 0);
    const std::uint32_t left = plan_.x.source(x, 0);
    if (top >= inner_rows_ || left >= inner_columns_) return {1, find(image, y, x, room), 0, 0, 0, 0, room};
    const std::int32_t pixels = (inner_columns_ - left - 1) / plan_.x.stride + 1;
    return {std::min(pixels, plan_.x.output - x),
            image + top * row_stride_ + left * pixel_stride_,
            plan_.x.stride * pixel_stride_,
            is_direct_ ? 0 : plan_.y.size,
            plan_.y.dilation * row_stride_,
            segment_,
            room};
  }

 private:
  static constexpr std::int32_t kElementBytes = sizeof(T);

  /// How many places a window can start at and meet no padding.
  static std::uint32_t inner_places(const WindowAxis& axis) {
    return std::max<std::int32_t>(axis.input - (axis.size - 1) * axis.dilation, 0);
  }

  const ConvolutionPlan& plan_;
  bool is_direct_;
  std::int32_t pixel_stride_;
  std::int32_t row_stride_;
  std::int32_t segment_;  ///< one row of a window
  std::uint32_t inner_rows_;
  std::uint32_t inner_columns_;
};

template <class Isa, class T, int kBits, Ending kEnding>
TREFOIL_MICRO_INLINE void multiply_pixels(const Products& products, std::int32_t pixels, const OutputStage& stage) {
  if constexpr (kLayoutOf<Isa, T>.pixels > 1) {
    if (pixels > 1) return Isa::template multiply<T, kBits, 2, kEnding>(products, stage);
  }
  Isa::template multiply<T, kBits, 1, kEnding>(products, stage);
}

/// A last group of channels that is not full goes through a buffer.
template <class Isa, class T, int kBits, Ending kEnding>
[[gnu::noinline]] void multiply_rest(Products products, std::int32_t pixels, std::int32_t rest,
                                     const OutputStage& stage) {
  constexpr const Layout& kLayout = kLayoutOf<Isa, T>;
  constexpr std::int32_t kSize = sizeof(T);
  T results[2][kLayout.channels];
  const Products whole = products;
  products.packed += whole.groups * words_in_group(kLayout.channels, kLayout.header_words, whole.depth, kBits);
  products.groups = 1;
  for (std::int32_t p = 0; p < pixels; ++p) products.outputs[p] = elements<std::int8_t>(results[p]);
  multiply_pixels<Isa, T, kBits, kEnding>(products, pixels, stage);
  for (std::int32_t p = 0; p < pixels; ++p) {
    Isa::copy(whole.outputs[p] + whole.groups * kLayout.channels * kSize, products.outputs[p], rest * kSize);
  }
}

/// Also dense layers and grouped convolutions, but not transposed ones. kBits is the size of a weight.
template <class Isa, Ending kEnding, int kBits, class T>
[[gnu::noinline]] void convolution(const ConvolutionPlan& plan, const T* input, const void* packed,
                                   std::int32_t* scratch, T* output) {
  constexpr const Layout& kLayout = kLayoutOf<Isa, T>;
  constexpr std::int32_t kSize = sizeof(T);
  Products products{};
  products.depth = whole_steps(kLayout, plan.taps() * plan.group_inputs);
  products.staged = scratch;
  products.groups = plan.group_outputs / kLayout.channels;
  if constexpr (std::is_unsigned_v<T>) {
    products.weight_zero_point = plan.weight_quantization.zero_point() + kLayout.uint8_offset;
  }
  const std::int32_t rest = plan.group_outputs % kLayout.channels;
  const std::int32_t group_words = (products.groups + (rest > 0 ? 1 : 0)) *
                                   words_in_group(kLayout.channels, kLayout.header_words, products.depth, kBits);
  auto* gathered = reinterpret_cast<std::int8_t*>(scratch) + products.depth * kLayout.staged_bytes;
  const Patches<Isa, T> patches(plan);
  const std::int32_t inputs = plan.input_channels();
  const std::int32_t outputs = plan.output_channels();

  if constexpr (Isa::kMultipliesRuns && std::is_integral_v<T>) {
    if (plan.groups == 1 && rest == 0) {
      products.packed = elements<std::int32_t>(packed);
      for (std::int32_t n = 0; n < plan.batch; ++n, input += plan.y.input * plan.x.input * inputs) {
        for (std::int32_t y = 0; y < plan.y.output; ++y) {
          for (std::int32_t x = 0; x < plan.x.output;) {
            const PatchRun run = patches.find_run(elements<std::int8_t>(input), y, x, gathered);
            products.outputs[0] = elements<std::int8_t>(output);
            Isa::template multiply_run<T, kBits, kEnding>(products, run, plan.stage);
            x += run.pixels;
            output += run.pixels * outputs;
          }
        }
      }
      return;
    }
  }

  struct Place {
    const T* image;
    std::int32_t y;
    std::int32_t x;
  } next{input, 0, 0};
  for (std::int32_t left = plan.batch * plan.y.output * plan.x.output; left > 0; left -= kLayout.pixels) {
    const std::int32_t pixels = std::min(left, kLayout.pixels);
    Place places[kLayout.pixels];
    for (Place& place : places) {
      place = next;
      if (++next.x < plan.x.output) continue;
      next.x = 0;
      if (++next.y == plan.y.output) next = {next.image + plan.y.input * plan.x.input * inputs, 0, 0};
    }
    for (std::int32_t group = 0; group < plan.groups; ++group) {
      for (std::int32_t p = 0; p < pixels; ++p) {
        const auto& [image, y, x] = places[p];
        products.patches[p] = patches.find(elements<std::int8_t>(image + group * plan.group_inputs), y, x,
                                           gathered + p * products.depth * kSize);
        products.outputs[p] = elements<std::int8_t>(output + p * outputs + group * plan.group_outputs);
      }
      products.packed = elements<std::int32_t>(packed) + group * group_words;
      if (products.groups > 0) multiply_pixels<Isa, T, kBits, kEnding>(products, pixels, plan.stage);
      if (rest > 0) multiply_rest<Isa, T, kBits, kEnding>(products, pixels, rest, plan.stage);
    }
    output += pixels * outputs;
  }
}

/// The channels of one group of one pixel, with sums of 64 bits. Returns the constants that follow theirs.
template <class Isa>
[[gnu::noinline]] const std::int32_t* multiply_wide(const ConvolutionPlan& plan, const std::int8_t* patch,
                                                    const std::int32_t* packed, std::int32_t* staged,
                                                    std::int16_t* output) {
  constexpr const Layout& kLayout = kLayoutOf<Isa, std::int16_t>;
  const std::int32_t depth = whole_steps(kLayout, plan.taps() * plan.group_inputs);
  for (std::int32_t left = plan.group_outputs; left > 0; left -= kUnitsInBlock) {
    const std::int32_t count = std::min(left, kUnitsInBlock);
    const auto* headers = elements<WideHeader>(packed);
    packed = elements<std::int32_t>(headers + count);
    std::uint64_t totals[kUnitsInBlock];
    for (std::int32_t c = 0; c < count; ++c)
      totals[c] = static_cast<std::uint64_t>(headers[c].bias_high) << 32 | headers[c].bias_low;
    for (std::int32_t at = 0; at < depth; at += kDepthOfPart) {
      std::int32_t sums[kUnitsInBlock];
      const std::int8_t* part = patch + at * sizeof(std::int16_t);
      const Products products{{part, part},
                              std::min(depth - at, kDepthOfPart),
                              staged,
                              packed,
                              block_rows(left) / kLayout.channels,
                              {elements<std::int8_t>(sums), nullptr},
                              0};
      Isa::template multiply<std::int16_t, 8, 1, Ending::Unscaled>(products, plan.stage);
      packed += products.groups * words_in_group(kLayout.channels, kHeaderWords, products.depth, 8);
      for (std::int32_t c = 0; c < count; ++c) totals[c] += static_cast<std::uint64_t>(sums[c]);
    }
    for (std::int32_t c = 0; c < count; ++c) {
      const auto total = static_cast<std::int64_t>(totals[c]);
      const Multiplier factor{headers[c].mantissa, headers[c].exponent};
      store_alone(output++,
                  plan.stage.finish(plan.wide_sums() ? rescale_wide(total, factor) : rescale_any(total, factor)));
    }
  }
  return packed;
}

/// For the int16 layers that `convolution` cannot run: those with large sums or large factors.
template <class Isa>
[[gnu::noinline]] void wide_convolution(const ConvolutionPlan& plan, const std::int16_t* input,
                                        const std::int32_t* packed, std::int32_t* scratch, std::int16_t* output) {
  constexpr const Layout& kLayout = kLayoutOf<Isa, std::int16_t>;
  auto* gathered =
      elements<std::int8_t>(scratch) + whole_steps(kLayout, plan.taps() * plan.group_inputs) * kLayout.staged_bytes;
  const Patches<Isa, std::int16_t> patches(plan);
  for (std::int32_t n = 0; n < plan.batch; ++n, input += plan.y.input * plan.x.input * plan.input_channels()) {
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      for (std::int32_t x = 0; x < plan.x.output; ++x) {
        const std::int32_t* constants = packed;
        for (std::int32_t group = 0; group < plan.groups; ++group, output += plan.group_outputs) {
          const std::int8_t* patch =
              patches.find(elements<std::int8_t>(input + group * plan.group_inputs), y, x, gathered);
          constants = multiply_wide<Isa>(plan, patch, constants, scratch, output);
        }
      }
    }
  }
}

/// A pointer for each tap, then one pixel of padding.
constexpr std::int32_t depthwise_scratch_bytes(const ConvolutionPlan& plan, const Layout& layout,
                                               std::int32_t pointer_bytes) {
  return plan.taps() * pointer_bytes + plan.groups * layout.element_bytes;
}

template <class Isa, class T>
using DepthwiseWeight = std::conditional_t<
    std::is_same_v<T, float>, float,
    std::conditional_t<std::is_unsigned_v<T> || kLayoutOf<Isa, T>.widens_depthwise, std::int16_t, std::int8_t>>;

/// With one output channel for each input channel. A kTaps above 0 is the number of taps.
template <class Isa, int kTaps, Ending kEnding, class T>
[[gnu::noinline]] void depthwise(const ConvolutionPlan& plan, const T* input, const void* constants,
                                 std::int32_t* scratch, T* output) {
  using Weight = DepthwiseWeight<Isa, T>;
  constexpr const Layout& kLayout = kLayoutOf<Isa, T>;
  constexpr std::int32_t kSize = sizeof(T);
  const std::int32_t channels = plan.groups;
  const std::int32_t whole = channels - channels % kLayout.lanes;
  const auto* packed = elements<std::int32_t>(constants);
  const std::int32_t* leftovers =
      packed +
      whole / kLayout.lanes * words_in_group(kLayout.lanes, kLayout.header_words, plan.taps(), 8 * sizeof(Weight));
  auto* taps = reinterpret_cast<const std::int8_t**>(scratch);
  auto* padding = reinterpret_cast<std::int8_t*>(taps + plan.taps());
  Isa::fill(padding, static_cast<std::int8_t>(plan.input.zero_point), channels * kSize);
  const WindowAxis across = plan.x;
  const std::int32_t past_interior =
      (across.input - across.source(0, across.size - 1) + across.stride - 1) / across.stride;

  DepthwiseRun run{taps, plan.taps(), 0,      across.stride * channels,     channels,
                   0,    whole,       packed, elements<std::int8_t>(output)};
  for (std::int32_t n = 0; n < plan.batch; ++n, input += plan.y.input * across.input * channels) {
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      for (std::int32_t x = 0; x < across.output; x += run.pixels, run.output += run.pixels * channels * kSize) {
        const std::int8_t** tap = taps;
        bool is_interior = true;
        for (std::int32_t i = 0; i < plan.y.size; ++i) {
          const std::int32_t row = plan.y.source(y, i);
          const std::uint32_t width = plan.y.contains(row) ? across.input : 0;
          std::int32_t column = across.source(x, 0);
          for (const std::int8_t** end = tap + across.size; tap != end; ++tap, column += across.dilation) {
            const bool is_inside = static_cast<std::uint32_t>(column) < width;
            *tap = is_inside ? elements<std::int8_t>(input + (row * across.input + column) * channels) : padding;
            is_interior = is_interior && is_inside;
          }
        }
        // Windows that meet no padding differ only by an offset.
        run.pixels = is_interior && whole == channels ? std::min(past_interior, across.output) - x : 1;
        if (whole > 0) Isa::template depthwise<T, Weight, kTaps, kEnding>(run, plan.stage);
        if (whole == channels) continue;
        scalar_depthwise<T, Weight, 1, 0, most_general(kEnding)>(
            {taps, run.tap_count, 1, 0, 0, whole, channels, leftovers, run.output}, plan.stage);
      }
    }
  }
}

/// Writes finish(sum) for each channel's sum over a window.
template <class Isa, class T, class Finish>
TREFOIL_MICRO_INLINE void sum_channels(const PoolWindow<T>& window, T* output, Finish finish) {
  for (std::int32_t channel = 0; channel < window.channels;) {
    std::int32_t sums[4] = {};
    const std::int32_t count = window.channels - channel >= 4 ? 4 : 1;
    if (count == 4) Isa::add_four(window, channel, sums);
    if (count == 1) window.for_each(channel, [&](const T* pixel) { sums[0] += *pixel; });
    for (std::int32_t i = 0; i < count; ++i) output[channel++] = static_cast<T>(finish(sums[i]));
  }
}

template <class Isa, op::Pooling::Kind kKind, class T>
[[gnu::noinline]] void pool(const PoolPlan& plan, const T* input, T* output) {
  const std::int32_t channels = plan.channels;
  const std::int32_t row_stride = plan.x.input * channels;
  for (std::int32_t n = 0; n < plan.batch; ++n, input += plan.y.input * row_stride) {
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      const std::int32_t top = std::max<std::int32_t>(plan.y.source(y, 0), 0);
      const std::int32_t rows = std::min(plan.y.source(y, plan.y.size), plan.y.input) - top;
      for (std::int32_t x = 0; x < plan.x.output; ++x, output += channels) {
        const std::int32_t left = std::max<std::int32_t>(plan.x.source(x, 0), 0);
        const std::int32_t columns = std::min(plan.x.source(x, plan.x.size), plan.x.input) - left;
        const PoolWindow<T> window{input + top * row_stride + left * channels, rows, row_stride, columns * channels,
                                   channels};
        if constexpr (kKind == op::Pooling::Kind::Max) {
          Isa::maxima(window, plan.stage, output);
        } else {
          sum_channels<Isa>(window, output,
                            [&](std::int32_t sum) { return plan.stage.finish(rounding_divide(sum, rows * columns)); });
        }
      }
    }
  }
}

/// For a mean over neighbouring axes, whose sums fit 32 bits. What lies inside those axes is taken as channels.
template <class Isa, class T>
[[gnu::noinline]] void mean(const MeanPlan& plan, const T* input, T* output) {
  const std::int32_t count = plan.reduced.inner().extent;
  const std::int32_t channels = plan.reduced.inner().strides[0];
  const std::int32_t offset = count * plan.input.zero_point;
  for (const T* const end = output + plan.kept.count(); output != end; output += channels, input += count * channels) {
    sum_channels<Isa>(PoolWindow<T>{input, 1, 0, count * channels, channels}, output, [&](std::int32_t sum) {
      return finish_any((sum - offset) >> plan.sum_shift, plan.factor, plan.stage);
    });
  }
}

}  // namespace trefoil::micro
