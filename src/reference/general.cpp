#include "core/dispatch.h"
#include "reference/indexing.h"
#include "reference/reduce.h"
#include "reference/reference.h"

namespace trefoil::reference {
namespace {

template <class Visit>
void with_index_type(DataType type, Visit visit) {
  type == DataType::S64 ? visit(std::int64_t{}) : visit(std::int32_t{});
}

template <class T>
void formula_as(const FormulaPlan& plan, const void* const (&operands)[3], void* output) {
  const auto operand = [&](int index) { return static_cast<const T*>(operands[index]); };
  if (plan.formula == Formula::Convert) {
    with_stored_type(plan.result_type,
                     [&](auto out) { typed::convert(plan, operand(0), static_cast<decltype(out)*>(output)); });
  } else if (plan.formula == Formula::Select) {
    typed::select(plan, static_cast<const std::uint8_t*>(operands[0]), operand(1), operand(2), static_cast<T*>(output));
  } else if (is_comparison(plan.formula)) {
    typed::compare(plan, operand(0), operand(1), static_cast<std::uint8_t*>(output));
  } else {
    typed::evaluate(plan, operand(0), operand(1), static_cast<T*>(output));
  }
}

}  // namespace

void formula(const FormulaPlan& plan, const void* const (&operands)[3], void* output) {
  with_stored_type(plan.type, [&](auto element) { formula_as<decltype(element)>(plan, operands, output); });
}

void reduce(const ReducePlan& plan, const void* input, void* output) {
  with_stored_type(plan.type, [&](auto element) {
    using T = decltype(element);
    typed::reduce(plan, static_cast<const T*>(input), static_cast<T*>(output));
  });
}

void cumulative_sum(const CumulativeSumPlan& plan, const void* input, void* output) {
  with_stored_type(plan.type, [&](auto element) {
    using T = decltype(element);
    typed::cumulative_sum(plan, static_cast<const T*>(input), static_cast<T*>(output));
  });
}

void top_k(const TopKPlan& plan, const void* input, std::int32_t* output) {
  with_stored_type(plan.type,
                   [&](auto element) { typed::top_k(plan, static_cast<const decltype(element)*>(input), output); });
}

void gather(const GatherPlan& plan, const void* input, const void* indices, void* output) {
  with_index_type(plan.index_type, [&](auto index) {
    typed::gather(plan, input, static_cast<const decltype(index)*>(indices), output);
  });
}

std::optional<std::int64_t> find_bad_index(const GatherPlan& plan, const void* indices) {
  std::optional<std::int64_t> bad;
  with_index_type(plan.index_type, [&](auto index) {
    if (const auto* found = typed::find_bad_index(plan, static_cast<const decltype(index)*>(indices))) bad = *found;
  });
  return bad;
}

void scatter(const ScatterPlan& plan, const void* input, const std::int32_t* rows, const void* updates, void* output) {
  with_stored_type(plan.type, [&](auto element) {
    using T = decltype(element);
    typed::scatter(plan, static_cast<const T*>(input), rows, static_cast<const T*>(updates), static_cast<T*>(output));
  });
}

}  // namespace trefoil::reference
