// A model may define operators of its own, as functions whose bodies are lists of nodes. Each call is replaced by a
// copy of the body, so that the importer and every pass see only plain nodes:
//
//     Scale<by>(x) -> y { c = Constant<value = @by>(); y = Mul(x, c) }
//
//     b = Scale<by = 2>(a)     becomes     Scale_1/c = Constant<value = 2>()
//                                          b = Mul(a, Scale_1/c)
#pragma once

#include "formats/onnx/file.h"

namespace trefoil::onnx {

struct FileFunction {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> defaults;
  std::vector<FileNode> nodes;
  std::int64_t opset = 0;  ///< as in its nodes
};

/// By the `op` and `overload` of the nodes that call them.
using FileFunctions = std::map<std::pair<std::string, std::string>, FileFunction>;

/// The limits hold for the result, in which a call counts as a node and as a level of nesting.
Result<FileGraph> inline_functions(const FileGraph& graph, const FileFunctions& functions, const Limits& limits);

}  // namespace trefoil::onnx
