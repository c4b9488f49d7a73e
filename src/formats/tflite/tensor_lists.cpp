#include "formats/tflite/tensor_lists.h"

#include <algorithm>

#include "formats/tflite/composition.h"

namespace trefoil::tflite {
namespace {

class ListMatcher {
 public:
  ListMatcher(const File& file, Subgraph& body)
      : buffer_(file.bytes()), body_(body), writers_(body.tensors.size(), -1), readers_(body.tensors.size()) {
    for (const ValueId id : body.outputs) ++readers_[id];
    for (std::size_t i = 0; i < body.nodes.size(); ++i) {
      for (const ValueId id : body.nodes[i].outputs) writers_[id] = static_cast<int>(i);
      for (const ValueId id : body.nodes[i].inputs) {
        if (id != kNoValue) ++readers_[id];
      }
    }
  }

  /// Leaves the slices with no outputs.
  void rewrite(FileNode& node) {
    if (!joins_first_axis(node, 3)) return;
    FileNode* head = writer(node.inputs[0], "SLICE", 3);
    FileNode* tail = writer(node.inputs[2], "SLICE", 3);
    if (head == nullptr || tail == nullptr || head->inputs[0] != tail->inputs[0] || readers_[node.inputs[0]] > 1 ||
        readers_[node.inputs[2]] > 1 || !holds_only(head->inputs[1], 0) || !holds_only(tail->inputs[2], -1)) {
      return;
    }
    const ValueId list = head->inputs[0], item = node.inputs[1], index = first_of(head->inputs[2], -1);
    const FileNode* next = writer(first_of(tail->inputs[1], 0), "ADD", 2);
    if (next == nullptr || next->inputs[0] != index || !holds_only(next->inputs[1], 1) || !is_one_item(item) ||
        options_of(*next).get(schema::kArithmeticActivation) != 0 ||
        is_quantized(body_.tensors[list].info.data_type())) {
      return;
    }
    head->outputs.clear();
    tail->outputs.clear();
    head->sets_list_item = tail->sets_list_item = node.sets_list_item = true;
    node.inputs = {list, item, index};
  }

 private:
  static bool is(const FileNode& node, const char* name, std::size_t inputs) {
    return node.code == operator_code(name) && !node.sets_list_item && node.inputs.size() == inputs &&
           node.outputs.size() == 1 && std::count(node.inputs.begin(), node.inputs.end(), kNoValue) == 0;
  }

  FileNode* writer(ValueId id, const char* name, std::size_t inputs) {
    FileNode* node = id != kNoValue && writers_[id] >= 0 ? &body_.nodes[writers_[id]] : nullptr;
    return node != nullptr && is(*node, name, inputs) ? node : nullptr;
  }

  FlatBuffer::Table options_of(const FileNode& node) {
    return buffer_.table_at(node.options_kind == find_builtin(node)->options_kind ? node.options_position : 0);
  }

  bool joins_first_axis(const FileNode& node, std::size_t inputs) {
    return is(node, "CONCATENATION", inputs) && options_of(node).get(schema::concatenation::kAxis) == 0 &&
           options_of(node).get(schema::concatenation::kActivation) == 0;
  }

  /// Whether a short constant starts with `count` of this number, or has no other.
  bool holds_only(ValueId id, std::int32_t number, std::size_t count = kMaxRank) const {
    const FileTensor& tensor = body_.tensors[id];
    const std::size_t length = tensor.info.element_count();
    if (!tensor.is_stored || !tensor.problem.ok() || tensor.info.data_type() != DataType::S32 || length == 0 ||
        length > kMaxRank) {
      return false;
    }
    const Result<Memory> memory = tensor.contents();
    if (!memory.ok()) return false;
    const auto* first = memory->address().as<std::int32_t>();
    return std::all_of(first, first + std::min(count, length), [&](std::int32_t each) { return each == number; });
  }

  /// The i of a list [i, rest, rest...], or else kNoValue.
  ValueId first_of(ValueId id, std::int32_t rest) {
    const FileNode* joined = writer(id, "CONCATENATION", 2);
    if (joined == nullptr || !joins_first_axis(*joined, 2) || !holds_only(joined->inputs[1], rest)) return kNoValue;
    return is_one_item(joined->inputs[0]) ? body_.nodes[writers_[joined->inputs[0]]].inputs[0] : kNoValue;
  }

  /// Whether its first extent is 1 for all shapes.
  bool is_one_item(ValueId id) {
    if (const FileNode* reshape = writer(id, "RESHAPE", 2)) return holds_only(reshape->inputs[1], 1, 1);
    const FileNode* expand = writer(id, "EXPAND_DIMS", 2);
    return expand != nullptr && holds_only(expand->inputs[1], 0);
  }

  FlatBuffer buffer_;
  Subgraph& body_;
  std::vector<int> writers_;
  std::vector<int> readers_;
};

}  // namespace

void recognize_list_updates(const File& file, Subgraph& body) {
  ListMatcher matcher(file, body);
  for (FileNode& node : body.nodes) matcher.rewrite(node);
  const auto is_dropped = [](const FileNode& node) { return node.sets_list_item && node.outputs.empty(); };
  body.nodes.erase(std::remove_if(body.nodes.begin(), body.nodes.end(), is_dropped), body.nodes.end());
}

Status set_list_item(NodeImport& node) {
  Composition b(node);
  const ValueId index = b.reshape(b.input(2), {1, 1});
  return b.finish_all({decompositions::scatter_nd(b, b.input(0), index, b.input(1), {}, IndexRange::NonNegative)});
}

}  // namespace trefoil::tflite
