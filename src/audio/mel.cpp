#include "audio/mel.h"

#include "audio/math.h"

namespace trefoil::audio {
namespace {

// HTK's scale but for a factor, which cancels.
double mels(double hz) { return portable_log2(1 + hz / 700); }

}  // namespace

MelBands::MelBands(const FrontEndOptions& options, Carver& memory)
    : bands_(options.bands),
      sums_roots_(options.spectrum == Spectrum::Magnitude),
      sums_(memory.take<std::uint64_t>(bands_)),
      rises_(memory.take<std::uint32_t>(1 << (fft_bits(options) - 1))),
      first_bins_(memory.take<std::uint16_t>(bands_ + 2)) {}

void MelBands::fill_tables(const FrontEndOptions& options) {
  const std::int32_t bins = 1 << (fft_bits(options) - 1);
  const double bin_hz = options.sample_rate / (2.0 * bins), lowest = mels(options.lower_hz);
  const double stretches_per_mel = (bands_ + 1) / (mels(options.upper_hz) - lowest);
  std::int32_t started = 0, bin = 1;
  for (; bin < bins && bin * bin_hz < options.upper_hz; ++bin) {
    if (bin * bin_hz <= options.lower_hz) continue;
    const double position = (mels(bin * bin_hz) - lowest) * stretches_per_mel;
    const std::int32_t stretch = std::min(static_cast<std::int32_t>(position), bands_);
    while (started <= stretch) first_bins_[started++] = bin;
    rises_[bin] = to_fixed<std::uint32_t>(position - stretch, 32);
  }
  while (started <= bands_ + 1) first_bins_[started++] = bin;
}

Span<const std::uint64_t> MelBands::weigh(const PowerSpectrum& spectrum) {
  std::uint64_t risen = 0;
  for (std::int32_t stretch = 0; stretch <= bands_; ++stretch) {
    std::uint64_t whole = 0, rising = 0;
    for (std::int32_t bin = first_bins_[stretch]; bin < first_bins_[stretch + 1]; ++bin) {
      const std::uint64_t value = sums_roots_ ? root_of(spectrum.power(bin)) : spectrum.power(bin);
      whole += value;
      rising += share_of(value, rises_[bin]);
    }
    if (stretch > 0) sums_[stretch - 1] = risen + (whole - rising);
    risen = rising;
  }
  return {sums_, static_cast<std::size_t>(bands_)};
}

}  // namespace trefoil::audio
