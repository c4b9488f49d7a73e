// How the tuned int8 kernels find a layer's constants in flash. src/codegen/packing.cpp writes them.
//
// Channels come in groups, each one run of words: its biases, its mantissas, its exponents, then its weights.
// The biases have the input's zero point folded in, so padding is the zero point itself.
#pragma once

#include <cstdint>

namespace trefoil::micro {

/// What a layer's clamp and factors allow its kernel to leave out.
enum class Ending {
  Rectified,  ///< the whole range of int8, starting at the zero point, and every factor below 1
  Saturated,  ///< the whole range of int8
  Clamped,
  /// These two are Saturated and Clamped where every factor is a power of two below 1/2, which takes no multiply.
  Shifted,
  ShiftedAndClamped,
};

constexpr bool only_shifts(Ending ending) { return ending >= Ending::Shifted; }
constexpr bool is_clamped(Ending ending) { return ending == Ending::Clamped || ending == Ending::ShiftedAndClamped; }

inline constexpr std::int32_t kHeaderWords = 3;  ///< per channel

struct Layout {
  // Convolution. A channel's weights follow the taps row by row, and then the input channels.
  std::int32_t pixels;        ///< computed together
  std::int32_t channels;      ///< in a group; the last group is filled up with zeros
  std::int32_t step;          ///< depths consumed at once; the depth is filled up with zeros
  std::int32_t staged_bytes;  ///< for each depth of the patches, once they are in the form that the kernel multiplies
  std::int32_t offset;        ///< added to inputs and weights, to make them unsigned
  /// Where a weight is among those of one step of one group.
  std::int32_t (*place)(std::int32_t channel, std::int32_t depth);

  // Depthwise. Weights are [tap][channel], and channels left over form groups of one.
  std::int32_t lanes;  ///< channels in a group
  /// Where a channel is within each part of the header.
  std::int32_t (*lane)(std::int32_t channel);
};

constexpr std::int32_t same_lane(std::int32_t channel) { return channel; }

/// A word holds two depths of one channel, then of the other.
constexpr std::int32_t portable_place(std::int32_t channel, std::int32_t depth) {
  return depth / 2 * 4 + channel * 2 + depth % 2;
}
inline constexpr Layout kPortableLayout{2, 2, 4, 4, 128, portable_place, 2, same_lane};

/// SXTB16 takes every other byte, of weights as of inputs. A word holds two such depths of both channels.
constexpr std::int32_t dsp_place(std::int32_t channel, std::int32_t depth) {
  return depth / 4 * 8 + depth % 2 * 4 + depth % 4 / 2 * 2 + channel;
}
inline constexpr Layout kDspLayout{2, 2, 8, 4, 0, dsp_place, 4, same_lane};

constexpr std::int32_t helium_place(std::int32_t channel, std::int32_t depth) { return channel * 16 + depth; }
/// Widening multiplies part the even lanes from the odd.
constexpr std::int32_t helium_lane(std::int32_t channel) { return channel % 2 * 4 + channel / 2; }
inline constexpr Layout kHeliumLayout{1, 4, 16, 0, 0, helium_place, 8, helium_lane};

constexpr std::int32_t whole_steps(const Layout& layout, std::int32_t depth) {
  return (depth + layout.step - 1) / layout.step * layout.step;
}

}  // namespace trefoil::micro
