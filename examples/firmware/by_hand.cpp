// An int8 model with a branch, built by hand. It needs no heap and no I/O, and returns 0 if its output is right.
//
//   image -> convolution -> PReLU -> Add2D -> Lambda -> Concatenate -> ExpandDims -> result
//     \________________________________/\_________________/
#include <trefoil/micro.h>

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace {

using namespace trefoil;

// Each stands for stored * 2^exponent.
constexpr std::int8_t kImage[] = {8, -4, 12, -16};                       // -2: 2, -1, 3, -4
constexpr std::int8_t kWeights[] = {0, 0, 0, 0, 2, -1, 0, 1, 0};         // -1: a pixel - its right / 2 + its lower / 2
constexpr std::int32_t kBias[] = {8};                                    // -3: 1
constexpr std::int8_t kAlpha[] = {1};                                    // -1: 0.5
constexpr std::int8_t kExpected[] = {14, -4, 18, -11, -11, 18, -4, 14};  // -1: the sum, then the sum reversed

alignas(micro::Model::kArenaAlignment) std::uint8_t arena[2048];

TensorInfo int8(const Shape& shape, int exponent) {
  return {shape, DataType::QASYMM8_SIGNED, QuantizationInfo::power_of_two(exponent)};
}

Status reverse(LambdaInputs inputs, LambdaOutputs outputs, void* /*parameters*/) {
  const auto* from = static_cast<const std::int8_t*>(inputs[0].data);
  std::reverse_copy(from, from + inputs[0].info->element_count(), static_cast<std::int8_t*>(outputs[0].data));
  return {};
}

Status count_macs(const micro::LayerReport& report, void* total) {
  *static_cast<std::uint64_t*>(total) += report.macs;
  return {};
}

}  // namespace

int main() {
  const micro::Tensor weights(int8({1, 3, 3, 1}, -1), kWeights), alpha(int8({1}, -1), kAlpha);
  const micro::Tensor bias({{1}, DataType::S32}, kBias);
  micro::Tensor image(int8({1, 2, 2, 1}, -2)), features(int8({1, 2, 2, 1}, -3));
  micro::Tensor sum, reversed, both, result;  // their layers describe these

  micro::Model model;
  micro::Layer<op::Convolution> convolution;
  micro::Layer<op::PRelu> prelu;
  micro::Layer<op::Add2D> add("shortcut");
  micro::Layer<op::Lambda> lambda("reverse");
  micro::Layer<op::Concatenate> concatenate;
  micro::Layer<op::ExpandDims> expand;
  if (!convolution.configure(model, &image, &weights, &bias, &features, {{1, 1}, Padding2D::same()}).ok() ||
      !prelu.configure(model, &features, &alpha, nullptr).ok() ||
      !add.configure(model, &features, &image, nullptr, &sum, {/*output_exponent=*/-1}).ok() ||
      !lambda.configure(model, {&sum}, {&reversed}, {reverse}).ok() ||
      !concatenate.configure(model, {&sum, &reversed}, &both, {/*axis=*/1}).ok() ||
      !expand.configure(model, &both, &result, {/*axis=*/0}).ok()) {
    return 1;
  }
  // If it is too small, model.arena_size() says what is needed.
  if (!model.allocate(arena, sizeof arena).ok()) return 2;

  std::copy(std::begin(kImage), std::end(kImage), image.data<std::int8_t>());
  std::uint64_t macs = 0;
  if (!model.run({count_macs, /*clock=*/nullptr, &macs}).ok()) return 3;
  return macs == 36 && std::equal(std::begin(kExpected), std::end(kExpected), result.data<std::int8_t>()) ? 0 : 4;
}
