#include <trefoil/audio.h>

#include <limits>

#include "core/error.h"

namespace trefoil::audio {
namespace {

// NaN is within no range.
template <class T>
Status check_range(T value, double least, double most, const char* rule) {
  return value >= least && value <= most ? Status() : invalid(rule, "got ", value);
}

Status check_framing(const FrontEndOptions& options) {
  TREFOIL_TRY(check_range(options.sample_rate, 1, INT32_MAX, "sample_rate must be positive"));
  TREFOIL_TRY(check_range(options.window_length, 16, 4096, "window_length must be from 16 to 4096 samples"));
  TREFOIL_TRY(check_range(options.hop_length, 1, options.window_length, "hop_length must be from 1 to window_length"));
  return check_range(options.pre_emphasis, 0, 1, "pre_emphasis must be from 0 to 1");
}

Status check_bands(const FrontEndOptions& options) {
  using Float = std::numeric_limits<float>;
  TREFOIL_TRY(check_range(options.bands, 1, 256, "bands must be from 1 to 256"));
  TREFOIL_TRY(check_range(options.coefficients, 0, options.bands, "coefficients must be from 0 to bands"));
  TREFOIL_TRY(
      check_range(options.upper_hz, 1, options.sample_rate / 2.0, "upper_hz must be from 1 to sample_rate / 2"));
  TREFOIL_TRY(check_range(options.lower_hz, 0, options.upper_hz - 1.0, "lower_hz must be from 0 to upper_hz - 1"));
  if (options.spectrum > Spectrum::Microfrontend) {
    return invalid("spectrum must be Magnitude, Power or Microfrontend", "got ", static_cast<int>(options.spectrum));
  }
  return check_range(options.log_offset, Float::min(), Float::max(), "log_offset must be positive and finite");
}

Status check_adaptation(const FrontEndOptions& options) {
  if (const auto& noise = options.noise_reduction) {
    if (options.spectrum != Spectrum::Microfrontend) return invalid("noise_reduction needs Spectrum::Microfrontend");
    TREFOIL_TRY(check_range(noise->even_smoothing, 0, 1, "noise_reduction's even_smoothing must be from 0 to 1"));
    TREFOIL_TRY(check_range(noise->odd_smoothing, 0, 1, "noise_reduction's odd_smoothing must be from 0 to 1"));
    TREFOIL_TRY(check_range(noise->min_remaining, 0, 1, "noise_reduction's min_remaining must be from 0 to 1"));
  }
  if (const auto& gain = options.gain_control) {
    if (!options.noise_reduction) {
      return invalid("gain_control needs noise_reduction, whose min_remaining may be 1 to subtract nothing");
    }
    TREFOIL_TRY(check_range(gain->strength, 0, 1, "gain_control's strength must be from 0 to 1"));
    TREFOIL_TRY(check_range(gain->offset, 1, 1 << 24, "gain_control's offset must be from 1 to 2^24"));
  }
  return {};
}

}  // namespace

Status FrontEnd::validate(const FrontEndOptions& options) {
  TREFOIL_TRY(check_framing(options));
  TREFOIL_TRY(check_bands(options));
  return check_adaptation(options);
}

}  // namespace trefoil::audio
