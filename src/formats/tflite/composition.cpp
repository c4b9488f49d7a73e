#include "formats/tflite/composition.h"

#include <cmath>

namespace trefoil::tflite {

Composition::Composition(NodeImport& node)
    : Builder(node.graph(), node.graph().values[node.output()].name + " (part)"), node_(node) {}

Dims Composition::dims(std::size_t index, const char* meaning) {
  const Result<Dims> dims = node_.dims(index, meaning);
  return check(dims.status()) ? *dims : Dims{};
}

std::int32_t Composition::integer(std::size_t index, const char* meaning) {
  const Dims values = dims(index, meaning);
  if (values.rank() != 1) fail(invalid("wrong shape", meaning, " is ", values, "; expected one element"));
  return values[0];
}

SymbolicShape Composition::sizes(std::size_t index, const char* meaning, std::int64_t guess) {
  const Result<SymbolicShape> list = node_.sizes(index, meaning, guess);
  return check(list.status()) ? *list : SymbolicShape();
}

ValueId Composition::as_constant(std::size_t index, std::int64_t guess) {
  const Result<ValueId> id = node_.as_constant(index, guess);
  return check(id.status()) ? *id : kNoValue;
}

std::pair<SymbolicShape, SymbolicShape> Composition::open_margins(std::size_t index, const char* meaning) {
  const Result<std::vector<Dim>> amounts = node_.numbers(index, meaning, /*guess=*/1);
  std::pair<SymbolicShape, SymbolicShape> columns;
  if (!check(amounts.status())) return columns;
  for (std::size_t i = 0; i < amounts->size(); ++i)
    (i % 2 == 0 ? columns.first : columns.second).push_back((*amounts)[i]);
  return columns;
}

op::Pad Composition::margins(std::size_t index, const char* meaning) {
  const auto [before, after] = open_margins(index, meaning);
  for (const Dim amount : before) graph().fix(amount);
  for (const Dim amount : after) graph().fix(amount);
  return {before.example(), after.example()};
}

ValueId Composition::squeezed(ValueId id, int along) {
  if (!ok()) return kNoValue;
  SymbolicShape shape = dims(id);
  shape.erase(shape.begin() + along);
  return reshape(id, shape);
}

ValueId Composition::activated(ValueId id, schema::Byte field) {
  const Result<Activation> clamp = node_.activation(field);
  if (!check(clamp.status()) || !flag(field)) return id;
  if (is_float(type(id)) || is_quantized(type(id))) return add(*clamp, {id});
  id = apply(Formula::Maximum, {id, scalar(clamp->lower, id)});
  return std::isinf(clamp->upper) ? id : apply(Formula::Minimum, {id, scalar(clamp->upper, id)});
}

bool Composition::check_float(ValueId id) {
  return check(is_float(type(id)) ? Status()
                                  : unsupported("unsupported data type", "input is ", info(id), "; accepted: floats"));
}

Status Composition::finish_all(const std::vector<ValueId>& results) {
  const std::vector<ValueId>& outputs = node_.stored().outputs;
  if (outputs.size() != results.size()) {
    fail(invalid("wrong number of outputs", "got ", outputs.size(), "; expected ", results.size()));
  }
  TREFOIL_TRY(status());
  for (std::size_t i = 0; i < results.size(); ++i) TREFOIL_TRY(finish(results[i], outputs[i]));
  return {};
}

Status compose(NodeImport& node, ValueId (*decomposition)(Composition& b)) {
  Composition b(node);
  return b.finish_all({decomposition(b)});
}

}  // namespace trefoil::tflite
