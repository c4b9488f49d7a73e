#include "audio/cepstrum.h"

#include <cmath>

namespace trefoil::audio {
namespace {

constexpr int kCosineBits = 30;

}  // namespace

Cepstrum::Cepstrum(const FrontEndOptions& options, Carver& memory)
    : count_(options.coefficients),
      period_(count_ > 0 ? 4 * options.bands : 0),
      cosines_(memory.take<std::int32_t>(period_)),
      coefficients_(memory.take<std::int32_t>(count_)) {}

void Cepstrum::fill_tables(const FrontEndOptions& options) {
  const double scale = std::sqrt(2.0 / options.bands);  // IEEE 754 fixes every bit of a root
  for (std::int32_t i = 0; i < period_; ++i) {
    cosines_[i] = to_fixed<std::int32_t>(scale * cosine_of_turns(i, period_), kCosineBits);
  }
}

Frame Cepstrum::apply(Frame bands) {
  if (count_ == 0) return bands;
  for (std::int32_t k = 0; k < count_; ++k) {
    std::int64_t sum = 1 << (kCosineBits - 1);
    std::int32_t phase = k;
    for (const std::int32_t band : bands) {
      sum += std::int64_t{band} * cosines_[phase];
      phase += 2 * k;
      if (phase >= period_) phase -= period_;
    }
    coefficients_[k] = static_cast<std::int32_t>(sum >> kCosineBits);
  }
  return {coefficients_, static_cast<std::size_t>(count_)};
}

}  // namespace trefoil::audio
