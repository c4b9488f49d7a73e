// From a window of samples to the power in each bin: pre-emphasis, Hann's window and a real FFT in 32 bits.
#pragma once

#include <trefoil/audio.h>

#include "audio/tables.h"

namespace trefoil::audio {

/// log2 of the FFT's length.
constexpr int fft_bits(const FrontEndOptions& options) {
  int bits = 0;
  while ((1 << bits) < options.window_length) ++bits;
  return bits;
}

class PowerSpectrum {
 public:
  PowerSpectrum(const FrontEndOptions& options, Carver& memory);
  void fill_tables(const FrontEndOptions& options);

  /// `samples` starts with the one before the window. Returns the exponent e for which a bin's true magnitude is
  /// sqrt(power(bin)) * 2^e. The powers add up to at most 2^60.
  int transform(const std::int16_t* samples);
  /// For the bins between zero and half the sample rate, without those two.
  std::uint64_t power(std::int32_t bin) const {
    const Complex value = points_[bin];
    return std::int64_t{value.real} * value.real + std::int64_t{value.imaginary} * value.imaginary;
  }

 private:
  struct Complex {
    std::int32_t real;
    std::int32_t imaginary;
  };

  static Complex half_product(Complex value, Complex twiddle);
  Complex twiddle(std::int32_t index) const;
  int load(const std::int16_t* samples);
  void butterflies();
  void separate_even_and_odd();

  std::int32_t window_length_;
  int bits_;
  std::int32_t point_count_;  // half the FFT's length, as two real samples make one point
  std::int32_t pre_emphasis_ = 0;
  Complex* points_;
  std::int32_t* window_;
  std::int32_t* cosines_;  // of a quarter turn, with both ends
};

}  // namespace trefoil::audio
