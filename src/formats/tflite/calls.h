#pragma once

#include "formats/tflite/node.h"

namespace trefoil::tflite {

/// Adds the node as a graph::Call::Kind::Layer. Its outputs must still have the shapes that a first import gave them.
Status defer(NodeImport& node);

}  // namespace trefoil::tflite
