// What a network that changes shape asks of kernels: packed weights that last, and operands with room to grow.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "backend/host_device.h"
#include "cpu/cpu.h"
#include "kernels/draws.h"
#include "kernels/execute.h"
#include "kernels/with_opencl.h"
#include "runtime/staging.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

Bytes packed_by(const Kernel& kernel, Layer layer) {
  const Memory memory = *HostDevice::allocate_host(kernel.workspace().persistent);
  std::byte* packed = memory.address().as();
  std::fill_n(packed, memory.bytes, std::byte{0});
  FixedArguments arguments;
  arguments.persistent = memory.address();
  for (Operand& input : layer.inputs) arguments.inputs.push_back({input.bytes.data()});
  EXPECT_OK(kernel.prepare(arguments));
  return {packed, packed + memory.bytes};
}

ConvolutionPlan on_a_larger_image(ConvolutionPlan plan) {
  ++plan.batch;
  (plan.transposed ? plan.x.input : plan.x.output) += 5;
  (plan.transposed ? plan.x.output : plan.x.input) += 5 * plan.x.stride;
  ++plan.y.padding;
  return plan;
}

void check_packings(const KernelTable<ConvolutionPlan>& table, const Case<ConvolutionPlan>& subject) {
  std::map<std::string, Bytes> by_packing;
  for (const Candidate<ConvolutionPlan>& candidate : table) {
    if (candidate.name == "reference" || !candidate.accepts(subject.plan)) continue;
    for (const ConvolutionPlan& plan : {subject.plan, on_a_larger_image(subject.plan)}) {
      const Result<KernelPointer> kernel = make_candidate(candidate, plan);
      ASSERT_OK(kernel.status());
      ASSERT_EQ((*kernel)->packing().empty(), !plan.constant_weights) << candidate.name;
      const Bytes packed = packed_by(**kernel, subject.layer);
      EXPECT_TRUE(by_packing.emplace((*kernel)->packing(), packed).first->second == packed)
          << candidate.name << " on " << subject.layer.description;
    }
  }
}

Cases<ConvolutionPlan> convolutions_of_every_type() {
  Cases<ConvolutionPlan> cases;
  for (const DataType type :
       {DataType::F32, DataType::F16, DataType::QASYMM8, DataType::QASYMM8_SIGNED, DataType::QSYMM16}) {
    Random random(static_cast<int>(type));
    for (int layer = 0; layer < 40; ++layer) draw(random, type, cases);
  }
  return cases;
}

TEST(Packing, EqualNamesMeanEqualBytes) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  const KernelTable<ConvolutionPlan> table = cpu::kernel_table<ConvolutionPlan>(*device);
  for (const Case<ConvolutionPlan>& subject : convolutions_of_every_type()) check_packings(table, subject);
}

void check_first_pixels(Device& device, const Candidate<ConvolutionPlan>& gemm, const Case<ConvolutionPlan>& subject) {
  const Operand whole = *execute(device, **make_candidate(gemm, subject.plan), subject.layer, Placement::AtEnd);
  ConvolutionPlan plan = subject.plan;
  plan.batch = plan.y.output = 1;
  for (plan.x.output = 1; plan.x.output <= std::min(subject.plan.x.output, 2); ++plan.x.output) {
    const Result<Operand> few = execute(device, **make_candidate(gemm, plan), subject.layer, Placement::AtEnd);
    ASSERT_OK(few.status());
    const std::byte* first = few->bytes.data();
    const std::size_t bytes = element_size(plan.input.type) * plan.x.output * plan.output_channels();
    EXPECT_TRUE(std::equal(first, first + bytes, whole.bytes.data()))
        << gemm.name << " on " << subject.layer.description;
  }
}

TEST(Gemm, GivesARowTheSameBytesAloneAsAmongOthers) {
  const std::shared_ptr<Device> device = *cpu::open_device({1, nullptr});
  const Cases<ConvolutionPlan> cases = convolutions_of_every_type();
  for (const Candidate<ConvolutionPlan>& candidate : cpu::kernel_table<ConvolutionPlan>(*device)) {
    if (candidate.packing.rfind("gemm", 0) != 0) continue;
    for (const Case<ConvolutionPlan>& subject : cases) {
      if (candidate.accepts(subject.plan) && !subject.plan.transposed) check_first_pixels(*device, candidate, subject);
    }
  }
}

/// The same elements, with room for three more along the last axis but one, as in a key-value cache.
Operand with_room(const Operand& dense) {
  const Shape& shape = dense.info.shape();
  Shape capacity = shape;
  capacity[shape.rank() - 2] += 3;
  Operand roomy(dense.info.with_strides(dense_strides(capacity)));
  const std::size_t row = static_cast<std::size_t>(shape[shape.rank() - 1]);
  const std::size_t matrix = row * shape[shape.rank() - 2];
  for (std::size_t i = 0; i < dense.size(); ++i) roomy.set(i + i / matrix * 3 * row, dense.get(i));
  return roomy;
}

class Reshaping : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::OpenCL) return open_opencl_or_skip(device_);
    device_ = GetParam() == Backend::Cpu ? *cpu::open_device({1, nullptr}) : std::make_shared<HostDevice>();
  }

  template <class Op>
  const Binding& binding_of() const {
    return device_->is_host() ? detail::binding<Op, Backend::Cpu>() : detail::binding<Op, Backend::OpenCL>();
  }

  /// Small whole numbers, whose sums are exact in any order.
  Operand operand(const Shape& shape, DataType type = DataType::F32, bool is_constant = false) {
    Operand made(TensorInfo(shape, type, is_quantized(type) ? 0.5F : 0).as_constant(is_constant));
    for (std::size_t i = 0; i < made.size(); ++i) made.set(i, random_.between(-2, 2));
    return made;
  }

  /// Packs for each input in turn, and runs those weights on all the others.
  template <class Op>
  void check_reshapes(const Op& op, const std::vector<Shape>& shapes, const Shape& weight_shape, DataType type) {
    const Operand weights = operand(weight_shape, type, /*is_constant=*/true);
    std::vector<Layer> layers;
    for (const Shape& shape : shapes) {
      layers.push_back({"", {operand(shape, type), weights, {}}, TensorInfo(type, weights.info.quantization())});
      ASSERT_TRUE(infer(op, layers.back()));
    }
    const auto make = [&](const Layer& layer, const Kernel* earlier) {
      return *make_kernel(binding_of<Op>(), &op, *device_, layer.descriptors(), {layer.output}, false, earlier);
    };
    for (const Layer& first : layers) {
      const KernelPointer earlier = make(first, nullptr);
      EXPECT_EQ(earlier->packing().empty(), earlier->workspace().persistent == 0);
      for (const Layer& layer : layers) {
        const KernelPointer kernel = make(layer, earlier.get());
        ASSERT_EQ(kernel->packing(), earlier->packing()) << earlier->name() << ", then " << kernel->name();
        const Result<Operand> got = execute(*device_, *kernel, layer, Placement::AtEnd, earlier.get());
        ASSERT_OK(got.status());
        EXPECT_TRUE(got->bytes == execute(*device_, *make(layer, nullptr), layer, Placement::AtEnd)->bytes)
            << earlier->name() << ", then " << kernel->name();
      }
    }
  }

  /// Gives the inputs from `first_roomy` on room to grow, and the output too if asked.
  template <class Op>
  void check_strided(const Op& op, std::vector<Operand> inputs, std::size_t first_roomy, bool roomy_output = false) {
    Layer layer{"", std::move(inputs), {}};
    ASSERT_TRUE(infer(op, layer));
    const auto run = [&] {
      const KernelPointer kernel = *binding_of<Op>().make(&op, *device_, layer.descriptors(), {layer.output}, nullptr);
      return execute(*device_, *kernel, layer, Placement::AtEnd);
    };
    const Result<Operand> dense = run();
    ASSERT_OK(dense.status());
    const Operand expected = roomy_output ? with_room(*dense) : *dense;
    for (std::size_t i = first_roomy; i < layer.inputs.size(); ++i) layer.inputs[i] = with_room(layer.inputs[i]);
    layer.output = expected.info;
    ASSERT_TRUE(infer(op, layer));
    const Result<Operand> strided = run();
    ASSERT_OK(strided.status());
    EXPECT_TRUE(strided->bytes == expected.bytes) << binding_of<Op>().name;
  }

 private:
  std::shared_ptr<Device> device_;
  Random random_{1};
};

TEST_P(Reshaping, KeepsPackedWeights) {
  for (const DataType type : {DataType::F32, DataType::BF16, DataType::QASYMM8_SIGNED}) {
    check_reshapes(op::FullyConnected{}, {{1, 24}, {2, 24}, {41, 24}}, {70, 24}, type);
  }
  check_reshapes(op::MatMul{}, {{1, 1, 24}, {3, 7, 24}}, {24, 70}, DataType::F32);
}

TEST_P(Reshaping, ReadsAndWritesStridedOperands) {
  const Operand cache = operand({2, 3, 5, 8});
  check_strided(op::Permute{{0, 2, 3, 1}}, {cache}, 0);
  check_strided(op::StridedSlice{{1, 0, 1}, {2, 3, 4}}, {cache}, 0);
  check_strided(ops::Broadcast{{2, 3, 4, 5, 8}}, {operand({2, 3, 1, 5, 8})}, 0);
  check_strided(op::Concatenate{2}, {cache, operand({2, 3, 2, 8})}, 0, /*roomy_output=*/true);
  check_strided(op::MatMul{false, true}, {operand({2, 3, 1, 8}), cache}, 1);
  check_strided(op::MatMul{}, {operand({2, 3, 4, 5}), cache}, 1);
  check_strided(op::MatMul{}, {operand({2, 3, 4, 2, 5}), operand({2, 3, 1, 5, 8})}, 1);
}

INSTANTIATE_TEST_SUITE_P(, Reshaping, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         [](const testing::TestParamInfo<Backend>& backend) {
                           return backend.param == Backend::Reference ? "Reference"
                                  : backend.param == Backend::Cpu     ? "Cpu"
                                                                      : "OpenCL";
                         });

}  // namespace
}  // namespace trefoil::test
