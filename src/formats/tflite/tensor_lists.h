// The converter has no operator that sets one item of a TensorFlow list, so a Keras loop stores each step's result as
//
//   next = CONCATENATION(SLICE(list, [0, 0, 0], [i, -1, -1]), item, SLICE(list, [i + 1, 0, 0], [-1, -1, -1]))
//
// The shapes of those slices change at every iteration, and planning for them would take longer than the cell itself.
#pragma once

#include "formats/tflite/node.h"

namespace trefoil::tflite {

/// Drops the slices of each such node in a loop's body, and marks it as FileNode::sets_list_item.
void recognize_list_updates(const File& file, Subgraph& body);

Status set_list_item(NodeImport& node);

}  // namespace trefoil::tflite
