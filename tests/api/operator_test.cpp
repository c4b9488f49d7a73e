// The operator level: workspaces, and sharing between threads.
#include <atomic>
#include <thread>

#include "support/backend_test.h"

namespace trefoil::test {
namespace {

constexpr std::int32_t kSide = 12;
constexpr std::int32_t kChannels = 8;
constexpr std::size_t kImageElements = kSide * kSide * kChannels;

// A convolution of ones, whose every output is 6 * kChannels times a uniform input.
class Operators : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    convolution = configured(weights_info);
    weights = tensor(weights_info, Values(weights_info.element_count(), 1));
  }

  detail::OperatorBase configured(const TensorInfo& filter) {
    const auto configure_as = [&](auto op) -> detail::OperatorBase {
      EXPECT_OK(op.configure(context(), &image, &filter, nullptr, &result));
      return op;
    };
    return GetParam() == Backend::OpenCL ? configure_as(experimental::CLConvolutionLayer())
                                         : configure_as(experimental::NEConvolutionLayer());
  }

  Tensor bytes(std::size_t count) const {
    return tensor({{static_cast<std::int32_t>(count)}, DataType::U8}, Values(count, 255));
  }
  Tensor uniform_image(double value) const { return tensor(image, Values(kImageElements, value)); }
  Tensor blank_result() const { return tensor(result, expected(0)); }
  Values expected(double value) const { return Values(result.element_count(), 6 * kChannels * value); }

  const TensorInfo image = f32({1, kSide, kSide, kChannels});
  // Strided and constant, so that every backend has to keep a packed copy.
  const TensorInfo weights_info = f32({4, 2, 3, kChannels}).with_strides({100, 24, 8, 1}).as_constant();
  TensorInfo result;
  detail::OperatorBase convolution;
  Tensor weights;
};

INSTANTIATE_TEST_SUITE_P(, Operators, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(Operators, NeedPackedWeightsOnlyInPrepare) {
  EXPECT_EQ(result, f32({1, kSide - 1, kSide - 2, 4}));
  Tensor temporary = bytes(convolution.workspace().temporary), persistent = bytes(convolution.workspace().persistent);
  Tensor x = uniform_image(2), y = blank_result();
  ASSERT_OK(convolution.prepare({nullptr, &weights}, {nullptr, &persistent}));
  weights = Tensor();
  ASSERT_OK(convolution.run({&x}, {&y}, {&temporary, &persistent}));
  EXPECT_EQ(load(y), expected(2));
}

TEST_P(Operators, TakeAWorkspaceAtAnyAddress) {
  const experimental::WorkspaceSize size = convolution.workspace();
  const Tensor pool = bytes(1 + size.temporary + size.persistent);
  Tensor temporary = *pool.view(bytes(size.temporary).info(), 1);
  Tensor persistent = *pool.view(bytes(size.persistent).info(), 1 + size.temporary);
  Tensor x = uniform_image(3), y = blank_result();
  ASSERT_OK(convolution.prepare({&x, &weights}, {&temporary, &persistent}));
  ASSERT_OK(convolution.run({&x, &weights, nullptr}, {&y}, {&temporary, &persistent}));
  EXPECT_EQ(load(y), expected(3));
}

TEST_P(Operators, TakeAnyTensorOverAPreparedWorkspace) {
  const experimental::WorkspaceSize size = convolution.workspace();
  const Tensor pool = bytes(size.persistent + 64);
  const TensorInfo info = bytes(size.persistent).info();
  Tensor temporary = bytes(size.temporary), first = *pool.view(info), x = uniform_image(2), y = blank_result();
  ASSERT_OK(convolution.prepare({&x, &weights}, {nullptr, &first}));
  first = Tensor();

  Tensor again = *pool.view(info), shifted = *pool.view(info, 64), imported(context(), info);
  ASSERT_OK(pool.buffer() != nullptr ? imported.import_buffer(pool.buffer())
                                     : imported.import_memory(again.map()->get(), size.persistent));
  for (Tensor* persistent : {&again, &imported}) {
    store(y, expected(0));
    ASSERT_OK(convolution.run({&x}, {&y}, {&temporary, persistent}));
    EXPECT_EQ(load(y), expected(2));
  }
  EXPECT_REFUSED(convolution.run({&x}, {&y}, {&temporary, &shifted}), "not prepared");

  const detail::OperatorBase other = configured(weights_info);
  ASSERT_OK(other.prepare({&x, &weights}, {nullptr, &shifted}));
  EXPECT_REFUSED(convolution.run({&x}, {&y}, {&temporary, &again}), "not prepared");
}

TEST_P(Operators, DoNotTakeNewMemoryForAPreparedWorkspace) {
  const experimental::WorkspaceSize size = convolution.workspace();
  Tensor temporary = bytes(size.temporary), x = uniform_image(1), y = blank_result();
  // Allocators tend to give the same address again.
  for (int round = 0; round < 8; ++round) {
    Tensor persistent = bytes(size.persistent);
    EXPECT_REFUSED(convolution.run({&x}, {&y}, {&temporary, &persistent}), "not prepared");
    ASSERT_OK(convolution.prepare({&x, &weights}, {nullptr, &persistent}));
  }
}

TEST_P(Operators, DoNotTakeOtherContentsAtTheAddressOfAPreparedWorkspace) {
  const experimental::WorkspaceSize size = convolution.workspace();
  Tensor temporary = bytes(size.temporary), memory = bytes(size.persistent), x = uniform_image(1), y = blank_result();
  if (memory.buffer() != nullptr) GTEST_SKIP() << "only the host's memory can be read without waiting";
  ASSERT_OK(convolution.prepare({&x, &weights}, {nullptr, &memory}));
  // As if the app had freed the memory, and its allocator had handed it out again.
  const Mapping reused = *memory.map();
  std::fill_n(static_cast<unsigned char*>(reused.get()), size.persistent, 0xAB);
  Tensor imported(context(), memory.info());
  ASSERT_OK(imported.import_memory(reused.get(), size.persistent));
  EXPECT_REFUSED(convolution.run({&x}, {&y}, {&temporary, &imported}), "not prepared");
}

TEST(Operator, NamesTheOrderOfAxesWhenShapesAreInComputeLibrarys) {
  const auto expect_advice = [](const Status& status, const char* wanted) {
    EXPECT_REFUSED(status, "order of axes", "Compute Library", "[batch, height, width, channels]", wanted);
  };
  const TensorInfo image = f32({16, 56, 56, 1}), lone_image = f32({16, 56, 56}), filters = f32({16, 3, 3, 32}),
                   planes = f32({16, 3, 3}), bias = f32({32}), rows = f32({64, 3}), matrix = f32({64, 32}), open;
  expect_advice(NEConvolutionLayer::validate(&image, &filters, &bias, &open), "[1, 56, 56, 16]");
  expect_advice(NEConvolutionLayer::validate(&lone_image, &filters, nullptr, &open), "[1, 56, 56, 16]");
  expect_advice(CLDeconvolutionLayer::validate(&image, &filters, &bias, &open), "[1, 56, 56, 16]");
  expect_advice(NEDepthwiseConvolutionLayer::validate(&image, &planes, nullptr, &open), "[1, 56, 56, 16]");
  expect_advice(NEFullyConnectedLayer::validate(&rows, &matrix, &bias, &open), "[3, 64]");
  expect_advice(NEScale::validate(&lone_image, &open, Size2D{28, 28}), "[1, 56, 56, 16]");

  Graph graph;
  graph.output("y", graph.add(op::Convolution{}, {graph.input("x", image), graph.input("w", filters)}));
  expect_advice(graph.model().status(), "[1, 56, 56, 16]");

  // Channels first is another mistake, which reversing would not mend.
  const TensorInfo planar = f32({1, 16, 56, 56}), planar_filters = f32({32, 16, 3, 3});
  const Status refusal = NEConvolutionLayer::validate(&planar, &planar_filters, &bias, &open);
  EXPECT_REFUSED(refusal, "order of axes is [batch, height, width, in]");
  EXPECT_EQ(std::string(refusal.message()).find("Compute Library"), std::string::npos);
}

TEST_P(Operators, RefuseABadWorkspace) {
  const experimental::WorkspaceSize size = convolution.workspace();
  Tensor temporary = bytes(size.temporary), persistent = bytes(size.persistent), small = bytes(size.persistent - 1);
  Tensor x = uniform_image(1), y = blank_result();
  const std::string needed = std::to_string(size.persistent);
  EXPECT_REFUSED(convolution.prepare({&x, &weights}, {nullptr, &small}), "persistent", needed.c_str());
  EXPECT_REFUSED(convolution.run({&x, &weights}, {&y}), "workspace is too small");
  EXPECT_REFUSED(convolution.run({&x, &weights}, {&y}, {&temporary, &persistent}), "prepare");
  ASSERT_OK(configured(weights_info).prepare({&x, &weights}, {nullptr, &persistent}));
  EXPECT_REFUSED(convolution.run({&x, &weights}, {&y}, {&temporary, &persistent}), "prepare");
}

TEST_P(Operators, RefuseTensorsThatDifferFromTheirDescriptors) {
  Tensor temporary = bytes(convolution.workspace().temporary), persistent = bytes(convolution.workspace().persistent);
  const experimental::Workspace workspace{&temporary, &persistent};
  Tensor x = uniform_image(1), y = blank_result(), bare(context(), result), foreign(cpu_context(1), image);
  EXPECT_REFUSED(convolution.prepare({&x}, workspace), "input 1 is null");
  ASSERT_OK(convolution.prepare({&x, &weights}, workspace));
  EXPECT_REFUSED(convolution.run({&y}, {&y}, workspace), "input 0 is F32 [1, 11, 10, 4]", "F32 [1, 12, 12, 8]");
  EXPECT_REFUSED(convolution.run({&foreign}, {&y}, workspace), "another context");
  EXPECT_REFUSED(convolution.run({&x}, {&bare}, workspace), "output 0 is not allocated");
  EXPECT_REFUSED(convolution.run({&x}, {}, workspace), "output 0 is null");
  EXPECT_REFUSED(convolution.run({&x, &weights, &x}, {&y}, workspace), "input 2 was null at configure");
  EXPECT_REFUSED(convolution.run({&x}, {&y, &y}, workspace), "too many tensors");
}

TEST_P(Operators, RunOnManyThreadsAtOnce) {
  Tensor persistent = bytes(convolution.workspace().persistent);
  ASSERT_OK(convolution.prepare({nullptr, &weights}, {nullptr, &persistent}));
  const auto work = [&](int first_value) {
    Tensor temporary = bytes(convolution.workspace().temporary), y = blank_result();
    for (int value = first_value; value < first_value + 10; ++value) {
      const Tensor x = uniform_image(value);
      ASSERT_OK(convolution.run({&x}, {&y}, {&temporary, &persistent}));
      ASSERT_EQ(load(y), expected(value));
    }
  };
  std::thread threads[] = {std::thread(work, 0), std::thread(work, 100), std::thread(work, 200),
                           std::thread(work, 300)};
  for (std::thread& thread : threads) thread.join();
}

TEST(Operator, RefusesOneTensorForBothWorkspaces) {
  const Context context = cpu_context(1);
  const TensorInfo half({2, 2}, DataType::F16), constant = half.as_constant();
  TensorInfo result;
  experimental::NEFullyConnectedLayer dense;
  ASSERT_OK(dense.configure(context, &half, &constant, nullptr, &result));
  Tensor x(context, half), weights(context, constant), y(context, result), both(context, f32({100000}));
  for (Tensor* tensor : {&x, &weights, &y, &both}) ASSERT_OK(tensor->allocate());
  ASSERT_OK(dense.prepare({&x, &weights}, {&both, &both}));
  EXPECT_REFUSED(dense.run({&x, &weights}, {&y}, {&both, &both}), "temporary workspace shares memory");
}

TEST(Operator, WorksInPlaceOnWhicheverTensorItIsGiven) {
  const Context context = cpu_context(1);
  const TensorInfo info = f32({2});
  experimental::NEPixelWiseMultiplication square;
  ASSERT_OK(square.configure(context, &info, &info, nullptr));
  Tensor x(context, info);
  ASSERT_OK(x.allocate());
  store(x, {2, 3});
  ASSERT_OK(square.run({&x, &x}, {}));
  ASSERT_OK(square.run({&x, &x}, {&x}));
  EXPECT_EQ(load(x), Values({16, 81}));
}

TEST(Operator, RefusesToRunBeforeConfigure) {
  const experimental::CLPReluLayer op;
  EXPECT_REFUSED(op.run({}, {}), "configure");
  EXPECT_REFUSED(op.prepare({}, {}), "configure");
  EXPECT_EQ(op.workspace().temporary, 0U);
}

// Uses a thread for each worker, and hands out the items last to first.
class AppScheduler final : public Scheduler {
 public:
  explicit AppScheduler(int workers) : workers_(workers) {}

  int workers() const override { return workers_; }
  void run(std::size_t items, Task task, const void* closure) override {
    items_run += items;
    std::atomic<std::int64_t> left(static_cast<std::int64_t>(items));
    std::vector<std::thread> threads(workers_);
    for (int worker = 0; worker < workers_; ++worker) {
      threads[worker] = std::thread([&, worker] {
        for (std::int64_t item = 0; (item = --left) >= 0;) task(closure, item, worker);
      });
    }
    for (std::thread& thread : threads) thread.join();
  }

  std::size_t items_run = 0;

 private:
  int workers_;
};

TEST(Contexts, UseTheAppsOwnScheduler) {
  const auto scheduler = std::make_shared<AppScheduler>(5);
  const Context context = *Context::create(Backend::Cpu, {0, scheduler});
  Tensor x(context, f32({1, 35, 35, 8})), weights(context, f32({16, 4, 4, 8})), y(context);
  NEConvolutionLayer convolution;
  ASSERT_OK(convolution.configure(&x, &weights, nullptr, &y));
  for (Tensor* tensor : {&x, &weights, &y}) {
    ASSERT_OK(tensor->allocate());
    store(*tensor, Values(tensor->info().element_count(), 2));
  }
  ASSERT_OK(convolution.run());
  EXPECT_EQ(load(y), Values(32 * 32 * 16, 16 * 8 * 4));
  EXPECT_GE(scheduler->items_run, 5U);
}

TEST(Contexts, RefuseBadOptions) {
  EXPECT_REFUSED(Context::create_cpu({-1, nullptr}).status(), "thread", "-1");
  EXPECT_REFUSED(Context::create_cpu({0, std::make_shared<AppScheduler>(0)}).status(), "at least one worker");
}

}  // namespace
}  // namespace trefoil::test
