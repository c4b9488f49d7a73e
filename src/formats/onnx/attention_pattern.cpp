//   before:  MatMul(Softmax(steps(MatMul(q * a, k' * b))), v)          after:  Attention(q, k, v, mask)
//
// Models differ in the steps that their scores take, and in the order of those. Each step changes the layer's scale,
// its soft cap or its one additive mask:
//
//   s * c, s / c                          multiplies all three
//   s * (a factor for each head)          goes to the queries, if it is the first step but for numbers
//   Tanh(s)                               is a soft cap of 1, which the next factor widens
//   s + bias                              is added to the mask
//   Where(flags, s, a huge negative)      puts that number into the mask
//   Cast(s)                               is left out: the layer keeps its scores in F32
//   Reshape(s)                            changes nothing, if it only regroups the batch and the heads
#include "formats/onnx/attention_pattern.h"

#include <cmath>

#include "core/half.h"
#include "core/types.h"
#include "formats/onnx/attention.h"

namespace trefoil::onnx {
namespace {

constexpr int kMostAttentionSteps = 10;

// The shapes here are stacks of matrices.
SymbolicShape stack_of(SymbolicShape shape) {
  for (int i = 0; i < 2 && !shape.empty(); ++i) shape.pop_back();
  return shape;
}

SymbolicShape with_matrices_of(SymbolicShape stack, const SymbolicShape& shape) {
  for (int axis = shape.rank() - 2; axis < shape.rank(); ++axis) stack.push_back(axis >= 0 ? shape[axis] : 1);
  return stack;
}

Operand with_last_two_exchanged(Operand x) {
  const int last = x.order.rank() - 1;
  for (int i = 0; i <= last; ++i) x.order[i] = x.order[i] < last - 1 ? x.order[i] : 2 * last - 1 - x.order[i];
  return x;
}

class AttentionMatcher : Tracer {
 public:
  using Tracer::Tracer;

  std::optional<Operand> match() {
    const Traced given = input(last_, 0);
    if (!follows_softmax(given)) return std::nullopt;
    Traced weights = unchanged(given);
    op_.zeroes_hidden_rows = is(weights, "Where") && is(input(weights, 0), "IsNaN") &&
                             number(input(weights, 1)) == 0.0 &&
                             are_same(unchanged(input(input(weights, 0), 0)), unchanged(input(weights, 2)));
    if (op_.zeroes_hidden_rows) weights = unchanged(input(weights, 2));
    const int axes = rank(weights);
    if (!is(weights, "Softmax") || axes < 3 || !is_float(type(given)) ||
        (integer(weights, "axis", weights.writer->opset < 13 ? 1 : -1) + axes) % axes != axes - 1 ||
        !follow_scores(input(weights, 0), kMostAttentionSteps)) {
      return std::nullopt;
    }
    const Traced values = input(last_, 1);
    Operand queries = by_heads(input(product_, 0), dims(product_), Role::Queries);
    if (head_factors_ != kNoValue && queries.id != kNoValue) {
      queries.id = n_.convert(queries.id, DataType::F32);
      queries = n_.combine(Formula::Multiply, {queries, n_.plain(n_.convert(head_factors_, DataType::F32))});
    }
    const Operand keys = by_heads(input(product_, 1), dims(product_), Role::Keys);
    const std::array operands{queries, keys, by_heads(values, dims(given), Role::Values)};
    op_.scale = static_cast<float>(scale_);
    const auto is_missing = [](const Operand& x) { return x.id == kNoValue; };
    if (std::any_of(operands.begin(), operands.end(), is_missing)) return std::nullopt;
    Operand whole = AttentionLayer(n_, op_, operands, mask_).whole(type(values));
    if (!n_.ok()) return std::nullopt;
    whole = n_.reshaped(whole, with_matrices_of(stack_of(dims(given)), n_.file_dims(whole)));
    return n_.ok() ? std::optional(whole) : std::nullopt;
  }

 private:
  enum class Role { Queries, Keys, Values };

  // This reads no shapes, so that the other products of a model add no guards.
  bool follows_softmax(Traced x) const {
    for (int i = 0; i < kMostAttentionSteps && (is(x, "Cast") || is(x, "Reshape") || is(x, "Where")); ++i)
      x = input(x, is(x, "Where") ? 2 : 0);
    return is(x, "Softmax");
  }

  bool keeps_matrices(const Traced& x) {
    const Traced before = input(x, 0);
    if (is(x, "Cast")) return is_float(type(x)) && is_float(type(before));
    return is(x, "Reshape") && rank(x) >= 3 && rank(before) >= 3 &&
           stay_equal(with_matrices_of({}, dims(x)), with_matrices_of({}, dims(before)));
  }

  bool rounds(const Traced& x) { return is(x, "Cast") && type(x) != DataType::F32 && type(x) != type(input(x, 0)); }

  Traced unchanged(Traced x) {
    for (int i = 0; i < kMostAttentionSteps && keeps_matrices(x); ++i) x = input(x, 0);
    return x;
  }

  // If x is a product or a quotient with a positive number: its factor, and x becomes the other operand.
  std::optional<double> take_factor(Traced& x) {
    for (const std::size_t side : {0, 1}) {
      if (!(is(x, "Mul") || (is(x, "Div") && side == 0)) || rank(input(x, side)) != rank(x)) continue;
      const double given = number(input(x, 1 - side)).value_or(0);
      if (!(given > 0) || !std::isfinite(given)) continue;
      const double factor = is(x, "Mul") ? given : 1 / given;
      x = input(x, side);
      return factor;
    }
    return std::nullopt;
  }

  // ---- The scores ----

  // Goes back to the product of the queries and the keys, and takes in each step on the way forward again.
  // A path that fails leaves the members half set, which is harmless, as the next one begins with `start_at`.
  bool follow_scores(const Traced& x, int steps_left) {
    if (is(x, "MatMul")) return start_at(x);
    if (steps_left-- == 0) return false;
    if (keeps_matrices(x)) return follow_scores(input(x, 0), steps_left);
    if (is(x, "Tanh")) {
      if (!follow_scores(input(x, 0), steps_left) || mask_ != kNoValue || op_.soft_cap > 0) return false;
      op_.soft_cap = 1;
      return true;
    }
    Traced base = x;
    if (const std::optional<double> factor = take_factor(base)) {
      if (!follow_scores(base, steps_left)) return false;
      scale_ *= *factor;
      op_.soft_cap *= static_cast<float>(*factor);
      if (mask_ != kNoValue) mask_ = n_.times(mask_, real(*factor));
      return true;
    }
    const auto leads_on = [&](std::size_t index) {
      return follow_scores(input(x, index), steps_left) && stay_equal(dims(input(x, index)), dims(x));
    };
    for (const std::size_t side : {0, 1}) {
      if (is(x, "Add") && leads_on(side)) {
        add_to_mask(input(x, 1 - side), dims(x));
        return true;
      }
      if (is(x, "Mul") && with_matrices_of({}, dims(input(x, 1 - side))).product() == 1 && leads_on(side)) {
        if (mask_ != kNoValue || op_.soft_cap > 0 || head_factors_ != kNoValue) return false;
        head_factors_ = for_each_head(input(x, 1 - side), dims(x));
        return true;
      }
      const double filler = is(x, "Where") ? number(input(x, 2 - side)).value_or(0) : 0;
      if (filler <= AttentionPlan::kHidingMask && leads_on(1 + side)) {
        mask_ = chosen(for_each_head(input(x, 0), dims(x)), side == 0, mask_ != kNoValue ? mask_ : real(0), filler);
        return true;
      }
    }
    return false;
  }

  bool start_at(const Traced& product) {
    if (rank(product) < 3 || rank(input(product, 0)) != rank(product) || rank(input(product, 1)) != rank(product))
      return false;
    product_ = product;
    scale_ = 1;
    op_.soft_cap = 0;
    mask_ = head_factors_ = kNoValue;
    // Many models merge the batch and the heads just for the products. Their masks and layouts suit the two axes.
    const SymbolicShape stack = stack_of(dims(product));
    const SymbolicShape unmerged = stack_of(dims(unchanged(input(product, 0))));
    heads_ = stack;
    if (stack.rank() != 2) {
      const bool was_split = unmerged.rank() == 2 && stay_equal({unmerged.product()}, {stack.product()});
      heads_ = was_split ? unmerged : SymbolicShape{1, stack.product()};
    }
    return true;
  }

  // ---- The mask. The layers of a model mostly have the same, which is then made once. ----

  ValueId real(double value) {
    return n_.once(join({"real ", half_bits::same_bits<std::int64_t>(value)}),
                   [&] { return n_.constant(TensorInfo(Shape{}, DataType::F32), {value}); });
  }

  ValueId chosen(ValueId flags, bool keeps_where_set, ValueId kept, double filler) {
    std::vector<ValueId> operands{flags, kept, real(filler)};
    if (!keeps_where_set) std::swap(operands[1], operands[2]);
    return n_.once(join({"choice ", flags, " ", operands[1], " ", operands[2]}),
                   [&] { return n_.apply(Formula::Select, operands); });
  }

  // From what broadcasts against scores of that shape, to what broadcasts against {batch, heads, queries, keys}.
  ValueId for_each_head(Traced term, const SymbolicShape& scores) {
    if (is(term, "Expand")) term = input(term, 0);
    const ValueId id = n_.in_file_order(term.operand);
    const SymbolicShape shape = dims(term);
    if (shape.rank() <= 2 || stay_equal(stack_of(scores), heads_)) return id;
    if (stack_of(shape).product() == 1) return n_.reshape(id, with_matrices_of({}, shape));
    return n_.reshape(n_.broadcast(id, with_matrices_of(stack_of(scores), shape)), with_matrices_of(heads_, shape));
  }

  void add_to_mask(const Traced& term, const SymbolicShape& scores) {
    // Every layer makes its own numbers from one mask of flags.
    const std::optional<double> seen = is(term, "Where") ? number(input(term, 1)) : std::nullopt;
    const std::optional<double> hidden = seen ? number(input(term, 2)) : std::nullopt;
    ValueId added = for_each_head(hidden ? input(term, 0) : term, scores);
    added = hidden ? chosen(added, true, real(*seen), *hidden)
                   : n_.once(join({"mask ", added}), [&] { return n_.convert(added, DataType::F32); });
    mask_ = n_.once(join({"masks ", mask_, " ", added}), [&] { return both_masks(n_, mask_, added); });
  }

  // ---- The queries, keys and values ----

  // Exporters repeat each shared head by way of a fifth axis. The kernels need no such copy.
  std::optional<Operand> unrepeated(const Traced& spread) {
    const Traced lifted = input(spread, 0);
    const Traced heads = input(lifted, 0);
    if (!is(spread, "Expand") || !(is(lifted, "Unsqueeze") || is(lifted, "Reshape")) || rank(heads) != 4 ||
        rank(spread) != 5) {
      return std::nullopt;
    }
    const SymbolicShape own = dims(heads);
    const Dim times = dims(spread)[2];
    const bool repeats = stay_equal(dims(lifted), {own[0], own[1], 1, own[2], own[3]}) &&
                         stay_equal(dims(spread), {own[0], own[1], times, own[2], own[3]}) &&
                         stay_equal(heads_, {own[0], own[1] * times});
    return repeats ? std::optional(heads.operand) : std::nullopt;
  }

  // A factor of the product whose other factor or result has the shape of `scores`. It has no id if it is broadcast in
  // a way that the kernels do not take, and a guard keeps it from starting to be.
  Operand by_heads(Traced x, const SymbolicShape& scores, Role role) {
    const SymbolicShape stack = stack_of(dims(x));
    SymbolicShape heads = heads_;
    if (!stay_equal(stack, stack_of(scores))) {
      heads[1] = 1;
      if (role == Role::Queries || !stay_equal(stack_of(scores), heads_) || !stay_equal(stack, heads)) return {};
    }
    bool is_transposed = role == Role::Keys;
    for (int i = 0; i < kMostAttentionSteps; ++i) {
      if (is(x, "Transpose") && are_same({with_last_two_exchanged(x.operand)}, input(x, 0))) {
        is_transposed = !is_transposed;
      } else if (const std::optional<double> factor = role != Role::Values ? take_factor(x) : std::nullopt) {
        scale_ *= *factor;
        continue;
      } else if (!keeps_matrices(x) || rounds(x)) {
        break;
      }
      x = input(x, 0);
    }
    const std::optional<Operand> shared = role != Role::Queries ? unrepeated(x) : std::nullopt;
    const Operand matrices = shared ? *shared : n_.reshaped(x.operand, with_matrices_of(heads, dims(x)));
    return is_transposed && n_.ok() ? with_last_two_exchanged(matrices) : matrices;
  }

  Traced product_;
  SymbolicShape heads_;  ///< {batch, heads}
  ops::Attention op_;
  double scale_ = 1;
  ValueId mask_ = kNoValue;
  ValueId head_factors_ = kNoValue;
};

}  // namespace

std::optional<Operand> recognize_attention(Workspace& workspace, const FileNode& product, const TraceName& trace) {
  return AttentionMatcher(workspace, product, trace).match();
}

}  // namespace trefoil::onnx
