// The CPU's formulas over the whole range of their types, of which the random layers in candidates_test.cpp see little.
#include <gtest/gtest.h>

#include <cfloat>
#include <cstring>

#include "cpu/cpu.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

Operand operand_of(const std::vector<float>& values) {
  Operand operand(TensorInfo({static_cast<std::int32_t>(values.size())}, DataType::F32));
  std::memcpy(operand.bytes.data(), values.data(), operand.bytes.size());
  return operand;
}

// Floats of every exponent, ties, and the neighbours of the places where a function is 0 or changes its method.
std::vector<float> floats_of_all_sizes() {
#ifdef __arm__
  // ARMv7's NEON flushes subnormals to zero, so neither they nor their reciprocals are drawn.
  constexpr std::uint32_t kFirst = 0x01800000;
  constexpr std::uint32_t kLast = 0x7D800000;
#else
  constexpr std::uint32_t kFirst = 1;
  constexpr std::uint32_t kLast = 0x7F800000;
#endif
  std::vector<float> sizes{0, INFINITY, NAN};
  for (std::uint32_t bits = kFirst; bits < kLast; bits += 500'009) {
    std::memcpy(&sizes.emplace_back(), &bits, sizeof bits);
  }
  std::vector<float> places{0.5F, 1, 1.5F, 2.5F, 127, 128, 255, 256, 0x1p16F, 0x1p22F, 0x1p23F, 0x1p31F, 0x1p63F};
  for (int quarters = 1; quarters < 50'000; quarters += 1 + quarters / 64) {
    places.push_back(static_cast<float>(quarters * M_PI_2));
  }
  for (const float place : places) {
    sizes.insert(sizes.end(), {std::nextafter(place, 0.0F), place, std::nextafter(place, FLT_MAX)});
  }
  std::vector<float> values = sizes;
  for (const float size : sizes) values.push_back(-size);
  return values;
}

void check_formula(Formula formula, Layer layer, bool is_exact = false) {
  SCOPED_TRACE(join({to_string(formula), " ", layer.description}));
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  Cases<FormulaPlan> cases;
  add_case(ops::Evaluate{formula}, std::move(layer), cases);
  ASSERT_EQ(cases.size(), 1);
  const Result<KernelPointer> kernel = make_cheapest(cpu::kernel_table<FormulaPlan>(*device), cases[0].plan);
  ASSERT_OK(kernel.status());
  const Result<Operand> output = execute(*device, **kernel, cases[0].layer, Placement::AtEnd);
  ASSERT_OK(output.status());
  const Result<Expectation> expectation = expect(cases[0]);
  ASSERT_OK(expectation.status());
  EXPECT_OK((is_exact ? Expectation{expectation->values} : *expectation).check(*output));
}

TEST(FormulaRange, FunctionsOfOneFloat) {
  const Operand input = operand_of(floats_of_all_sizes());
  for (const Formula formula :
       {Formula::Floor, Formula::Ceil, Formula::Round, Formula::Sqrt, Formula::Rsqrt, Formula::Log, Formula::Sin,
        Formula::Cos, Formula::Softplus, Formula::Elu, Formula::Sign, Formula::Swish, Formula::Gelu}) {
    check_formula(formula, {"", {input}, {}});
  }
}

TEST(FormulaRange, Conversions) {
  const Operand input = operand_of(floats_of_all_sizes());
  for (const DataType type : {DataType::Bool, DataType::U8, DataType::S8, DataType::S32, DataType::S64}) {
    check_formula(Formula::Convert, {to_string(type), {input}, TensorInfo(type)});
  }
}

// Quotients that are whole or just short of it, with dividends on both sides of what a double holds.
TEST(FormulaRange, DivisionOfLongs) {
  Random random(1);
  Operand dividends(TensorInfo({4000}, DataType::S64));
  Operand divisors = dividends;
  for (std::size_t i = 0; i < dividends.size(); ++i) {
    const std::int64_t divisor = random.bits() >> random.between(2, 31);
    const std::int64_t dividend = divisor * (random.bits() >> random.between(0, 31)) + random.between(-1, 1);
    std::memcpy(&dividends.bytes[i * sizeof dividend], &dividend, sizeof dividend);
    divisors.set(i, static_cast<double>(divisor));
  }
  check_formula(Formula::Divide, {"", {dividends, divisors}, {}});
}

TEST(FormulaRange, PowersWithOneExponent) {
  const Operand bases = operand_of(floats_of_all_sizes());
  for (const float exponent : {0.0F, 0.5F, 0.75F, 1.0F, 1.7F, 2.0F, 3.0F, 8.0F, 9.0F, 200.5F, INFINITY, NAN}) {
    for (const float signed_exponent : {exponent, -exponent}) {
      check_formula(Formula::Power, {join({signed_exponent}), {bases, operand_of({signed_exponent})}, {}});
    }
  }
}

TEST(FormulaRange, WholePowersOfWholeNumbersAreExact) {
  std::vector<float> bases;
  std::vector<float> exponents;
  for (int i = 0; i < 75; ++i) {
    bases.push_back(static_cast<float>(i % 15));
    exponents.push_back(static_cast<float>(i % 7));
  }
  check_formula(Formula::Power, {"mixed", {operand_of(bases), operand_of(exponents)}, {}}, /*is_exact=*/true);
  check_formula(Formula::Power, {"cubes", {operand_of(bases), operand_of({3})}, {}}, /*is_exact=*/true);
}

// The logarithm's error counts most where the result is nearly out of range.
TEST(FormulaRange, PowersWithLargeAndSmallResults) {
  Random random(1);
  std::vector<float> bases;
  std::vector<float> exponents;
  for (int i = 0; i < 10'000; ++i) {
    bases.push_back(random.one_in(2) ? random.power(-1, 1) : random.power(-120, 120));
    exponents.push_back(i == 0 ? 2 : random.real(-90, 90) / std::log(bases.back()));
  }
  check_formula(Formula::Power, {"", {operand_of(bases), operand_of(exponents)}, {}});
}

}  // namespace
}  // namespace trefoil::test
