// From the bands' sums to their logarithms, through noise reduction and gain control where those are asked for.
#pragma once

#include <trefoil/audio.h>

#include "audio/math.h"
#include "audio/tables.h"

namespace trefoil::audio {

class Compression {
 public:
  Compression(const FrontEndOptions& options, Carver& memory);
  void fill_tables(const FrontEndOptions& options);
  void reset();

  /// `sums` are those of MelBands, and `exponent` is the spectrum's.
  Frame apply(Span<const std::uint64_t> sums, int exponent);

 private:
  Log2 microfrontend(std::size_t band, Level level);
  Level reduce_noise(std::size_t band, Level level);
  Log2 control_gain(Level level, Level noise) const;

  Spectrum spectrum_;
  bool controls_gain_;
  int fft_bits_;
  Span<Level> noise_;  // empty without noise reduction
  std::int32_t* logarithms_;
  Log2 log_offset_ = 0;
  std::uint32_t smoothing_[2] = {};
  std::uint32_t min_remaining_ = 0;
  std::int32_t strength_ = 0;
  Level gain_offset_ = 0;
};

}  // namespace trefoil::audio
