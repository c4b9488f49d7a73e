// What holds for every function: the rhythm of configure and run, lifetimes, and refusals that name their cause.
#include <type_traits>

#include "support/backend_test.h"

namespace trefoil::test {
namespace {

static_assert(std::is_nothrow_move_assignable_v<NEPReluLayer> && !std::is_copy_constructible_v<NEPReluLayer>);

ON_EACH_BACKEND(Functions);

TEST_P(Functions, NeedMemoryOnlyByTheFirstRun) {
  Tensor x(context(), f32({1, 2})), weights(context(), f32({1, 2}).as_constant()), y(context());
  ASSERT_OK(configure<op::FullyConnected>(context(), &x, &weights, nullptr, &y));
  EXPECT_STREQ(layer.name(), "FullyConnected");
  EXPECT_STRNE(layer.kernel(), "");
  ASSERT_OK(x.allocate());
  store(x, {1, 10});
  EXPECT_REFUSED(layer.run(), "input 1 is not allocated");
  ASSERT_OK(weights.allocate());
  store(weights, {0, 0});
  EXPECT_REFUSED(layer.run(), "output 0 is not allocated");
  EXPECT_EQ(layer.run().code(), StatusCode::NotReady);
  store(weights, {2, 3});
  EXPECT_EQ(run_into(y), Values{32});
}

TEST_P(Functions, OutliveTheirTensorsBeingMoved) {
  Tensor x = tensor(f32({2}), {1, 2}), y(context());
  ASSERT_OK(configure<op::Add>(&x, &x, &y));
  Tensor moved_x = std::move(x), moved_y = std::move(y);
  store(moved_x, {3, 4});
  EXPECT_EQ(run_into(moved_y), Values({6, 8}));
}

TEST_P(Functions, StayAsTheyWereIfConfigureFails) {
  const Tensor x = tensor(f32({2}), {1, 2}), longer(context(), f32({3}));
  Tensor y(context()), untouched(context());
  const auto configure_twice = [&](auto function) {
    ASSERT_OK(function.configure(&x, &x, &y));
    EXPECT_REFUSED(function.configure(&x, &longer, &untouched), "b is [3]", "a is [2]");
    layer = std::move(function);
  };
  GetParam() == Backend::OpenCL ? configure_twice(CLArithmeticAddition()) : configure_twice(NEArithmeticAddition());
  EXPECT_FALSE(untouched.info().has_shape());
  EXPECT_EQ(run_into(y), Values({2, 4}));
}

TEST_P(Functions, WorkInPlaceEvenWhereKernelsCannot) {
  Tensor x = tensor(f32({2, 2}), {1, 2, 3, 4});
  ASSERT_OK(configure<op::Permute>(&x, nullptr, Dims{1, 0}));
  EXPECT_EQ(run_into(x), Values({1, 3, 2, 4}));
  ASSERT_OK(configure<op::MatMul>(&x, &x, &x));
  EXPECT_EQ(run_into(x), Values({7, 15, 10, 22}));
}

TEST_P(Functions, ReadInputsBeforeWritingAViewThatOverlapsThem) {
  const Tensor whole = tensor(f32({41}), counting(41)), x = *whole.view(f32({40}));
  Tensor shifted = *whole.view(f32({40}), 4);
  ASSERT_OK(configure<Activation>(&x, &shifted, Activation::relu()));
  EXPECT_EQ(run_into(shifted), counting(40));
}

TEST_P(Functions, SayHowToChangeAShapeInPlace) {
  Tensor x(context(), f32({2, 3}));
  EXPECT_REFUSED(configure<op::ExpandDims>(&x, &x, 0), "wrong shape", "pass a null output");
  EXPECT_REFUSED(configure<op::Reshape>(&x, &x, Shape{6}), "wrong shape", "pass a null output");
  EXPECT_OK(configure<op::Reshape>(&x, nullptr, Shape{6}));
}

TEST_P(Functions, RefuseToOverwriteAConstant) {
  Tensor x(context(), f32({2})), constant(context(), f32({2}).as_constant()), view = *constant.view(f32({2}));
  EXPECT_REFUSED(NEArithmeticAddition::validate(&constant.info(), &x.info(), nullptr), "input 0 is marked constant");
  EXPECT_REFUSED(configure<op::Add>(&constant, &x, nullptr), "in place", "input 0 is marked constant");
  EXPECT_REFUSED(configure<op::Add>(&x, &constant, &constant), "input 1 is marked constant");
  EXPECT_REFUSED(configure<op::Add>(&x, &constant, &view), "input 1 is marked constant");
  EXPECT_OK(configure<op::Add>(&x, &constant, nullptr));
}

TEST_P(Functions, NeverGuessAScale) {
  const Tensor x(context(), int8({2}));
  Tensor y(context());
  EXPECT_REFUSED(configure<op::Add>(&x, &x, &y), "needs its scale");
}

TEST_P(Functions, NameWhatIsWrongWithADescriptor) {
  const Tensor image(context(), f32({1, 4, 4, 3})), flat(context(), f32({4, 3})), bytes(context(), int8({3}));
  const Tensor weights(context(), f32({2, 3, 3, 3})), flags(context(), {{3}, DataType::Bool});
  Tensor y(context()), small(context(), f32({1, 1, 1, 2}));
  EXPECT_REFUSED(configure<op::PRelu>(&image, &bytes, &y), "alpha is QASYMM8_SIGNED", "expected F32");
  EXPECT_REFUSED(configure<op::PRelu>(&flags, &flags, &y), "input is Bool", "accepted: F32, F16");
  EXPECT_REFUSED(configure<op::PRelu>(&image, nullptr, &y), "alpha is null");
  EXPECT_REFUSED(configure<op::Convolution>(&flat, &weights, nullptr, &y), "input has shape [4, 3]", "rank 4");
  EXPECT_REFUSED(configure<op::Convolution>(&image, &weights, &flat, &y), "bias is [4, 3]", "expected [2]");
  EXPECT_REFUSED(configure<op::Convolution>(&image, &weights, nullptr, &small), "output is", "expected [1, 2, 2, 2]");
  EXPECT_REFUSED(configure<op::Convolution>(&image, &weights, nullptr, &y, Size2D{0, 1}), "stride is 0x1");
  EXPECT_REFUSED(configure<op::ReduceMean>(&image, &y, Dims{4}), "axis", "got 4", "-4 to 3");
  EXPECT_REFUSED(configure<op::Reshape>(&image, &y, Shape{5, -1}), "[1, 4, 4, 3]", "[5, -1]");
}

TEST_P(Functions, RefuseForeignTensors) {
  const Tensor x(context(), f32({1})), foreign(cpu_context(1), f32({1}));
  Tensor y(context()), homeless;
  EXPECT_REFUSED(configure<op::Add>(&x, &foreign, &y), "input 1 belongs to another context");
  EXPECT_REFUSED(configure<op::Add>(context(), &foreign, &x, &y), "input 0 belongs to another context");
  EXPECT_REFUSED(configure<op::Add>(&x, &x, &homeless), "output 0 belongs to no context");
}

TEST_P(Functions, RefuseTheOtherKindOfContext) {
  const Tensor x(context(), f32({1}));
  const Status status =
      GetParam() == Backend::OpenCL ? NESoftmaxLayer().configure(&x, nullptr) : CLSoftmaxLayer().configure(&x, nullptr);
  EXPECT_REFUSED(status, "wrong context", to_string(GetParam()));
}

// The exact results are 1/3, 7/3 and -5/3. With a normalised multiplier the first two would be rounded up.
TEST_P(Functions, RoundAQuantisedMeanAsTfliteDoes) {
  const Tensor x = tensor(int8({3, 3}), {1, 0, 0, 3, 4, 0, -5, 0, 0});
  Tensor y(context(), int8({3}));
  ASSERT_OK(configure<op::ReduceMean>(&x, &y, Dims{1}));
  EXPECT_EQ(run_into(y), Values({0, 2, -2}));
}

TEST(Function, RefusesToRunBeforeConfigure) {
  CLPReluLayer function;
  EXPECT_REFUSED(function.run(), "configure");
  EXPECT_EQ(function.run().code(), StatusCode::NotReady);
  EXPECT_STREQ(function.kernel(), "");
  EXPECT_FALSE(function.output().has_memory());
}

TEST(Function, KeepsItsContextAliveWhenMoved) {
  NEActivationLayer kept;
  {
    Tensor x(cpu_context(3), f32({100000}));
    ASSERT_OK(x.allocate());
    store(x, Values(100000, 9));
    NEActivationLayer original;
    ASSERT_OK(original.configure(&x, nullptr, Activation::relu6()));
    kept = std::move(original);
  }
  ASSERT_OK(kept.run());
  EXPECT_EQ(load(kept.output()), Values(100000, 6));
}

TEST(Function, FollowsAndChecksImportsAfterItHasRun) {
  float first[2] = {1, 2}, second[3] = {3, 4}, result[2] = {};
  const Context context = cpu_context(1);
  Tensor x(context, f32({2})), y(context, f32({2}));
  const Tensor view = *x.view(f32({2}));
  NEArithmeticAddition add;
  ASSERT_OK(add.configure(&view, &view, &y));
  ASSERT_OK(y.import_memory(result, 8));
  for (float* memory : {first, first, second, second}) {
    ASSERT_OK(x.import_memory(memory, 8));
    ++memory[0];
    ASSERT_OK(add.run());
    EXPECT_EQ(load(y), Values({2 * memory[0], 2 * memory[1]}));
  }
  ASSERT_OK(y.import_memory(second + 1, 8));
  EXPECT_REFUSED(add.run(), "shares memory");
  EXPECT_REFUSED(add.run(), "shares memory");
  ASSERT_OK(y.import_memory(first, 8));
  ASSERT_OK(add.run());
  EXPECT_EQ(first[1], 8);
}

TEST(Result, WithoutAValueIsNeverOk) {
  const Result<int> result{Status()};
  EXPECT_FALSE(result.ok());
  EXPECT_REFUSED(result.status(), "neither a value nor a failure");
}

TEST(Function, RefusesImportsThatOverlap) {
  float memory[3] = {};
  const Context context = cpu_context(1);
  Tensor x(context, f32({2})), y(context, f32({2}));
  NESoftmaxLayer softmax;
  ASSERT_OK(softmax.configure(&x, &y));
  ASSERT_OK(x.import_memory(memory, 8));
  ASSERT_OK(y.import_memory(memory + 1, 8));
  EXPECT_REFUSED(softmax.run(), "output 0 shares memory with input 0");
}

}  // namespace
}  // namespace trefoil::test
