// Attention hides positions by adding a mask, such as -10000 or minus infinity, to the logits of a softmax. A range
// that held the mask would leave no steps for the logits. But the softmax gives 0 for anything far enough below the
// peak of its row, so the mask may as well saturate there.
#pragma once

#include "quantize/calibration.h"

namespace trefoil::quantization {

/// Narrows the ranges of masked logits, and of the values that they are made from, to what the softmax can tell apart.
/// Layers that make a mask by multiplying with a large number become float.
void saturate_masks(const graph::Graph& graph, std::vector<Observation>& seen, Precisions& precisions);

/// A mask that could not saturate is read by something else, such as a sigmoid, a maximum or a softmax that an exporter
/// took apart. The layers from where it joins the data to where it is gone become float.
void keep_other_masks_in_float(const graph::Graph& graph, std::vector<Observation>& seen, Precisions& precisions);

}  // namespace trefoil::quantization
