// What the OpenCL backend promises beyond agreeing with the reference.
#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <thread>

#include "kernels/draws.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "kernels/with_opencl.h"
#include "opencl/opencl_device.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

struct InPlace final : Arguments {
  explicit InPlace(Address address) : address(address) {}
  Address input(std::size_t /*index*/) const override { return address; }
  Address output(std::size_t /*index*/) const override { return address; }

  Address address;
};

Operand filled(const Shape& shape, double value) {
  Operand operand(TensorInfo(shape, DataType::F32));
  for (std::size_t i = 0; i < operand.size(); ++i) operand.set(i, value);
  return operand;
}

class OpenCL : public testing::Test {
 protected:
  void SetUp() override { open_opencl_or_skip(device_); }

  Device& device() { return *device_; }

  template <class Plan>
  Result<KernelPointer> make(const Plan& plan) {
    return make_cheapest(opencl::kernel_table<Plan>(*device_), plan);
  }

  template <class Plan>
  Result<Operand> run(const Case<Plan>& subject) {
    TREFOIL_LET(kernel, make(subject.plan));
    return execute(*device_, *kernel, subject.layer, Placement::AtEnd);
  }

  /// x + x on so many floats.
  Result<KernelPointer> make_doubling(std::int32_t count) {
    const TensorInfo info({count}, DataType::F32);
    return make(ops::lower(op::Add{}, {&info, &info}, info));
  }

 private:
  std::shared_ptr<Device> device_;
};

TEST_F(OpenCL, EmptyAllocationsAreDistinct) {
  const Result<Memory> first = device().allocate(0);
  const Result<Memory> second = device().allocate(0);
  ASSERT_OK(first.status());
  ASSERT_OK(second.status());
  EXPECT_NE(first->base, nullptr);
  EXPECT_NE(first->base, second->base);
  EXPECT_EQ(first->bytes, 0U);
}

TEST_F(OpenCL, TooMuchIsOutOfMemory) {
  EXPECT_EQ(device().allocate(std::numeric_limits<std::size_t>::max()).status().code(), StatusCode::OutOfMemory);
}

TEST_F(OpenCL, DriverErrorsHaveNames) {
  const Result<Memory> memory = device().allocate(4);
  ASSERT_OK(memory.status());
  std::array<char, 8> too_much{};
  const Status status = device().read(memory->address(), too_much.data(), too_much.size());
  EXPECT_REFUSED(status, "clEnqueueReadBuffer", "CL_INVALID_VALUE");
  EXPECT_EQ(status.code(), StatusCode::DeviceError);
}

TEST_F(OpenCL, ImportsOnlyBuffersOfItsOwnContext) {
  const Result<std::shared_ptr<Device>> other = opencl::open_device();
  ASSERT_OK(other.status());
  const int value = 42;
  Result<Memory> original = device().constant(&value, sizeof value);
  ASSERT_OK(original.status());
  auto* buffer = static_cast<_cl_mem*>(original->base.get());
  EXPECT_REFUSED((*other)->import_buffer(buffer).status(), "another OpenCL context");
  EXPECT_REFUSED(device().import_buffer(nullptr).status(), "null");

  const Result<Memory> imported = device().import_buffer(buffer);
  ASSERT_OK(imported.status());
  original->base.reset();
  int read = 0;
  ASSERT_EQ(imported->bytes, sizeof read);
  ASSERT_OK(device().read(imported->address(), &read, sizeof read));
  EXPECT_EQ(read, value);
}

TEST_F(OpenCL, RunsOnHostMemoryThatIsAlignedOnlyToItsElement) {
  alignas(kAlignment) std::array<float, 7> values{-1, 1, 2, 3, 4, 5, -1};
  const Result<Memory> memory = device().import_memory(&values[1], 5 * sizeof(float));
  const Result<KernelPointer> kernel = make_doubling(5);
  ASSERT_OK(memory.status());
  ASSERT_OK(kernel.status());
  ASSERT_OK((*kernel)->run(InPlace(memory->address())));
  const Result<void*> mapped = device().map(memory->address(), memory->bytes, false);
  ASSERT_OK(mapped.status());
  EXPECT_EQ(values, (std::array<float, 7>{-1, 2, 4, 6, 8, 10, -1}));
  EXPECT_OK(device().unmap(memory->address(), *mapped));
}

TEST_F(OpenCL, LayersOfAllShapesShareOneProgram) {
  EXPECT_EQ(device().kernels_compiled(), 0);
  for (const std::int32_t count : {1, 7, 4096}) EXPECT_OK(make_doubling(count).status());
  EXPECT_EQ(device().kernels_compiled(), 1);
}

TEST_F(OpenCL, ThreadsShareAKernel) {
  constexpr int kRuns = 100;
  const Result<KernelPointer> kernel = make_doubling(1);
  ASSERT_OK(kernel.status());
  const auto double_repeatedly = [&](float value) {
    const Result<Memory> memory = device().allocate(sizeof value);
    ASSERT_OK(memory.status());
    ASSERT_OK(device().write(memory->address(), &value, sizeof value));
    for (int run = 0; run < kRuns; ++run) ASSERT_OK((*kernel)->run(InPlace(memory->address())));
    float result = 0;
    ASSERT_OK(device().read(memory->address(), &result, sizeof result));
    EXPECT_EQ(result, std::ldexp(value, kRuns));
  };
  std::thread other(double_repeatedly, 3.0F);
  double_repeatedly(5);
  other.join();
}

// One float added up in order would be off by nearly 1% here.
TEST_F(OpenCL, LongMeansStayAccurate) {
  Cases<MeanPlan> cases;
  add_case(op::ReduceMean{{0}}, {"mean", {filled({1'000'000}, 0.1)}, {}}, cases);
  const Result<Operand> mean = run(cases.at(0));
  ASSERT_OK(mean.status());
  EXPECT_FLOAT_EQ(static_cast<float>(mean->get(0)), 0.1F);
}

// Appends a post-operation with its operand, and gives what the reference makes of it.
template <class Op>
Operand add_step(Random& random, const Operand& so_far, const Operand& operand, FusedPlan& plan, Layer& layer) {
  const TensorInfo output = draw_output(random, so_far.info.data_type(), 40 * so_far.info.quantization().scale());
  Cases<BinaryPlan> cases;
  add_case(Op{}, {"step", {so_far, operand}, output}, cases);
  plan.post_ops.push_back(
      {cases.at(0).plan, static_cast<std::uint8_t>(layer.inputs.size()), plan.convolution.output_channels()});
  layer.inputs.push_back(operand);
  return expect(cases.at(0))->values;
}

TEST_F(OpenCL, IntegerPostOpsRoundAsSeparateLayersDo) {
  Random random(1);
  Cases<ConvolutionPlan> cases;
  for (const DataType type : {DataType::QASYMM8, DataType::QASYMM8_SIGNED, DataType::QSYMM16}) {
    for (int layer = 0; layer < 30; ++layer) draw(random, type, cases);
  }
  for (Case<ConvolutionPlan>& subject : cases) {
    if (subject.plan.keeps_sums) continue;  // Nothing is fused into those.
    Operand expected = expect(subject)->values;
    const TensorInfo info = expected.info;
    FusedPlan fused{subject.plan};
    const int steps = random.between(1, 3);
    if ((steps & 1) != 0) {
      const Operand addend = draw_operand(random, info.shape(), info.data_type());
      expected = add_step<op::Add>(random, expected, addend, fused, subject.layer);
    }
    if ((steps & 2) != 0) {
      const Operand slopes = draw_operand(random, {subject.plan.output_channels()}, info.data_type());
      expected = add_step<op::PRelu>(random, expected, slopes, fused, subject.layer);
    }
    // The general kernels, which need few programs.
    const char* name =
        subject.plan.weight_strides.output == 1 && subject.plan.groups > 1 ? "cl_depthwise_4x4" : "cl_gemm_1x4";
    const Result<KernelPointer> kernel = opencl::make_choice(device(), fused, {name, {4, 4}});
    ASSERT_OK(kernel.status());
    const Result<Operand> output = execute(device(), **kernel, subject.layer, Placement::AtEnd);
    ASSERT_OK(output.status());
    EXPECT_OK(Expectation{expected}.check(*output)) << join({subject.layer.description, ", ", info, ", steps ", steps});
  }
}

TEST_F(OpenCL, ATransposedConvolutionTakesAnyStride) {
  Cases<ConvolutionPlan> cases;
  op::Deconvolution op;
  op.stride = {1, 1 << 28};
  add_case(op, {"deconvolution", {filled({1, 10, 1, 4}, 1), filled({4, 1, 2, 4}, 2), {}}, {}}, cases);
  const Result<Operand> output = run(cases.at(0));
  ASSERT_OK(output.status());
  EXPECT_EQ(output->bytes, filled({1, 10, 2, 4}, 8).bytes);
}

TEST_F(OpenCL, WeightsBeyondAnImagesReachAreReadFromTheirBuffer) {
  Cases<ConvolutionPlan> cases;
  Operand weights = filled({8, 8}, 2);
  weights.info = weights.info.as_constant();
  add_case(op::FullyConnected{}, {"dense", {filled({4, 8}, 3), weights, {}}, {}}, cases);
  opencl::Connection connection = *opencl::connect(nullptr);
  if (connection.capabilities.image_texels == 0) GTEST_SKIP() << "the device has no images";
  connection.capabilities.image_texels = weights.bytes.size() / 16;
  opencl::OpenCLDevice narrow(std::move(connection), {}, {});
  const Result<KernelPointer> kernel = opencl::make_choice(narrow, {cases.at(0).plan}, {"cl_gemm_4x4_image", {1, 1}});
  ASSERT_OK(kernel.status());
  for (const Placement placement : {Placement::AtStart, Placement::AtEnd}) {
    const Result<Operand> output = execute(narrow, **kernel, cases.at(0).layer, placement);
    ASSERT_OK(output.status());
    EXPECT_EQ(output->bytes, filled({4, 8}, 48).bytes);
    EXPECT_EQ(narrow.kernels_compiled(), placement == Placement::AtStart ? 2 : 3);
  }
}

TEST_F(OpenCL, QuantisesLikeTheHostAtAnyScale) {
  Random random(1);
  for (int exponent = -149; exponent < 127; exponent += 5) {
    const float scale = std::ldexp(random.real(1, 2), exponent);
    Operand input(TensorInfo({2000}, DataType::F32));
    for (std::size_t i = 0; i < input.size(); ++i) {
      const double tie = random.between(-1, 1 << random.between(0, 15)) + 0.5;
      const double value = tie * scale * (1 + random.between(-2, 2) * 0x1p-24);
      input.set(i, std::fmin(value, std::numeric_limits<float>::max()));
    }
    Cases<MapPlan> cases;
    add_case(op::Quantize{/*ties_to_even=*/exponent % 2 == 0},
             {"quantise", {input}, TensorInfo(DataType::QSYMM16, scale)}, cases);
    const Result<Expectation> expectation = expect(cases.at(0));
    const Result<Operand> output = run(cases.at(0));
    ASSERT_OK(expectation.status());
    ASSERT_OK(output.status());
    ASSERT_OK(expectation->check(*output)) << "at scale " << scale;
  }
}

}  // namespace
}  // namespace trefoil::test
