#include "support/backend_test.h"

namespace trefoil::test {
namespace {

struct Parameters {
  float factor = 3;
  int frees = 0;
};

Status multiply(LambdaInputs inputs, LambdaOutputs outputs, void* parameters) {
  const auto* from = static_cast<const float*>(inputs[0].data);
  auto* to = static_cast<float*>(outputs[0].data);
  const std::size_t count = inputs[0].info->element_count();
  // Reversed, which goes wrong if the output is the input's own memory.
  for (std::size_t i = 0; i < count; ++i) to[i] = from[count - 1 - i] * static_cast<Parameters*>(parameters)->factor;
  return {};
}

Status flatten(Span<const TensorInfo* const> inputs, Span<TensorInfo> outputs, void* /*parameters*/) {
  outputs[0] = f32({static_cast<std::int32_t>(inputs[0]->element_count())});
  return {};
}

void count_free(void* parameters) { ++static_cast<Parameters*>(parameters)->frees; }

ON_EACH_BACKEND(Lambda);

TEST_P(Lambda, TakesCallbacksAsArgumentsOrInAStruct) {
  Parameters parameters;
  const Tensor x = tensor(f32({2, 2}), {1, 2, 3, 4});
  Tensor y(context()), z(context());
  ASSERT_OK(configure<op::Lambda>(&x, &y, multiply, flatten, nullptr, &parameters));
  EXPECT_EQ(y.info(), f32({4}));
  EXPECT_EQ(run_into(y), Values({12, 9, 6, 3}));

  op::Lambda config;
  config.run = multiply;
  config.parameters = &parameters;
  ASSERT_OK(configure<op::Lambda>(&x, &z, config));
  parameters.factor = -1;
  EXPECT_EQ(z.info(), x.info());
  EXPECT_EQ(run_into(z), Values({-4, -3, -2, -1}));
}

TEST_P(Lambda, WithoutCallbacksCopiesAnyType) {
  for (const TensorInfo& info : {f32({2}), int8({2}, 0.5F, 3), TensorInfo({2}, DataType::QASYMM8, {2, 7}),
                                 TensorInfo({2}, DataType::QSYMM16, 0.25F), TensorInfo({2}, DataType::S64)}) {
    const Tensor x = tensor(info, {5, 6});
    Tensor y(context());
    ASSERT_OK(configure<op::Lambda>(&x, &y));
    EXPECT_EQ(y.info(), info);
    EXPECT_EQ(run_into(y), Values({5, 6}));
  }
}

TEST_P(Lambda, RefusesToCopyIntoAnotherSize) {
  const Tensor x(context(), int8({2, 2}));
  Tensor y(context());
  EXPECT_REFUSED(configure<op::Lambda>(&x, &y, nullptr, flatten), "sizes must match", "4 bytes", "16");
  EXPECT_FALSE(y.info().has_shape());
}

TEST_P(Lambda, TakesSeveralInputsAndOutputs) {
  const auto sum_and_difference = [](LambdaInputs inputs, LambdaOutputs outputs, void*) {
    const float a = *static_cast<const float*>(inputs[0].data);
    const float b = *static_cast<const float*>(inputs[1].data);
    *static_cast<float*>(outputs[0].data) = a + b;
    *static_cast<float*>(outputs[1].data) = a - b;
    return Status();
  };
  const Tensor a = tensor(f32({1}), {5}), b = tensor(f32({1}), {3});
  Tensor sum(context()), difference(context());
  ASSERT_OK(configure<op::Lambda>(std::vector{&a, &b}, std::vector{&sum, &difference}, sum_and_difference));
  ASSERT_OK(difference.allocate());
  EXPECT_EQ(run_into(sum), Values{8});
  EXPECT_EQ(load(difference), Values{2});
  EXPECT_REFUSED(configure<op::Lambda>(std::vector(17, &a), &sum, sum_and_difference), "17 inputs", "1 to 16");
}

TEST_P(Lambda, WithoutRunDescribesEachOutputLikeItsInput) {
  const Tensor a = tensor(f32({1}), {5}), b = tensor(int8({2, 2}, 0.5F), {1, 2, 3, 4});
  Tensor y(context()), z(context());
  ASSERT_OK(configure<op::Lambda>(std::vector{&a, &b}, std::vector{&y, &z}));
  EXPECT_EQ(z.info(), b.info());
  ASSERT_OK(y.allocate());
  EXPECT_EQ(run_into(z), Values({1, 2, 3, 4}));
}

TEST_P(Lambda, RefusesOutputsThatOverlap) {
  const Tensor a = tensor(f32({2}), {1, 2}), b = tensor(f32({2}), {3, 4});
  Tensor y(context()), whole(context(), f32({5}));
  const auto copy_into = [&](Tensor* first, Tensor* second) {
    return configure<op::Lambda>(std::vector{&a, &b}, std::vector{first, second});
  };
  EXPECT_REFUSED(copy_into(&y, &y), "output 1 shares memory with output 0");
  EXPECT_FALSE(y.info().has_shape());
  Tensor head = *whole.view(f32({2})), shifted = *whole.view(f32({2}), 4);
  EXPECT_REFUSED(copy_into(&head, &shifted), "output 1 shares memory with output 0");

  const TensorInfo alternate = f32({2}).with_strides({2});
  Tensor even = *whole.view(alternate), odd = *whole.view(alternate, 4), later_even = *whole.view(alternate, 8);
  EXPECT_REFUSED(copy_into(&even, &later_even), "output 1 shares memory with output 0");
  ASSERT_OK(copy_into(&even, &odd));
  ASSERT_OK(whole.allocate());
  store(whole, Values(5, 0));
  EXPECT_EQ(run_into(whole), Values({1, 3, 2, 4, 0}));
}

TEST(LambdaOperator, RefusesOneTensorAsTwoOutputs) {
  const Context context = cpu_context(1);
  TensorInfo from = f32({2}), to = f32({2});
  Tensor x(context, from), y(context, to);
  ASSERT_OK(x.allocate());
  ASSERT_OK(y.allocate());
  experimental::NELambda copy;
  ASSERT_OK(copy.configure(context, {&from, &from}, {&to, &to}));
  EXPECT_REFUSED(copy.run({&x, &x}, {&y, &y}), "output 1 shares memory with output 0");
}

TEST_P(Lambda, InPlaceStillSeesItsWholeInput) {
  Parameters parameters;
  Tensor x = tensor(f32({3}), {1, 2, 3});
  ASSERT_OK(configure<op::Lambda>(&x, nullptr, multiply, nullptr, nullptr, &parameters));
  EXPECT_EQ(run_into(x), Values({9, 6, 3}));
}

TEST_P(Lambda, PassesOnTheFailuresOfItsCallbacks) {
  const auto fail = [](auto, auto, void*) { return Status(StatusCode::Unsupported, "not today"); };
  Tensor x = tensor(f32({1}), {1}), y = tensor(f32({1}), {0});
  EXPECT_REFUSED(configure<op::Lambda>(&x, &y, nullptr, fail), "not today");
  ASSERT_OK(configure<op::Lambda>(&x, &y, fail));
  EXPECT_REFUSED(layer.run(), "not today");
  EXPECT_EQ(layer.run().code(), StatusCode::Unsupported);
}

TEST(LambdaParameters, AreFreedOnceWhenTheFunctionLetsGo) {
  Parameters first, second;
  Tensor x(cpu_context(1), f32({2}));
  ASSERT_OK(NELambda::validate(&x.info(), nullptr, multiply, flatten, count_free, &first));
  {
    NELambda original;
    ASSERT_OK(original.configure(&x, nullptr, multiply, flatten, count_free, &first));
    NELambda moved = std::move(original);
    EXPECT_EQ(first.frees, 0);
    ASSERT_OK(moved.configure(&x, nullptr, multiply, flatten, count_free, &second));
    EXPECT_EQ(first.frees, 1);
    EXPECT_EQ(second.frees, 0);
  }
  EXPECT_EQ(first.frees, 1);
  EXPECT_EQ(second.frees, 1);
}

TEST(LambdaParameters, AreFreedOnceByTheLastCopyOfAnOperator) {
  Parameters parameters;
  const TensorInfo info = f32({2});
  experimental::NELambda original;
  ASSERT_OK(original.configure(cpu_context(1), &info, nullptr, multiply, nullptr, count_free, &parameters));
  experimental::NELambda copy = original;
  original = {};
  EXPECT_EQ(parameters.frees, 0);
  copy = {};
  EXPECT_EQ(parameters.frees, 1);
}

TEST(LambdaParameters, AreFreedAtOnceIfConfigureFails) {
  Parameters parameters;
  const op::Lambda config{multiply, nullptr, count_free, &parameters};
  const Tensor shapeless(cpu_context(1)), on_cpu(cpu_context(1), f32({1}));
  EXPECT_REFUSED(NELambda().configure(&shapeless, nullptr, config), "shape");
  EXPECT_EQ(parameters.frees, 1);
  EXPECT_REFUSED(CLLambda().configure(&on_cpu, nullptr, config), "wrong context");
  EXPECT_EQ(parameters.frees, 2);
}

}  // namespace
}  // namespace trefoil::test
