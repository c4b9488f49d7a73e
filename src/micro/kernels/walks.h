// The tuned int8 kernels, for any instruction set. `Isa` is Portable, Dsp or Helium, which supply the inner loops.
//
// Outputs are written in order, a few pixels at a time. The memory planner relies on that to lay one over its input.
#pragma once

#include "micro/kernels/scalar.h"

namespace trefoil::micro {

/// The output channels of one or two pixels.
struct Products {
  const std::int8_t* patches[2];
  std::int32_t depth;  ///< in whole steps
  std::int32_t* staged;
  const std::int32_t* packed;
  std::int32_t groups;  ///< of channels
  std::int8_t* outputs[2];
};

/// Whether a patch can be used where it lies in the image.
constexpr bool is_pointwise(const ConvolutionPlan& plan, const Layout& layout) {
  const auto is_inside = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.padding <= 0 && axis.source(axis.output - 1, 0) < axis.input;
  };
  return is_inside(plan.y) && is_inside(plan.x) && plan.group_inputs % layout.step == 0;
}

constexpr std::int32_t convolution_scratch_bytes(const ConvolutionPlan& plan, const Layout& layout) {
  const std::int32_t depth = whole_steps(layout, plan.taps() * plan.group_inputs);
  return depth * (layout.staged_bytes + (is_pointwise(plan, layout) ? 0 : layout.pixels));
}

/// Copies the input under any window, with the zero point for padding. `image` is at the group's first channel.
template <class Isa>
[[gnu::noinline]] void gather_patch(const ConvolutionPlan& plan, const std::int8_t* image, std::int32_t y,
                                    std::int32_t x, std::int8_t* patch) {
  const std::int32_t depth = plan.group_inputs;
  const std::int32_t pixel_stride = plan.input_channels();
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
template <class Isa>
class Patches {
 public:
  explicit Patches(const ConvolutionPlan& plan)
      : plan_(plan),
        is_direct_(is_pointwise(plan, Isa::kLayout)),
        pixel_stride_(plan.input_channels()),
        row_stride_(plan.x.input * pixel_stride_),
        segment_(plan.x.size * plan.group_inputs),
        inner_rows_(inner_places(plan.y)),
        inner_columns_(plan.x.dilation == 1 && plan.groups == 1 ? inner_places(plan.x) : 0) {}

  TREFOIL_MICRO_INLINE const std::int8_t* find(const std::int8_t* image, std::int32_t y, std::int32_t x,
                                               std::int8_t* room) const {
    const std::uint32_t top = plan_.y.source(y, 0);
    const std::uint32_t left = plan_.x.source(x, 0);
    if (!is_direct_ && (top >= inner_rows_ || left >= inner_columns_)) {
      gather_patch<Isa>(plan_, image, y, x, room);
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

 private:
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

template <class Isa, Ending kEnding>
TREFOIL_MICRO_INLINE void multiply_pixels(const Products& products, std::int32_t pixels, const OutputStage& stage) {
  if constexpr (Isa::kLayout.pixels > 1) {
    if (pixels > 1) return Isa::template multiply<2, kEnding>(products, stage);
  }
  Isa::template multiply<1, kEnding>(products, stage);
}

/// A last group of channels that is not full goes through a buffer.
template <class Isa, Ending kEnding>
[[gnu::noinline]] void multiply_rest(Products products, std::int32_t pixels, std::int32_t rest,
                                     const OutputStage& stage) {
  constexpr std::int32_t kChannels = Isa::kLayout.channels;
  std::int8_t results[2][kChannels];
  const Products whole = products;
  products.packed += whole.groups * kChannels * (kHeaderWords + whole.depth / 4);
  products.groups = 1;
  for (std::int32_t p = 0; p < pixels; ++p) products.outputs[p] = results[p];
  multiply_pixels<Isa, kEnding>(products, pixels, stage);
  for (std::int32_t p = 0; p < pixels; ++p) Isa::copy(whole.outputs[p] + whole.groups * kChannels, results[p], rest);
}

/// Also dense layers and grouped convolutions, but not transposed ones.
template <class Isa, Ending kEnding>
[[gnu::noinline]] void convolution(const ConvolutionPlan& plan, const std::int8_t* input, const std::int32_t* packed,
                                   std::int32_t* scratch, std::int8_t* output) {
  constexpr const Layout& kLayout = Isa::kLayout;
  Products products{};
  products.depth = whole_steps(kLayout, plan.taps() * plan.group_inputs);
  products.staged = scratch;
  products.groups = plan.group_outputs / kLayout.channels;
  const std::int32_t rest = plan.group_outputs % kLayout.channels;
  const std::int32_t group_words =
      (products.groups + (rest > 0 ? 1 : 0)) * kLayout.channels * (kHeaderWords + products.depth / 4);
  auto* gathered = reinterpret_cast<std::int8_t*>(scratch) + products.depth * kLayout.staged_bytes;
  const Patches<Isa> patches(plan);
  const std::int32_t inputs = plan.input_channels();
  const std::int32_t outputs = plan.output_channels();

  struct Place {
    const std::int8_t* image;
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
        products.patches[p] = patches.find(image + group * plan.group_inputs, y, x, gathered + p * products.depth);
        products.outputs[p] = output + p * outputs + group * plan.group_outputs;
      }
      products.packed = packed + group * group_words;
      if (products.groups > 0) multiply_pixels<Isa, kEnding>(products, pixels, plan.stage);
      if (rest > 0) multiply_rest<Isa, kEnding>(products, pixels, rest, plan.stage);
    }
    output += pixels * outputs;
  }
}

/// A pointer for each tap, then one pixel of padding.
constexpr std::int32_t depthwise_scratch_bytes(const ConvolutionPlan& plan, std::int32_t pointer_bytes) {
  return plan.taps() * pointer_bytes + plan.groups;
}

/// With one output channel for each input channel. A kTaps above 0 is the number of taps.
template <class Isa, int kTaps, Ending kEnding>
[[gnu::noinline]] void depthwise(const ConvolutionPlan& plan, const std::int8_t* input, const std::int32_t* packed,
                                 std::int32_t* scratch, std::int8_t* output) {
  constexpr std::int32_t kLanes = Isa::kLayout.lanes;
  const std::int32_t channels = plan.groups;
  const std::int32_t whole = channels - channels % kLanes;
  const std::int32_t* leftovers = packed + whole / kLanes * (kHeaderWords * kLanes + (plan.taps() * kLanes + 3) / 4);
  auto* taps = reinterpret_cast<const std::int8_t**>(scratch);
  auto* padding = reinterpret_cast<std::int8_t*>(taps + plan.taps());
  Isa::fill(padding, static_cast<std::int8_t>(plan.input.zero_point), channels);
  const WindowAxis across = plan.x;
  const std::int32_t past_interior =
      (across.input - across.source(0, across.size - 1) + across.stride - 1) / across.stride;

  DepthwiseRun run{taps, plan.taps(), 0, across.stride * channels, channels, 0, whole, packed, output};
  for (std::int32_t n = 0; n < plan.batch; ++n, input += plan.y.input * across.input * channels) {
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      for (std::int32_t x = 0; x < across.output; x += run.pixels, run.output += run.pixels * channels) {
        const std::int8_t** tap = taps;
        bool is_interior = true;
        for (std::int32_t i = 0; i < plan.y.size; ++i) {
          const std::int32_t row = plan.y.source(y, i);
          const std::uint32_t width = plan.y.contains(row) ? across.input : 0;
          std::int32_t column = across.source(x, 0);
          for (const std::int8_t** end = tap + across.size; tap != end; ++tap, column += across.dilation) {
            const bool is_inside = static_cast<std::uint32_t>(column) < width;
            *tap = is_inside ? input + (row * across.input + column) * channels : padding;
            is_interior = is_interior && is_inside;
          }
        }
        // Windows that meet no padding differ only by an offset.
        run.pixels = is_interior && whole == channels ? std::min(past_interior, across.output) - x : 1;
        if (whole > 0) Isa::template depthwise<kTaps, kEnding>(run, plan.stage);
        if (whole == channels) continue;
        scalar_depthwise<1, 0, Ending::Clamped>({taps, run.tap_count, 1, 0, 0, whole, channels, leftovers, run.output},
                                                plan.stage);
      }
    }
  }
}

template <class Isa, op::Pooling::Kind kKind>
[[gnu::noinline]] void pool(const PoolPlan& plan, const std::int8_t* input, std::int8_t* output) {
  const std::int32_t channels = plan.channels;
  const std::int32_t row_stride = plan.x.input * channels;
  for (std::int32_t n = 0; n < plan.batch; ++n, input += plan.y.input * row_stride) {
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      const std::int32_t top = std::max<std::int32_t>(plan.y.source(y, 0), 0);
      const std::int32_t rows = std::min(plan.y.source(y, plan.y.size), plan.y.input) - top;
      for (std::int32_t x = 0; x < plan.x.output; ++x, output += channels) {
        const std::int32_t left = std::max<std::int32_t>(plan.x.source(x, 0), 0);
        const std::int32_t columns = std::min(plan.x.source(x, plan.x.size), plan.x.input) - left;
        const PoolWindow window{input + top * row_stride + left * channels, rows, row_stride, columns * channels,
                                channels};
        if constexpr (kKind == op::Pooling::Kind::Max) {
          Isa::maxima(window, plan.stage, output);
          continue;
        }
        for (std::int32_t channel = 0; channel < channels;) {
          std::int32_t sums[4] = {};
          const std::int32_t count = channels - channel >= 4 ? 4 : 1;
          if (count == 4) Isa::add_four(window, channel, sums);
          if (count == 1) window.for_each(channel, [&](const std::int8_t* pixel) { sums[0] += *pixel; });
          for (std::int32_t i = 0; i < count; ++i) {
            output[channel++] = static_cast<std::int8_t>(plan.stage.finish(rounding_divide(sums[i], rows * columns)));
          }
        }
      }
    }
  }
}

}  // namespace trefoil::micro
