// Plain integers: arithmetic and conversion with a ConvertPolicy, and U8 as a truth value.
#include <cmath>

#include "api/any_layer.h"
#include "core/types.h"

namespace trefoil::test {
namespace {

ANY_LAYER_ON_EACH_BACKEND(PlainIntegers);

constexpr ConvertPolicy kPolicies[] = {ConvertPolicy::WRAP, ConvertPolicy::SATURATE};

Array row_of(DataType type, const Values& values, const QuantizationInfo& quantization = {}) {
  return {{{static_cast<std::int32_t>(values.size())}, type, quantization}, values};
}

// Both ends of the type's range, their neighbours, and values around zero.
Values edges_of(DataType type) {
  const auto [least, most] = stored_range(type);
  return {1.0 * least, least + 1.0, least < 0 ? -3.0 : 2.0, 0, 1, 100, std::floor(most / 2.0) + 1,
          most - 1.0,  1.0 * most};
}

double under_policy(std::int64_t exact, DataType type, ConvertPolicy policy) {
  const std::int64_t least = stored_range(type).min, most = stored_range(type).max, period = most - least + 1;
  const std::int64_t wrapped = ((exact - least) % period + period) % period + least;
  return static_cast<double>(policy == ConvertPolicy::SATURATE ? std::clamp(exact, least, most) : wrapped);
}

TEST_P(PlainIntegers, ArithmeticWrapsOrSaturates) {
  constexpr DataType kU8 = DataType::U8, kS16 = DataType::S16, kS32 = DataType::S32;
  constexpr DataType kTypes[][3] = {{kU8, kU8, kU8}, {kU8, kS16, kS16}, {kS16, kS16, kS16}, {kS32, kS32, kS32}};
  for (const auto& types : kTypes) {
    const Array a{{{9, 1}, types[0]}, edges_of(types[0])}, b = row_of(types[1], edges_of(types[1]));
    const TensorInfo output(types[2]);
    for (const ConvertPolicy policy : kPolicies) {
      SCOPED_TRACE(testing::Message() << to_string(types[0]) << " and " << to_string(types[1]) << ", policy "
                                      << int(policy));
      const auto expected = [&](auto formula) {
        const auto element = [&](const Dims& i) {
          return under_policy(formula(std::llround(a.values[i[0]]), std::llround(b.values[i[1]])), types[2], policy);
        };
        return tabulate({9, 9}, element).values;
      };
      const auto multiplied = [&](float scale, RoundingPolicy rounding) {
        return compute(op::PixelWiseMultiplication{scale, policy, rounding}, {a, b}, output).values;
      };
      EXPECT_EQ(compute(op::ArithmeticAddition{policy}, {a, b}, output).values, expected(std::plus()));
      EXPECT_EQ(compute(op::ArithmeticSubtraction{policy}, {a, b}, output).values, expected(std::minus()));
      EXPECT_EQ(multiplied(1, RoundingPolicy::TO_ZERO), expected(std::multiplies()));
      EXPECT_EQ(multiplied(0.125F, RoundingPolicy::TO_ZERO), expected([](auto x, auto y) { return x * y / 8; }));
      EXPECT_EQ(multiplied(1 / 255.0F, RoundingPolicy::TO_NEAREST_UP),
                expected([](auto x, auto y) { return (x * y + (x * y < 0 ? -127 : 127)) / 255; }));
    }
  }
}

TEST_P(PlainIntegers, EveryProductOfBytesIsScaledExactly) {
  const Array a{{{256, 1}, DataType::U8}, counting(256)}, b = row_of(DataType::U8, counting(256));
  const op::PixelWiseMultiplication blend{1 / 255.0F, ConvertPolicy::SATURATE, RoundingPolicy::TO_NEAREST_EVEN};
  const Array expected = tabulate({256, 256}, [](const Dims& i) { return std::round(i[0] * i[1] / 255.0); });
  EXPECT_TRUE(is_near(compute(blend, {a, b}), expected, 0));
}

TEST_P(PlainIntegers, ConversionWrapsOrSaturates) {
  constexpr DataType kTypes[] = {DataType::U8, DataType::S8, DataType::S16, DataType::S32};
  for (const DataType from : kTypes) {
    for (const DataType to : kTypes) {
      for (const ConvertPolicy policy : kPolicies) {
        Values expected = edges_of(from);
        for (double& value : expected) value = under_policy(std::llround(value), to, policy);
        EXPECT_EQ(compute(op::DepthConvert{policy}, {row_of(from, edges_of(from))}, TensorInfo(to)).values, expected)
            << to_string(from) << " to " << to_string(to) << ", policy " << int(policy);
      }
    }
  }
  const op::DepthConvert saturate{ConvertPolicy::SATURATE};
  const TensorInfo byte(DataType::U8), quantized(DataType::QASYMM8, {0.5F, 10});
  EXPECT_EQ(compute(saturate, {row_of(DataType::S64, {-0x1p40, 5, 0x1p40})}, TensorInfo(DataType::S32)).values,
            Values({INT32_MIN, 5, INT32_MAX}));
  EXPECT_EQ(compute(op::DepthConvert{}, {row_of(DataType::F32, {-4, 2.9, 300})}, byte).values, Values({0, 2, 255}));
  // Scales and zero points are ignored.
  EXPECT_EQ(compute(saturate, {row_of(kInt8, {-7, 9}, {0.5F, 3})}, TensorInfo(DataType::F32)).values, Values({-7, 9}));
  EXPECT_EQ(compute(saturate, {row_of(kInt8, {-7, 9}, {0.5F, 3})}, byte).values, Values({0, 9}));
  EXPECT_EQ(compute(saturate, {row_of(DataType::S32, {-7, 9, 999})}, quantized).values, Values({0, 9, 255}));
}

TEST_P(PlainIntegers, TheLayersTakeAPolicyForAnyType) {
  const Tensor bytes = tensor({{2}, DataType::U8}, {200, 7}), reals = tensor(f32({2}), {1.5, -3});
  const Tensor steps = tensor(int8({2}, 0.5F, 2), {42, -6});
  Tensor sums(context()), narrowed(context(), TensorInfo(DataType::S8)), real_results(context());
  Tensor quantized_results(context(), TensorInfo(kInt8, {2, -5}));
  ASSERT_OK(configure<op::Add>(&bytes, &bytes, &sums, ConvertPolicy::SATURATE));
  EXPECT_EQ(run_into(sums), Values({255, 14}));
  ASSERT_OK(configure<op::Cast>(&bytes, &narrowed, ConvertPolicy::SATURATE));
  EXPECT_EQ(run_into(narrowed), Values({127, 7}));
  ASSERT_OK(configure<op::Add>(&reals, &reals, &real_results, ConvertPolicy::WRAP, Activation::relu()));
  EXPECT_EQ(run_into(real_results), Values({3, 0}));
  ASSERT_OK(configure<op::Multiply>(&reals, &reals, &real_results, 0.5, ConvertPolicy::WRAP, RoundingPolicy::TO_ZERO));
  EXPECT_EQ(run_into(real_results), Values({1.125, 4.5}));
  ASSERT_OK(configure<op::Multiply>(&steps, &steps, &quantized_results, 0.25, ConvertPolicy::SATURATE));
  EXPECT_EQ(run_into(quantized_results), Values({45, -3}));
}

TEST_P(PlainIntegers, RefusalsNameTheirCause) {
  const Array bytes = row_of(DataType::U8, {1}), reals = row_of(DataType::F32, {1});
  EXPECT_REFUSED(validation_of(op::ArithmeticAddition{}, {bytes, reals}), "b is F32", "U8, S8, S16, S32");
  EXPECT_REFUSED(validation_of(op::ArithmeticAddition{{}, Activation::relu()}, {bytes, bytes}), "no activation");
  EXPECT_REFUSED(validation_of(op::PixelWiseMultiplication{0.3F}, {bytes, bytes}), "scale is 0.3", "1/255");
  EXPECT_REFUSED(validation_of(op::PixelWiseMultiplication{1 / 255.0F}, {bytes, bytes}), "rounded to nearest");
  EXPECT_REFUSED(validation_of(op::DepthConvert{}, {bytes}), "the output needs a data type");
  EXPECT_REFUSED(validation_of(op::DepthConvert{{}, 2}, {bytes}, TensorInfo(DataType::S16)), "shift", "got 2");
  EXPECT_REFUSED(validation_of(op::LogicalNot{}, {reals}), "accepted: Bool");
}

TEST_P(PlainIntegers, BytesAreTruthValues) {
  const Array a = row_of(DataType::U8, {0, 0, 2, 255}), b = row_of(DataType::U8, {0, 4, 1, 0});
  EXPECT_EQ(compute(op::LogicalAnd{}, {a, b}).values, Values({0, 0, 1, 0}));
  EXPECT_EQ(compute(op::LogicalOr{}, {a, b}).values, Values({0, 1, 1, 1}));
  EXPECT_EQ(compute(op::LogicalXor{}, {a, b}).values, Values({0, 1, 0, 1}));
  EXPECT_EQ(compute(op::LogicalNot{}, {a}).values, Values({1, 1, 0, 0}));
  const Array mask = compute(op::Compare{op::Compare::Kind::Greater}, {a, b}, TensorInfo(DataType::U8));
  EXPECT_EQ(mask.values, Values({0, 0, 255, 255}));
  EXPECT_EQ(compute(op::Select{}, {mask, a, b}).values, Values({0, 4, 2, 255}));
}

}  // namespace
}  // namespace trefoil::test
