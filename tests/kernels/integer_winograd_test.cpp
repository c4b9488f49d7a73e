// Winograd's algorithm in integers is exact only while nothing outgrows its bits, which random values come nowhere
// near.
#include <gtest/gtest.h>

#include <array>

#include "cpu/cpu.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

constexpr std::int32_t kMostInputs = 3640;

/// For the rows, and again for the columns, of a patch.
using Signs = std::array<int, 6>;

// Every input and weight is at one end of its range.
Case<ConvolutionPlan> extreme_case(DataType type, std::int32_t inputs, const Signs& signs, int polarity) {
  const std::int32_t centre = type == DataType::QASYMM8 ? 128 : 0;
  const auto info = [&](const Shape& shape, float scale) { return TensorInfo(shape, type, {scale, centre}); };
  Layer layer{"",
              {Operand(info({1, 6, 6, inputs}, 1)), Operand(info({9, 3, 3, inputs}, 1).as_constant()), {}},
              info({1, 4, 4, 9}, 1200.0F * static_cast<float>(inputs))};
  for (std::size_t i = 0; i < layer.inputs[0].size(); ++i) {
    const std::size_t pixel = i / inputs;
    layer.inputs[0].set(i, centre + (polarity * signs[pixel / 6] * signs[pixel % 6] > 0 ? 127 : -128));
  }
  for (std::size_t i = 0; i < layer.inputs[1].size(); ++i) {
    const std::size_t tap = i / inputs % 9;
    const std::size_t filter = i / inputs / 9;
    const bool is_positive = filter % 3 == 2 ? tap % 2 == filter % 2 : filter % 3 == 1;
    layer.inputs[1].set(i, centre + (is_positive ? 127 : -128));
  }
  Cases<ConvolutionPlan> cases;
  add_case(op::Convolution{{}, {}, {}, {}, op::Convolution::Method::Winograd}, std::move(layer), cases);
  return cases.at(0);
}

void check(Device& device, const Case<ConvolutionPlan>& subject, bool is_winograd) {
  const Result<KernelPointer> kernel = make_cheapest(cpu::kernel_table<ConvolutionPlan>(device), subject.plan);
  ASSERT_OK(kernel.status());
  EXPECT_EQ((*kernel)->name().find("winograd") != std::string::npos, is_winograd) << (*kernel)->name();
  const Result<Operand> output = execute(device, **kernel, subject.layer, Placement::AtEnd);
  ASSERT_OK(output.status());
  const Result<Expectation> expectation = expect(subject);
  ASSERT_OK(expectation.status());
  EXPECT_OK(expectation->check(*output));
}

TEST(IntegerWinograd, IsExactWhereItsPointsAreLargest) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  for (const DataType type : {DataType::QASYMM8, DataType::QASYMM8_SIGNED}) {
    for (const Signs& signs : {Signs{1, 1, -1, -1, 1, 1}, Signs{1, 1, 1, -1, -1, 1}, Signs{1, -1, -1, -1, 1, 1}}) {
      for (const int polarity : {1, -1}) check(*device, extreme_case(type, 20, signs, polarity), true);
    }
  }
}

TEST(IntegerWinograd, TakesNoLayerWhoseSumsItCannotHold) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  for (const std::int32_t inputs : {kMostInputs, kMostInputs + 4}) {
    check(*device, extreme_case(DataType::QASYMM8_SIGNED, inputs, {1, 1, 1, 1, 1, 1}, -1), inputs <= kMostInputs);
  }
}

}  // namespace
}  // namespace trefoil::test
