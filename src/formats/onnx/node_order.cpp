#include "formats/onnx/node_order.h"

#include <unordered_map>
#include <unordered_set>

namespace trefoil::onnx {
namespace {

// Its inputs, and the tensors that its graphs read from outside.
void list_reads(const FileNode& node, std::vector<std::string_view>& reads) {
  reads.insert(reads.end(), node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    std::unordered_set<std::string_view> own;
    std::vector<std::string_view> inner;
    for (const FilePort& port : attribute.graph->inputs) own.insert(port.name);
    for (const FileTensor& tensor : attribute.graph->initializers) own.insert(tensor.value.name);
    for (const FilePort& port : attribute.graph->outputs) inner.emplace_back(port.name);
    for (const FileNode& each : attribute.graph->nodes) {
      for (const std::string& name : each.outputs) own.insert(name);
      list_reads(each, inner);
    }
    for (const std::string_view name : inner) {
      if (own.count(name) == 0) reads.push_back(name);
    }
  }
}

}  // namespace

// A depth-first search with a stack of its own, since a chain may be as long as the model.
void sort_nodes(std::vector<FileNode>& nodes) {
  std::unordered_map<std::string_view, std::size_t> writers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      if (!name.empty()) writers.emplace(name, i);
    }
  }
  enum State : char { kNew, kWaiting, kPlaced };
  std::vector<char> states(nodes.size(), kNew);
  std::vector<std::size_t> order, stack;
  std::vector<std::string_view> reads;
  for (std::size_t i = nodes.size(); i > 0; --i) stack.push_back(i - 1);
  while (!stack.empty()) {
    const std::size_t top = stack.back();
    if (states[top] != kNew) {
      if (states[top] == kWaiting) order.push_back(top);
      states[top] = kPlaced;
      stack.pop_back();
      continue;
    }
    states[top] = kWaiting;
    reads.clear();
    list_reads(nodes[top], reads);
    for (const std::string_view name : reads) {
      const auto writer = writers.find(name);
      if (writer != writers.end() && states[writer->second] == kNew) stack.push_back(writer->second);
    }
  }
  std::vector<FileNode> sorted(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) sorted[i] = std::move(nodes[order[i]]);
  nodes = std::move(sorted);
}

}  // namespace trefoil::onnx
