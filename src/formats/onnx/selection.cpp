// Operators whose results have a length that depends on their inputs' values.
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// With no axis, these operators work on the flattened input.
std::pair<ValueId, int> input_and_axis(NodeImport& n) {
  const ValueId x = n.input(0);
  if (n.attribute("axis") != nullptr) return {x, n.axis(x, n.integer("axis", 0))};
  return {n.reshape(x, {n.dims(x).product()}), 0};
}

void compress(NodeImport& n) {
  const auto [x, axis] = input_and_axis(n);
  const ValueId condition = n.input(1);
  if (!n.require(n.rank(condition) == 1, "the condition must be a list")) return;
  const ValueId places = decompositions::nonzero(n, condition);
  if (n.ok()) n.set_output(decompositions::gather(n, x, n.reshape(places, {n.dims(places)[1]}), axis));
}

void unique_slices(NodeImport& n) {
  const auto [x, axis] = input_and_axis(n);
  const decompositions::Unique found = decompositions::unique(n, n.move_axis(x, axis, 0), n.flag("sorted", true));
  n.set_output(n.move_axis(found.values, 0, axis));
  n.set_output(found.first, 1);
  n.set_output(found.inverse, 2);
  n.set_output(found.counts, 3);
}

void suppress_boxes(NodeImport& n) {
  const auto limit = [&](std::size_t index) {
    return n.has_input(index) && n.dims(n.operand(index).id).product() != 0 ? n.input(index) : kNoValue;
  };
  const auto or_zero = [&](ValueId id) { return id != kNoValue ? id : n.constant({Shape{}, DataType::F32}, {0}); };
  const decompositions::Suppression suppression{n.input(0),        n.input(1), or_zero(limit(2)),
                                                or_zero(limit(3)), limit(4),   n.flag("center_point_box")};
  if (n.ok()) n.set_output(decompositions::select_boxes(n, suppression));
}

constexpr OperatorImport kSelectionOperators[] = {
    {"Compress", compress},
    {"NonMaxSuppression", suppress_boxes},
    {"NonZero", [](NodeImport& n) { n.set_output(decompositions::nonzero(n, n.input(0))); }},
    {"Unique", unique_slices},
};

}  // namespace

OperatorTable selection_operators() { return kSelectionOperators; }

}  // namespace trefoil::onnx
