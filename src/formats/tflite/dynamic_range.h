// Layers of float activations and integer weights, which TFLite calls dynamic-range quantised.
#pragma once

#include "formats/tflite/node.h"
#include "formats/tflite/schema.h"

namespace trefoil::tflite {

/// Whether a dense layer always has so many rows that it is best run as a convolution is.
bool has_many_rows(NodeImport& node);
/// Whether a dense layer is best run as a low-bit one. Its weights are the node's input 1, {outputs, depth}.
bool keeps_integer_weights(NodeImport& node);
/// Imports such a layer. `input` has the depth as its last axis.
Status finish_with_integer_weights(NodeImport& node, ValueId input, ValueId bias);
/// For a layer whose `weights` may have been made from integers. The CPU then chooses between the two.
void allow_rounding(NodeImport& node, ValueId weights);
/// Imports an EMBEDDING_LOOKUP whose table has a scale for each row. Only the rows that are read become floats.
Status finish_with_integer_rows(NodeImport& node);

// A FULLY_CONNECTED and an EMBEDDING_LOOKUP whose input 1 has Blocks. It stays at its size on every backend.
Status finish_with_block_weights(NodeImport& node, ValueId bias);
Status finish_with_block_rows(NodeImport& node);

}  // namespace trefoil::tflite
