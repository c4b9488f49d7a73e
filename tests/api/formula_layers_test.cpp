// Layers that compute, against their formulas in double.
#include <cmath>
#include <complex>

#include "api/any_layer.h"

namespace trefoil::test {
namespace {

Array mapped(const Array& x, const std::function<double(double)>& function) {
  return tabulate(x.info.shape(), [&](const Dims& i) { return function(x.at(i)); });
}

double sum_of(int count, const std::function<double(int)>& term) {
  double total = 0;
  for (int i = 0; i < count; ++i) total += term(i);
  return total;
}

Array constant(Array array) {
  array.info = array.info.as_constant();
  return array;
}

ANY_LAYER_ON_EACH_BACKEND(Formulas);

TEST_P(Formulas, OfOneInputHoldInEachType) {
  using Kind = op::ElementwiseUnary::Kind;
  const auto check = [&](const auto& op, double least, bool takes_int16,
                         const std::function<double(double)>& function) {
    const Array x = noise({3, 37}, least, least + 4);
    EXPECT_TRUE(is_near(compute(op, {x}), mapped(x, function)));
    EXPECT_TRUE(is_near(compute(op, {as(x, DataType::F16)}), mapped(x, function), 1e-3));
    const Array bytes = as(x, kInt8, {0.04F, -20});
    // The function is of the floats that Dequantize gives: 25 steps of 0.04F are 1 there, and have a floor of 1.
    const Array expected = mapped(bytes, [&](double real) { return function(static_cast<float>(real)); });
    EXPECT_TRUE(is_near(compute(op, {bytes}, TensorInfo(kInt8, {0.08F, -10})), expected, 0.041));
    const Array shorts = as(x, DataType::QSYMM16, 0x1p-12F);
    if (takes_int16) {
      EXPECT_TRUE(is_near(compute(op, {shorts}, shorts.info), mapped(shorts, function), 0x1.8p-12));
    }
  };
  check(op::ElementwiseUnary{Kind::Negate}, -2, true, [](double x) { return -x; });
  check(op::ElementwiseUnary{Kind::Abs}, -2, true, [](double x) { return std::fabs(x); });
  check(op::ElementwiseUnary{Kind::Round}, -2, true, [](double x) { return std::nearbyint(x); });
  check(op::ElementwiseUnary{Kind::Rsqrt}, 0.5, true, [](double x) { return 1 / std::sqrt(x); });
  check(op::ElementwiseUnary{Kind::Exp}, -2, true, [](double x) { return std::exp(x); });
  check(op::ElementwiseUnary{Kind::Log}, 0.5, true, [](double x) { return std::log(x); });
  check(op::ElementwiseUnary{Kind::Sin}, -2, true, [](double x) { return std::sin(x); });
  check(op::ElementwiseUnary{Kind::Cos}, -2, true, [](double x) { return std::cos(x); });
  check(op::Floor{}, -2, true, [](double x) { return std::floor(x); });
  check(Activation{Activation::Kind::Swish}, -2, true, [](double x) { return x / (1 + std::exp(-x)); });
  check(Activation{Activation::Kind::Gelu}, -2, true,
        [](double x) { return x / 2 * (1 + std::erf(x / std::sqrt(2))); });
  check(Activation{Activation::Kind::Softplus}, -2, true, [](double x) { return std::log(1 + std::exp(x)); });
  check(Activation{Activation::Kind::Square}, -2, false, [](double x) { return x * x; });
  check(Activation{Activation::Kind::Sqrt}, 0, false, [](double x) { return std::sqrt(x); });
  check(Activation::elu(0.5F), -2, false, [](double x) { return x > 0 ? x : (std::exp(x) - 1) / 2; });
  check(Activation::linear(-2, 1), -2, false, [](double x) { return 1 - 2 * x; });
  check(Activation::hard_sigmoid(0.5F, 0.25F), -2, false, [](double x) { return std::clamp(x / 2 + 0.25, 0.0, 1.0); });
}

TEST_P(Formulas, OfTwoInputsBroadcast) {
  const Array a = noise({5, 1, 19}, 0.5, 2.5);
  const Array b = noise({3, 1}, 1, 2);
  const auto check = [&](const auto& op, bool is_quantizable, const std::function<double(double, double)>& function) {
    const auto expected = [&](const Array& x, const Array& y) {
      return tabulate({5, 3, 19}, [&](const Dims& i) { return function(x.at({i[0], 0, i[2]}), y.at({i[1], 0})); });
    };
    EXPECT_TRUE(is_near(compute(op, {a, b}), expected(a, b)));
    if (!is_quantizable) return;
    const Array x = as(a, kInt8, {0x1p-6F, -100});
    const Array y = as(b, kInt8, {0x1p-5F, 3});
    const bool compares = std::is_same_v<std::decay_t<decltype(op)>, op::Compare>;
    EXPECT_TRUE(is_near(compute(op, {x, y}, compares ? TensorInfo() : TensorInfo(kInt8, 0.03F)), expected(x, y), 0.03));
  };
  using Kind = op::Compare::Kind;
  check(op::Divide{}, true, std::divides());
  check(op::Maximum{}, true, [](double x, double y) { return std::fmax(x, y); });
  check(op::Minimum{}, true, [](double x, double y) { return std::fmin(x, y); });
  check(op::Power{}, false, [](double x, double y) { return std::pow(x, y); });
  check(op::SquaredDifference{}, true, [](double x, double y) { return (x - y) * (x - y); });
  check(op::Compare{Kind::Equal}, true, std::equal_to());
  check(op::Compare{Kind::NotEqual}, true, std::not_equal_to());
  check(op::Compare{Kind::Less}, true, std::less());
  check(op::Compare{Kind::LessOrEqual}, true, std::less_equal());
  check(op::Compare{Kind::Greater}, true, std::greater());
  check(op::Compare{Kind::GreaterOrEqual}, true, std::greater_equal());
  EXPECT_REFUSED(validation_of(op::Divide{}, {a, noise({2, 2})}), "Divide", "broadcast");
  EXPECT_REFUSED(validation_of(op::Divide{}, {a, {}}), "input 1 is null");
  EXPECT_REFUSED(validation_of(op::Maximum{}, {as(a, kInt8, 1), as(b, kInt8, 1)}), "needs its scale");
}

TEST_P(Formulas, OnIntegersAndBools) {
  const Array a{{{5}, DataType::S32}, {7, -7, 7, INT32_MIN, 12}};
  const Array b{{{5}, DataType::S32}, {2, 2, 0, -1, 10}};
  EXPECT_EQ(compute(op::Divide{}, {a, b}).values, (Values{3, -3, 0, INT32_MIN, 1}));
  EXPECT_EQ(compute(op::Divide{/*floors=*/true}, {a, b}).values, (Values{3, -4, 0, INT32_MIN, 1}));
  EXPECT_EQ(compute(op::And{}, {a, b}).values, (Values{2, 0, 0, INT32_MIN, 8}));
  EXPECT_EQ(compute(op::Or{}, {a, b}).values, (Values{7, -5, 7, -1, 14}));
  EXPECT_EQ(compute(op::Xor{}, {a, b}).values, (Values{5, -5, 7, INT32_MAX, 6}));
  EXPECT_EQ(compute(op::Not{}, {b}).values, (Values{-3, -3, -1, 0, -11}));
  EXPECT_EQ(compute(op::Not{}, {as(b, DataType::U8)}).values, (Values{253, 253, 255, 255, 245}));
  const Array booleans = compute(op::Cast{DataType::Bool}, {b});
  EXPECT_EQ(compute(op::Not{}, {booleans}).values, (Values{0, 0, 1, 0, 0}));
  EXPECT_EQ(compute(op::Select{}, {booleans, b, a}).values, (Values{2, 2, 7, -1, 10}));
  EXPECT_EQ(compute(op::Cast{DataType::S8}, {{f32({4}), {-1.9, 300, NAN, -1e30}}}).values, (Values{-1, 127, 0, -128}));
  EXPECT_EQ(compute(op::Cast{DataType::F16}, {b}).values, b.values);
  EXPECT_REFUSED(validation_of(op::And{}, {noise({2}), noise({2})}), "And does not take F32");
}

TEST_P(Formulas, Reductions) {
  using Kind = op::Reduce::Kind;
  const Array x{f32({2, 3}), {1, -2, 4, 3, 3, -5}};
  const std::pair<Kind, Values> by_row[] = {{Kind::Sum, {3, 1}},
                                            {Kind::Product, {-8, -45}},
                                            {Kind::Minimum, {-2, -5}},
                                            {Kind::Maximum, {4, 3}},
                                            {Kind::SumOfSquares, {21, 43}}};
  for (const auto& [kind, expected] : by_row) {
    for (const DataType type : {DataType::F32, DataType::F16, DataType::S32}) {
      EXPECT_EQ(compute(op::Reduce{kind, {-1}}, {as(x, type)}).values, expected);
    }
  }
  EXPECT_TRUE(is_near(compute(op::Reduce{Kind::Mean, {0}, true}, {x}), {f32({1, 3}), {2, 0.5, -0.5}}));
  EXPECT_EQ(compute(op::Reduce{Kind::Sum, {1}}, {as(x, kInt8, {0.5F, 3})}, TensorInfo(kInt8, 0.25F)).values,
            (Values{12, 4}));
  EXPECT_EQ(compute(op::Reduce{Kind::Product, {1}}, {{f32({2, 0}), {}}}).values, (Values{1, 1}));
  EXPECT_EQ(compute(op::ArgMinMax{}, {x}).values, (Values{2, 0}));
  EXPECT_EQ(compute(op::ArgMinMax{op::ArgMinMax::Kind::Minimum, 0}, {x}).values, (Values{0, 0, 1}));
  EXPECT_EQ(compute(op::InTopK{2}, {x, {{{2}, DataType::S32}, {1, 1}}}).values, (Values{0, 1}));
  const Array odd{f32({3, 2}), {1, 2, 1, 2, NAN, 0}};
  EXPECT_EQ(compute(op::InTopK{2}, {odd, {{{3}, DataType::S32}, {-1, 2, 0}}}).values, (Values{0, 0, 0}));
}

TEST_P(Formulas, Normalizations) {
  const Array x = noise({2, 3, 4, 7});
  const Array mean = noise({7}, -1, 1), variance = constant(noise({7}, 0.5, 1)), beta = noise({7}, 0, 3),
              gamma = constant(noise({7}));
  const auto along = [&](const Dims& i, const std::function<double(double)>& term) {
    return sum_of(7, [&](int c) { return term(x.at({i[0], i[1], i[2], c})); });
  };
  const auto square = [](double v) { return v * v; };
  const auto expect = [&](const Array& actual, const std::function<double(const Dims&)>& element) {
    EXPECT_TRUE(is_near(actual, tabulate(x.info.shape(), element)));
  };
  const auto batch_norm = [&](double v, int c) {
    return (v - mean.at({c})) / std::sqrt(variance.at({c}) + 0.125) * gamma.at({c}) + beta.at({c});
  };
  expect(compute(op::BatchNormalization{0.125F, Activation::relu()}, {x, mean, variance, beta, gamma}),
         [&](const Dims& i) { return std::fmax(batch_norm(x.at(i), i[3]), 0); });
  const auto fused =
      *compute_all(op::FuseBatchNormalization{0.125F, true}, {x, beta, mean, variance, beta, gamma}, {{}, {}});
  expect(fused[0], [&](const Dims& i) { return batch_norm(x.at(i), i[3]) - batch_norm(0, i[3]); });
  EXPECT_TRUE(is_near(fused[1], tabulate({7}, [&](const Dims& i) { return batch_norm(beta.at(i), i[0]); })));

  expect(compute(op::LayerNormalization{0.125F}, {x, beta, gamma}), [&](const Dims& i) {
    const double middle = along(i, [](double v) { return v / 7; });
    return (x.at(i) - middle) / std::sqrt(along(i, square) / 7 - middle * middle + 0.125) * gamma.at({i[3]}) +
           beta.at({i[3]});
  });
  expect(compute(op::LayerNormalization{0, /*is_rms=*/true}, {x, {}, {}}),
         [&](const Dims& i) { return x.at(i) / std::sqrt(along(i, square) / 7); });
  expect(compute(op::InstanceNormalization{0}, {x, {}, gamma}), [&](const Dims& i) {
    const auto pixel = [&](int p) { return x.at({i[0], p / 4, p % 4, i[3]}); };
    const double middle = sum_of(12, pixel) / 12;
    return (x.at(i) - middle) / std::sqrt(sum_of(12, [&](int p) { return square(pixel(p) - middle); }) / 12) *
           gamma.at({i[3]});
  });
  expect(compute(op::L2Normalize{}, {x}), [&](const Dims& i) { return x.at(i) / std::sqrt(along(i, square)); });
  expect(compute(op::LogSoftmax{2}, {x}),
         [&](const Dims& i) { return 2 * x.at(i) - std::log(along(i, [](double v) { return std::exp(2 * v); })); });
  expect(compute(op::LocalResponseNormalization{1, 2, 0.5F, 0.75F}, {x}), [&](const Dims& i) {
    const double near = sum_of(7, [&](int c) {
      return std::abs(c - i[3]) <= 1 ? square(x.at({i[0], i[1], i[2], c})) : 0;
    });
    return x.at(i) / std::pow(2 + near / 2, 0.75);
  });
  expect(compute(op::AddMulAdd{}, {x, x, gamma, beta}),
         [&](const Dims& i) { return 2 * x.at(i) * gamma.at({i[3]}) + beta.at({i[3]}); });

  const Array bytes = as(x, kInt8, {0x1p-5F, 9});
  const Array levels = mapped(bytes, [](double v) { return v; });
  EXPECT_TRUE(is_near(compute(op::L2Normalize{}, {bytes}, TensorInfo(kInt8, 0x1p-7F)),
                      compute(op::L2Normalize{}, {levels}), 0x1p-7));
  EXPECT_TRUE(is_near(compute(op::LogSoftmax{}, {bytes}, TensorInfo(kInt8, {0x1p-4F, 127})),
                      compute(op::LogSoftmax{}, {levels}), 0x1p-4));

  // The squares of these would not fit a half.
  const Array large{{{2}, DataType::F16}, {3000, -4000}};
  EXPECT_TRUE(is_near(compute(op::L2Normalize{}, {large}), {f32({2}), {0.6, -0.8}}, 1e-3));
  EXPECT_TRUE(is_near(compute(op::LayerNormalization{}, {large, {}, {}}), {f32({2}), {1, -1}}, 1e-3));
  EXPECT_TRUE(is_near(compute(op::LocalResponseNormalization{1, 0, 1, 0.5F}, {large}), {f32({2}), {0.6, -0.8}}, 1e-3));
  const Array flat{f32({768}), Values(768, 1234.567)};
  EXPECT_EQ(compute(op::LayerNormalization{}, {flat, {}, {}}).values, Values(768, 0));
  EXPECT_REFUSED(validation_of(op::LayerNormalization{}, {x, noise({6}), {}}), "input 1 is [6]", "[7]");
}

TEST_P(Formulas, MatrixProducts) {
  const Array a = noise({3, 600}), b = constant(noise({600, 5})), c = noise({5});
  const auto product = [](const Array& x, const Array& y, const Dims& i) {
    return sum_of(600, [&](int k) { return x.at({i[0], k}) * y.at({k, i[1]}); });
  };
  const Array expected = tabulate({3, 5}, [&](const Dims& i) { return product(a, b, i) / 2 - c.at({i[1]}); });
  EXPECT_TRUE(is_near(compute(op::GEMM{0.5F, -1}, {a, b, c}), expected));
  const DataType brain = DataType::BF16;
  EXPECT_TRUE(is_near(compute(op::GEMM{0.5F, -1}, {as(a, brain), as(b, brain), as(c, brain)}), expected, 0x1p-8));

  const Array x = as(noise({3, 600}, 200, 255), DataType::QASYMM8, 1),
              y = as(noise({600, 5}, -255, -200), kInt8, {1, 127});
  const Array sums = compute(op::GEMMLowpCore{}, {x, y});
  EXPECT_TRUE(is_near(sums, tabulate({3, 5}, [&](const Dims& i) { return product(x, y, i); }), 0));
  const Array bias = as(noise({5}, 3e7, 3.2e7), DataType::S32);
  EXPECT_TRUE(is_near(
      compute(op::GEMMLowpOutputStage{1e-6F, Activation::relu()}, {sums, bias}, TensorInfo(kInt8, {0.02F, -50})),
      tabulate({3, 5}, [&](const Dims& i) { return std::fmax(sums.at(i) + bias.at({i[1]}), 0) * 1e-6; }), 0.011));
}

TEST_P(Formulas, Volumes) {
  const Array x = noise({2, 5, 4, 4, 3}), weights = constant(noise({6, 2, 3, 2, 3})), bias = constant(noise({6}));
  const auto voxel = [&](const Dims& i) { return i[1] >= 0 && i[1] < 5 ? x.at(i) : 0; };
  EXPECT_TRUE(is_near(
      compute(op::Convolution3D{{{1, 2}}, {2, 1, 1}, 2}, {x, weights, bias}),
      tabulate({2, 3, 2, 2, 6}, [&](const Dims& i) {
        return bias.at({i[4]}) + sum_of(36, [&](int k) {
                 const int z = k / 18, y = k / 6 % 3, w = k / 3 % 2, c = k % 3;
                 return weights.at({i[4], z, y, w, c}) * voxel({i[0], 2 * i[1] + 2 * z - 1, i[2] + y, 2 * i[3] + w, c});
               });
      })));
  using Kind = op::Pooling::Kind;
  for (const Kind kind : {Kind::Average, Kind::Sum, Kind::L2}) {
    EXPECT_TRUE(is_near(compute(op::Pooling3D{{kind, {2, 3}}, 2, {2, 1, 0}}, {x}),
                        tabulate({2, 3, 3, 2, 3}, [&](const Dims& i) {
                          const double total = sum_of(12, [&](int k) {
                            return std::pow(voxel({i[0], 2 * i[1] - 1 + k / 6, i[2] + k / 3 % 2, i[3] + k % 3, i[4]}),
                                            kind == Kind::L2 ? 2 : 1);
                          });
                          const double mean = total / (i[1] == 0 ? 6 : 12);
                          return kind == Kind::Sum ? total : kind == Kind::L2 ? std::sqrt(mean) : mean;
                        })));
  }
}

TEST_P(Formulas, GlobalPoolsAndAreas) {
  const Array x{f32({1, 2, 5, 1}), {1, 2, 3, 4, 5, 7, 8, 9, 10, 15}};
  op::Pooling global;
  global.is_global = true;
  EXPECT_EQ(compute(global, {x}).values, Values{15});
  const op::Scale area{{1, 2}, op::Scale::Interpolation::Area};
  EXPECT_TRUE(is_near(compute(area, {x}), {f32({1, 1, 2, 1}), {5, 46 / 6.0}}));
  EXPECT_EQ(compute(area, {as(x, DataType::QASYMM8, 1)}).values, (Values{5, 8}));
}

TEST_P(Formulas, FourierTransforms) {
  const Array x = noise({2, 3, 10, 2});
  const auto transform = [&](int rows, const Dims& i) {
    std::complex<double> total;
    for (int k = 0; k < rows * 10; ++k) {
      const int row = rows == 1 ? i[1] : k / 10;
      const double turns = k % 10 * i[2] / 10.0 + (rows == 1 ? 0 : row * i[1] / 3.0);
      total +=
          std::complex(x.at({i[0], row, k % 10, 0}), x.at({i[0], row, k % 10, 1})) * std::polar(1.0, -2 * M_PI * turns);
    }
    return i[3] == 0 ? total.real() : total.imag();
  };
  EXPECT_TRUE(
      is_near(compute(op::FFT1D{}, {x}), tabulate(x.info.shape(), [&](const Dims& i) { return transform(1, i); })));
  const Array spectrum = compute(op::FFT2D{}, {x});
  EXPECT_TRUE(is_near(spectrum, tabulate(x.info.shape(), [&](const Dims& i) { return transform(3, i); })));
  EXPECT_TRUE(is_near(compute(op::FFT2D{/*is_inverse=*/true}, {spectrum}), x));
  EXPECT_TRUE(is_near(compute(op::ComplexMagnitude{}, {{f32({2, 2}), {3, -4, 0, 2}}}), {f32({2}), {5, 2}}));
}

TEST_P(Formulas, LongFourierTransforms) {
  // An impulse at 3 has a spectrum that turns three times.
  constexpr int kLength = 5003;
  const Shape shape{5, kLength, 2};
  const Array impulse = tabulate(shape, [](const Dims& i) { return i[1] == 3 && i[2] == 0 ? 1.0 : 0.0; });
  const Array spectrum = tabulate(shape, [](const Dims& i) {
    const double angle = -2 * M_PI * 3 * i[1] / kLength;
    return i[2] == 0 ? std::cos(angle) : std::sin(angle);
  });
  EXPECT_TRUE(is_near(compute(op::FFT1D{}, {impulse}), spectrum));
  EXPECT_TRUE(is_near(compute(op::FFT1D{/*is_inverse=*/true}, {spectrum}), impulse));
}

}  // namespace
}  // namespace trefoil::test
