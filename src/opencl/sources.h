// The programs in cl_kernels/, which the build embeds.
#pragma once

#include "trefoil/span.h"

namespace trefoil::opencl {

struct Source {
  const char* file;
  Span<const char* const> parts;  ///< the text of each file that it includes, and then its own
};

namespace sources {
extern const Source binary;
extern const Source convert;
extern const Source depthwise;
extern const Source finish;
extern const Source formula;
extern const Source gemm;
extern const Source indexing;
extern const Source map;
extern const Source matmul;
extern const Source mean;
extern const Source move;
extern const Source pack;
extern const Source pool;
extern const Source recurrent;
extern const Source reduce;
extern const Source requantize;
extern const Source resize;
extern const Source softmax;
extern const Source winograd;
}  // namespace sources

}  // namespace trefoil::opencl
