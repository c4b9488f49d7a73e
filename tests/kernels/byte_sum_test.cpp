// The CPU's 8-bit additions take a short cut past TFLite's roundings, which one pair of bytes in 65,536 could betray.
#include <gtest/gtest.h>

#include <array>

#include "cpu/cpu.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

void check_every_pair(Device& device, Random& random, const std::array<float, 3>& scales) {
  const bool is_signed = random.one_in(2);
  const auto info = [&](float scale) {
    const std::int32_t zero_point = random.pick({0, 255, random.between(0, 255)}) - (is_signed ? 128 : 0);
    return TensorInfo({256, 256}, is_signed ? DataType::QASYMM8_SIGNED : DataType::QASYMM8, {scale, zero_point});
  };
  Layer layer{"", {Operand(info(scales[0])), Operand(info(scales[1])), {}}, info(scales[2])};
  for (std::size_t i = 0; i < layer.inputs[0].size(); ++i) {
    layer.inputs[0].bytes[i] = static_cast<std::byte>(i % 256);
    layer.inputs[1].bytes[i] = static_cast<std::byte>(i / 256);
  }
  if (random.one_in(2)) layer.in_place = random.between(0, 1);
  SCOPED_TRACE(join({layer.inputs[0].info, " + ", layer.inputs[1].info, " = ", layer.output}));
  Cases<BinaryPlan> cases;
  add_case(op::Add{random.one_in(3) ? Activation::relu() : Activation{}}, std::move(layer), cases);
  ASSERT_EQ(cases.size(), 1);
  const Result<KernelPointer> kernel = make_cheapest(cpu::kernel_table<BinaryPlan>(device), cases[0].plan);
  ASSERT_OK(kernel.status());
  const Result<Operand> output = execute(device, **kernel, cases[0].layer, Placement::AtEnd);
  ASSERT_OK(output.status());
  const Result<Expectation> expectation = expect(cases[0]);
  ASSERT_OK(expectation.status());
  EXPECT_OK(expectation->check(*output));
}

TEST(ByteSums, AreExactForEveryPairAtUsualScales) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  Random random(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 60; ++i) {
    check_every_pair(*device, random, {random.power(-6, -3), random.power(-6, -3), random.power(-4, -3)});
  }
}

TEST(ByteSums, AreExactForEveryPairAtScalesThatGiveTies) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  Random random(GTEST_FLAG_GET(random_seed));
  for (const float second : {1.0F, 0.5F, 3.0F, 0x1p-12F}) {
    for (const float output : {0.5F, 0.504F, 1.0F, 2.0F, 6.0F, 256.0F}) {
      check_every_pair(*device, random, {1, second, output});
    }
  }
}

}  // namespace
}  // namespace trefoil::test
