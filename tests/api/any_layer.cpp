#include "api/any_layer.h"

#include <cmath>
#include <random>

#include "core/error.h"
#include "core/types.h"

namespace trefoil::test {
namespace {

struct AnyFunction : detail::FunctionBase {
  using FunctionBase::configure;
};

double real_value(const Array& array, std::size_t index) {
  const QuantizationInfo& quantization = array.info.quantization();
  if (!is_quantized(array.info.data_type())) return array.values[index];
  return (array.values[index] - quantization.zero_point()) * quantization.scale();
}

}  // namespace

double Array::at(const Dims& index) const {
  std::size_t position = 0;
  for (int axis = 0; axis < index.rank(); ++axis) position = position * info.shape()[axis] + index[axis];
  return real_value(*this, position);
}

Array tabulate(const Shape& shape, const std::function<double(const Dims&)>& element) {
  Array array{f32(shape), {}};
  for (std::int32_t position = 0; position < product(shape); ++position) {
    Dims index = shape;
    for (int axis = shape.rank() - 1, rest = position; axis >= 0; rest /= shape[axis--]) {
      index[axis] = rest % shape[axis];
    }
    array.values.push_back(element(index));
  }
  return array;
}

Array noise(const Shape& shape, double least, double most) {
  std::mt19937 engine(product(shape) + static_cast<std::uint32_t>(100 * (most - least)));
  return tabulate(shape,
                  [&](const Dims&) { return least + (most - least) * static_cast<double>(engine() % 257) / 256; });
}

Array as(const Array& array, DataType type, const QuantizationInfo& quantization) {
  Array converted{{array.info.shape(), type, quantization}, array.values};
  const IntegerRange range = stored_range(type);
  for (double& value : converted.values) {
    if (is_quantized(type)) value = value / quantization.scale() + quantization.zero_point();
    if (!is_float(type)) value = std::clamp<double>(std::round(value), range.min, range.max);
  }
  return converted;
}

testing::AssertionResult is_near(const Array& actual, const Array& expected, double tolerance) {
  if (!actual.info.has_shape() || actual.info.shape() != expected.info.shape()) {
    return testing::AssertionFailure() << join({"got ", actual.info, " instead of ", expected.info.shape()});
  }
  for (std::size_t i = 0; i < actual.values.size(); ++i) {
    const double got = real_value(actual, i);
    const double wanted = real_value(expected, i);
    const double magnitude = is_float(actual.info.data_type()) ? std::fmax(1, std::fabs(wanted)) : 1;
    if (std::fabs(got - wanted) <= tolerance * magnitude) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got << " instead of " << wanted;
  }
  return testing::AssertionSuccess();
}

Result<std::vector<Array>> AnyLayerTest::run(const detail::Binding& binding, const void* op,
                                             const std::vector<Array>& inputs, const std::vector<TensorInfo>& outputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size() + outputs.size());
  std::vector<const Tensor*> sources(inputs.size());
  std::vector<Tensor*> targets(outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].info.has_shape()) sources[i] = &tensors.emplace_back(tensor(inputs[i].info, inputs[i].values));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) targets[i] = &tensors.emplace_back(context(), outputs[i]);
  AnyFunction function;
  TREFOIL_TRY(function.configure(binding, op, &context(), sources, targets));
  for (Tensor* target : targets) TREFOIL_TRY(target->allocate());
  for (int run = 0; run < 2; ++run) TREFOIL_TRY(function.run());
  std::vector<Array> results(targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i) results[i] = {targets[i]->info(), load(*targets[i])};
  return results;
}

}  // namespace trefoil::test
