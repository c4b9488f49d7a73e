#include "api/audio_oracle.h"

#include <algorithm>
#include <cmath>

namespace trefoil::test {
namespace {

using audio::FrontEndOptions;
using audio::Spectrum;
using Reals = std::vector<double>;

int fft_length(const FrontEndOptions& options) {
  return 1 << static_cast<int>(std::ceil(std::log2(options.window_length)));
}

Reals windowed(const FrontEndOptions& options, const Sound& sound, std::size_t start) {
  const bool is_micro = options.spectrum == Spectrum::Microfrontend;
  Reals values;
  for (int i = 0; i < options.window_length; ++i) {
    const double before = start + i == 0 ? 0 : sound[start + i - 1];
    const double hann = std::pow(std::sin(M_PI * (is_micro ? i + 0.5 : i) / options.window_length), 2);
    values.push_back((sound[start + i] - options.pre_emphasis * before) * hann / (is_micro ? 1 : 32768));
  }
  return values;
}

Reals magnitudes(const Reals& values, int length) {
  Reals cosines, result;
  for (int i = 0; i < length; ++i) cosines.push_back(std::cos(2 * M_PI * i / length));
  const double *cosine = cosines.data(), *value = values.data();
  for (int bin = 0, count = values.size(); bin <= length / 2; ++bin) {
    double real = 0, imaginary = 0;
    for (int i = 0; i < count; ++i) {
      real += value[i] * cosine[bin * i & (length - 1)];
      imaginary += value[i] * cosine[(bin * i + length / 4) & (length - 1)];
    }
    result.push_back(std::hypot(real, imaginary));
  }
  return result;
}

Reals band_levels(const FrontEndOptions& options, const Reals& bins) {
  const auto mel = [](double hz) { return 2595 * std::log10(1 + hz / 700); };
  const double lowest = mel(options.lower_hz), spacing = (mel(options.upper_hz) - lowest) / (options.bands + 1);
  const double bin_hz = static_cast<double>(options.sample_rate) / fft_length(options);
  Reals levels(options.bands);
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    const double value = options.spectrum == Spectrum::Magnitude ? bins[bin] : bins[bin] * bins[bin];
    const double at = mel(bin * bin_hz);
    for (int band = 0; band < options.bands; ++band) {
      const double weight = 1 - std::fabs(at - (lowest + (band + 1) * spacing)) / spacing;
      if (weight > 0) levels[band] += weight * value;
    }
  }
  return levels;
}

double microfrontend(const FrontEndOptions& options, int band, double level, double& noise, double nudge) {
  if (const auto& reduction = options.noise_reduction) {
    noise += (band % 2 == 0 ? reduction->even_smoothing : reduction->odd_smoothing) * (level - noise);
    level = std::max(level - noise, reduction->min_remaining * level);
  }
  if (const auto& gain = options.gain_control) {
    const double ratio = nudge * level / std::pow(noise + gain->offset, gain->strength);
    level = std::floor(64 * (ratio < 2 ? ratio * ratio / 4 : ratio - 1)) / 64 * fft_length(options);
  }
  return std::log(std::max(level, 1.0));
}

Reals cepstrum(const Reals& bands, int count) {
  Reals result(count);
  for (int k = 0; k < count; ++k) {
    for (std::size_t band = 0; band < bands.size(); ++band) {
      result[k] += std::sqrt(2.0 / bands.size()) * bands[band] * std::cos(M_PI * k * (band + 0.5) / bands.size());
    }
  }
  return result;
}

}  // namespace

RealFrames oracle_frames(const FrontEndOptions& options, const Sound& sound, double nudge) {
  RealFrames frames;
  Reals noise(options.bands);
  for (std::size_t start = 0; start + options.window_length <= sound.size(); start += options.hop_length) {
    Reals bands = band_levels(options, magnitudes(windowed(options, sound, start), fft_length(options)));
    for (int band = 0; band < options.bands; ++band) {
      bands[band] = options.spectrum == Spectrum::Microfrontend
                        ? microfrontend(options, band, std::sqrt(bands[band]), noise[band], nudge)
                        : std::log(bands[band] + options.log_offset);
    }
    frames.push_back(options.coefficients > 0 ? cepstrum(bands, options.coefficients) : bands);
  }
  return frames;
}

}  // namespace trefoil::test
