// An analysis, which changes nothing. half_precision.cpp acts on it, and float_range.h has the rules. For example:
//
//   t = FullyConnected(x, w)        half
//   s = t * t                       float: a square
//   r = Rsqrt(ReduceMean(s))        float: it reads a float
//   y = FullyConnected(t * r, v)    half again, after a product in float
#include "graph/passes/float_range.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "core/error.h"
#include "core/half.h"
#include "graph/control_flow.h"
#include "ops/general.h"

namespace trefoil::graph {
namespace {

constexpr float kLargestHalf = 65504;
constexpr float kLeastNormalHalf = 0x1p-14F;
// Halves above this are more than 1 apart, so a mask such as -10000 would swamp what it is added to.
constexpr float kLargestHalfOperand = 2048;

// Floats of one sign are ordered like their bits, and a loop over integers is vectorised. NaN comes last.
template <class Bits>
Bits largest_bits(const Memory& memory, std::size_t count) {
  const Bits* bits = memory.address().as<Bits>();
  Bits largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    largest = std::max(largest, static_cast<Bits>(bits[i] & std::numeric_limits<Bits>::max() >> 1));
  }
  return largest;
}

Result<float> largest_magnitude(const Value& constant) {
  TREFOIL_LET(memory, constant.contents());
  const std::size_t count = constant.info.element_count();
  if (constant.info.data_type() == DataType::F32) {
    return half_bits::same_bits<float>(largest_bits<std::uint32_t>(memory, count));
  }
  return half_bits::same_bits<float>(half_bits::widen_magnitude(largest_bits<std::uint16_t>(memory, count)));
}

bool is_zero_or_within(float magnitude, float least, float most) {
  return magnitude == 0 || (magnitude >= least && magnitude <= most);
}

bool is_matrix_product(const Node& node) { return node.operation.has(ops::kMatrixProduct); }

bool evaluates(const Node& node, std::initializer_list<Formula> formulas) {
  const auto* evaluate = node.operation.as<ops::Evaluate>();
  return evaluate != nullptr && std::count(formulas.begin(), formulas.end(), evaluate->formula) > 0;
}

bool takes_square(const Node& node) {
  return evaluates(node, {Formula::Square, Formula::SquaredDifference, Formula::Power}) ||
         (node.operation.as<op::Multiply>() != nullptr && node.inputs[0] == node.inputs[1]);
}

bool may_leave_half_range(const Node& node) {
  if (const auto* reduce = node.operation.as<ops::Reduce>()) return !is_extremum(reduce->formula);
  if (const auto* pad = node.operation.as<op::Pad>()) return std::fabs(pad->value) > kLargestHalfOperand;
  return takes_square(node) || evaluates(node, {Formula::Exp}) || node.operation.as<ops::ReduceSum>() != nullptr;
}

bool keeps_values(const Node& node) {
  return node.operation.has(ops::kMoves) || node.operation.as<op::Cast>() != nullptr;
}

bool keeps_small_values_small(const Node& node) {
  const auto* activation = node.operation.as<Activation>();
  return keeps_values(node) || evaluates(node, {Formula::Sqrt, Formula::Maximum}) ||
         (activation != nullptr && activation->kind == Activation::Kind::Clamp);
}

// The steps between attention's product and its softmax.
bool scales_or_masks(const Node& node) {
  return keeps_values(node) || node.operation.has(ops::kArithmetic) ||
         evaluates(node, {Formula::Divide, Formula::Select});
}

class RangeAnalysis {
 public:
  RangeAnalysis(const Graph& graph, DataType type)
      : graph_(graph),
        type_(type),
        ranges_(graph.values.size(), type == DataType::F32 ? Range::Float : Range::Half),
        magnitudes_(graph.values.size()),
        uses_(graph.values.size()) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) note_uses(*node);
  }

  /// Nodes must be given in order.
  Result<bool> needs_float(const Node& node) {
    if (!can_change_float_type(graph_, node, type_)) return false;
    const Range widest = widest_input(node);
    TREFOIL_LET(constants_fit, has_constants_that_fit(node));
    const ValueId output = node.outputs[0];
    Range range = widest;
    if (!constants_fit || may_leave_half_range(node)) {
      range = Range::Unbounded;
    } else if (node.operation.as<ops::Normalize>() != nullptr) {
      // As when it is in parts: its input may be large, and its result never is.
      range = Range::Float;
    } else if (is_matrix_product(node)) {
      const bool reads_step = is_inner_step(node.inputs[0]) || is_inner_step(node.inputs[1]);
      range = widest == Range::Unbounded || reads_step ? Range::Float : Range::Half;
    } else if (brings_back_into_range(node)) {
      range = std::min(widest, Range::Float);
    }
    if (is_read_as_float(node) || graph_.values[output].is_exact) range = std::max(range, Range::Float);
    ranges_[output] = range;
    return range != Range::Half;
  }

 private:
  enum class Range : std::uint8_t {
    Half,
    Float,      ///< computed in float, but a product may read it as a half
    Unbounded,  ///< may well be too large or too small for a half
  };

  struct Uses {
    bool is_centre = false;     ///< read by a subtraction or a square
    bool is_dividend = false;   ///< or a term of one
    bool is_magnified = false;  ///< by a logarithm or a division, for which a tiny value is far from zero
    bool is_summed = false;     ///< over an axis
    bool is_score = false;      ///< on its way to a softmax
  };

  // The node's readers must have been noted.
  void note_uses(const Node& node) {
    const Uses result = node.outputs.size() == 1 ? uses_[node.outputs[0]] : Uses{};
    const bool divides = evaluates(node, {Formula::Divide});
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      Uses& uses = uses_[node.inputs[i]];
      uses.is_centre |= node.operation.as<op::Subtract>() != nullptr || takes_square(node);
      uses.is_dividend |= (divides && i == 0) || adds_up_dividend(node);
      uses.is_magnified |= (divides && i == 1) || evaluates(node, {Formula::Log, Formula::Rsqrt}) ||
                           (result.is_magnified && keeps_small_values_small(node));
      uses.is_summed |= node.operation.as<ops::ReduceSum>() != nullptr;
      uses.is_score |= node.operation.as<op::Softmax>() != nullptr || (result.is_score && scales_or_masks(node));
    }
  }

  // Whether a half would spoil the result for its readers, even though theirs may fit in one.
  bool is_read_as_float(const Node& node) const {
    const Operation& operation = node.operation;
    const Uses& uses = uses_[node.outputs[0]];
    if (uses.is_magnified || adds_up_dividend(node)) return true;
    // The rounding error of a mean may be larger than the deviations from it.
    if (operation.as<op::ReduceMean>() != nullptr) return uses.is_centre;
    // A product of two activations grows like a square, and an activation that is added to scores may be a mask.
    const bool is_candidate =
        operation.as<op::Multiply>() != nullptr
            ? uses.is_summed
            : uses.is_score && (operation.as<op::MatMul>() != nullptr || operation.as<op::Add>() != nullptr);
    return is_candidate && !is_constant(node.inputs[0]) && !is_constant(node.inputs[1]);
  }

  // An average may fit in a half although its sum does not.
  bool adds_up_dividend(const Node& node) const {
    return node.operation.as<op::Add>() != nullptr && uses_[node.outputs[0]].is_dividend;
  }

  bool has_type(ValueId id) const { return id != kNoValue && graph_.values[id].info.data_type() == type_; }
  bool is_constant(ValueId id) const { return static_cast<bool>(graph_.values[id].contents); }
  bool is_inner_step(ValueId id) const { return graph_.values[id].is_exact && !is_constant(id); }

  Range widest_input(const Node& node) const {
    Range widest = Range::Half;
    for (const ValueId id : node.inputs) {
      if (has_type(id) && !is_constant(id)) widest = std::max(widest, ranges_[id]);
    }
    return widest;
  }

  Result<bool> has_constants_that_fit(const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (!has_type(id) || !is_constant(id)) continue;
      std::optional<float>& known = magnitudes_[id];
      TREFOIL_LET(magnitude, known ? Result<float>(*known) : largest_magnitude(graph_.values[id]));
      known = magnitude;
      // An epsilon must not vanish, but a bias may.
      const bool is_bias = is_matrix_product(node) && i == 2;
      const float most = is_matrix_product(node) && !is_bias ? kLargestHalf : kLargestHalfOperand;
      if (!is_zero_or_within(magnitude, is_bias ? 0 : kLeastNormalHalf, most)) return false;
    }
    return true;
  }

  // The steps with which norms, gates and softmaxes end.
  bool brings_back_into_range(const Node& node) const {
    if (const auto* activation = node.operation.as<Activation>()) {
      return activation->kind == Activation::Kind::Logistic || activation->kind == Activation::Kind::Tanh;
    }
    if (node.operation.as<op::Multiply>() != nullptr) {
      return !is_constant(node.inputs[0]) && !is_constant(node.inputs[1]);
    }
    return node.operation.as<op::Softmax>() != nullptr ||
           evaluates(node, {Formula::Sqrt, Formula::Rsqrt, Formula::Log, Formula::Divide, Formula::Sin, Formula::Cos});
  }

  const Graph& graph_;
  DataType type_;
  std::vector<Range> ranges_;
  std::vector<std::optional<float>> magnitudes_;  ///< of constants, which many nodes may share
  std::vector<Uses> uses_;
};

}  // namespace

// Recurrent nodes, which have several outputs, would pile up rounding errors in their state.
bool can_change_float_type(const Graph& graph, const Node& node, DataType type) {
  const auto has_type = [&](ValueId id) { return id != kNoValue && graph.values[id].info.data_type() == type; };
  return node.outputs.size() == 1 && !node.operation.has(ops::kOnlyF32) && node.operation.as<op::Lambda>() == nullptr &&
         node.operation.as<Call>() == nullptr && node.operation.as<op::Cast>() == nullptr &&
         has_type(node.outputs[0]) && (has_type(node.inputs[0]) || evaluates(node, {Formula::Select}));
}

Result<std::vector<bool>> needs_float_range(const Graph& graph, DataType type) {
  RangeAnalysis analysis(graph, type);
  std::vector<bool> needs;
  for (const Node& node : graph.nodes) {
    TREFOIL_LET(needs_float, analysis.needs_float(node));
    needs.push_back(needs_float);
  }
  return needs;
}

Result<bool> weights_fit_in_half(const Value& weights) {
  TREFOIL_LET(magnitude, largest_magnitude(weights));
  return is_zero_or_within(magnitude, kLeastNormalHalf, kLargestHalf);
}

}  // namespace trefoil::graph
