// An ONNX sequence is a list of tensors. PyTorch writes one for `unbind` and `split`, and for a loop that collects its
// results. A graph here has only tensors, so the nodes that make a sequence are dropped, and those that read it get the
// tensors that it was made from:
//
//     s = SequenceEmpty()                                   stack = Loop(n, true) { ... -> y }
//     t = Loop(n, true, s) { ... SequenceInsert(s', y) }    z = ConcatFromSequence<parts = [Stack]>("", stack)
//     z = ConcatFromSequence(t)
//
// A reader then has the position as its first input, and an attribute that says what each of the others is.
#pragma once

#include "formats/onnx/file.h"
#include "graph/budget.h"

namespace trefoil::onnx {

inline constexpr const char* kSequenceParts = "parts";

enum SequencePart : std::int64_t {
  kItem,   ///< one tensor
  kStack,  ///< one for each index along its first axis
  kSplit,  ///< the two inputs of a SplitToSequence, whose attributes the reader has too
};

/// Leaves the graph as it is if a sequence has any other use, and the importer then refuses the nodes that make it.
Status dissolve_sequences(FileGraph& graph, graph::Budget& budget);

}  // namespace trefoil::onnx
