// Symbolic integers, which let one graph serve all the shapes of its inputs.
//
// An importer sees a model with example shapes, such as a sentence of 18 tokens. It does its arithmetic on Dims, each
// of which is either a fixed number, or an expression over variables such as the sentence's length, together with the
// value that it has in the example. Resizing a network then only evaluates those expressions again.
//
// Equal expressions are stored once, and sums and products are kept as polynomials in a normal form. So comparing two
// Dims takes no algebra, and yet 12 * (32 * n) is known to be 384 * n. Dims that are not equal may still have the same
// value: `==` means "always the same", and `!=` only "not known to be".
#pragma once

#include <trefoil/tensor_info.h>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/formula.h"

namespace trefoil::graph {

class Symbols;

class Dim {
 public:
  Dim(std::int64_t number = 0) : example_(number) {}

  bool is_fixed() const { return symbols_ == nullptr; }
  std::int64_t example() const { return example_; }
  /// Its place among the Symbols. An expression comes after its operands.
  int id() const { return id_; }
  /// Whether it depends on the elements of a tensor, and so is known only during a run.
  bool depends_on_data() const;
  /// Whether its example was made up, for want of those elements.
  bool is_guess() const;

  friend bool operator==(Dim a, Dim b) { return a.id_ == b.id_ && a.example_ == b.example_; }
  friend bool operator!=(Dim a, Dim b) { return !(a == b); }

 private:
  friend class Symbols;

  Symbols* symbols_ = nullptr;
  int id_ = -1;
  std::int64_t example_;
};

// These wrap around, and dividing by zero gives zero, as in the kernels.
Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim operator/(Dim a, Dim b);
Dim minimum(Dim a, Dim b);
Dim maximum(Dim a, Dim b);
// A condition is 0 or 1.
Dim less(Dim a, Dim b);
Dim equal(Dim a, Dim b);
Dim select(Dim condition, Dim a, Dim b);

/// Extents, outermost first.
struct SymbolicShape : std::vector<Dim> {
  using vector::vector;
  SymbolicShape(std::vector<Dim> extents) : vector(std::move(extents)) {}
  SymbolicShape(const Shape& shape);

  int rank() const { return static_cast<int>(size()); }
  bool is_fixed() const;
  /// Saturated to 32 bits.
  Shape example() const;
  /// The product of the extents from axis `first` up to, and without, `last`.
  Dim product(int first, int last) const;
  Dim product() const { return product(0, rank()); }
};

/// The variables and expressions of one graph.
class Symbols {
 public:
  enum class Kind : std::uint8_t {
    // The variables come first.
    Extent,    ///< of an input, or of a layer's output, where only the layer itself can say what that is
    Setting,   ///< chosen by the program: the capacity of a growing state, or the number of the run
    Observed,  ///< an element of a tensor, or an extent that a loop or a branch has given
    Polynomial,
    Formula,
  };
  struct Term {
    std::vector<int> factors;  ///< ids in ascending order, none of a polynomial
    std::int64_t coefficient;
  };
  struct Symbol {
    Kind kind;
    std::int64_t example = 0;
    bool depends_on_data = false;
    bool is_guess = false;
    bool is_never_negative = false;
    std::vector<Term> terms{};
    Formula formula = Formula::Convert;
    DataType type = DataType::S64;         ///< of the operands
    DataType result_type = DataType::S64;  ///< of a conversion
    std::vector<Dim> operands{};
  };

  /// Takes the kind, the example and the flags of `variable`.
  Dim add_variable(Symbol variable);
  /// Any formula on S64, Bool or F32 operands. A Dim holds a float as its bits.
  static Dim apply(Formula formula, DataType type, const std::vector<Dim>& operands);
  static Dim convert(Dim operand, DataType from, DataType to);
  /// Says that a Dim is the extent of a tensor, which settles its comparisons with negative numbers.
  static void note_extent(Dim extent);

  std::size_t size() const { return symbols_.size(); }
  const Symbol& operator[](int id) const { return symbols_[id]; }
  /// The ids that an expression reads directly.
  std::vector<int> operands_of(int id) const;

 private:
  friend class Dim;
  using Terms = std::vector<Term>;

  static Terms terms_of(Dim dim);
  static bool is_never_negative(Dim dim);
  static Dim compute(Symbol expression);
  Dim sum_of(Terms terms);
  std::optional<Dim> simplify(Formula formula, Dim a, Dim b);
  std::optional<Dim> divide_exactly(Dim a, Dim b);
  Dim intern(Symbol expression);
  Dim dim(int id);

  std::vector<Symbol> symbols_;
  std::map<std::vector<std::int64_t>, int> ids_;
};

/// What the symbols are for one set of shapes. They start as their examples.
class SymbolValues {
 public:
  explicit SymbolValues(const Symbols& symbols);

  void set(Dim variable, std::int64_t number);
  void set_all(std::int64_t number);
  std::int64_t operator()(Dim dim) { return dim.is_fixed() ? dim.example() : value_of(dim.id()); }
  /// Changes whenever a variable does.
  std::uint64_t version() const { return version_; }

 private:
  std::int64_t value_of(int id);

  const Symbols* symbols_;
  std::vector<std::int64_t> numbers_;
  int evaluated_;  ///< The numbers before this id are up to date.
  std::uint64_t version_ = 0;
};

/// The number that a Dim holds for an element of this type, and back.
std::int64_t load_element(DataType type, const void* elements, std::size_t index);
void store_element(DataType type, void* elements, std::size_t index, std::int64_t number);

}  // namespace trefoil::graph
