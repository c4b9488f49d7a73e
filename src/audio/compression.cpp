#include "audio/compression.h"

#include <algorithm>

#include "audio/spectrum.h"

namespace trefoil::audio {
namespace {

constexpr int kFullScaleBits = 15;
constexpr int kStrengthBits = 30;
// TFLite Micro's gain control gives whole 64ths.
constexpr int kGainOutputBits = 6;

std::int32_t to_natural(Log2 logarithm) {
  constexpr std::int64_t kFactor = to_fixed<std::int32_t>(kLn2, 32 + kFractionBits - kLogBits);
  return static_cast<std::int32_t>((logarithm * kFactor + (std::int64_t{1} << 31)) >> 32);
}

std::size_t averages(const FrontEndOptions& options) { return options.noise_reduction ? options.bands : 0; }

}  // namespace

Compression::Compression(const FrontEndOptions& options, Carver& memory)
    : spectrum_(options.spectrum),
      controls_gain_(options.gain_control.has_value()),
      fft_bits_(fft_bits(options)),
      noise_(memory.take<Level>(averages(options)), averages(options)),
      logarithms_(memory.take<std::int32_t>(options.bands)) {}

void Compression::fill_tables(const FrontEndOptions& options) {
  log_offset_ = to_fixed<Log2>(portable_log2(options.log_offset), kLogBits);
  if (const auto& noise = options.noise_reduction) {
    smoothing_[0] = to_fixed<std::uint32_t>(noise->even_smoothing, 32);
    smoothing_[1] = to_fixed<std::uint32_t>(noise->odd_smoothing, 32);
    min_remaining_ = to_fixed<std::uint32_t>(noise->min_remaining, 32);
  }
  if (const auto& gain = options.gain_control) {
    strength_ = to_fixed<std::int32_t>(gain->strength, kStrengthBits);
    gain_offset_ = to_fixed<std::int64_t>(gain->offset, kLevelBits);
  }
}

void Compression::reset() { std::fill(noise_.begin(), noise_.end(), 0); }

Frame Compression::apply(Span<const std::uint64_t> sums, int exponent) {
  const int sum_exponent =
      spectrum_ == Spectrum::Power ? 2 * (exponent - kFullScaleBits) : exponent - kFullScaleBits - kLevelBits;
  for (std::size_t band = 0; band < sums.size(); ++band) {
    logarithms_[band] = to_natural(spectrum_ == Spectrum::Microfrontend
                                       ? std::max<Log2>(0, microfrontend(band, shifted(root_of(sums[band]), exponent)))
                                       : log2_of_sum(log2_of(sums[band], sum_exponent), log_offset_));
  }
  return {logarithms_, sums.size()};
}

Log2 Compression::microfrontend(std::size_t band, Level level) {
  if (!noise_.empty()) level = reduce_noise(band, level);
  return controls_gain_ ? control_gain(level, noise_[band]) : log2_of(level, -kLevelBits);
}

Level Compression::reduce_noise(std::size_t band, Level level) {
  Level& noise = noise_[band];
  const std::uint32_t smoothing = smoothing_[band % 2];
  noise = noise - share_of(noise, smoothing) + share_of(level, smoothing);
  return std::max(level - std::min(noise, level), share_of(level, min_remaining_));
}

Log2 Compression::control_gain(Level level, Level noise) const {
  const auto divisor =
      static_cast<Log2>(std::int64_t{log2_of(noise + gain_offset_, -kLevelBits)} * strength_ >> kStrengthBits);
  const Level ratio = exp2_of(log2_of(level, -kLevelBits) - divisor);
  const Level shrunk = ratio < 2 * kLevelOne ? ratio * ratio >> (kLevelBits + 2) : ratio - kLevelOne;
  // Rounding down turns most background noise into exact zeros, and models have learnt that. The factor of the FFT's
  // length is TFLite Micro's too.
  return log2_of(shrunk >> (kLevelBits - kGainOutputBits), fft_bits_ - kGainOutputBits);
}

}  // namespace trefoil::audio
