// GEMMLowp in every pairing of types, against integer loops.
#include <cmath>

#include "api/any_layer.h"
#include "core/fixed_point.h"

namespace trefoil::test {
namespace {

ANY_LAYER_ON_EACH_BACKEND(IntegerProducts);

constexpr int kLowpColumns = 37;

Array random_bytes(const Shape& shape, DataType type, const QuantizationInfo& quantization) {
  const double least = type == DataType::QASYMM8 ? 0 : -128;
  return {{shape, type, quantization}, as(noise(shape, least, least + 255), DataType::S32).values};
}

// Either of a and b may be a stack of matrices.
Array lowp_sums(const Array& a, const Array& b, const Shape& shape) {
  const auto centred = [](const Array& x, int matrix, int row, int column) {
    const Shape& own = x.info.shape();
    const int rows = own[own.rank() - 2], columns = own[own.rank() - 1];
    return x.values[((own.rank() > 2 ? matrix : 0) * rows + row) * columns + column] -
           x.info.quantization().zero_point();
  };
  const int depth = a.info.shape()[a.info.shape().rank() - 1], rank = shape.rank();
  return tabulate(shape, [&](const Dims& i) {
    double sum = 0;
    for (int k = 0; k < depth; ++k) sum += centred(a, i[0], i[rank - 2], k) * centred(b, i[0], k, i[rank - 1]);
    return sum;
  });
}

TEST_P(IntegerProducts, GiveSumsFloatsOrRequantisedBytes) {
  std::vector<float> scales(kLowpColumns);
  for (std::size_t c = 0; c < scales.size(); ++c) scales[c] = static_cast<float>(c + 8) / 1024;
  const Array signed_a = random_bytes({2, 9, 70}, kInt8, {0.25F, -9});
  const Array unsigned_a = random_bytes({2, 9, 70}, DataType::QASYMM8, {0.25F, 120});
  Array per_channel =
      random_bytes({70, kLowpColumns}, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
  per_channel.info = per_channel.info.as_constant();
  const Array rights[] = {per_channel, random_bytes({70, kLowpColumns}, kInt8, {0.03125F, 5}),
                          random_bytes({70, kLowpColumns}, DataType::QASYMM8, {0.03125F, 131}),
                          random_bytes({2, 70, kLowpColumns}, kInt8, {0.03125F, 5})};
  const Array bias = as(noise({kLowpColumns}, -9000, 9000), DataType::S32), real_bias = noise({kLowpColumns});
  const Shape shape{2, 9, kLowpColumns};

  for (const Array& a : {signed_a, unsigned_a}) {
    for (const Array& b : rights) {
      SCOPED_TRACE(testing::Message() << to_string(a.info.data_type()) << " by " << to_string(b.info.data_type()));
      const Array sums = lowp_sums(a, b, shape);
      const Array biased = tabulate(shape, [&](const Dims& i) { return sums.at(i) + bias.values[i[2]]; });
      const auto scale = [&](const Dims& i) { return 0.25 * (&b == rights ? scales[i[2]] : 0.03125); };
      EXPECT_EQ(compute(op::GEMMLowpCore{}, {a, b}).values, sums.values);
      EXPECT_EQ(compute(op::GEMMLowp{}, {a, b, bias}).values, biased.values);

      const auto real = [&](const Dims& i) { return std::fmax(sums.at(i) * scale(i) + real_bias.values[i[2]], 0); };
      EXPECT_TRUE(is_near(compute(op::GEMMLowp{Activation::relu()}, {a, b, real_bias}, TensorInfo(DataType::F32)),
                          tabulate(shape, real), 1e-6));

      const double zero_point = a.info.quantization().zero_point(), most = a.info.data_type() == kInt8 ? 127 : 255;
      const auto requantized = [&](const Dims& i) {
        const std::int32_t steps = rescale(static_cast<std::int32_t>(biased.at(i)), Multiplier::from(scale(i) / 4));
        return std::clamp(steps + zero_point, zero_point, most);
      };
      const TensorInfo output(a.info.data_type(), {4, a.info.quantization().zero_point()});
      EXPECT_EQ(compute(op::GEMMLowp{Activation::relu()}, {a, b, bias}, output).values,
                tabulate(shape, requantized).values);
    }
  }
}

TEST_P(IntegerProducts, AreExactAtTheGreatestDepthThatFits) {
  constexpr int kDepth = 33'025;
  const Array a{{{1, kDepth}, DataType::QASYMM8, 1}, Values(kDepth, 255)};
  const Array b{{{kDepth, 1}, DataType::QASYMM8, {1, 255}}, Values(kDepth, 0)};
  EXPECT_EQ(compute(op::GEMMLowpCore{}, {a, b}).values, Values{-255.0 * 255 * kDepth});
}

TEST_P(IntegerProducts, RunAsOneIntegerKernel) {
  const Tensor a(context(), int8({16, 64})), b(context(), int8({64, 32}).as_constant());
  for (const TensorInfo& result : {TensorInfo(DataType::S32), int8({16, 32})}) {
    Tensor output(context(), result);
    ASSERT_OK(configure<op::GEMMLowpCore>(&a, &b, nullptr, &output));
    const std::string kernel = layer.kernel();
    EXPECT_EQ(kernel.find(" + "), std::string::npos) << kernel;
    if (GetParam() == Backend::Reference) continue;
    EXPECT_NE(kernel.find(GetParam() == Backend::Cpu ? "_i8_" : "cl_gemm"), std::string::npos) << kernel;
  }
}

TEST_P(IntegerProducts, RefusalsNameTheirCause) {
  const Array a = random_bytes({2, 3}, kInt8, 1), b = random_bytes({3, 4}, kInt8, 1), none;
  EXPECT_REFUSED(validation_of(op::GEMMLowp{}, {noise({2, 3}), b, none}), "a is", "accepted: QASYMM8");
  EXPECT_REFUSED(validation_of(op::GEMMLowp{}, {b, b, none}), "do not multiply");
  EXPECT_REFUSED(validation_of(op::GEMMLowp{}, {a, b, noise({4})}), "bias is F32");
  EXPECT_REFUSED(validation_of(op::GEMMLowp{}, {a, b, noise({3})}, TensorInfo(DataType::F32)), "bias is", "expected");
  EXPECT_REFUSED(validation_of(op::GEMMLowp{}, {a, b, none}, TensorInfo(kInt8)), "needs its scale");
  EXPECT_REFUSED(validation_of(op::GEMMLowp{}, {a, b, none}, TensorInfo(DataType::F16)), "output is F16");
  EXPECT_REFUSED(validation_of(op::GEMMLowp{Activation::relu()}, {a, b, none}), "no activation");
}

}  // namespace
}  // namespace trefoil::test
