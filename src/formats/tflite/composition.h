#pragma once

#include "core/error.h"
#include "core/fixed_point.h"
#include "core/types.h"
#include "formats/tflite/node.h"
#include "formats/tflite/schema.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::tflite {

using graph::kNoValue;

/// A builder for a node that has no one operator of Trefoil's. Reading a bad parameter is a failure like any other.
class Composition : public decompositions::Builder {
 public:
  explicit Composition(NodeImport& node);

  NodeImport& node() { return node_; }
  ValueId input(std::size_t index) const { return node_.input(index); }
  /// The type and scale that the file gives the output.
  TensorInfo result() const { return node_.elements(node_.output()); }

  template <class T>
  T option(Field<T> field) const {
    return node_.options().get(field);
  }
  bool flag(schema::Byte field) const { return option(field) != 0; }
  // These read an input that holds parameters, as NodeImport's do.
  SymbolicShape sizes(std::size_t index, const char* meaning, std::int64_t guess);
  using Builder::dims;
  Dims dims(std::size_t index, const char* meaning);
  std::int32_t integer(std::size_t index, const char* meaning);
  ValueId as_constant(std::size_t index, std::int64_t guess = 1);
  /// The two columns of an input {axes, 2}.
  std::pair<SymbolicShape, SymbolicShape> open_margins(std::size_t index, const char* meaning);
  op::Pad margins(std::size_t index, const char* meaning);

  /// Without an axis whose extent is 1.
  ValueId squeezed(ValueId id, int along);
  /// After the fused activation that an option names.
  ValueId activated(ValueId id, schema::Byte field);
  /// A failure unless the value is a float.
  bool check_float(ValueId id);

  /// Gives each of the node's outputs its contents.
  Status finish_all(const std::vector<ValueId>& results);

 private:
  NodeImport& node_;
};

/// Imports a node with one output.
Status compose(NodeImport& node, ValueId (*decomposition)(Composition& b));

template <ValueId (*kDecomposition)(Composition&)>
Status composed(NodeImport& node) {
  return compose(node, kDecomposition);
}

}  // namespace trefoil::tflite
