// The first coefficients of the log-mel bands' DCT-II, all scaled by sqrt(2 / bands).
#pragma once

#include <trefoil/audio.h>

#include "audio/tables.h"

namespace trefoil::audio {

class Cepstrum {
 public:
  Cepstrum(const FrontEndOptions& options, Carver& memory);
  void fill_tables(const FrontEndOptions& options);

  /// With no coefficients, gives the bands back.
  Frame apply(Frame bands);

 private:
  std::int32_t count_;
  std::int32_t period_;
  std::int32_t* cosines_;  // one period, which every coefficient walks with a stride of its own
  std::int32_t* coefficients_;
};

}  // namespace trefoil::audio
