#include "formats/onnx/sequences.h"

#include <algorithm>

namespace trefoil::onnx {
namespace {

bool mentions_sequences(const FileGraph& graph) {
  for (const FileNode& node : graph.nodes) {
    if (node.op == "SequenceEmpty" || node.op == "SequenceConstruct" || node.op == "SplitToSequence") return true;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph != nullptr && mentions_sequences(*attribute.graph)) return true;
    }
  }
  return false;
}

// A sequence is its last part, after those of an earlier sequence. So appending to one copies nothing.
struct Sequence {
  const Sequence* before = nullptr;
  std::string part{};  ///< empty if it has none
  SequencePart kind = kItem;
  std::string sizes{};  ///< These two are of a split.
  std::vector<Attribute> attributes{};
  bool is_carried = false;  ///< by a loop, and so with more items in each iteration
};

// The names that one graph defines. Those of tensors map to null, and hide the sequences of the graphs around it.
struct Scope {
  const Sequence* find(const std::string& name) const {
    const auto found = names.find(name);
    return found != names.end() ? found->second : outer != nullptr ? outer->find(name) : nullptr;
  }

  const Scope* outer = nullptr;
  std::map<std::string, const Sequence*> names{};
};

class SequenceDissolver {
 public:
  explicit SequenceDissolver(graph::Budget& budget) : budget_(budget) {}

  const Status& status() const { return status_; }

  /// Gives `from`'s nodes to `to`, without sequences. Says whether it could.
  bool rewrite(const FileGraph& from, Scope& scope, std::vector<FileNode>& to) {
    for (const FilePort& port : from.inputs) scope.names.emplace(port.name, nullptr);
    for (const FileTensor& tensor : from.initializers) scope.names.emplace(tensor.value.name, nullptr);
    to.clear();
    for (const FileNode& node : from.nodes) {
      if (const Sequence* made = sequence_from(node, scope, to)) {
        scope.names[node.outputs[0]] = made;
      } else if (!rewrite(to.emplace_back(node), scope)) {
        return false;
      }
    }
    return true;
  }

  static bool gives_only_tensors(const FileGraph& graph, const Scope& scope) {
    const auto is_sequence = [&](const FilePort& port) { return scope.find(port.name) != nullptr; };
    return std::none_of(graph.outputs.begin(), graph.outputs.end(), is_sequence);
  }

 private:
  Sequence* keep(Sequence sequence) { return all_.emplace_back(std::make_unique<Sequence>(std::move(sequence))).get(); }

  // A part may be read in an inner graph, where the name that the file gave it means something else.
  std::string new_name() { return join({"sequence part ", ++parts_}); }

  // Null unless the node makes a sequence. Its parts get their new names from nodes that this adds to `to`.
  const Sequence* sequence_from(const FileNode& node, const Scope& scope, std::vector<FileNode>& to) {
    const std::vector<std::string>& inputs = node.inputs;
    if (node.outputs.size() != 1 || node.outputs[0].empty()) return nullptr;
    const auto is_tensor = [&](const std::string& name) { return !name.empty() && scope.find(name) == nullptr; };
    const auto has_inputs = [&](std::size_t count) {
      return inputs.size() == count || (inputs.size() == count + 1 && inputs[count].empty());
    };
    const auto renamed = [&](const std::string& name) {
      return to.emplace_back(FileNode{"Identity", {name}, {new_name()}, {}, node.opset}).outputs[0];
    };
    const Sequence* first = inputs.empty() ? nullptr : scope.find(inputs[0]);
    if (node.op == "Identity" && inputs.size() == 1) return first;
    if (node.op == "SequenceInsert" && has_inputs(2) && first != nullptr && first->kind != kSplit &&
        is_tensor(inputs[1])) {
      return keep({first, renamed(inputs[1])});
    }
    if ((node.op == "SequenceEmpty" || node.op == "SequenceConstruct") &&
        std::all_of(inputs.begin(), inputs.end(), is_tensor)) {
      const Sequence* made = keep({});
      for (const std::string& item : inputs) made = keep({made, renamed(item)});
      return made;
    }
    if (node.op != "SplitToSequence" || inputs.empty() || !is_tensor(inputs[0]) ||
        !(has_inputs(1) || (inputs.size() == 2 && is_tensor(inputs[1])))) {
      return nullptr;
    }
    std::vector<Attribute> attributes;
    for (const Attribute& given : node.attributes) {
      if ((given.name != "axis" && given.name != "keepdims") || given.integers.size() != 1 || attributes.size() == 2)
        return nullptr;
      attributes.push_back({given.name, given.integers, {}, {}, {}, {}});
    }
    return keep({nullptr, renamed(inputs[0]), kSplit, has_inputs(1) ? "" : renamed(inputs[1]), attributes});
  }

  bool rewrite(FileNode& node, Scope& scope) {
    const Sequence* first = node.inputs.empty() ? nullptr : scope.find(node.inputs[0]);
    const bool is_reader = node.op == "SequenceAt" || node.op == "SequenceLength" || node.op == "ConcatFromSequence";
    if (is_reader && first != nullptr && !give_parts(node, *first)) return false;
    for (const std::string& name : node.outputs) scope.names[name] = nullptr;
    for (Attribute& attribute : node.attributes) {
      if (attribute.graph == nullptr) continue;
      const FileGraph& from = *attribute.graph;
      const auto body = std::make_shared<FileGraph>(FileGraph{{}, from.initializers, from.inputs, from.outputs});
      Scope inner{&scope};
      const bool is_done =
          node.op == "Loop" ? rewrite_loop(node, scope, from, inner, *body) : rewrite(from, inner, body->nodes);
      if (!is_done || !gives_only_tensors(*body, inner)) return false;
      attribute.graph = body;
    }
    return std::none_of(node.inputs.begin(), node.inputs.end(),
                        [&](const std::string& name) { return scope.find(name); });
  }

  bool give_parts(FileNode& reader, const Sequence& whole) {
    if (reader.attribute(kSequenceParts) != nullptr) return false;
    Attribute parts;
    parts.name = kSequenceParts;
    std::vector<std::string> backwards;
    if (whole.kind == kSplit) {
      if (reader.op == "ConcatFromSequence" || !reader.attributes.empty()) return false;
      backwards.push_back(whole.sizes);
      reader.attributes = whole.attributes;
    }
    for (const Sequence* sequence = &whole; sequence != nullptr; sequence = sequence->before) {
      status_ = budget_.spend(sizeof(std::string) + sequence->part.size() + sizeof(std::int64_t));
      if (sequence->is_carried || !status_.ok()) return false;
      if (sequence->part.empty()) continue;
      backwards.push_back(sequence->part);
      parts.integers.push_back(sequence->kind);
    }
    backwards.push_back(reader.inputs.size() > 1 ? reader.inputs[1] : "");
    reader.inputs.assign(backwards.rbegin(), backwards.rend());
    std::reverse(parts.integers.begin(), parts.integers.end());
    reader.attributes.push_back(std::move(parts));
    return true;
  }

  // A sequence to which each iteration appends one item becomes one of the outputs that the loop stacks. The loop takes
  // (count, condition, carried...) and gives (carried..., stacked...). Its body also gives a condition first.
  bool rewrite_loop(FileNode& loop, Scope& scope, const FileGraph& from, Scope& inner, FileGraph& body) {
    const std::size_t inputs = loop.inputs.size();
    if (body.inputs.size() != inputs || body.outputs.size() != loop.outputs.size() + 1 ||
        inputs > loop.outputs.size() + 2) {
      return rewrite(from, inner, body.nodes);
    }
    std::vector<const Sequence*> firsts(inputs), carried(inputs);
    for (std::size_t i = 2; i < inputs; ++i) {
      firsts[i] = scope.find(loop.inputs[i]);
      if (firsts[i] == nullptr) continue;
      Sequence* growing = keep({});
      growing->is_carried = true;
      inner.names[body.inputs[i].name] = carried[i] = growing;
    }
    if (!rewrite(from, inner, body.nodes)) return false;
    for (auto i = static_cast<std::ptrdiff_t>(inputs) - 1; i >= 2; --i) {
      if (firsts[i] == nullptr) continue;
      const Sequence* next = inner.find(body.outputs[i - 1].name);
      if (firsts[i]->kind == kSplit || next == nullptr || next->kind != kItem || next->before != carried[i])
        return false;
      loop.outputs.push_back(new_name());
      if (!loop.outputs[i - 2].empty())
        scope.names[loop.outputs[i - 2]] = keep({firsts[i], loop.outputs.back(), kStack});
      body.outputs.emplace_back().name = next->part;
      loop.inputs.erase(loop.inputs.begin() + i);
      body.inputs.erase(body.inputs.begin() + i);
      body.outputs.erase(body.outputs.begin() + i - 1);
      loop.outputs.erase(loop.outputs.begin() + i - 2);
    }
    return true;
  }

  graph::Budget& budget_;
  Status status_;
  std::vector<std::unique_ptr<Sequence>> all_;
  std::size_t parts_ = 0;
};

}  // namespace

Status dissolve_sequences(FileGraph& graph, graph::Budget& budget) {
  if (!mentions_sequences(graph)) return {};
  SequenceDissolver dissolver(budget);
  Scope scope;
  std::vector<FileNode> nodes;
  if (dissolver.rewrite(graph, scope, nodes) && SequenceDissolver::gives_only_tensors(graph, scope))
    graph.nodes = std::move(nodes);
  return dissolver.status();
}

}  // namespace trefoil::onnx
