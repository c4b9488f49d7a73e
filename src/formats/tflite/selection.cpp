// Operators that keep as many elements as their inputs' values say.
#include "formats/tflite/composition.h"

namespace trefoil::tflite {
namespace {

ValueId where(Composition& b) { return b.permute(decompositions::nonzero(b, b.input(0)), {1, 0}); }

Status unique_elements(NodeImport& node) {
  Composition b(node);
  if (b.rank(b.input(0)) != 1)
    return invalid("wrong rank", "input has shape ", b.shape(b.input(0)), "; expected rank 1");
  const decompositions::Unique found = decompositions::unique(b, b.input(0), /*sorts=*/false);
  return b.finish_all({found.values, found.inverse});
}

// The greatest segment number says how many sums there are.
ValueId segment_sums(Composition& b) {
  const ValueId rows = b.input(0);
  const ValueId segments = b.input(1);
  SymbolicShape shape = b.dims(rows);
  if (is_quantized(b.type(rows))) return b.fail(unsupported("sums of segments cannot be quantised"));
  if (shape.empty() || b.rank(segments) != 1 || b.type(segments) != DataType::S32) {
    return b.fail(invalid("an S32 segment is needed for each row", "got ", b.info(segments), " for ", b.shape(rows)));
  }
  const std::vector<Dim> last = b.observe(b.reduce(Formula::Maximum, segments, {0}, false), kGuessedLength);
  if (!b.ok()) return kNoValue;
  shape[0] = maximum(last[0] + 1, 0);
  const ValueId zeros = b.broadcast(b.scalar(0, rows), shape);
  const ValueId places = b.reshape(segments, {b.dims(segments)[0], 1});
  return decompositions::scatter_nd(b, zeros, places, rows, {Formula::Add}, IndexRange::NonNegative);
}

// (boxes, scores, most boxes, overlap that suppresses, score to beat) -> (indices, count). The fifth version also takes
// a sigma, and gives the scores before the count. Zeros fill the lists up to the most boxes.
Status suppress_boxes(NodeImport& node, bool gives_scores) {
  Composition b(node);
  const SymbolicShape boxes = b.dims(b.input(0));
  const SymbolicShape most = b.sizes(2, "the most boxes", kGuessedLength);
  TREFOIL_TRY(b.status());
  if (boxes.rank() != 2 || most.rank() != 1 || b.graph().assume(less(most[0], 0))) {
    return invalid("a matrix of boxes and one limit of 0 or more are needed", "got ", boxes.example(), " and ",
                   most.example());
  }
  if (gives_scores && b.values(b.as_constant(5, /*guess=*/0), "the sigma") != std::vector{0.0}) {
    b.fail(unsupported("soft suppression is not supported", "the sigma must be 0"));
  }
  const decompositions::Suppression suppression{b.reshape(b.input(0), {1, boxes[0], boxes[1]}),
                                                b.reshape(b.input(1), {1, 1, boxes[0]}),
                                                b.input(2),
                                                b.input(3),
                                                b.input(4),
                                                /*has_centres=*/false,
                                                /*allows_most_overlap=*/false};
  TREFOIL_TRY(b.status());
  const ValueId selected = b.slice(decompositions::select_boxes(b, suppression), {0, 2}, {most[0], 3}, {1, 1});
  const ValueId indices = b.squeezed(selected, 1);
  TREFOIL_TRY(b.status());
  const Dim count = b.dims(indices)[0];
  const auto filled_up = [&](ValueId list) { return b.reshape(b.pad(list, {0}, {most[0] - count}, 0), most); };
  std::vector<ValueId> results{filled_up(indices)};
  if (gives_scores) results.push_back(filled_up(b.add(ops::Gather{}, {b.input(1), indices})));
  results.push_back(b.number(count));
  return b.finish_all(results);
}

constexpr Builtin kSelectionBuiltins[] = {
    {"NON_MAX_SUPPRESSION_V4", [](NodeImport& node) { return suppress_boxes(node, /*gives_scores=*/false); }, 5, 0, 2},
    {"NON_MAX_SUPPRESSION_V5", [](NodeImport& node) { return suppress_boxes(node, /*gives_scores=*/true); }, 6, 0, 3},
    {"SEGMENT_SUM", composed<segment_sums>, 2},
    {"UNIQUE", unique_elements, 1, 0, 2},
    {"WHERE", composed<where>, 1},
};

}  // namespace

Span<const Builtin> selection_builtins() { return {kSelectionBuiltins, std::size(kSelectionBuiltins)}; }

}  // namespace trefoil::tflite
