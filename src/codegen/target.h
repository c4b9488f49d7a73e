#pragma once

#include "micro/kernels/packing.h"

namespace trefoil::codegen {

struct Target {
  const char* name;
  const char* isa;     ///< the struct of inner loops
  const char* header;  ///< that defines it, in src/micro/kernels
  micro::Layout layout;
  std::int32_t pointer_bytes;  ///< at most
};

inline constexpr Target kTargets[] = {
    {"generic", "Portable", "portable", micro::kPortableLayout, 8},
    {"cortex-m0", "Portable", "portable", micro::kPortableLayout, 4},
    {"cortex-m4", "Dsp", "dsp", micro::kDspLayout, 4},
    {"cortex-m55", "Helium", "helium", micro::kHeliumLayout, 4},
};

}  // namespace trefoil::codegen
