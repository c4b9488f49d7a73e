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
  const FileNode* split = nullptr;
  bool is_carried = false;  ///< by a loop, and so with more items in each iteration
};

class SequenceDissolver {
 public:
  explicit SequenceDissolver(graph::Budget& budget) : budget_(budget) {}

  const Status& status() const { return status_; }

  /// Says whether it could.
  bool rewrite(const FileGraph& from, FileGraph& to) {
    // An earlier graph beside this one may have had a sequence of the same name as one of its tensors.
    for (const FileTensor& tensor : from.initializers) names_.erase(tensor.value.name);
    to.nodes.clear();
    for (const FileNode& node : from.nodes) {
      if (!note_sequence(node) && !rewrite(to.nodes.emplace_back(node))) return false;
    }
    return true;
  }

  bool gives_only_tensors(const FileGraph& graph) const {
    return std::none_of(graph.outputs.begin(), graph.outputs.end(),
                        [&](const FilePort& port) { return find(port.name); });
  }

 private:
  const Sequence* find(const std::string& name) const {
    const auto found = names_.find(name);
    return found != names_.end() ? found->second : nullptr;
  }
  const Sequence* keep(Sequence sequence) {
    return all_.emplace_back(std::make_unique<Sequence>(std::move(sequence))).get();
  }

  // Says whether the node makes a sequence.
  bool note_sequence(const FileNode& node) {
    const auto is_tensor = [&](const std::string& name) { return !name.empty() && find(name) == nullptr; };
    const std::vector<std::string>& inputs = node.inputs;
    if (node.outputs.size() != 1 || node.outputs[0].empty()) return false;
    const Sequence* made = nullptr;
    if (node.op == "SequenceEmpty" ||
        (node.op == "SequenceConstruct" && std::all_of(inputs.begin(), inputs.end(), is_tensor))) {
      made = keep({});
      for (const std::string& item : inputs) made = keep({made, item});
    } else if (node.op == "SplitToSequence" && !inputs.empty() && is_tensor(inputs[0])) {
      made = keep({nullptr, inputs[0], kSplit, &node});
    } else if (node.op == "Identity" && inputs.size() == 1) {
      made = find(inputs[0]);
    } else if (node.op == "SequenceInsert" && (inputs.size() == 2 || (inputs.size() == 3 && inputs[2].empty()))) {
      const Sequence* before = find(inputs[0]);
      if (before != nullptr && before->split == nullptr && is_tensor(inputs[1])) made = keep({before, inputs[1]});
    }
    if (made != nullptr) names_[node.outputs[0]] = made;
    return made != nullptr;
  }

  bool rewrite(FileNode& node) {
    for (const std::string& name : node.outputs) names_.erase(name);
    const bool is_reader = node.op == "SequenceAt" || node.op == "SequenceLength" || node.op == "ConcatFromSequence";
    if (is_reader && !node.inputs.empty() && find(node.inputs[0]) != nullptr && !give_parts(node)) return false;
    for (Attribute& attribute : node.attributes) {
      if (attribute.graph == nullptr) continue;
      const auto body = std::make_shared<FileGraph>(*attribute.graph);
      for (const FilePort& port : body->inputs) names_.erase(port.name);
      const bool is_done =
          node.op == "Loop" ? rewrite_loop(node, *attribute.graph, *body) : rewrite(*attribute.graph, *body);
      if (!is_done || !gives_only_tensors(*body)) return false;
      attribute.graph = body;
    }
    return std::none_of(node.inputs.begin(), node.inputs.end(), [&](const std::string& name) { return find(name); });
  }

  bool give_parts(FileNode& reader) {
    const Sequence* sequence = find(reader.inputs[0]);
    Attribute parts;
    parts.name = kSequenceParts;
    std::vector<std::string> backwards;
    if (const FileNode* split = sequence->split) {
      if (reader.op == "ConcatFromSequence") return false;
      backwards.push_back(split->inputs.size() > 1 ? split->inputs[1] : "");
      reader.attributes = split->attributes;
    }
    for (; sequence != nullptr; sequence = sequence->before) {
      status_ = budget_.spend(sizeof(std::string) + sequence->part.size());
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
  bool rewrite_loop(FileNode& loop, const FileGraph& from, FileGraph& body) {
    if (body.inputs.size() != loop.inputs.size() || body.outputs.size() != loop.outputs.size() + 1 ||
        loop.inputs.size() > loop.outputs.size() + 2) {
      return false;
    }
    for (std::size_t i = 2; i < loop.inputs.size(); ++i) {
      if (find(loop.inputs[i]) != nullptr)
        names_[body.inputs[i].name] = keep({nullptr, "", kItem, nullptr, /*is_carried=*/true});
    }
    if (!rewrite(from, body)) return false;
    for (auto i = static_cast<std::ptrdiff_t>(loop.inputs.size()) - 1; i >= 2; --i) {
      const Sequence* first = find(loop.inputs[i]);
      if (first == nullptr) continue;
      const Sequence* next = find(body.outputs[i - 1].name);
      if (first->split != nullptr || next == nullptr || next->kind != kItem ||
          next->before != find(body.inputs[i].name) || next->before == nullptr) {
        return false;
      }
      const std::string stack = loop.outputs[i - 2] + "/stacked";
      if (!loop.outputs[i - 2].empty()) names_[loop.outputs[i - 2]] = keep({first, stack, kStack});
      loop.outputs.push_back(stack);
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
  std::map<std::string, const Sequence*> names_;
};

}  // namespace

Status dissolve_sequences(FileGraph& graph, graph::Budget& budget) {
  if (!mentions_sequences(graph)) return {};
  SequenceDissolver dissolver(budget);
  FileGraph result;
  if (dissolver.rewrite(graph, result) && dissolver.gives_only_tensors(graph)) graph.nodes = std::move(result.nodes);
  return dissolver.status();
}

}  // namespace trefoil::onnx
