// The CPU's 8-bit arithmetic takes short cuts past TFLite's roundings, which one pair of bytes in 65,536 could betray.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "cpu/cpu.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

// The second operand has either as many elements as the first, or one for each long row.
template <class Op = op::Add>
void check_every_pair(Device& device, Random& random, const std::array<float, 3>& scales, bool is_by_row = false) {
  const std::int32_t row = is_by_row ? 2100 : 256;
  const bool is_signed = random.one_in(2);
  const auto info = [&](float scale, std::int32_t length) {
    const std::int32_t zero_point = random.pick({0, 255, random.between(0, 255)}) - (is_signed ? 128 : 0);
    return TensorInfo({256, length}, is_signed ? DataType::QASYMM8_SIGNED : DataType::QASYMM8, {scale, zero_point});
  };
  Layer layer{
      "", {Operand(info(scales[0], row)), Operand(info(scales[1], is_by_row ? 1 : row)), {}}, info(scales[2], row)};
  for (std::size_t i = 0; i < layer.inputs[0].size(); ++i) layer.inputs[0].bytes[i] = static_cast<std::byte>(i % 256);
  for (std::size_t i = 0; i < layer.inputs[1].size(); ++i) {
    layer.inputs[1].bytes[i] = static_cast<std::byte>(is_by_row ? i : i / 256);
  }
  if (random.one_in(2)) layer.in_place = is_by_row ? 0 : random.between(0, 1);
  SCOPED_TRACE(join({layer.inputs[0].info, " and ", layer.inputs[1].info, " give ", layer.output}));
  Cases<BinaryPlan> cases;
  add_case(Op{random.one_in(3) ? Activation::relu() : Activation{}}, std::move(layer), cases);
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

// As after a ReLU. Some kernels then keep fewer fraction bits.
TEST(ByteSums, AreExactForEveryPairWhereTheOutputIsFinerThanTheInputs) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  Random random(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 60; ++i) {
    check_every_pair(*device, random, {random.power(-4, -3), random.power(-6, -3), random.power(-10, -4)});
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

TEST(ByteSums, AreExactWithOneNumberForEachRow) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  Random random(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 4; ++i) {
    const std::array scales{random.power(-6, -3), random.power(-6, -3), random.power(-4, -3)};
    check_every_pair<op::Add>(*device, random, scales, /*is_by_row=*/true);
    check_every_pair<op::Subtract>(*device, random, scales, /*is_by_row=*/true);
  }
  check_every_pair<op::Add>(*device, random, {1, 1, 2}, /*is_by_row=*/true);
  check_every_pair<op::Subtract>(*device, random, {1, 3, 6}, /*is_by_row=*/true);
}

TEST(ByteProducts, AreExactForEveryPair) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  Random random(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 40; ++i) {
    check_every_pair<op::Multiply>(*device, random, {random.power(-12, 1), 1, 1}, /*is_by_row=*/i % 8 == 0);
  }
  // The fewer bits a factor has, the more products tie.
  for (int bits = 0; bits < 24; ++bits) {
    check_every_pair<op::Multiply>(*device, random, {1 + std::ldexp(1.0F, -bits), 1, random.pick({4.0F, 256.0F})});
  }
}

}  // namespace
}  // namespace trefoil::test
