#include <cmath>

#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {

// In integers, so that all backends agree. The result has steps of 1/128, and its square in half steps, rounded down,
// is a place in a table of roots.
ValueId quantized_unit_length(Builder& b, ValueId input) {
  constexpr int kHalfSteps = 256;
  const ValueId start = b.next_value();
  std::vector<double> roots(kHalfSteps * kHalfSteps + 1);
  for (std::size_t i = 0; i < roots.size(); ++i) roots[i] = std::floor((std::sqrt(static_cast<double>(i)) + 1) / 2);
  const ValueId table = b.constant(TensorInfo({kHalfSteps * kHalfSteps + 1}, DataType::U8), roots);

  const ValueId stored = b.stored_values(input, DataType::S32);
  const ValueId levels = b.minus(stored, b.scalar(b.quantization(input).zero_point(), stored));
  const ValueId squares = b.convert(b.times(levels, levels), DataType::S64);
  const ValueId places = b.over(b.times(squares, b.scalar(kHalfSteps * kHalfSteps, squares)),
                                b.reduce(Formula::Add, squares, {-1}, /*keep_dims=*/true));
  const ValueId steps = b.convert(b.add(ops::Gather{}, {table, places}), DataType::F32);
  const ValueId signs = b.convert(b.apply(Formula::Sign, {levels}), DataType::F32);
  return b.exact_since(start, b.times(b.times(steps, signs), b.scalar(2.0 / kHalfSteps, steps)));
}

// In integers, so that all backends agree. Exponentials come from a table, and their sum's logarithm is the number of
// thresholds that it reaches, which lie four to a step of the result.
ValueId quantized_log_softmax(Builder& b, ValueId input) {
  constexpr double kOne = 1 << 30;
  constexpr double kLogStep = 1.0 / 64;
  const ValueId start = b.next_value();
  const double scale = b.quantization(input).scale();
  const std::int32_t classes = std::max(b.shape(input)[b.axis(input, -1)], 1);
  std::vector<double> powers(256);
  std::vector<double> thresholds(static_cast<std::size_t>(std::log(classes) / kLogStep) + 1);
  for (std::size_t i = 0; i < powers.size(); ++i) powers[i] = std::round(kOne * std::exp(-scale * i));
  for (std::size_t i = 0; i < thresholds.size(); ++i) thresholds[i] = std::round(kOne * std::exp((i + 0.5) * kLogStep));
  const auto table = [&](const std::vector<double>& values) {
    return b.constant(TensorInfo({static_cast<std::int32_t>(values.size())}, DataType::S64), values);
  };

  const ValueId levels = b.stored_values(input, DataType::F32);
  const ValueId gaps = b.minus(b.reduce(Formula::Maximum, levels, {-1}, /*keep_dims=*/true), levels);
  const ValueId terms = b.add(ops::Gather{}, {table(powers), b.convert(gaps, DataType::S32)});
  const ValueId total = b.reduce(Formula::Add, terms, {-1}, /*keep_dims=*/true);
  const ValueId reached = b.convert(b.apply(Formula::LessOrEqual, {table(thresholds), total}), DataType::S32);
  const ValueId log_steps = b.convert(b.reduce(Formula::Add, reached, {-1}, /*keep_dims=*/true), DataType::F32);
  return b.exact_since(start,
                       b.plus(b.times(gaps, b.scalar(-scale, gaps)), b.times(log_steps, b.scalar(-kLogStep, gaps))));
}

}  // namespace trefoil::decompositions
