#pragma once

#include <unordered_map>

#include "formats/onnx/operators.h"
#include "graph/control_flow.h"

namespace trefoil::onnx {

/// Imports the nodes of one graph: the model's, or one that a node calls.
///
/// Most operators are imported for any shapes. Some can only work with plain numbers, which shows when they read an
/// open extent, or a parameter that is not constant. Such a node is left whole, as a graph::Call::Kind::Layer, and is
/// imported again by itself for each shape. So an operator needs no second form to work on open shapes.
class Importer {
 public:
  Importer(const ReadNames& read_names, const graph::Request& request);

  graph::Graph& graph() { return workspace_.graph; }

  /// Names hide those of the scopes that were opened before.
  void open_scope(const FileGraph& file_graph);
  void define(const std::string& name, const Operand& operand) { scopes_.back()[name] = {operand, {}}; }
  bool knows(const std::string& name) const { return find(name) != nullptr; }

  /// Defines the node's outputs. If it cannot run they have no values, and their readers are checked only by name.
  Status add_node(const FileNode& node);
  /// How many nodes `add_node` has let pass unchecked, because their inputs were unknown.
  std::size_t skipped_nodes() const { return skipped_nodes_; }
  /// In the file's order of axes. It is kNoValue if it comes from a node that cannot run.
  Result<ValueId> result(const std::string& name);
  Result<graph::Graph> finish() &&;

 private:
  // With neither a value nor a problem, it comes from a node that cannot run.
  struct Named {
    Operand operand;
    Status problem;
    const FileNode* writer = nullptr;
  };
  /// A tensor of this graph as a graph inside it sees it: a constant as it is, and any other as an input.
  struct Capture {
    std::string name;
    Operand operand;
    std::optional<FileTensor> constant{};
  };
  struct Captures {
    std::vector<Capture> all;
    std::vector<ValueId> inputs;
  };

  // importer.cpp
  const Named* find(const std::string& name) const;
  Result<Operand> read(const std::string& name) const;
  Status import_node(const FileNode& node, std::vector<Operand>& results);
  Status import_layer(const OperatorImport& importer, const FileNode& node, std::vector<Operand> inputs,
                      std::vector<Operand>& results);
  Status move_doubles(const OperatorImport& importer, const FileNode& node, std::vector<Operand> inputs,
                      const std::vector<Operand>& results);
  bool may_be_misled(const std::vector<Operand>& inputs);
  Status skip_node() {
    ++skipped_nodes_;
    return {};
  }

  // subgraphs.cpp
  void capture(const std::string& name, const Operand& operand, Captures& captures);
  Result<std::optional<Captures>> capture_free_names(const FileNode& node);
  std::vector<Operand> receive(const std::vector<Capture>& captures, std::size_t first_input);
  Operand add_input(std::size_t index, const std::string& name);
  void open_body(const FileGraph& body, const std::vector<Capture>& captures, std::size_t first_input);
  Status add_nodes(const FileGraph& body);
  Status add_output(const FilePort& port);
  Status add_outputs(const FileGraph& body);
  Status defer(const OperatorImport& importer, const FileNode& node, const std::vector<Operand>& inputs,
               std::vector<Operand>& results);
  Status import_control_flow(const FileNode& node, const std::vector<Operand>& inputs, std::vector<Operand>& results);
  Status inline_branch(const char* name, const FileGraph& branch, std::vector<Operand>& results);
  Result<std::vector<ValueId>> import_if(NodeImport& n, const FileNode& node, const Captures& captures);
  Result<std::vector<ValueId>> import_loop(NodeImport& n, const FileNode& node, const Captures& captures);
  Result<std::vector<ValueId>> import_scan(NodeImport& n, const FileNode& node, const Captures& captures);

  const graph::Request& request_;
  Workspace workspace_;
  std::vector<std::unordered_map<std::string, Named>> scopes_;
  std::size_t skipped_nodes_ = 0;
};

inline constexpr std::string_view kControlFlowOperators[] = {"If", "Loop", "Scan"};

/// The tables of all the other operators.
std::vector<OperatorTable> all_operators();

}  // namespace trefoil::onnx
