// The losses of a classifier, with which a model can score the labels that it is given.
#include <algorithm>

#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// Of F32 logarithms {batch, classes, ...}.
ValueId negative_log_likelihood(NodeImport& n, ValueId logarithms) {
  const std::string reduction = n.choice("reduction", {"mean", "sum", "none"});
  ValueId labels = n.input(1);
  const SymbolicShape shape = n.dims(labels);
  SymbolicShape spread = n.dims(logarithms);
  if (!n.require(spread.rank() >= 2, "the scores must be [batch, classes, ...]")) return kNoValue;
  SymbolicShape wanted = spread;
  wanted.erase(wanted.begin() + 1);
  spread[1] = 1;
  n.require(std::equal(shape.begin(), shape.end(), wanted.begin(), wanted.end(),
                       [&](Dim a, Dim b) { return n.graph().assume(equal(a, b)); }),
            "the labels must have the shape of the scores without their classes");

  const ValueId is_ignored = n.attribute("ignore_index") != nullptr
                                 ? n.apply(Formula::Equal, {labels, n.scalar(n.integer("ignore_index", 0), labels)})
                                 : kNoValue;
  const auto unless_ignored = [&](ValueId id) {
    return is_ignored != kNoValue ? n.apply(Formula::Select, {is_ignored, n.scalar(0, id), id}) : id;
  };
  labels = unless_ignored(labels);
  const ValueId picked =
      decompositions::gather_elements(n, logarithms, n.reshape(labels, spread), 1, IndexRange::NonNegative);
  const ValueId weights =
      n.has_input(2) ? decompositions::gather(n, n.real_input(2), labels, 0) : n.broadcast(n.scalar(1, picked), shape);
  n.require(n.rank(weights) == shape.rank(), "the weights must be a list");
  const ValueId losses = unless_ignored(n.times(n.minus(n.scalar(0, picked), n.reshape(picked, shape)), weights));
  if (reduction == "none") return losses;
  const auto total = [&](ValueId id) { return n.reduce(Formula::Add, id, natural_order(shape.rank()), false); };
  const ValueId sum = total(losses);
  return reduction == "sum" ? sum : n.over(sum, total(unless_ignored(weights)));
}

void classifier_loss(NodeImport& n, bool takes_logits) {
  const ValueId scores = n.input(0);
  if (!decompositions::check_float(n, scores)) return;
  const ValueId first = n.next_value();
  ValueId logarithms = n.convert(scores, DataType::F32);
  if (takes_logits) logarithms = decompositions::log_softmax(n, logarithms, 1);
  n.set_output(n.exact_since(first, n.convert(negative_log_likelihood(n, logarithms), n.type(scores))));
  if (takes_logits && n.wants_output(1)) n.set_output(n.convert(logarithms, n.type(scores)), 1);
}

constexpr OperatorImport kLossOperators[] = {
    {"NegativeLogLikelihoodLoss", [](NodeImport& n) { classifier_loss(n, /*takes_logits=*/false); }},
    {"SoftmaxCrossEntropyLoss", [](NodeImport& n) { classifier_loss(n, /*takes_logits=*/true); }},
};

}  // namespace

OperatorTable loss_operators() { return kLossOperators; }

}  // namespace trefoil::onnx
