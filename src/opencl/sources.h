// The programs in cl_kernels/, which the build embeds. It also writes opencl/programs.h, which declares a Source for
// each: `sources::softmax` is softmax.cl.
#pragma once

#include "trefoil/span.h"

namespace trefoil::opencl {

struct Source {
  const char* file;
  Span<const char* const> parts;  ///< the text of each file that it includes, and then its own
};

}  // namespace trefoil::opencl
