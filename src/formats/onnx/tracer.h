// Looks back through the nodes of the file that have been imported, for the code that recognises patterns in them.
#pragma once

#include <functional>
#include <optional>

#include "formats/onnx/node.h"

namespace trefoil::onnx {

/// A tensor of the file that has been imported, and the node that wrote it, if one did.
struct Traced {
  Operand operand{};
  const FileNode* writer = nullptr;
};
using TraceName = std::function<Traced(const std::string& name)>;

/// Any Traced may be asked about, even one that stands for nothing.
class Tracer {
 public:
  Tracer(Workspace& workspace, const FileNode& last, const TraceName& trace)
      : n_(workspace, last, {}), last_{{}, &last}, trace_(trace) {}

 protected:
  static bool is(const Traced& x, std::string_view op);
  static bool are_same(const Traced& a, const Traced& b);
  static std::int64_t integer(const Traced& x, const char* name, std::int64_t otherwise);
  static int rank(const Traced& x) { return x.operand.order.rank(); }
  DataType type(const Traced& x) const { return n_.type(x.operand.id); }
  SymbolicShape dims(const Traced& x) const { return n_.file_dims(x.operand); }
  /// Past the nodes that change nothing, such as a cast to the same type.
  Traced input(const Traced& x, std::size_t index) const;
  /// The number in a constant of one element.
  std::optional<double> number(const Traced& x);
  /// Whether the examples are equal. If so, guards keep the shapes equal.
  bool stay_equal(const SymbolicShape& a, const SymbolicShape& b);

  NodeImport n_;
  Traced last_;  ///< the node that is being imported
  const TraceName& trace_;
};

}  // namespace trefoil::onnx
