#include "graph/shapes/dim.h"

#include <algorithm>
#include <iterator>

#include "core/dispatch.h"
#include "core/fixed_point.h"
#include "reference/formula.h"

namespace trefoil::graph {
namespace {

using Symbol = Symbols::Symbol;
using Term = Symbols::Term;

// Each squaring of a sum could square its number of terms, so a larger polynomial is left as an opaque formula.
constexpr std::size_t kMostTerms = 16;
constexpr std::size_t kMostFactors = 8;

std::int64_t on_integers(Formula formula, std::int64_t a, std::int64_t b) {
  return reference::typed::evaluated(formula, a, b);
}

float to_float(std::int64_t bits) { return half_bits::same_bits<float>(static_cast<std::uint32_t>(bits)); }
std::int64_t to_bits(float number) { return half_bits::same_bits<std::uint32_t>(number); }

template <class Number>
bool compares(Formula formula, Number a, Number b) {
  if (formula == Formula::Equal) return a == b;
  if (formula == Formula::NotEqual) return a != b;
  return formula == Formula::Less ? a < b : a <= b;
}

std::int64_t converted(std::int64_t number, DataType from, DataType to) {
  if (to == DataType::Bool) return (from == DataType::F32 ? to_float(number) != 0 : number != 0) ? 1 : 0;
  if (from != DataType::F32) return to_bits(static_cast<float>(number));
  return to == DataType::S32 ? reference::typed::truncated<std::int32_t>(to_float(number))
                             : reference::typed::truncated<std::int64_t>(to_float(number));
}

// `number_of` gives the value of the symbol with an id.
template <class NumberOf>
std::int64_t evaluate_symbol(const Symbol& symbol, const NumberOf& number_of) {
  if (symbol.kind == Symbols::Kind::Polynomial) {
    std::uint64_t sum = 0;
    for (const Term& term : symbol.terms) {
      auto product = static_cast<std::uint64_t>(term.coefficient);
      for (const int factor : term.factors) product *= static_cast<std::uint64_t>(number_of(factor));
      sum += product;
    }
    return static_cast<std::int64_t>(sum);
  }
  const auto value = [&](Dim dim) { return dim.is_fixed() ? dim.example() : number_of(dim.id()); };
  const std::int64_t a = value(symbol.operands.front());
  const std::int64_t b = value(symbol.operands.back());
  const bool is_real = symbol.type == DataType::F32;
  if (symbol.formula == Formula::Select) return a != 0 ? value(symbol.operands[1]) : b;
  if (symbol.formula == Formula::Convert) return converted(a, symbol.type, symbol.result_type);
  if (is_comparison(symbol.formula)) {
    return (is_real ? compares(symbol.formula, to_float(a), to_float(b)) : compares(symbol.formula, a, b)) ? 1 : 0;
  }
  return is_real ? to_bits(reference::typed::evaluated(symbol.formula, to_float(a), to_float(b)))
                 : on_integers(symbol.formula, a, b);
}

std::optional<Term> divide_term(const Term& a, const Term& b) {
  if (!std::includes(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end()) ||
      on_integers(Formula::Remainder, a.coefficient, b.coefficient) != 0) {
    return std::nullopt;
  }
  Term quotient{{}, on_integers(Formula::Divide, a.coefficient, b.coefficient)};
  std::set_difference(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                      std::back_inserter(quotient.factors));
  return quotient;
}

Dim integer_operation(Formula formula, Dim a, Dim b) {
  if (a.is_fixed() && b.is_fixed() && !is_comparison(formula)) return on_integers(formula, a.example(), b.example());
  return Symbols::apply(formula, DataType::S64, {a, b});
}

}  // namespace

bool Dim::depends_on_data() const { return !is_fixed() && (*symbols_)[id_].depends_on_data; }
bool Dim::is_guess() const { return !is_fixed() && (*symbols_)[id_].is_guess; }

Dim operator+(Dim a, Dim b) { return integer_operation(Formula::Add, a, b); }
Dim operator-(Dim a, Dim b) { return integer_operation(Formula::Subtract, a, b); }
Dim operator*(Dim a, Dim b) { return integer_operation(Formula::Multiply, a, b); }
Dim operator/(Dim a, Dim b) { return integer_operation(Formula::Divide, a, b); }
Dim minimum(Dim a, Dim b) { return integer_operation(Formula::Minimum, a, b); }
Dim maximum(Dim a, Dim b) { return integer_operation(Formula::Maximum, a, b); }
Dim less(Dim a, Dim b) { return integer_operation(Formula::Less, a, b); }
Dim equal(Dim a, Dim b) { return integer_operation(Formula::Equal, a, b); }
Dim select(Dim condition, Dim a, Dim b) { return Symbols::apply(Formula::Select, DataType::S64, {condition, a, b}); }

SymbolicShape::SymbolicShape(const Shape& shape) : vector(shape.begin(), shape.end()) {
  // So that the example is refused as the shape would have been.
  if (shape.overflowed()) push_back(1);
}

bool SymbolicShape::is_fixed() const {
  return std::all_of(begin(), end(), [](Dim extent) { return extent.is_fixed(); });
}

Shape SymbolicShape::example() const {
  Shape shape;
  for (const Dim extent : *this) shape.push_back(saturate(extent.example()));
  return shape;
}

Dim SymbolicShape::product(int first, int last) const {
  Dim result = 1;
  for (int axis = first; axis < last; ++axis) result = result * (*this)[axis];
  return result;
}

Dim Symbols::dim(int id) {
  Dim result(symbols_[id].example);
  result.symbols_ = this;
  result.id_ = id;
  return result;
}

Dim Symbols::add_variable(Symbol variable) {
  symbols_.push_back(std::move(variable));
  return dim(static_cast<int>(symbols_.size() - 1));
}

void Symbols::note_extent(Dim extent) {
  if (!extent.is_fixed()) extent.symbols_->symbols_[extent.id_].is_never_negative = true;
}

bool Symbols::is_never_negative(Dim dim) {
  return dim.is_fixed() ? dim.example() >= 0 : (*dim.symbols_)[dim.id_].is_never_negative;
}

std::vector<int> Symbols::operands_of(int id) const {
  std::vector<int> ids;
  for (const Term& term : symbols_[id].terms) ids.insert(ids.end(), term.factors.begin(), term.factors.end());
  for (const Dim operand : symbols_[id].operands) {
    if (!operand.is_fixed()) ids.push_back(operand.id());
  }
  return ids;
}

Dim Symbols::intern(Symbol expression) {
  std::vector<std::int64_t> key{static_cast<int>(expression.kind), static_cast<int>(expression.formula),
                                static_cast<int>(expression.type), static_cast<int>(expression.result_type)};
  for (const Term& term : expression.terms) {
    key.insert(key.end(), {term.coefficient, static_cast<std::int64_t>(term.factors.size())});
    key.insert(key.end(), term.factors.begin(), term.factors.end());
  }
  for (const Dim operand : expression.operands) key.insert(key.end(), {operand.id(), operand.example()});
  const auto [place, is_new] = ids_.emplace(std::move(key), static_cast<int>(symbols_.size()));
  if (!is_new) return dim(place->second);

  expression.example = evaluate_symbol(expression, [&](int id) { return symbols_[id].example; });
  Symbol& added = symbols_.emplace_back(std::move(expression));
  for (const int id : operands_of(place->second)) {
    added.depends_on_data |= symbols_[id].depends_on_data;
    added.is_guess |= symbols_[id].is_guess;
  }
  return dim(place->second);
}

Symbols::Terms Symbols::terms_of(Dim dim) {
  if (dim == 0) return {};
  if (dim.is_fixed()) return Terms{{{}, dim.example()}};
  const Symbol& symbol = (*dim.symbols_)[dim.id_];
  if (symbol.kind == Kind::Polynomial) return symbol.terms;
  return Terms{{{dim.id_}, 1}};
}

// The normal form: terms in the order of their factors, with like terms added up and zeros dropped.
Dim Symbols::sum_of(Terms terms) {
  std::map<std::vector<int>, std::int64_t> coefficients;
  for (Term& term : terms) {
    std::int64_t& coefficient = coefficients[std::move(term.factors)];
    coefficient = on_integers(Formula::Add, coefficient, term.coefficient);
  }
  Symbol sum{Kind::Polynomial};
  sum.is_never_negative = true;
  for (const auto& [factors, coefficient] : coefficients) {
    if (coefficient == 0) continue;
    sum.terms.push_back({factors, coefficient});
    sum.is_never_negative &= coefficient > 0;
    for (const int id : factors) sum.is_never_negative &= symbols_[id].is_never_negative;
  }
  if (sum.terms.empty()) return 0;
  const Term& first = sum.terms[0];
  if (sum.terms.size() == 1 && first.factors.empty()) return first.coefficient;
  if (sum.terms.size() == 1 && first.factors.size() == 1 && first.coefficient == 1) return dim(first.factors[0]);
  return intern(std::move(sum));
}

// Enough for the free axis of a reshape, where the divisor or else the quotient is a single term.
std::optional<Dim> Symbols::divide_exactly(Dim a, Dim b) {
  const Terms divisor = terms_of(b);
  if (divisor.empty()) return std::nullopt;
  Terms quotients;
  for (const Term& term : terms_of(a)) {
    if (const std::optional<Term> quotient = divide_term(term, divisor[0])) quotients.push_back(*quotient);
  }
  if (divisor.size() == 1)
    return quotients.size() == terms_of(a).size() ? std::optional(sum_of(quotients)) : std::nullopt;
  for (const Term& term : quotients) {
    if (const Dim quotient = sum_of({term}); quotient * b == a) return quotient;
  }
  return std::nullopt;
}

std::optional<Dim> Symbols::simplify(Formula formula, Dim a, Dim b) {
  if (formula == Formula::Divide || formula == Formula::FloorDivide) return divide_exactly(a, b);
  if (is_comparison(formula) || is_extremum(formula)) {
    const bool is_at_most = is_never_negative(b - a);
    const bool is_at_least = is_never_negative(a - b);
    const bool is_less = is_never_negative(b - a - 1);
    const bool is_greater = is_never_negative(a - b - 1);
    // A difference from the largest numbers, which stand for "no limit", might wrap around.
    const auto is_huge = [](Dim dim) { return dim.is_fixed() && saturate(dim.example()) != dim.example(); };
    if (is_huge(a) || is_huge(b)) return std::nullopt;
    if (formula == Formula::Minimum && (is_at_most || is_at_least)) return is_at_most ? a : b;
    if (formula == Formula::Maximum && (is_at_most || is_at_least)) return is_at_most ? b : a;
    if (formula == Formula::Less && (is_less || is_at_least)) return Dim(is_less ? 1 : 0);
    if (formula == Formula::LessOrEqual && (is_at_most || is_greater)) return Dim(is_at_most ? 1 : 0);
    if ((formula == Formula::Equal || formula == Formula::NotEqual) && (a == b || is_less || is_greater)) {
      return Dim((a == b) == (formula == Formula::Equal) ? 1 : 0);
    }
    return std::nullopt;
  }
  Terms terms;
  if (formula == Formula::Multiply) {
    for (const Term& x : terms_of(a)) {
      for (const Term& y : terms_of(b)) {
        Term& term = terms.emplace_back(Term{{}, on_integers(formula, x.coefficient, y.coefficient)});
        std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                   std::back_inserter(term.factors));
        if (term.factors.size() > kMostFactors) return std::nullopt;
      }
    }
  } else if (formula == Formula::Add || formula == Formula::Subtract) {
    terms = terms_of(a);
    for (const Term& y : terms_of(b)) terms.push_back({y.factors, on_integers(formula, 0, y.coefficient)});
  } else {
    return std::nullopt;
  }
  return terms.size() <= kMostTerms ? std::optional(sum_of(std::move(terms))) : std::nullopt;
}

Dim Symbols::compute(Symbol expression) {
  const std::vector<Dim>& operands = expression.operands;
  const auto open = std::find_if(operands.begin(), operands.end(), [](Dim dim) { return !dim.is_fixed(); });
  if (open == operands.end()) return evaluate_symbol(expression, [](int /*id*/) { return std::int64_t{0}; });
  Symbols& symbols = *open->symbols_;
  const Formula formula = expression.formula;
  if (expression.type != DataType::F32 && operands.size() == 2) {
    if (const std::optional<Dim> simpler = symbols.simplify(formula, operands[0], operands[1])) return *simpler;
    const bool a = is_never_negative(operands[0]);
    const bool b = is_never_negative(operands[1]);
    const bool keeps_sign = formula == Formula::Minimum || formula == Formula::Divide;
    expression.is_never_negative = formula == Formula::Maximum ? a || b : keeps_sign && a && b;
  }
  return symbols.intern(std::move(expression));
}

Dim Symbols::apply(Formula formula, DataType type, const std::vector<Dim>& operands) {
  if (formula == Formula::Select && (operands[0].is_fixed() || operands[1] == operands[2])) {
    return operands[operands[0].example() != 0 ? 1 : 2];
  }
  Symbol expression{Kind::Formula};
  expression.formula = formula;
  expression.type = type == DataType::F32 ? type : DataType::S64;
  expression.operands = operands;
  return compute(std::move(expression));
}

Dim Symbols::convert(Dim operand, DataType from, DataType to) {
  if (from == to || (from != DataType::F32 && to != DataType::F32 && to != DataType::Bool)) return operand;
  Symbol expression{Kind::Formula};
  expression.type = from;
  expression.result_type = to;
  expression.operands = {operand};
  return compute(std::move(expression));
}

SymbolValues::SymbolValues(const Symbols& symbols) : symbols_(&symbols), evaluated_(static_cast<int>(symbols.size())) {
  for (int id = 0; id < evaluated_; ++id) numbers_.push_back(symbols[id].example);
}

void SymbolValues::set(Dim variable, std::int64_t number) {
  if (numbers_[variable.id()] == number) return;
  numbers_[variable.id()] = number;
  evaluated_ = std::min(evaluated_, variable.id());
  ++version_;
}

void SymbolValues::set_all(std::int64_t number) {
  std::fill(numbers_.begin(), numbers_.end(), number);
  evaluated_ = 0;
  ++version_;
}

// A sweep in the order of ids needs no recursion. It passes expressions whose variables are not known yet, but their
// values are harmless, and setting those variables takes the sweep back.
std::int64_t SymbolValues::value_of(int id) {
  for (; evaluated_ <= id; ++evaluated_) {
    const Symbol& symbol = (*symbols_)[evaluated_];
    if (symbol.kind < Symbols::Kind::Polynomial) continue;
    numbers_[evaluated_] = evaluate_symbol(symbol, [&](int operand) { return numbers_[operand]; });
  }
  return numbers_[id];
}

std::int64_t load_element(DataType type, const void* elements, std::size_t index) {
  return with_element_type(type, [&](auto element) -> std::int64_t {
    element = static_cast<const decltype(element)*>(elements)[index];
    if constexpr (std::is_integral_v<decltype(element)>) {
      return element;
    } else {
      return to_bits(static_cast<float>(element));
    }
  });
}

void store_element(DataType type, void* elements, std::size_t index, std::int64_t number) {
  with_element_type(type, [&](auto element) {
    using T = decltype(element);
    if constexpr (std::is_integral_v<T>) {
      static_cast<T*>(elements)[index] = static_cast<T>(number);
    } else {
      static_cast<T*>(elements)[index] = T(to_float(number));
    }
  });
}

}  // namespace trefoil::graph
