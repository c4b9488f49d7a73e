#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace trefoil::decompositions {

template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};

/// The forward Fourier transform of one length, in O(n log n) whatever that length is.
///
/// A length with only small prime factors takes one pass of Stockham's algorithm for each, which needs no reordering at
/// the end. Any other becomes a convolution with a chirp (Bluestein), done by two transforms of a power of two.
class Fft {
 public:
  explicit Fft(std::int32_t length);

  /// The length of the passes, and so of each buffer and table.
  static std::int64_t padded_length(std::int32_t length);
  std::size_t padded_length() const { return roots_.size(); }

  /// The signal is at the start of `data`. Both buffers are overwritten, and the one with the spectrum is returned.
  /// Real is float, or FourFloats for four signals at once.
  template <class Real>
  Complex<Real>* transform(Complex<Real>* data, Complex<Real>* spare) const;

 private:
  using Table = std::vector<Complex<float>>;

  Table roots_;   ///< of unity, clockwise
  Table chirp_;   ///< empty unless the length is padded
  Table filter_;  ///< the spectrum of the chirp's conjugate, over the padded length
};

}  // namespace trefoil::decompositions
