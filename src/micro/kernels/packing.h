// How the tuned kernels find a layer's constants in flash. src/codegen/packing.cpp writes them.
//
// Channels come in groups, each one run of words: its biases, its mantissas, its exponents, then its weights.
// The biases have the input's zero point folded in, so padding is the zero point itself. Floats have only biases.
//
// Weights of four bits are stored with 8 added, so that a mask unpacks them. Like uint8 weights they then have a zero
// point, for which a kernel subtracts a multiple of the sum of its inputs.
#pragma once

#include <cstdint>
#include <type_traits>

namespace trefoil::micro {

/// What a layer's clamp and factors allow its kernel to leave out.
enum class Ending {
  Rectified,          ///< the whole range of the type, starting at the zero point, and every factor below 1
  RectifiedAndSmall,  ///< and below 1/4
  Saturated,          ///< the whole range of the type
  Clamped,
  RoundedOnce,  ///< clamped, by rescale_wide, with every factor below 1/4; the mantissas have only their top 16 bits
  Unclamped,    ///< an int32 with no zero point, for a recurrent layer to go on with
  Unscaled,     ///< the int32 sum itself
  /// These two are Saturated and Clamped where every factor is a power of two below 1/2, which takes no multiply.
  Shifted,
  ShiftedAndClamped,
};

constexpr bool is_rectified(Ending ending) { return ending <= Ending::RectifiedAndSmall; }
constexpr bool is_unfinished(Ending ending) { return ending == Ending::Unclamped || ending == Ending::Unscaled; }
constexpr bool only_shifts(Ending ending) { return ending >= Ending::Shifted; }
/// Whether no factor is too large for the quick way to scale, so that none has to be tested.
constexpr bool has_small_factors(Ending ending) {
  return ending == Ending::RectifiedAndSmall || ending == Ending::RoundedOnce || only_shifts(ending);
}
constexpr bool is_clamped(Ending ending) {
  return ending == Ending::Clamped || ending == Ending::RoundedOnce || ending == Ending::ShiftedAndClamped;
}
/// An ending that gives the same results for any factors, for kernels that are too rare to have a copy for each.
constexpr Ending most_general(Ending ending) { return ending == Ending::RoundedOnce ? ending : Ending::Clamped; }

template <class T, Ending kEnding>
using OutputOf = std::conditional_t<is_unfinished(kEnding), std::int32_t, T>;

inline constexpr std::int32_t kHeaderWords = 3;  ///< per channel

constexpr std::int32_t same_lane(std::int32_t channel) { return channel; }

struct Layout {
  // Convolution. A channel's weights follow the taps row by row, and then the input channels.
  std::int32_t pixels;    ///< computed together
  std::int32_t channels;  ///< in a group; the last group is filled up with zeros
  std::int32_t step;      ///< depths consumed at once; the depth is filled up with zeros
  /// Where a weight is among those of one step of one group.
  std::int32_t (*place)(std::int32_t channel, std::int32_t depth);
  std::int32_t staged_bytes =
      0;                    ///< for each depth of the patches, once they are in the form that the kernel multiplies
  std::int32_t offset = 0;  ///< added to int8 inputs and weights, to make them unsigned
  std::int32_t uint8_offset = 0;  ///< added to uint8 weights, to make them signed
  /// With four bits to a weight, two runs of this many weights share their bytes. The first has the low halves.
  std::int32_t nibble_run = 4;

  // Depthwise. Weights are [tap][channel], and channels left over form groups of one.
  std::int32_t lanes = 4;  ///< channels in a group
  /// Where a channel is within each part of the header, and among the weights of one tap.
  std::int32_t (*lane)(std::int32_t channel) = same_lane;
  std::int32_t (*weight_lane)(std::int32_t channel) = same_lane;
  /// Whether int8 weights are stored as int16, as uint8 ones less their zero point always are.
  bool widens_depthwise = false;

  std::int32_t element_bytes = 1;
  std::int32_t header_words = kHeaderWords;
  const Layout* for_int16 = nullptr;
};

template <std::int32_t kChannels>
constexpr std::int32_t depth_major_place(std::int32_t channel, std::int32_t depth) {
  return depth * kChannels + channel;
}
inline constexpr Layout kFloatLayout = [] {
  Layout layout{/*pixels=*/2, /*channels=*/8, /*step=*/1, depth_major_place<8>};
  layout.element_bytes = 4;
  layout.header_words = 1;
  return layout;
}();

/// A word holds two depths of one channel, then of the other.
constexpr std::int32_t portable_place(std::int32_t channel, std::int32_t depth) {
  return depth / 2 * 4 + channel * 2 + depth % 2;
}
inline constexpr Layout kPortableInt16Layout = [] {
  Layout layout{/*pixels=*/1, /*channels=*/4, /*step=*/1, depth_major_place<4>};
  layout.lanes = 2;
  layout.element_bytes = 2;
  return layout;
}();
inline constexpr Layout kPortableLayout = [] {
  Layout layout{/*pixels=*/2,   /*channels=*/2,     /*step=*/4,
                portable_place, /*staged_bytes=*/4, /*offset=*/128};
  layout.lanes = 2;
  layout.for_int16 = &kPortableInt16Layout;
  return layout;
}();

/// SXTB16 takes every other byte, of weights as of inputs. A word holds two such depths of both channels.
constexpr std::int32_t dsp_place(std::int32_t channel, std::int32_t depth) {
  return depth / 4 * 8 + depth % 2 * 4 + depth % 4 / 2 * 2 + channel;
}
constexpr std::int32_t dsp_lane(std::int32_t channel) { return channel % 2 * 2 + channel / 2; }
inline constexpr Layout kDspInt16Layout = [] {
  Layout layout{/*pixels=*/2, /*channels=*/2, /*step=*/8, depth_major_place<2>, /*staged_bytes=*/4};
  layout.element_bytes = 2;
  return layout;
}();
inline constexpr Layout kDspLayout = [] {
  Layout layout{/*pixels=*/2, /*channels=*/2, /*step=*/8, dsp_place, /*staged_bytes=*/4};
  layout.uint8_offset = -128;
  layout.weight_lane = dsp_lane;
  layout.widens_depthwise = true;
  layout.for_int16 = &kDspInt16Layout;
  return layout;
}();

template <std::int32_t kStep>
constexpr std::int32_t helium_place(std::int32_t channel, std::int32_t depth) {
  return channel * kStep + depth;
}
/// Widening multiplies part the even lanes from the odd.
constexpr std::int32_t helium_lane(std::int32_t channel) { return channel % 2 * 4 + channel / 2; }
inline constexpr Layout kHeliumInt16Layout = [] {
  Layout layout{/*pixels=*/1, /*channels=*/4, /*step=*/8, helium_place<8>};
  layout.lanes = 8;
  layout.lane = helium_lane;
  layout.element_bytes = 2;
  return layout;
}();
inline constexpr Layout kHeliumLayout = [] {
  Layout layout{/*pixels=*/1, /*channels=*/4, /*step=*/16, helium_place<16>};
  layout.nibble_run = 16;
  layout.lanes = 8;
  layout.lane = helium_lane;
  layout.for_int16 = &kHeliumInt16Layout;
  return layout;
}();

/// From a target's layout for bytes, the one for inputs of any size.
constexpr const Layout& layout_for(const Layout& layout, std::int32_t element_bytes) {
  return element_bytes == 4 ? kFloatLayout : element_bytes == 2 ? *layout.for_int16 : layout;
}

constexpr std::int32_t whole_steps(const Layout& layout, std::int32_t depth) {
  return (depth + layout.step - 1) / layout.step * layout.step;
}

constexpr std::int32_t words_in_group(std::int32_t channels, std::int32_t header_words, std::int32_t depth,
                                      std::int32_t weight_bits) {
  return channels * header_words + (channels * depth * weight_bits + 31) / 32;
}

/// An int16 layer whose sums may outgrow 32 bits adds them up in parts of this depth, which cannot. Its channels come
/// in blocks, as a recurrent layer's units do: a WideHeader for each, and then the groups of each part.
inline constexpr std::int32_t kDepthOfPart = 496;
struct WideHeader {
  std::uint32_t bias_low;
  std::int32_t bias_high;
  std::int32_t mantissa;
  std::int32_t exponent;
};

/// A recurrent layer makes the sums of this many units at once, gate by gate.
inline constexpr std::int32_t kUnitsInBlock = 16;
/// The rows that each gate has in a block when `left` units remain. Four is whole groups in every layout.
constexpr std::int32_t block_rows(std::int32_t left) {
  return left < kUnitsInBlock ? (left + 3) / 4 * 4 : kUnitsInBlock;
}

}  // namespace trefoil::micro
