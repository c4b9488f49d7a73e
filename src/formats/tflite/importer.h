#pragma once

#include "formats/tflite/file.h"
#include "graph/model_source.h"

namespace trefoil::tflite {

/// Imports the file's main graph, or one that a node calls. The request has an example for each of its inputs.
///
/// The common operators are imported for any shapes. The others can only work with plain numbers, which shows when they
/// read an open extent or a parameter that is not constant: see Graph::fix. Such a node is deferred, which means that
/// it is imported again by itself whenever those numbers change. So an operator needs no second form for open shapes.
Result<ImportedGraph> import_subgraph(const File& file, const Subgraph& subgraph, const graph::Request& request);

}  // namespace trefoil::tflite
