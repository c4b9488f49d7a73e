// The convolutions that quantise their input as they run, against the reference's floats.
#include <gtest/gtest.h>

#include <cmath>
#include <utility>

#include "cpu/cpu.h"
#include "cpu/dynamic_convolution.h"
#include "kernels/draws.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

/// Puts each image on a grid of its own, which is the one that the kernel will choose. Returns what the kernel gets:
/// the same but for the highest value, which is a little below the grid's last step, as the kernel's range ends there.
Operand put_on_grid(Random& random, std::int32_t batch, Operand& images) {
  Operand given = images;
  const std::size_t count = images.size() / batch;
  for (std::size_t first = 0; first < images.size(); first += count) {
    const double step = std::ldexp(1, -random.between(5, 9));
    const std::int32_t lowest = random.pick({0, 0, -1, -128, -254, -random.between(0, 254)});
    const auto set = [&](std::size_t i, double level) {
      images.set(first + i, std::round(level) * step);
      given.set(first + i, level * step);
    };
    for (std::size_t i = 0; i < count; ++i) set(i, lowest + random.between(0, 254));
    const auto place = static_cast<std::size_t>(random.between(0, static_cast<std::int32_t>(count) - 1));
    set(place, lowest);
    set((place + 1) % count, lowest + 254.98);
  }
  return given;
}

/// Changes a float case into one whose products are exact in integers, and returns it as the kernel takes it.
Case<ConvolutionPlan> with_integer_weights(Random& random, Case<ConvolutionPlan>& floats) {
  Case<ConvolutionPlan> dynamic = floats;
  ConvolutionPlan& plan = dynamic.plan;
  const std::int32_t zero_point = random.pick({0, 0, -128, 127, random.between(-40, 40)});
  plan.weight_type = DataType::QASYMM8_SIGNED;
  plan.weight_quantization = {1, zero_point};
  Operand& weights = floats.layer.inputs[1];
  Operand levels(TensorInfo(weights.info.shape(), DataType::S8).as_constant());
  Operand scales(TensorInfo({plan.output_channels()}, DataType::F32).as_constant());
  for (std::int32_t channel = 0; channel < plan.output_channels(); ++channel) {
    scales.set(channel, random.between(-20, 20) / 2048.0);
    for (std::int32_t i = 0; i < plan.taps() * plan.group_inputs; ++i) {
      const auto& strides = plan.weight_strides;
      const std::size_t at =
          channel * strides.output + i / plan.group_inputs * strides.tap + i % plan.group_inputs * strides.input;
      levels.set(at, random.between(-128, 127));
      weights.set(at, (levels.get(at) - zero_point) * scales.get(channel));
    }
  }
  std::vector<Operand>& inputs = dynamic.layer.inputs;
  inputs[0] = put_on_grid(random, plan.batch, floats.layer.inputs[0]);
  inputs[1] = std::move(levels);
  inputs.resize(ops::FusedLayer::kScalesInput);
  inputs.push_back(std::move(scales));
  return dynamic;
}

class DynamicConvolution : public testing::Test {
 protected:
  void SetUp() override {
    if (cpu::dynamic_table(*devices[0]).empty()) GTEST_SKIP() << "this processor has no vector kernels";
  }

  Random random{static_cast<std::uint32_t>(GTEST_FLAG_GET(random_seed))};
  const std::shared_ptr<Device> devices[2] = {*cpu::open_device({1, nullptr}), *cpu::open_device({3, nullptr})};
};

TEST_F(DynamicConvolution, AgreesWithTheReference) {
  Cases<ConvolutionPlan> cases;
  for (int i = 0; i < 200; ++i) draw(random, DataType::F32, cases);
  int runs = 0;
  for (Case<ConvolutionPlan>& floats : cases) {
    // As a fused layer lowers a dense one.
    if (floats.layer.inputs[1].info.shape().rank() == 2) floats.plan.batch = std::exchange(floats.plan.x, {}).input;
    if (floats.layer.inputs[0].size() < 2U * floats.plan.batch) continue;
    const auto [plan, layer] = with_integer_weights(random, floats);
    const Expectation expectation = *expect(floats);
    for (const std::shared_ptr<Device>& device : devices) {
      for (const Candidate<ConvolutionPlan>& candidate : cpu::dynamic_table(*device)) {
        if (!candidate.accepts(plan)) continue;
        const Result<Operand> output =
            execute(*device, **make_candidate(candidate, plan), layer, static_cast<Placement>(runs++ % 3));
        ASSERT_OK(output.status());
        ASSERT_OK(expectation.check(*output)) << join(
            {candidate.name, ": ", layer.description, " of ", layer.inputs[0].info, " by ", layer.inputs[1].info});
      }
    }
  }
  EXPECT_GT(runs, 200);
}

// Two pixels of `channels`, through weights of 1.
Case<ConvolutionPlan> sum_of_channels(std::int32_t channels) {
  const TensorInfo weights = TensorInfo({1, 1, 1, channels}, DataType::F32).as_constant();
  Cases<ConvolutionPlan> cases;
  add_case(op::Convolution{}, {"", {Operand({{2, 1, 1, channels}, DataType::F32}), Operand(weights), Operand()}, {}},
           cases);
  Case<ConvolutionPlan> sum = cases.at(0);
  sum.plan.weight_type = DataType::QASYMM8_SIGNED;
  sum.layer.inputs[1] = Operand(TensorInfo(weights.shape(), DataType::S8).as_constant());
  for (std::int32_t i = 0; i < channels; ++i) sum.layer.inputs[1].set(i, 1);
  sum.layer.inputs.resize(ops::FusedLayer::kScalesInput);
  sum.layer.inputs.emplace_back(TensorInfo({1}, DataType::F32).as_constant()).set(0, 1);
  return sum;
}

TEST_F(DynamicConvolution, TakesAnyRangeAndKeepsANanToItsImage) {
  for (const std::int32_t channels : {3, 100}) {
    auto [plan, layer] = sum_of_channels(channels);
    for (std::int32_t i = 0; i < 2 * channels; ++i) layer.inputs[0].set(i, 0);
    for (const Candidate<ConvolutionPlan>& candidate : cpu::dynamic_table(*devices[0])) {
      for (const double value : {0.0, -0.0, 1e-30, -3.0, 3e38, -3e38, HUGE_VAL, -HUGE_VAL, double{NAN}, -double{NAN}}) {
        layer.inputs[0].set(1, value);
        layer.inputs[0].set(channels, 5);
        const Operand output = *execute(*devices[0], **make_candidate(candidate, plan), layer, Placement{});
        if (std::isfinite(value)) {
          EXPECT_NEAR(output.get(0), value, std::fabs(value) / 255) << candidate.name;
        } else {
          EXPECT_TRUE(std::isnan(output.get(0))) << candidate.name << " on " << value;
        }
        EXPECT_NEAR(output.get(1), 5, 5.0 / 255) << candidate.name;
      }
    }
  }
}

}  // namespace
}  // namespace trefoil::test
