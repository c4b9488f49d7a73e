// Einsum, as reshapes, sums and matrix products. Each operand first loses the axes that only it has, and then two
// operands at a time are contracted, always the pair with the smallest result.
#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <tuple>

#include "core/types.h"
#include "formats/onnx/operators.h"

namespace trefoil::onnx {
namespace {

// A label is a letter's code. The axes that an ellipsis stands for get the codes below kMaxRank, aligned at the end.
constexpr int kLabels = 128;
using LabelSet = std::bitset<kLabels>;

// A tensor with a label for each of its stored axes.
struct Factor {
  ValueId id;
  Integers labels;
};

LabelSet set_of(const Integers& labels) {
  LabelSet set;
  for (const int label : labels) set[label] = true;
  return set;
}

Integers among(const Integers& labels, const LabelSet& set) {
  Integers kept;
  for (const int label : labels) {
    if (set[label]) kept.push_back(label);
  }
  return kept;
}

Integers followed_by(Integers first, const Integers& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Dims places_of(const Integers& labels, const Integers& in) {
  Dims places;
  for (const int label : labels) {
    places.push_back(static_cast<int>(std::find(in.begin(), in.end(), label) - in.begin()));
  }
  return places;
}

class Einsum {
 public:
  explicit Einsum(NodeImport& n) : n_(n) { extents_.fill(1); }

  void import() {
    const Attribute* given = n_.attribute("equation");
    if (!n_.require(given != nullptr && !given->texts.empty(), "the equation is missing")) return;
    equation_ = given->texts[0];
    equation_.erase(std::remove(equation_.begin(), equation_.end(), ' '), equation_.end());
    const std::size_t arrow = equation_.find("->");
    read_inputs(std::string_view(equation_).substr(0, arrow));
    read_output(arrow);
    for (std::size_t i = 0; i < factors_.size() && n_.ok(); ++i) sum_private_axes(i);
    while (factors_.size() > 1 && n_.ok()) contract_smallest_pair();
    if (!n_.ok()) return;
    // The result stays in the order in which it was computed, with its axes of extent 1 put back at the end.
    const Integers stored = followed_by(factors_[0].labels, among(output_, ~set_of(factors_[0].labels)));
    n_.set_output({n_.reshape(factors_[0].id, shape_of(stored)), places_of(stored, output_)});
  }

 private:
  bool require(bool holds, const char* otherwise) {
    return holds ? n_.ok() : n_.check(invalid(otherwise, "the equation is ", equation_));
  }

  Integers read_labels(std::string_view term, int ellipsis_axes) {
    const std::size_t ellipsis = term.find("...");
    Integers labels;
    for (std::size_t i = 0; i < term.size() && n_.ok(); ++i) {
      if (i == ellipsis) {
        for (int label = kMaxRank - ellipsis_axes; label < kMaxRank; ++label) labels.push_back(label);
        i += 2;
        continue;
      }
      const bool is_letter = (term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z');
      if (require(is_letter, "a term may have only letters and one ellipsis")) labels.push_back(term[i]);
    }
    return labels;
  }

  void read_inputs(std::string_view terms) {
    // Choosing the pairs takes time in proportion to the cube of this.
    constexpr std::size_t kMostInputs = 32;
    const std::size_t count = std::count(terms.begin(), terms.end(), ',') + 1;
    require(count == n_.input_count(), "each input needs one term");
    if (count > kMostInputs) n_.fail(unsupported("too many inputs", "got ", count, "; the limit is ", kMostInputs));
    for (std::size_t i = 0; i < count && n_.ok(); ++i) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
      const Operand x = n_.operand(i);
      const int unlabelled = x.order.rank() - static_cast<int>(read_labels(term, 0).size());
      const Integers labels = read_labels(term, unlabelled);
      if (!require(static_cast<int>(labels.size()) == x.order.rank(), "a term does not fit its input's rank")) return;
      ellipsis_axes_ = std::max(ellipsis_axes_, unlabelled);
      add_factor(x, labels);
    }
  }

  // Axes of extent 1 are left out, which is all that broadcasting needs.
  void add_factor(const Operand& x, const Integers& labels) {
    const Shape shape = n_.file_shape(x);
    Factor factor{x.id, {}};
    for (const int axis : x.order) {
      const int label = labels[axis];
      ++uses_[label];
      const int first = places_of({label}, labels)[0];
      const bool fits = shape[axis] == 1 || extents_[label] == 1 || extents_[label] == shape[axis];
      if (!require(fits && shape[first] == shape[axis], "axes with the same label differ in extent")) return;
      if (shape[axis] == 1) continue;
      extents_[label] = shape[axis];
      factor.labels.push_back(label);
    }
    factor.id = n_.reshape(x.id, shape_of(factor.labels));
    for (const int label : Integers(factor.labels)) take_diagonal(factor, label);
    factors_.push_back(factor);
  }

  // With the label's axes merged into one, the diagonal is a slice with a step.
  void take_diagonal(Factor& factor, int label) {
    const auto repeats = std::count(factor.labels.begin(), factor.labels.end(), label);
    if (repeats < 2 || !n_.ok()) return;
    Dims order;
    for (const bool is_repeated : {false, true}) {
      for (std::size_t axis = 0; axis < factor.labels.size(); ++axis) {
        if ((factor.labels[axis] == label) == is_repeated) order.push_back(static_cast<int>(axis));
      }
    }
    factor.labels = among(factor.labels, ~set_of({label}));
    Shape merged = shape_of(factor.labels);
    std::int32_t length = 1;
    std::int32_t step = 0;
    for (int i = 0; i < repeats; ++i) {
      step += length;
      length *= extents_[label];
    }
    merged.push_back(length);
    factor.id = n_.slice(n_.reshape(n_.permute(factor.id, order), merged), -1, 0, length, step);
    factor.labels.push_back(label);
  }

  // With no arrow, the output has the ellipsis and then the letters that are used once, in ASCII's order.
  void read_output(std::size_t arrow) {
    if (arrow != std::string::npos) {
      output_ = read_labels(std::string_view(equation_).substr(arrow + 2), ellipsis_axes_);
    }
    for (int label = 0; label < kLabels && arrow == std::string::npos; ++label) {
      if (label < kMaxRank ? uses_[label] > 0 : uses_[label] == 1) output_.push_back(label);
    }
    require(set_of(output_).count() == output_.size(), "the output has a label twice");
    for (const int label : output_) require(uses_[label] > 0, "the output has a label that no input has");
    n_.checked_axes({}, static_cast<int>(output_.size()));
  }

  Shape shape_of(const Integers& labels) const {
    Shape shape;
    for (const int label : labels) shape.push_back(extents_[label]);
    return shape;
  }

  // The labels of the output, and of all factors but these two.
  LabelSet needed_beyond(std::size_t first, std::size_t second) const {
    LabelSet needed = set_of(output_);
    for (std::size_t i = 0; i < factors_.size(); ++i) {
      if (i != first && i != second) needed |= set_of(factors_[i].labels);
    }
    return needed;
  }

  void sum_private_axes(std::size_t index) {
    Factor& factor = factors_[index];
    const LabelSet needed = needed_beyond(index, index);
    const Dims axes = places_of(among(factor.labels, ~needed), factor.labels);
    if (axes.rank() > 0) factor.id = n_.reduce(Formula::Add, factor.id, axes, false);
    factor.labels = among(factor.labels, needed);
  }

  void contract_smallest_pair() {
    std::size_t first = 0;
    std::size_t second = 1;
    // Firmware and LiteRT take fewer axes than a network does, so a pair that keeps few comes first.
    std::pair<std::size_t, double> least{SIZE_MAX, 0};
    for (std::size_t j = 1; j < factors_.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const LabelSet kept = (set_of(factors_[i].labels) | set_of(factors_[j].labels)) & needed_beyond(i, j);
        double size = 1;
        for (int label = 0; label < kLabels; ++label) size *= kept[label] ? extents_[label] : 1;
        const std::pair cost{std::max<std::size_t>(kept.count(), kMaxRankInFirmware), size};
        if (cost < least) std::tie(least, first, second) = std::tuple(cost, i, j);
      }
    }
    // Constant weights are packed if they are on the right.
    if (n_.is_constant(factors_[first].id)) std::swap(factors_[first], factors_[second]);
    factors_[first] = contracted(factors_[first], factors_[second], needed_beyond(first, second));
    factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(second));
  }

  Factor contracted(const Factor& a, const Factor& b, const LabelSet& needed) {
    const LabelSet shared = set_of(a.labels) & set_of(b.labels);
    const Integers batch = among(a.labels, shared & needed);
    const Integers inner = among(a.labels, shared & ~needed);
    const Integers rows = among(a.labels, ~shared);
    const Integers columns = among(b.labels, ~shared);
    const Integers labels = followed_by(followed_by(batch, rows), columns);
    n_.checked_axes({}, static_cast<int>(labels.size()));
    const Operand left = as_matrices(a, batch, rows, inner);
    const Operand right = as_matrices(b, batch, inner, columns);
    const Operand result =
        inner.empty() ? n_.combine(Formula::Multiply, {left, right}) : matrix_product(n_, left, right);
    return {n_.reshape(n_.in_file_order(result), shape_of(labels)), labels};
  }

  // A factor that is stored as the transposed matrices is not moved.
  Operand as_matrices(const Factor& factor, const Integers& batch, Integers rows, Integers columns) {
    const bool is_transposed =
        !rows.empty() && !columns.empty() && factor.labels == followed_by(followed_by(batch, columns), rows);
    if (is_transposed) rows.swap(columns);
    Shape shape;
    if (!batch.empty()) shape.push_back(product(shape_of(batch)));
    shape.push_back(product(shape_of(rows)));
    shape.push_back(product(shape_of(columns)));
    Dims order = natural_order(shape.rank());
    if (is_transposed) std::swap(order[shape.rank() - 2], order[shape.rank() - 1]);
    const Dims places = places_of(followed_by(followed_by(batch, rows), columns), factor.labels);
    return {n_.reshape(places.rank() > 1 ? n_.permute(factor.id, places) : factor.id, shape), order};
  }

  NodeImport& n_;
  std::string equation_;
  std::vector<Factor> factors_;
  Integers output_;
  int ellipsis_axes_ = 0;
  std::array<std::int32_t, kLabels> extents_{};
  std::array<int, kLabels> uses_{};
};

}  // namespace

void einsum(NodeImport& n) { Einsum(n).import(); }

}  // namespace trefoil::onnx
