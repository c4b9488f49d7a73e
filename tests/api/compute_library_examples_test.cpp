// The jobs of Arm Compute Library's example programs, written as docs/migrating.md says to port them, and compared
// with plain loops.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "api/any_layer.h"

namespace trefoil::test {
namespace {

// A port names either the NE or the CL functions. This is the one for the backend under test.
template <class On, class Op>
using PortedLayer = Function<Op, On::value>;

class PortedExamples : public BackendTest {
 protected:
  template <class Job>
  void port(Job job) {
    if (GetParam() == Backend::OpenCL) return job(std::integral_constant<Backend, Backend::OpenCL>{});
    job(std::integral_constant<Backend, Backend::Cpu>{});
  }

  Tensor holding(const Array& array) const { return tensor(array.info, array.values); }

  static Array after(IFunction& function, Tensor& output) {
    EXPECT_OK(output.allocate());
    EXPECT_OK(function.run());
    return {output.info(), load(output)};
  }
};
INSTANTIATE_TEST_SUITE_P(, PortedExamples, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

Array product_of(const Array& a, const Array& b) {
  return tabulate({a.info.shape()[0], b.info.shape()[1]}, [&](const Dims& i) {
    double sum = 0;
    for (int k = 0; k < a.info.shape()[1]; ++k) sum += a.at({i[0], k}) * b.at({k, i[1]});
    return sum;
  });
}

Array softmax_of_rows(const Array& x) {
  const int last = x.info.shape().rank() - 1;
  return tabulate(x.info.shape(), [&](const Dims& i) {
    double total = 0;
    Dims other = i;
    for (other[last] = 0; other[last] < x.info.shape()[last]; ++other[last]) total += std::exp(x.at(other) - x.at(i));
    return 1 / total;
  });
}

// A convolution that keeps the size, ReLU and 2x2 pooling, in NCHW.
Array planar_block(const Array& x, const Array& weights, const Array& bias, bool takes_maximum) {
  const Shape& w = weights.info.shape();
  const int side = x.info.shape()[2];
  const auto rectified = [&](int channel, int row, int column) {
    double sum = bias.at({channel});
    for (int tap = 0; tap < w[1] * w[2] * w[3]; ++tap) {
      const int c = tap / (w[2] * w[3]), i = tap / w[3] % w[2], j = tap % w[3];
      const int y = row + i - w[2] / 2, across = column + j - w[3] / 2;
      if (std::min(y, across) < 0 || std::max(y, across) >= side) continue;
      sum += x.at({0, c, y, across}) * weights.at({channel, c, i, j});
    }
    return std::fmax(sum, 0);
  };
  return tabulate({1, w[0], side / 2, side / 2}, [&](const Dims& i) {
    double result = 0;
    for (int tap = 0; tap < 4; ++tap) {
      const double value = rectified(i[1], 2 * i[2] + tap / 2, 2 * i[3] + tap % 2);
      result = takes_maximum ? std::fmax(result, value) : result + value / 4;
    }
    return result;
  });
}

// neon_cnn. Its tensors are NCHW, so the dense layer's weights expect the features channel by channel.
TEST_P(PortedExamples, ASmallNetworkInNchwRunsFromAListOfFunctions) {
  const Array image = noise({1, 1, 16, 16}),
              filters[] = {noise({8, 1, 5, 5}, -0.2, 0.2), noise({16, 8, 3, 3}, -0.2, 0.2)};
  const Array biases[] = {noise({8}), noise({16})}, dense = noise({10, 256}, -0.1, 0.1), dense_bias = noise({10}, 0, 1);
  const Array features = planar_block(planar_block(image, filters[0], biases[0], true), filters[1], biases[1], false);
  const Array expected = softmax_of_rows(tabulate({1, 10}, [&](const Dims& i) {
    double sum = dense_bias.at({i[1]});
    for (int k = 0; k < 256; ++k) sum += features.values[k] * dense.at({i[1], k});
    return std::fmax(sum, 0);
  }));

  port([&](auto on) {
    using On = decltype(on);
    std::deque<Tensor> tensors;
    const auto keep = [&](Tensor made) { return &tensors.emplace_back(std::move(made)); };
    const auto constant = [&](const Array& array) { return keep(tensor(array.info.as_constant(), array.values)); };
    const auto nhwc = [&](const Tensor* nchw) { return keep(*nchw->view(as_nhwc(nchw->info()))); };
    const WorkspacePool pool;
    std::vector<std::unique_ptr<IFunction>> layers;
    const auto append = [&](auto op) -> auto& {
      auto layer = std::make_unique<PortedLayer<On, decltype(op)>>(pool);
      auto& appended = *layer;
      layers.push_back(std::move(layer));
      return appended;
    };

    Tensor* planar_features = keep(Tensor(context(), features.info));
    Tensor* x = nhwc(keep(holding(image)));
    for (const int block : {0, 1}) {
      const int pad = 2 - block;
      Tensor* convolved = keep(Tensor(context()));
      Tensor* pooled = block == 0 ? keep(Tensor(context())) : nhwc(planar_features);
      const auto kind = block == 0 ? op::Pooling::Kind::Max : op::Pooling::Kind::Average;
      ASSERT_OK(append(op::Convolution{})
                    .configure(x, nhwc(constant(filters[block])), constant(biases[block]), convolved, {1, 1},
                               {pad, pad, pad, pad}));
      ASSERT_OK(append(Activation{}).configure(convolved, nullptr, Activation::relu()));
      ASSERT_OK(append(op::Pooling{}).configure(convolved, pooled, kind, {2, 2}, {2, 2}));
      x = pooled;
    }
    Tensor* scores = keep(Tensor(context()));
    Tensor* probabilities = keep(Tensor(context()));
    ASSERT_OK(append(op::FullyConnected{})
                  .configure(planar_features, constant(dense), constant(dense_bias), scores, Activation::relu()));
    ASSERT_OK(append(op::Softmax{}).configure(scores, probabilities));

    for (const auto& layer : layers) ASSERT_OK(layer->prepare());
    for (Tensor& each : tensors) ASSERT_OK(each.allocate());
    for (const auto& layer : layers) ASSERT_OK(layer->run());
    EXPECT_TRUE(is_near({probabilities->info(), load(*probabilities)}, expected));
  });
}

// neon_sgemm and cl_sgemm
TEST_P(PortedExamples, FloatMatricesMultiplyWithAlphaAndBeta) {
  const Array left = noise({7, 5}), right = noise({5, 3}), addend = noise({7, 3}), product = product_of(left, right);
  port([&](auto on) {
    const Tensor a = holding(left), b = holding(right);
    Tensor c = holding(addend), d(context());
    PortedLayer<decltype(on), op::GEMM> gemm;
    ASSERT_OK(gemm.configure(&a, &b, nullptr, &d, 1, 0));
    EXPECT_TRUE(is_near(after(gemm, d), product));
    ASSERT_OK(gemm.configure(&a, &b, &c, &d, 2, 0.5));
    EXPECT_TRUE(
        is_near(after(gemm, d), tabulate({7, 3}, [&](const Dims& i) { return 2 * product.at(i) + addend.at(i) / 2; })));

    // With a beta of 0, c need not be filled in.
    store(c, Values(21, NAN));
    ASSERT_OK(gemm.configure(&a, &b, &c, &d, 1, 0));
    EXPECT_TRUE(is_near(after(gemm, d), product));
  });
}

// neon_gemm_qasymm8
TEST_P(PortedExamples, UnsignedMatricesMultiplyAndGoThroughAnOutputStage) {
  const Array left = noise({9, 20}, 0, 1), right = noise({20, 11}, -1, 2);
  port([&](auto on) {
    using On = decltype(on);
    const Tensor a = holding(left), b = holding(right);
    const TensorInfo result(DataType::QASYMM8, {0.0625F, 30});
    Tensor qa(context(), TensorInfo(DataType::QASYMM8, {1 / 255.0F, 0}));
    Tensor qb(context(), TensorInfo(DataType::QASYMM8, {3 / 255.0F, 85}));
    Tensor sums(context()), staged(context(), result), fused(context(), result);
    PortedLayer<On, op::Quantize> quantize_a, quantize_b;
    PortedLayer<On, op::GEMMLowpCore> core, core_with_stage;
    PortedLayer<On, op::GEMMLowpOutputStage> stage;
    ASSERT_OK(quantize_a.configure(&a, &qa));
    ASSERT_OK(quantize_b.configure(&b, &qb));
    ASSERT_OK(core.configure(&qa, &qb, nullptr, &sums));
    ASSERT_OK(
        stage.configure(&sums, nullptr, &staged, qa.info().quantization().scale() * qb.info().quantization().scale()));
    ASSERT_OK(core_with_stage.configure(&qa, &qb, nullptr, &fused));

    const Array bytes_a = after(quantize_a, qa), bytes_b = after(quantize_b, qb);
    EXPECT_EQ(after(core, sums).info.data_type(), DataType::S32);
    const Array in_two_steps = after(stage, staged);
    EXPECT_TRUE(is_near(in_two_steps, product_of(bytes_a, bytes_b), 0.032));
    EXPECT_EQ(after(core_with_stage, fused).values, in_two_steps.values);
  });
}

// neon_gemm_s8_f32. A descriptor never changes, so a new range means a new tensor and another `configure`.
TEST_P(PortedExamples, SignedMatricesMultiplyToFloatsAsTheirRangesChange) {
  const Array right = as(noise({20, 11}, -1, 1.9), kInt8, {3 / 256.0F, -43});
  port([&](auto on) {
    const Tensor b = holding(right);
    Tensor product(context(), TensorInfo(DataType::F32));
    PortedLayer<decltype(on), op::GEMMLowpCore> gemm;
    for (const Array& left :
         {as(noise({9, 20}, 0, 1), kInt8, {1 / 256.0F, -128}), as(noise({9, 20}, -1, 1), kInt8, 2 / 256.0F)}) {
      const Tensor a = holding(left);
      ASSERT_OK(gemm.configure(&a, &b, nullptr, &product));
      EXPECT_TRUE(is_near(after(gemm, product), product_of(left, right), 1e-6));
    }
  });
}

// neon_permute. Its vector (2, 0, 1) becomes {1, 2, 0}, and (1, 2, 0) becomes {2, 0, 1}.
TEST_P(PortedExamples, BytesGoToChannelsLastAndBack) {
  const Array planes{{{2, 4, 8}, DataType::U8}, counting(64)};
  port([&](auto on) {
    const Tensor chw = holding(planes);
    Tensor hwc(context()), again(context());
    PortedLayer<decltype(on), op::Permute> there, back;
    ASSERT_OK(there.configure(&chw, &hwc, {1, 2, 0}));
    ASSERT_OK(back.configure(&hwc, &again, {2, 0, 1}));
    EXPECT_TRUE(is_near(after(there, hwc),
                        tabulate({4, 8, 2},
                                 [&](const Dims& i) {
                                   return planes.at({i[2], i[0], i[1]});
                                 }),
                        0));
    EXPECT_TRUE(is_near(after(back, again), planes, 0));
  });
}

// neon_scale
TEST_P(PortedExamples, AGreyImageIsHalved) {
  const Array grey = as(noise({1, 48, 64, 1}, 0, 255), DataType::U8);
  const auto pixel = [&](const Dims& i, int down, int across) {
    return grey.at({0, 2 * i[1] + down, 2 * i[2] + across, 0});
  };
  port([&](auto on) {
    const Tensor image = holding(grey);
    Tensor half(context());
    PortedLayer<decltype(on), op::Scale> scale;
    ASSERT_OK(scale.configure(&image, &half, {24, 32}, op::Scale::Interpolation::Nearest));
    EXPECT_EQ(half.info().data_type(), DataType::U8);
    EXPECT_TRUE(
        is_near(after(scale, half), tabulate({1, 24, 32, 1}, [&](const Dims& i) { return pixel(i, 1, 1); }), 0));
    ASSERT_OK(scale.configure(&image, &half, {24, 32}));
    const auto mean = [&](const Dims& i) {
      return std::round((pixel(i, 0, 0) + pixel(i, 0, 1) + pixel(i, 1, 0) + pixel(i, 1, 1)) / 4);
    };
    EXPECT_TRUE(is_near(after(scale, half), tabulate({1, 24, 32, 1}, mean), 0));
  });
}

// neon_copy_objects. Tensors are dense, so one copy replaces the window and its iterator.
TEST_P(PortedExamples, ArraysAreCopiedInAndOutAroundASoftmax) {
  const Array values = tabulate({2, 3, 4}, [](const Dims& i) { return 100 * i[0] + 10 * i[1] + i[2] * (i[1] + 1); });
  const std::vector<float> source(values.values.begin(), values.values.end());
  port([&](auto on) {
    Tensor input(context(), values.info), output(context());
    PortedLayer<decltype(on), op::Softmax> softmax;
    ASSERT_OK(softmax.configure(&input, &output));
    ASSERT_OK(input.allocate());
    ASSERT_OK(output.allocate());
    std::memcpy(input.map()->get(), source.data(), input.info().byte_size());
    ASSERT_OK(softmax.run());
    std::vector<float> copied(source.size());
    ASSERT_OK(output.read(copied.data(), output.info().byte_size()));
    EXPECT_TRUE(is_near({output.info(), {copied.begin(), copied.end()}}, softmax_of_rows(values)));
  });
}

}  // namespace
}  // namespace trefoil::test
