#include "audio/spectrum.h"

#include <algorithm>
#include <cstdlib>

namespace trefoil::audio {
namespace {

// Pre-emphasis can double a sample, so this is the most that keeps one within 2^30.
constexpr int kSampleBits = 14;

constexpr std::int32_t rounded_high_word(std::int64_t value) {
  return static_cast<std::int32_t>((value + (std::int64_t{1} << 31)) >> 32);
}

}  // namespace

PowerSpectrum::PowerSpectrum(const FrontEndOptions& options, Carver& memory)
    : window_length_(options.window_length),
      bits_(fft_bits(options)),
      point_count_(1 << (bits_ - 1)),
      points_(memory.take<Complex>(point_count_)),
      window_(memory.take<std::int32_t>(window_length_)),
      cosines_(memory.take<std::int32_t>(point_count_ / 2 + 1)) {}

void PowerSpectrum::fill_tables(const FrontEndOptions& options) {
  pre_emphasis_ = to_fixed<std::int32_t>(options.pre_emphasis, 30);
  // TFLite Micro takes the window at the middle of each sample.
  const std::int32_t half_samples = options.spectrum == Spectrum::Microfrontend ? 1 : 0;
  for (std::int32_t i = 0; i < window_length_; ++i) {
    window_[i] = to_fixed<std::int32_t>(0.5 - 0.5 * cosine_of_turns(2 * i + half_samples, 2 * window_length_), 31);
  }
  for (std::int32_t i = 0; i <= point_count_ / 2; ++i) {
    cosines_[i] = to_fixed<std::int32_t>(cosine_of_turns(i, 2 * point_count_), 31);
  }
}

int PowerSpectrum::transform(const std::int16_t* samples) {
  const int lift = load(samples);
  butterflies();
  separate_even_and_odd();
  // Each of the `bits_` passes halves the points, so that none overflows.
  return bits_ - kSampleBits - lift;
}

inline PowerSpectrum::Complex PowerSpectrum::half_product(Complex value, Complex twiddle) {
  return {
      rounded_high_word(std::int64_t{value.real} * twiddle.real + std::int64_t{-value.imaginary} * twiddle.imaginary),
      rounded_high_word(std::int64_t{value.real} * twiddle.imaginary + std::int64_t{value.imaginary} * twiddle.real)};
}

// exp(-pi i index / point_count_), for an index below point_count_.
inline PowerSpectrum::Complex PowerSpectrum::twiddle(std::int32_t index) const {
  const std::int32_t quarter = point_count_ / 2;
  if (index <= quarter) return {cosines_[index], -cosines_[quarter - index]};
  return {-cosines_[point_count_ - index], -cosines_[index - quarter]};
}

// Puts the windowed samples in bit-reversed order, and shifts them left as far as they go, so that a quiet frame is as
// precise as a loud one. Returns that shift.
int PowerSpectrum::load(const std::int16_t* samples) {
  std::int32_t all_bits = 1;
  const auto windowed = [&, length = window_length_, emphasis = pre_emphasis_](std::int32_t i) {
    if (i >= length) return std::int32_t{0};
    const auto echo = static_cast<std::int32_t>((std::int64_t{samples[i]} * emphasis + (1 << 15)) >> 16);
    const std::int32_t value = samples[i + 1] * (1 << kSampleBits) - echo;
    const std::int32_t result = rounded_high_word(std::int64_t{2 * value} * window_[i]);
    all_bits |= std::abs(result);
    return result;
  };
  const std::int32_t count = point_count_;
  for (std::int32_t i = 0, reversed = 0; i < count; ++i) {
    points_[reversed] = {windowed(2 * i), windowed(2 * i + 1)};
    std::int32_t bit = count / 2;
    for (; (reversed & bit) != 0; bit >>= 1) reversed ^= bit;
    reversed |= bit;
  }
  const int lift = __builtin_clz(all_bits) - 2;
  for (Complex& point : Span<Complex>(points_, count)) {
    point = {point.real * (1 << lift), point.imaginary * (1 << lift)};
  }
  return lift;
}

void PowerSpectrum::butterflies() {
  const std::int32_t count = point_count_;
  for (std::int32_t reach = 1, stride = count; reach < count; reach *= 2, stride /= 2) {
    for (std::int32_t first = 0; first < reach; ++first) {
      const Complex factor = twiddle(first * stride);
      for (std::int32_t i = first; i < count; i += 2 * reach) {
        const Complex turned = half_product(points_[i + reach], factor);
        const Complex half = {points_[i].real >> 1, points_[i].imaginary >> 1};
        points_[i] = {half.real + turned.real, half.imaginary + turned.imaginary};
        points_[i + reach] = {half.real - turned.real, half.imaginary - turned.imaginary};
      }
    }
  }
}

// The transforms of the even and the odd samples are the two symmetric parts of the points. One more butterfly joins
// them into a bin and the conjugate of its mirror image.
void PowerSpectrum::separate_even_and_odd() {
  for (std::int32_t low = 1, high = point_count_ - 1; low <= high; ++low, --high) {
    const Complex a = {points_[low].real >> 1, points_[low].imaginary >> 1};
    const Complex b = {points_[high].real >> 1, points_[high].imaginary >> 1};
    const Complex even = {(a.real + b.real) >> 1, (a.imaginary - b.imaginary) >> 1};
    const Complex odd = half_product({a.imaginary + b.imaginary, b.real - a.real}, twiddle(low));
    points_[low] = {even.real + odd.real, even.imaginary + odd.imaginary};
    points_[high] = {even.real - odd.real, even.imaginary - odd.imaginary};
  }
}

}  // namespace trefoil::audio
