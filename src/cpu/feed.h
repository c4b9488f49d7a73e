// How a convolution's image becomes the left matrix of its product. gemm_convolution.cpp explains that product.
#pragma once

#include "cpu/kernels/signatures.h"
#include "ops/plans.h"

namespace trefoil::cpu {

/// How the rows of the left matrix reach the micro-kernel.
enum class Feed {
  Pixels,      ///< a 1x1 window on every pixel: they are the image
  Pointers,    ///< through a pointer per tap
  WindowRows,  ///< through a pointer per row of the window, whose pixels lie side by side
  Gathered,    ///< copied together
};

Feed feed_for(const ConvolutionPlan& plan, const simd::GemmKernel& kernel);

/// How many neighbouring taps of a window the micro-kernel sees as one.
inline std::size_t joined_taps(Feed feed, std::size_t taps, std::size_t width) {
  return feed == Feed::Gathered ? taps : feed == Feed::WindowRows ? width : 1;
}

}  // namespace trefoil::cpu
