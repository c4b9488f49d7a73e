// The operators that read a sequence, in the form that sequences.h gives them: (position, parts...).
#include <numeric>

#include "formats/onnx/operators.h"
#include "formats/onnx/sequences.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

void refuse_sequence(NodeImport& n) {
  n.fail(unsupported("a sequence of this model has a use that is not supported",
                     "one may be appended to, once in each iteration of a loop, and then be indexed, measured or "
                     "concatenated; it may not be an output"));
}

Integers parts_of(NodeImport& n) {
  n.require(n.attribute(kSequenceParts) != nullptr, "the input must be a sequence");
  return n.list(kSequenceParts);
}

// What a SplitToSequence makes of the node's input 1.
class SplitItems {
 public:
  explicit SplitItems(NodeImport& n)
      : n_(n),
        x_(n.operand(1)),
        axis_(n.axis(x_.id, n.integer("axis", 0))),
        keeps_axis_(n.flag("keepdims", true) || n.has_input(2)) {
    if (!n.ok()) return;
    extent_ = n.file_dims(x_)[axis_];
    if (n.has_input(2)) sizes_ = n.sizes(2, "the sizes", /*guess=*/1);
    is_listed_ = n.has_input(2) && n.operand(2).order.rank() > 0;
    if (!n.ok()) return;
    Dim is_valid =
        is_listed_ ? equal(std::accumulate(sizes_.begin(), sizes_.end(), Dim(0)), extent_) : less(0, sizes_[0]);
    for (const Dim size : sizes_) is_valid = is_valid * less(-1, size);
    n.require(n.graph().assume(is_valid), "one size must be positive, and a list of them must add up to the axis");
  }

  Dim count() const { return is_listed_ ? Dim(sizes_.rank()) : (extent_ + sizes_[0] - 1) / sizes_[0]; }

  /// For a position that is in range, and not negative.
  Operand at(Dim position) {
    Dim first = position * (is_listed_ ? 0 : sizes_[0]);
    const auto index = static_cast<std::size_t>(is_listed_ ? n_.graph().fix(position) : 0);
    for (std::size_t i = 0; i < index; ++i) first = first + sizes_[i];
    const Dim end = keeps_axis_ ? minimum(first + sizes_[index], extent_) : first + 1;
    const Operand item{n_.slice(x_.id, x_.position(axis_), first, end), x_.order};
    return keeps_axis_ ? item : n_.squeezed(item, {axis_});
  }

 private:
  NodeImport& n_;
  Operand x_;
  int axis_;
  bool keeps_axis_;
  Dim extent_;
  SymbolicShape sizes_{Dim(1)};
  bool is_listed_ = false;
};

Dim item_count(NodeImport& n, const Integers& parts, std::size_t index) {
  const SymbolicShape shape = n.file_dims(n.operand(index + 1));
  return parts[index] == kStack && n.require(!shape.empty(), "a stack cannot be a scalar") ? shape[0] : 1;
}

Dim item_count(NodeImport& n, const Integers& parts) {
  if (parts == Integers{kSplit}) return SplitItems(n).count();
  Dim count = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) count = count + item_count(n, parts, i);
  return count;
}

void sequence_length(NodeImport& n) { n.set_output(n.literal({Shape{}, DataType::S64}, {item_count(n, parts_of(n))})); }

void sequence_at(NodeImport& n) {
  const Integers parts = parts_of(n);
  const Dim count = item_count(n, parts);
  const SymbolicShape given = n.sizes(0, "the position", /*guess=*/0);
  if (!n.require(given.rank() == 1, "one position is needed")) return;
  Dim position = select(less(given[0], 0), given[0] + count, given[0]);
  if (!n.graph().assume(less(-1, position) * less(position, count))) {
    return n.refuse_parameters(
        invalid("the position is outside the sequence", "got ", given[0].example(), " of ", count.example(), " items"));
  }
  if (parts == Integers{kSplit}) return n.set_output(SplitItems(n).at(position));
  std::size_t part = 0;
  for (; !n.graph().assume(less(position, item_count(n, parts, part))); ++part) {
    position = position - item_count(n, parts, part);
  }
  const Operand x = n.operand(part + 1);
  if (parts[part] != kStack) return n.set_output(x);
  n.set_output(n.squeezed({n.slice(x.id, x.position(0), position, position + 1), x.order}, {0}));
}

void concatenate_sequence(NodeImport& n) {
  const Integers parts = parts_of(n);
  const bool has_new_axis = n.flag("new_axis");
  std::vector<Operand> operands;
  for (std::size_t i = 0; i < parts.size() && n.ok(); ++i) {
    Operand& x = operands.emplace_back(n.operand(i + 1));
    SymbolicShape shape = n.file_dims(x);
    const Dim count = item_count(n, parts, i);
    if (parts[i] == kStack && n.ok()) shape.erase(shape.begin());
    const Dims axes = n.checked_axes({n.integer("axis", 0)}, shape.rank() + (has_new_axis ? 1 : 0));
    if (!n.ok()) return;
    if (has_new_axis) {
      shape.insert(shape.begin() + axes[0], count);
    } else {
      shape[axes[0]] = shape[axes[0]] * count;
    }
    x = n.reshaped(parts[i] == kStack ? n.plain(n.move_axis(n.in_file_order(x), 0, axes[0])) : x, shape);
  }
  if (n.require(!operands.empty(), "the sequence is empty")) n.set_output(concatenation(n, operands));
}

constexpr OperatorImport kSequenceOperators[] = {
    {"ConcatFromSequence", concatenate_sequence},
    {"SequenceAt", sequence_at},
    {"SequenceLength", sequence_length},
    // These are still there only if their sequences could not be dissolved.
    {"SequenceConstruct", refuse_sequence},
    {"SequenceEmpty", refuse_sequence},
    {"SequenceInsert", refuse_sequence},
    {"SplitToSequence", refuse_sequence},
};

}  // namespace

OperatorTable sequence_operators() { return kSequenceOperators; }

}  // namespace trefoil::onnx
