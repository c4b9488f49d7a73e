#include "formats/onnx/functions.h"

#include <optional>
#include <set>

namespace trefoil::onnx {
namespace {

const FileFunction* function_called_by(const FileNode& node, const FileFunctions& functions) {
  const auto found = functions.find({node.op, node.overload});
  return found != functions.end() ? &found->second : nullptr;
}

std::uint64_t bytes_of(const std::vector<std::string>& texts) {
  std::uint64_t bytes = 0;
  for (const std::string& text : texts) bytes += sizeof(std::string) + text.size();
  return bytes;
}

// Copies share a tensor, and a graph is counted by itself.
std::uint64_t bytes_of(const Attribute& attribute) {
  return sizeof attribute + attribute.name.size() + attribute.reference.size() +
         attribute.integers.size() * sizeof(std::int64_t) + attribute.floats.size() * sizeof(float) +
         bytes_of(attribute.texts);
}

std::uint64_t bytes_of(const FileNode& node) {
  std::uint64_t bytes = sizeof node + node.op.size() + node.overload.size();
  for (const Attribute& attribute : node.attributes) bytes += bytes_of(attribute);
  return bytes + bytes_of(node.inputs) + bytes_of(node.outputs);
}

// Without its nodes.
std::uint64_t bytes_of(const FileGraph& graph) {
  std::uint64_t bytes = sizeof graph;
  for (const FileTensor& tensor : graph.initializers) bytes += sizeof tensor + tensor.value.name.size();
  for (const std::vector<FilePort>* ports : {&graph.inputs, &graph.outputs}) {
    for (const FilePort& port : *ports) {
      bytes += sizeof port + port.name.size() + port.extents.size() * sizeof(std::int64_t) + bytes_of(port.open_axes);
    }
  }
  return bytes;
}

// Thirty functions that each call the next twice make a billion nodes. This visits each function once, and so refuses
// such a model before anything is copied. It cannot see what calls pass as attributes, so the inliner counts again.
class ExpansionCheck {
 public:
  ExpansionCheck(const FileFunctions& functions, const Limits& limits) : functions_(functions), budget_(limits) {}

  Status count(const std::vector<FileNode>& nodes, int depth) {
    TREFOIL_TRY(budget_.admit_nesting(depth));
    for (const FileNode& node : nodes) {
      TREFOIL_TRY(add({1, bytes_of(node)}));
      for (const Attribute& attribute : node.attributes) {
        if (attribute.graph == nullptr) continue;
        TREFOIL_TRY(add({0, bytes_of(*attribute.graph)}));
        TREFOIL_TRY(count(attribute.graph->nodes, depth + 1));
      }
      const FileFunction* function = function_called_by(node, functions_);
      if (function != nullptr) TREFOIL_TRY(count_call(node, *function, depth + 1));
    }
    return {};
  }

 private:
  struct Size {
    std::uint64_t nodes = 0;
    std::uint64_t bytes = 0;
  };

  Status add(Size size) {
    total_ = {total_.nodes + size.nodes, total_.bytes + size.bytes};
    TREFOIL_TRY(budget_.admit_nodes(total_.nodes));
    return budget_.spend(size.bytes);
  }

  Status count_call(const FileNode& node, const FileFunction& function, int depth) {
    const auto [entry, is_new] = sizes_.try_emplace(&function);
    std::optional<Size>& size = entry->second;
    if (!is_new) return size ? add(*size) : damaged("function '", node.op, "' calls itself");
    const Size before = total_;
    TREFOIL_TRY(add({0, bytes_of(function.inputs) + bytes_of(function.outputs)}));
    TREFOIL_TRY(count(function.nodes, depth));
    size = Size{total_.nodes - before.nodes, total_.bytes - before.bytes};
    return {};
  }

  const FileFunctions& functions_;
  graph::Budget budget_;
  Size total_;
  std::map<const FileFunction*, std::optional<Size>> sizes_;  ///< empty while its body is being counted
};

class Inliner {
 public:
  Inliner(const FileFunctions& functions, const Limits& limits) : functions_(functions), budget_(limits) {}

  Result<FileGraph> flatten(const FileGraph& graph) {
    reserve_names(graph);
    return copy_graph(graph, {}, 0);
  }

 private:
  struct Call {
    const FileFunction& function;
    std::string prefix;  ///< of the names of its tensors
    std::map<std::string_view, const Attribute*> attributes;
  };

  // A function's body, or a graph inside it. With no call it is the model's own text, whose names stay as they are.
  struct Scope {
    const Call* call = nullptr;
    const Scope* outer = nullptr;
    std::map<std::string_view, std::string> names{};
  };

  void reserve_names(const FileGraph& graph) {
    for (const FilePort& port : graph.inputs) taken_.insert(port.name);
    for (const FileTensor& tensor : graph.initializers) taken_.insert(tensor.value.name);
    for (const FileNode& node : graph.nodes) {
      taken_.insert(node.outputs.begin(), node.outputs.end());
      for (const Attribute& attribute : node.attributes) {
        if (attribute.graph != nullptr) reserve_names(*attribute.graph);
      }
    }
  }

  // The budget keeps its first refusal, so the functions that give names leave it to their callers to ask.
  std::string charged(const std::string& name) {
    return budget_.spend(sizeof(std::string) + name.size()).ok() ? name : std::string();
  }

  std::string written(const std::string& name, Scope& scope) {
    if (scope.call == nullptr || name.empty() || !budget_.status().ok()) return charged(name);
    const auto [entry, is_new] = scope.names.try_emplace(name);
    std::string& unique = entry->second;
    if (is_new) {
      unique = scope.call->prefix + name;
      while (!taken_.insert(unique).second) unique = join({scope.call->prefix, name, "_", ++clashes_});
    }
    return charged(unique);
  }

  // A function cannot see its caller's tensors. A name that nothing has written gets a new one, which the importer
  // then reports.
  std::string read(const std::string& name, Scope& scope) {
    if (name.empty() || !budget_.status().ok()) return charged(name);
    for (const Scope* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->names.find(name); found != each->names.end()) return charged(found->second);
    }
    return written(name, scope);
  }

  Result<FileGraph> copy_graph(const FileGraph& graph, const Scope& outer, int depth) {
    TREFOIL_TRY(budget_.spend(bytes_of(graph)));
    Scope scope{outer.call, &outer};
    FileGraph copy{{}, graph.initializers, graph.inputs, graph.outputs};
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) copy.inputs[i].name = written(graph.inputs[i].name, scope);
    for (std::size_t i = 0; i < graph.initializers.size(); ++i) {
      copy.initializers[i].value.name = written(graph.initializers[i].value.name, scope);
    }
    TREFOIL_TRY(copy_nodes(graph.nodes, scope, depth, copy.nodes));
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) copy.outputs[i].name = read(graph.outputs[i].name, scope);
    TREFOIL_TRY(budget_.status());
    return copy;
  }

  Status copy_nodes(const std::vector<FileNode>& nodes, Scope& scope, int depth, std::vector<FileNode>& copies) {
    TREFOIL_TRY(budget_.admit_nesting(depth));
    for (const FileNode& node : nodes) {
      TREFOIL_TRY(budget_.spend(sizeof node + node.op.size() + node.overload.size()));
      FileNode copy{node.op, {}, {}, {}, node.opset};
      for (const std::string& name : node.inputs) copy.inputs.push_back(read(name, scope));
      for (const Attribute& attribute : node.attributes) TREFOIL_TRY(copy_attribute(attribute, scope, depth, copy));
      for (const std::string& name : node.outputs) copy.outputs.push_back(written(name, scope));
      TREFOIL_TRY(budget_.count_node());
      if (const FileFunction* function = function_called_by(node, functions_)) {
        TREFOIL_TRY(copy_body(*function, copy, depth + 1, copies));
      } else {
        copies.push_back(std::move(copy));
      }
    }
    return {};
  }

  Status copy_attribute(const Attribute& attribute, const Scope& scope, int depth, FileNode& node) {
    TREFOIL_TRY(budget_.spend(bytes_of(attribute)));
    const Attribute* value = &attribute;
    bool is_from_caller = false;
    if (!attribute.reference.empty()) {
      if (scope.call == nullptr)
        return damaged("attribute '", attribute.name, "' refers to another outside a function");
      const auto given = scope.call->attributes.find(attribute.reference);
      const auto fallback = scope.call->function.defaults.find(attribute.reference);
      is_from_caller = given != scope.call->attributes.end();
      // With neither, the node's operator uses its own default.
      if (!is_from_caller && fallback == scope.call->function.defaults.end()) return {};
      value = is_from_caller ? given->second : &fallback->second;
      TREFOIL_TRY(budget_.spend(bytes_of(*value)));
    }
    Attribute& copy = node.attributes.emplace_back(*value);
    copy.name = attribute.name;
    copy.reference.clear();
    if (value->graph == nullptr) return {};
    // The caller's graph has its final names. It is copied all the same, so that the limits count each use.
    const Scope unchanged;
    TREFOIL_LET(graph, copy_graph(*value->graph, is_from_caller ? unchanged : scope, depth + 1));
    copy.graph = std::make_shared<FileGraph>(std::move(graph));
    return {};
  }

  // `caller` has its final names and attributes.
  Status copy_body(const FileFunction& function, const FileNode& caller, int depth, std::vector<FileNode>& copies) {
    if (caller.inputs.size() > function.inputs.size() || caller.outputs.size() > function.outputs.size()) {
      return damaged("function '", caller.op, "' has ", function.inputs.size(), " inputs and ", function.outputs.size(),
                     " outputs, and is called with ", caller.inputs.size(), " and ", caller.outputs.size());
    }
    TREFOIL_TRY(budget_.spend(bytes_of(function.inputs) + bytes_of(function.outputs)));
    const std::string_view name = std::string_view(caller.op).substr(caller.op.rfind('.') + 1);
    Call call{function, join({name, "_", ++calls_, "/"}), {}};
    for (const Attribute& attribute : caller.attributes) call.attributes.emplace(attribute.name, &attribute);

    // An input that is left out is left out for its readers too. An output that is left out is an inner tensor.
    Scope scope{&call};
    for (std::size_t i = 0; i < function.inputs.size(); ++i) {
      scope.names[function.inputs[i]] = i < caller.inputs.size() ? caller.inputs[i] : "";
    }
    std::vector<FileNode> identities;  // for outputs that are also inputs, or earlier outputs
    for (std::size_t i = 0; i < caller.outputs.size(); ++i) {
      if (caller.outputs[i].empty()) continue;
      const auto [entry, is_new] = scope.names.emplace(function.outputs[i], caller.outputs[i]);
      if (is_new) continue;
      identities.push_back({"Identity", {charged(entry->second)}, {caller.outputs[i]}, {}, function.opset});
      TREFOIL_TRY(budget_.count_node());
    }
    TREFOIL_TRY(copy_nodes(function.nodes, scope, depth, copies));
    copies.insert(copies.end(), identities.begin(), identities.end());
    return {};
  }

  const FileFunctions& functions_;
  graph::Budget budget_;
  std::set<std::string> taken_;
  std::uint64_t calls_ = 0;
  std::uint64_t clashes_ = 0;
};

}  // namespace

Result<FileGraph> inline_functions(const FileGraph& graph, const FileFunctions& functions, const Limits& limits) {
  TREFOIL_TRY(ExpansionCheck(functions, limits).count(graph.nodes, 0));
  return Inliner(functions, limits).flatten(graph);
}

}  // namespace trefoil::onnx
