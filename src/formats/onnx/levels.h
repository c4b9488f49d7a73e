// Quantised layers for scales that are too far apart for the integer kernels. They work on levels: the stored integers
// less their zero point, held in F32. Every step is exact, or is one operation that IEEE 754 rounds alike on every
// device, so all backends still give the same bytes.
#pragma once

#include "graph/decompositions/builder.h"

namespace trefoil::onnx {

using graph::kNoValue;
using graph::ValueId;

/// Whether the integer kernel would sample the image in other places than the float one. Like TFLite's, it rounds the
/// distance between samples to 10 bits.
bool integer_bilinear_drifts(const op::Scale& scale, const Shape& image);

/// These give the real result, as F32, for an 8-bit image.
ValueId real_average(decompositions::Builder& b, op::Pooling pooling, ValueId image);
ValueId real_bilinear(decompositions::Builder& b, const op::Scale& scale, ValueId image);

}  // namespace trefoil::onnx
