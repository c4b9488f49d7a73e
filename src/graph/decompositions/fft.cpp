#include "graph/decompositions/fft.h"

#include <algorithm>
#include <cmath>

#include "core/four_floats.h"

namespace trefoil::decompositions {
namespace {

constexpr std::size_t kRadices[] = {4, 2, 3, 5, 7, 11, 13};

template <class Real>
[[gnu::always_inline]] inline Complex<Real> operator+(const Complex<Real>& a, const Complex<Real>& b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
template <class Real>
[[gnu::always_inline]] inline Complex<Real> operator-(const Complex<Real>& a, const Complex<Real>& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
template <class Real>
[[gnu::always_inline]] inline Complex<Real> operator*(const Complex<Real>& a, const Complex<float>& b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
template <class Real>
[[gnu::always_inline]] inline Complex<Real> conjugate(const Complex<Real>& a) {
  return {a.real, -a.imaginary};
}

Complex<float> root_of_unity(std::uint64_t power, std::uint64_t order) {
  const double angle = -2 * std::acos(-1.0) * static_cast<double>(power % order) / static_cast<double>(order);
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

// A pass splits each of `stride` interleaved transforms into `radix` shorter ones. The inputs of a butterfly lie `gap`
// apart, and its outputs `stride` apart.
template <class Real>
void pass_of_four(const Complex<float>* roots, std::size_t gap, std::size_t stride, const Complex<Real>* from,
                  Complex<Real>* to) {
  for (std::size_t first = 0; first < gap; first += stride, to += 3 * stride) {
    const Complex<float> twiddles[] = {roots[first], roots[2 * first], roots[3 * first]};
    for (const Complex<Real>* end = from + stride; from != end; ++from, ++to) {
      const Complex<Real> even_sum = from[0] + from[2 * gap];
      const Complex<Real> even_difference = from[0] - from[2 * gap];
      const Complex<Real> odd_sum = from[gap] + from[3 * gap];
      const Complex<Real> odd_difference = from[gap] - from[3 * gap];
      const Complex<Real> turned{odd_difference.imaginary, -odd_difference.real};
      to[0] = even_sum + odd_sum;
      to[stride] = (even_difference + turned) * twiddles[0];
      to[2 * stride] = (even_sum - odd_sum) * twiddles[1];
      to[3 * stride] = (even_difference - turned) * twiddles[2];
    }
  }
}

template <class Real>
void pass_of_any(std::size_t radix, const Complex<float>* roots, std::size_t gap, std::size_t stride,
                 const Complex<Real>* from, Complex<Real>* to) {
  for (std::size_t first = 0; first < gap; first += stride, to += (radix - 1) * stride) {
    for (const Complex<Real>* end = from + stride; from != end; ++from, ++to) {
      for (std::size_t output = 0; output < radix; ++output) {
        Complex<Real> sum = from[0];
        for (std::size_t input = 1, power = output; input < radix; ++input, power += output) {
          if (power >= radix) power -= radix;
          sum = sum + from[input * gap] * roots[power * gap];
        }
        to[output * stride] = sum * roots[output * first];
      }
    }
  }
}

template <class Real>
Complex<Real>* stockham(const std::vector<Complex<float>>& roots, Complex<Real>* data, Complex<Real>* spare) {
  std::size_t stride = 1;
  for (const std::size_t radix : kRadices) {
    for (; roots.size() / stride % radix == 0; stride *= radix) {
      if (radix == 4) {
        pass_of_four(roots.data(), roots.size() / radix, stride, data, spare);
      } else {
        pass_of_any(radix, roots.data(), roots.size() / radix, stride, data, spare);
      }
      std::swap(data, spare);
    }
  }
  return data;
}

}  // namespace

std::int64_t Fft::padded_length(std::int32_t length) {
  auto rest = static_cast<std::size_t>(length);
  for (const std::size_t radix : kRadices) {
    while (rest % radix == 0) rest /= radix;
  }
  if (rest == 1) return length;
  std::int64_t padded = 1;
  while (padded < 2 * std::int64_t{length} - 1) padded *= 2;
  return padded;
}

Fft::Fft(std::int32_t length) : roots_(static_cast<std::size_t>(padded_length(length))) {
  const std::size_t padded = roots_.size();
  for (std::size_t i = 0; i < padded; ++i) roots_[i] = root_of_unity(i, padded);
  if (padded == static_cast<std::size_t>(length)) return;

  chirp_.resize(length);
  filter_.resize(padded);
  const Complex<float> gain{1 / static_cast<float>(padded), 0};
  for (std::size_t i = 0; i < chirp_.size(); ++i) {
    chirp_[i] = root_of_unity(std::uint64_t{i} * i, 2 * chirp_.size());
    filter_[i] = filter_[(padded - i) % padded] = conjugate(chirp_[i]) * gain;
  }
  Table spare(padded);
  if (stockham(roots_, filter_.data(), spare.data()) == spare.data()) filter_.swap(spare);
}

template <class Real>
Complex<Real>* Fft::transform(Complex<Real>* data, Complex<Real>* spare) const {
  if (chirp_.empty()) return stockham(roots_, data, spare);
  const std::size_t length = chirp_.size();
  const std::size_t padded = roots_.size();
  for (std::size_t i = 0; i < length; ++i) data[i] = data[i] * chirp_[i];
  std::fill(data + length, data + padded, Complex<Real>{});
  Complex<Real>* spectrum = stockham(roots_, data, spare);
  // Between two conjugations, the forward transform is the inverse one.
  for (std::size_t i = 0; i < padded; ++i) data[i] = conjugate(spectrum[i] * filter_[i]);
  spectrum = stockham(roots_, data, spare);
  for (std::size_t i = 0; i < length; ++i) spectrum[i] = conjugate(spectrum[i]) * chirp_[i];
  return spectrum;
}

template Complex<float>* Fft::transform(Complex<float>* data, Complex<float>* spare) const;
template Complex<FourFloats>* Fft::transform(Complex<FourFloats>* data, Complex<FourFloats>* spare) const;

}  // namespace trefoil::decompositions
