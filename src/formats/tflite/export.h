// How each of Trefoil's operators is said in TFLite's: the reverse of builtins.cpp.
#pragma once

#include <variant>

#include "formats/tflite/flat_table.h"
#include "graph/graph.h"

namespace trefoil::tflite {

struct Option {
  template <class T, class Value>
  Option(Field<T> field, Value value) : number(field.number), value(static_cast<T>(value)) {}

  int number;
  std::variant<std::uint8_t, std::int32_t, float> value;
};

struct ExportedNode {
  const char* name;
  std::vector<graph::ValueId> inputs;
  int options_kind = 0;
  std::vector<Option> options{};
  graph::ValueId output = graph::kNoValue;  ///< if it is only a step towards the node's
};

/// Parameters that TFLite takes as tensors become values of `graph`.
Result<std::vector<ExportedNode>> export_node(graph::Graph& graph, const graph::Node& node);

}  // namespace trefoil::tflite
