#include "formats/onnx/tracer.h"

namespace trefoil::onnx {

bool Tracer::is(const Traced& x, std::string_view op) { return x.writer != nullptr && x.writer->op == op; }

bool Tracer::are_same(const Traced& a, const Traced& b) {
  return a.operand.id != kNoValue && a.operand.id == b.operand.id && a.operand.order == b.operand.order;
}

std::int64_t Tracer::integer(const Traced& x, const char* name, std::int64_t otherwise) {
  const Attribute* found = x.writer != nullptr ? x.writer->attribute(name) : nullptr;
  return found == nullptr ? otherwise : found->integers.empty() ? 0 : found->integers[0];
}

Traced Tracer::input(const Traced& x, std::size_t index) const {
  constexpr int kMostSkipped = 4;
  if (x.writer == nullptr || index >= x.writer->inputs.size()) return {};
  Traced found = trace_(x.writer->inputs[index]);
  for (int i = 0; i < kMostSkipped && found.writer != nullptr && !found.writer->inputs.empty(); ++i) {
    const Traced before = trace_(found.writer->inputs[0]);
    if (!are_same(before, found)) break;
    found = before;
  }
  return found;
}

std::optional<double> Tracer::number(const Traced& x) {
  if (!n_.is_constant(x.operand.id) || dims(x).product() != 1) return std::nullopt;
  const std::vector<double> numbers = n_.values(x.operand.id, "a number");
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

bool Tracer::stay_equal(const SymbolicShape& a, const SymbolicShape& b) {
  const auto is_kept = [&](Dim x, Dim y) { return n_.graph().assume(equal(x, y)); };
  return a.example() == b.example() && std::equal(a.begin(), a.end(), b.begin(), is_kept);
}

}  // namespace trefoil::onnx
