// Triangular bands, evenly spaced in mels. Each rises over the stretch of bins on which the one before it falls, so a
// bin needs only one weight.
#pragma once

#include <trefoil/audio.h>

#include "audio/spectrum.h"

namespace trefoil::audio {

class MelBands {
 public:
  MelBands(const FrontEndOptions& options, Carver& memory);
  void fill_tables(const FrontEndOptions& options);

  /// Each band's weighted sum of the bins' powers, or for `Spectrum::Magnitude` of their roots, as a Level.
  Span<const std::uint64_t> weigh(const PowerSpectrum& spectrum);

 private:
  std::int32_t bands_;
  bool sums_roots_;
  std::uint64_t* sums_;
  std::uint32_t* rises_;       // for each bin, how far along its stretch it is
  std::uint16_t* first_bins_;  // of each stretch, and then the end of the last
};

}  // namespace trefoil::audio
