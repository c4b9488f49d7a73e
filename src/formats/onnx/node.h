// What the import of one ONNX operator works with.
#pragma once

#include <trefoil/network.h>

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_set>

#include "formats/onnx/file.h"
#include "formats/onnx/integers.h"
#include "graph/decompositions/builder.h"

namespace trefoil::onnx {

using decompositions::kGuessedLength;
using graph::Dim;
using graph::SymbolicShape;
/// The tensors of a file that a node or an output reads.
using ReadNames = std::unordered_set<std::string_view>;
using Integers = std::vector<std::int32_t>;

/// A tensor of the file. Its axes may be stored in another order, which is how images stay NHWC from one convolution
/// to the next, and why a Transpose costs nothing until something needs the elements moved.
struct Operand {
  ValueId id = kNoValue;
  Dims order;                            ///< stored axis i is the file's axis `order[i]`
  const WidenedType* widened = nullptr;  ///< its type in the file, if it is held in a wider one

  /// Where the file's axis is stored.
  int position(int axis) const;
  /// Puts one entry for each of the file's axes in the stored order.
  template <class List>
  List stored(const List& entries) const {
    List result;
    for (const int axis : order) result.push_back(axis < entries.rank() ? entries[axis] : 0);
    return result;
  }
};

/// 0, 1, 2...
Dims natural_order(int rank);
/// 0, 2, 3... 1
Dims channels_last(int rank);
/// The operand's own order, but with the file's last axis last.
Dims with_last_axis_last(const Operand& x);
/// `rank` times the same.
Dims filled(int rank, std::int32_t value);
Dims to_dims(const Integers& values);
bool contains(const Dims& dims, std::int32_t value);

/// What the nodes of one import share.
struct Workspace {
  ValueId add_tensor(const FileTensor& tensor);

  const ReadNames& read_names;
  const NetworkOptions& options;
  graph::Graph graph;
  IntegerTwins twins{graph};
  /// Values that were permuted, and how, so that it is done once for all their readers.
  std::map<std::pair<ValueId, Integers>, ValueId> permuted{};
  /// The results of reshapes that may have moved elements, and what they were made from.
  std::map<ValueId, std::pair<Dims, Operand>> reshaped_from{};
  /// What NodeImport::once has made.
  std::map<std::string, ValueId> shared{};
  /// From each value that stands for doubles to the value with their bits. See doubles.h.
  std::map<ValueId, ValueId> doubles{};
  /// By their places, the inputs that the latest node has read as parameters, and that are not constant.
  std::map<std::size_t, ValueId> parameters{};
};

/// As in any Builder, a failure is kept and the calls after it do nothing.
class NodeImport : public decompositions::Builder {
 public:
  NodeImport(Workspace& workspace, const FileNode& node, std::vector<Operand> inputs);

  std::int64_t opset() const { return node_.opset; }
  const NetworkOptions& options() const { return workspace_.options; }
  IntegerTwins& twins() { return workspace_.twins; }
  std::map<ValueId, ValueId>& doubles() { return workspace_.doubles; }
  /// For an operator that holds another: imports `inner` on other inputs, and gives its outputs. It is in importer.cpp.
  std::vector<Operand> import_inner(FileNode inner, std::vector<Operand> inputs);
  const FileNode& node() const { return node_; }
  /// Fails with this unless `holds`. Says whether all is still well.
  bool require(bool holds, const char* otherwise);
  void refuse_attribute(const char* name, const Text& value, const char* accepted);
  /// Fails for the values of the parameters that it has read, but leaves the last word to a run if any is a guess.
  void refuse_parameters(const Status& refusal);

  /// For what many layers need, such as a mask: makes it for the first that asks. The key says all that it depends on.
  template <class Make>
  ValueId once(const std::string& key, const Make& make) {
    if (const auto found = workspace_.shared.find(key); found != workspace_.shared.end()) return found->second;
    const ValueId made = make();
    return ok() ? workspace_.shared[key] = made : kNoValue;
  }

  // ---- Inputs and outputs ----

  const std::vector<Operand>& inputs() const { return inputs_; }
  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index].id != kNoValue; }
  /// A missing one is a failure.
  Operand operand(std::size_t index);
  /// With its axes in the file's order.
  ValueId input(std::size_t index) { return in_file_order(operand(index)); }
  /// The same in F32.
  ValueId real_input(std::size_t index) { return convert(input(index), DataType::F32); }
  /// The integers in an input that holds extents or positions. `guess` is for those that come from data.
  SymbolicShape sizes(std::size_t index, const char* meaning, std::int64_t guess);
  /// A list of them that was an attribute in early operator sets. Empty if it is neither.
  SymbolicShape sizes_or_list(const char* name, std::size_t index, std::int64_t guess);
  /// The plain numbers in an input that holds parameters. Any that are not constant are fixed: see Graph::fix.
  std::vector<double> known_values(std::size_t index, const char* meaning);
  Integers known_integers(std::size_t index, const char* meaning);
  /// The same for exactly one.
  double known_value(std::size_t index, const char* meaning);
  std::int32_t known_integer(std::size_t index, const char* meaning);
  /// All 64 bits of one integer, which a double would round, or else the bits of one double.
  std::int64_t known_bits(std::size_t index, const char* meaning);

  std::size_t output_count() const { return outputs_.size(); }
  bool wants_output(std::size_t index) const { return index < outputs_.size() && !node_.outputs[index].empty(); }
  bool is_output_read(std::size_t index) const;
  void set_output(const Operand& result, std::size_t index = 0);
  void set_output(ValueId result, std::size_t index = 0) { set_output(plain(result), index); }
  const std::vector<Operand>& outputs() const { return outputs_; }

  // ---- Attributes. Integers are saturated. ----

  const Attribute* attribute(const char* name) const;
  std::int32_t integer(const char* name, std::int32_t otherwise) const;
  bool flag(const char* name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  float real(const char* name, float otherwise) const;
  /// One of these words, and by default the first. Any other is a failure.
  std::string choice(const char* name, std::initializer_list<const char*> accepted);
  Integers list(const char* name, const Integers& otherwise = {}) const;
  /// A list that was an attribute in early operator sets, and is an input in later ones. Empty if it is neither.
  Integers list_or_input(const char* name, std::size_t index);
  ValueId add_constant(const FileTensor& tensor);
  /// The import's status, once it is over. An attribute that it has not asked for and does not know is a failure, as
  /// it might change the result. So is one of the wrong type.
  Status check_attributes() const;

  // ---- Layout, in layout.cpp ----

  Operand plain(ValueId id) const { return {id, natural_order(rank(id))}; }
  SymbolicShape file_dims(const Operand& x) const;
  /// Like Builder::shape, it fixes open extents.
  Shape file_shape(const Operand& x);
  /// Counted from 0 among `rank` axes. One that is out of range or repeated is a failure.
  Dims checked_axes(const Integers& axes, int rank);
  /// Stored in that order.
  ValueId arrange(const Operand& x, const Dims& order);
  ValueId in_file_order(const Operand& x) { return arrange(x, natural_order(x.order.rank())); }
  /// Moves as little as it can: nothing, if the axes that are merged lie together.
  Operand reshaped(const Operand& x, const SymbolicShape& to);
  /// Without these axes of the file, whose extents are 1.
  Operand squeezed(const Operand& x, const Dims& axes);
  /// Stores them all in the order of the largest, so that they broadcast as the file means them to.
  std::vector<Operand> aligned(std::vector<Operand> operands);
  Operand combine(Formula formula, const std::vector<Operand>& operands);

 private:
  std::vector<Dim> parameter(std::size_t index, std::int64_t guess);
  void note_missing_value(const Attribute& given) const;

  Workspace& workspace_;
  const FileNode& node_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  mutable std::set<std::string_view> asked_for_;
  mutable const Attribute* mistyped_ = nullptr;
};

}  // namespace trefoil::onnx
