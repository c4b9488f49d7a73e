// Kinds of fault that users of other libraries have reported, each reduced to a small input.
//
// Those that need another set-up are elsewhere:
//   validate differs   random_descriptors_test.cpp, and Driver.ValidateAndConfigureAgree
//   arena guessing     Micro.TakesExactlyTheArenaThatItReports, and cli/test_compile.py for compiled models
//   bad cache          driver/cache_test.cpp
//   no OpenCL          Driver.SaysWhyThereIsNoDevice, and cli/test_backends.py
//   weak OpenCL        Driver.WeakDevicesGetWhatTheyCanRun, and onnx/test_layers.py on a real driver
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

ON_EACH_BACKEND(Pitfalls);

// Small numbers with no period that a vector's width could share.
Values scattered(const TensorInfo& info) {
  Values values(info.element_count());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * i % 103 % 7) - 3;
  return values;
}

// Without padding, and at scale 1 throughout.
Values convolve(const Shape& image, const Values& pixels, const Shape& filter, const Values& weights, Size2D stride) {
  Values sums;
  for (int y = 0; y + filter[1] <= image[1]; y += stride.height) {
    for (int x = 0; x + filter[2] <= image[2]; x += stride.width) {
      auto weight = weights.begin();
      for (int out = 0; out < filter[0]; ++out) {
        double& sum = sums.emplace_back();
        for (int row = y; row < y + filter[1]; ++row) {
          for (int i = 0; i < filter[2] * image[3]; ++i) sum += pixels[(row * image[2] + x) * image[3] + i] * *weight++;
        }
      }
    }
  }
  return sums;
}

// Square images and filters, with `crop` pixels taken off each side of the result.
Values deconvolve(const Shape& image, const Values& pixels, const Shape& filter, const Values& weights, int stride,
                  int crop) {
  const int side = (image[1] - 1) * stride + filter[1] - 2 * crop;
  const int taps = filter[1] * filter[2];
  Values sums(side * side * filter[0]);
  for (int pixel = 0; pixel < image[1] * image[2]; ++pixel) {
    for (int tap = 0; tap < taps; ++tap) {
      const int y = pixel / image[2] * stride + tap / filter[2] - crop;
      const int x = pixel % image[2] * stride + tap % filter[2] - crop;
      if (std::min(y, x) < 0 || std::max(y, x) >= side) continue;
      for (int out = 0; out < filter[0]; ++out) {
        for (int in = 0; in < image[3]; ++in) {
          sums[(y * side + x) * filter[0] + out] +=
              pixels[pixel * image[3] + in] * weights[(out * taps + tap) * image[3] + in];
        }
      }
    }
  }
  return sums;
}

Values saturated(Values values) {
  for (double& value : values) value = std::clamp<double>(value, -128, 127);
  return values;
}

TEST_P(Pitfalls, NoHiddenPadding) {
  const TensorInfo image = f32({1, 40, 40, 3});
  const Tensor x = tensor(image, counting(4800)), weights = tensor(f32({1, 3, 3, 3}), Values(27, 1));
  Tensor y(context());
  ASSERT_OK(configure<op::Convolution>(&x, &weights, nullptr, &y, Size2D{}, Padding2D{1, 1, 1, 1}));
  EXPECT_EQ(run_into(y).size(), 1600U);
  EXPECT_EQ(x.info().strides(), Dims({4800, 120, 3, 1}));
  EXPECT_EQ(x.info().byte_size(), 19200U);
  EXPECT_EQ(load(x), counting(4800));
}

TEST_P(Pitfalls, NoAssumedAlignment) {
  const TensorInfo row = int8({1, 1280}), matrix = int8({2, 1280}).as_constant();
  Values signs(2560);
  for (int i = 0; i < 1280; i += 97) signs[i] = signs[2559 - i] = 1;
  const Tensor pool = tensor(int8({1295}), Values(1295, 50)), weights = tensor(matrix, signs);
  for (std::size_t offset = 0; offset < 16; ++offset) {
    Tensor x = *pool.view(row, offset), y(context(), int8({1, 2}));
    store(x, scattered(row));
    ASSERT_OK(configure<op::FullyConnected>(&x, &weights, nullptr, &y));
    EXPECT_EQ(run_into(y), convolve({1, 1, 1, 1280}, scattered(row), {2, 1, 1, 1280}, signs, {})) << offset;
  }
}

TEST_P(Pitfalls, NoReadingPastTheEnd) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<char*>(mmap(nullptr, 6 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(pages, MAP_FAILED);
  for (const int count : {1, 9}) {
    Tensor tensors[3];
    for (std::size_t i = 0; i < 3; ++i) {
      ASSERT_EQ(mprotect(pages + 2 * i * page, page, PROT_READ | PROT_WRITE), 0);
      tensors[i] = Tensor(context(), int8({count}));
      ASSERT_OK(tensors[i].import_memory(pages + (2 * i + 1) * page - count, count));
      store(tensors[i], Values(count, 20));
    }
    ASSERT_OK(configure<op::Add>(&tensors[0], &tensors[1], &tensors[2]));
    EXPECT_EQ(run_into(tensors[2]), Values(count, 40));
  }
  layer = {};
  EXPECT_EQ(munmap(pages, 6 * page), 0);
}

TEST_P(Pitfalls, SamePutsTheOddPixelLast) {
  const Tensor x = tensor(f32({1, 8, 16, 1}), Values(128, 1)), weights = tensor(f32({1, 3, 3, 1}), Values(9, 1));
  Tensor y(context());
  ASSERT_OK(configure<op::Convolution>(&x, &weights, nullptr, &y, Size2D{2, 2}, Padding2D::same()));
  EXPECT_EQ(run_into(y), Values({9, 9, 9, 9, 9, 9, 9, 6, 9, 9, 9, 9, 9, 9, 9, 6,  //
                                 9, 9, 9, 9, 9, 9, 9, 6, 6, 6, 6, 6, 6, 6, 6, 4}));
}

TEST_P(Pitfalls, HeightAndWidthAreNotSwapped) {
  const Shape image{1, 6, 3, 2};
  for (const Shape& filter : {Shape{2, 2, 1, 2}, Shape{2, 1, 2, 2}}) {
    const Tensor x = tensor(f32(image), counting(36)), weights = tensor(f32(filter), counting(8, 1));
    Tensor y(context());
    ASSERT_OK(configure<op::Convolution>(&x, &weights, nullptr, &y, Size2D{2, 1}));
    EXPECT_EQ(y.info().shape(), Shape({1, 3, 4 - filter[2], 2}));
    EXPECT_EQ(run_into(y), convolve(image, counting(36), filter, counting(8, 1), {2, 1}));
  }
}

TEST_P(Pitfalls, ConvolutionTakesNoFastPathWrongly) {
  for (const auto& [filter, stride] :
       {std::pair<Shape, Size2D>{{8, 1, 1, 16}, {2, 2}}, {{8, 3, 3, 3}, {}}, {{1, 1, 1, 16}, {}}}) {
    const TensorInfo image = int8({1, 5, 7, filter[3]});
    const Tensor x = tensor(image, scattered(image)),
                 weights = tensor(int8(filter).as_constant(), scattered(int8(filter)));
    Tensor y(context(), TensorInfo(DataType::QASYMM8_SIGNED, 1));
    ASSERT_OK(configure<op::Convolution>(&x, &weights, nullptr, &y, stride));
    EXPECT_EQ(run_into(y), saturated(convolve(image.shape(), load(x), filter, load(weights), stride)));
  }
}

TEST_P(Pitfalls, MaxPoolOfNegativesStaysNegative) {
  const Tensor x = tensor(int8({1, 1, 6, 1}), counting(6, -100));
  for (int width = 2; width <= 6; ++width) {
    Tensor y(context());
    ASSERT_OK(configure<op::Pooling>(&x, &y, op::Pooling::Kind::Max, Size2D{1, width}));
    EXPECT_EQ(run_into(y), counting(7 - width, width - 101));
  }
}

TEST_P(Pitfalls, DeconvolutionWritesEveryRow) {
  const TensorInfo image = int8({1, 4, 4, 8}), filter = int8({4, 4, 4, 8}).as_constant();
  const Tensor x = tensor(image, scattered(image)), weights = tensor(filter, scattered(filter));
  Tensor y = tensor(int8({1, 8, 8, 4}), Values(256, 111));
  ASSERT_OK(configure<op::Deconvolution>(&x, &weights, nullptr, &y, Size2D{2, 2}, Padding2D{1, 1, 1, 1}));
  EXPECT_EQ(run_into(y), saturated(deconvolve(image.shape(), load(x), filter.shape(), load(weights), 2, 1)));
}

TEST_P(Pitfalls, DeconvolutionHasAGeneralFallback) {
  const TensorInfo image = f32({1, 3, 3, 2}), filter = f32({2, 16, 16, 2});
  const Tensor x = tensor(image, scattered(image)), weights = tensor(filter, scattered(filter));
  Tensor y(context());
  ASSERT_OK(configure<op::Deconvolution>(&x, &weights, nullptr, &y, Size2D{8, 8}));
  EXPECT_EQ(run_into(y), deconvolve(image.shape(), load(x), filter.shape(), load(weights), 8, 0));
}

TEST_P(Pitfalls, DenseAndConvolutionRoundAlike) {
  const Tensor x = tensor(int8({1, 1, 4, 1}), {1, 2, -2, 10}), filter = tensor(int8({1, 1, 1, 1}), {1});
  const Tensor matrix = *filter.view(int8({1, 1}));
  Tensor dense(context(), int8({4, 1}, 4)), convolved(context(), int8({1, 1, 4, 1}, 4));
  ASSERT_OK(configure<op::FullyConnected>(&x, &matrix, nullptr, &dense));
  EXPECT_EQ(run_into(dense), Values({1, 1, -1, 3}));
  ASSERT_OK(configure<op::Convolution>(&x, &filter, nullptr, &convolved));
  EXPECT_EQ(run_into(convolved), Values({1, 1, -1, 3}));
}

TEST_P(Pitfalls, VectorBodyAndTailAgree) {
  const Tensor x = tensor(int8({37}), Values(37, -10)), alpha = tensor(int8({1}, 0.25F), {1});
  Tensor y(context(), int8({37}));
  ASSERT_OK(configure<op::PRelu>(&x, &alpha, &y));
  EXPECT_EQ(run_into(y), Values(37, -3));
}

TEST_P(Pitfalls, HalfSumsDoNotOverflow) {
  const Tensor x = tensor({{1, 112, 112, 32}, DataType::F16}, Values(112 * 112 * 32, 8));
  Tensor y(context());
  ASSERT_OK(configure<op::ReduceMean>(&x, &y, Dims{1, 2}));
  EXPECT_EQ(run_into(y), Values(32, 8));
}

TEST_P(Pitfalls, WeightsThatMayChangeAreNeverStale) {
  const Tensor a = tensor(f32({1, 2}), {1, 10});
  Tensor b = tensor(f32({2, 2}), {1, 2, 3, 4}), y(context());
  ASSERT_OK(configure<op::MatMul>(&a, &b, &y));
  EXPECT_EQ(run_into(y), Values({31, 42}));
  store(b, {5, 6, 7, 8});
  EXPECT_EQ(run_into(y), Values({75, 86}));
  ASSERT_OK(configure<op::FullyConnected>(&a, &b, nullptr, &y));
  EXPECT_EQ(run_into(y), Values({65, 87}));
  store(b, {1, 2, 3, 4});
  EXPECT_EQ(run_into(y), Values({21, 43}));
  ASSERT_OK(configure<op::GEMM>(&a, &b, nullptr, &y));
  EXPECT_EQ(run_into(y), Values({31, 42}));
  store(b, {5, 6, 7, 8});
  EXPECT_EQ(run_into(y), Values({75, 86}));
}

TEST_P(Pitfalls, AnOutputThatIsReadAgainIsNotOverwritten) {
  Graph graph;
  const Graph::Value a = graph.add(op::Add{}, {graph.input("x", f32({4})), graph.input("s", f32({1}))});
  graph.output("a", a);
  graph.output("sum", graph.add(op::Reduce{op::Reduce::Kind::Sum, {0}}, {a}));
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model()));
  store(network.input(0), {1, 2, 3, 4});
  store(network.input(1), {10});
  ASSERT_OK(network.run());
  EXPECT_EQ(load(network.output(0)), Values({11, 12, 13, 14}));
  EXPECT_EQ(load(network.output(1)), Values({50}));
}

// Networks.ResizeKeepsConvertedAndPackedWeights checks that nothing is packed again.
TEST_P(Pitfalls, ResizingLeavesMemoryFlat) {
  ModelBuilder builder;
  const int x = builder.input(f32({1, 256, 256, 1}));
  const int weights = builder.constant(f32({2, 3, 3, 1}), counting(18));
  const int y = builder.node(Opcode::Conv, {x, weights}, f32({1, 256, 256, 2}), Options::conv({}));
  Network network;
  ASSERT_OK(network.configure(context(), builder.model({y})));
  std::size_t arena = 0;
  std::size_t settled = 0;
  for (int round = 0; round < 1000; ++round) {
    ASSERT_OK(network.resize({{1, 90, 90, 1}}));
    ASSERT_OK(network.resize({{1, 256, 256, 1}}));
    if (round != 10) continue;
    ASSERT_OK(context().finish());
    settled = heap_bytes();
    arena = network.arena_bytes();
  }
  EXPECT_LT(heap_bytes(), settled + 16000);
  EXPECT_EQ(network.arena_bytes(), arena);
}

template <class Convolution>
void convolve_often(const Context& context, double value) {
  Tensor x(context, f32({1, 14, 14, 8})), weights(context, f32({8, 3, 3, 8})), y(context, f32({1, 12, 12, 8}));
  for (Tensor* tensor : {&x, &weights, &y}) {
    ASSERT_OK(tensor->allocate());
    store(*tensor, Values(tensor->info().element_count(), value));
  }
  for (int i = 0; i < 1000; ++i) {
    Convolution convolution;
    ASSERT_OK(convolution.configure(&x, &weights, nullptr, &y));
    ASSERT_OK(convolution.run());
  }
  EXPECT_EQ(load(y), Values(12 * 12 * 8, 72 * value * value));
}

TEST_P(Pitfalls, ThreadsShareAScheduler) {
  if (GetParam() == Backend::Reference) GTEST_SKIP() << "it has no scheduler";
  const auto work =
      GetParam() == Backend::OpenCL ? convolve_often<CLConvolutionLayer> : convolve_often<NEConvolutionLayer>;
  std::vector<std::thread> threads;
  for (int value = 1; value <= 4; ++value) threads.emplace_back(work, context(), value);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace trefoil::test
