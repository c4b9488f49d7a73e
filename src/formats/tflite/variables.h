#pragma once

#include <map>
#include <string>
#include <utility>

#include "formats/tflite/file.h"
#include "formats/tflite/flat_table.h"
#include "graph/graph.h"

namespace trefoil::tflite {

using graph::ValueId;

/// Turns what a file changes in place into the graph's states: the variable tensors of recurrent operators, and
/// resource variables, which are named by handles. Within a run, each stands for the value that it was last given.
class Variables {
 public:
  Variables(const File& file, FlatBuffer& buffer, graph::Graph& graph) : file_(file), buffer_(buffer), graph_(graph) {}

  /// A variable tensor's value. It has a row for each of `batch`, whatever the file declares.
  Result<ValueId> read_tensor(ValueId tensor, std::int32_t batch);
  /// `value` is described like what read_tensor gave.
  void assign_tensor(ValueId tensor, ValueId value);

  Status declare_handle(const FileNode& node);
  /// Takes initial values from the graph that a CALL_ONCE names.
  Status initialize(const FileNode& node);
  /// `declared` describes the variable, unless its initial or assigned value does.
  Result<ValueId> read(ValueId handle, const TensorInfo& declared);
  Status assign(ValueId handle, ValueId value);

 private:
  using Name = std::pair<std::string, std::string>;
  struct Variable {
    const FileTensor* initial = nullptr;
    ValueId latest = graph::kNoValue;
    /// Only one that is read before it is assigned needs a state.
    int state = -1;
  };
  using Handles = std::map<ValueId, Variable*>;

  Status declare_handle(const Subgraph& graph, const FileNode& node, Handles& handles);
  static Result<Variable*> find(const Handles& handles, ValueId handle);
  Status add_state(Variable& variable, const std::string& name, const TensorInfo& info);
  void update(Variable& variable, ValueId value);

  const File& file_;
  FlatBuffer& buffer_;
  graph::Graph& graph_;
  std::map<ValueId, Variable> tensors_;
  std::map<Name, Variable> resources_;
  Handles handles_;
};

}  // namespace trefoil::tflite
