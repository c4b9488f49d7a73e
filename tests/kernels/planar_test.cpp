// The planar convolutions against the reference, which gets the same images with their channels last.
#include <gtest/gtest.h>

#include "cpu/cpu.h"
#include "cpu/planar_convolution.h"
#include "kernels/draws.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

/// The descriptor stays that of NHWC, as the kernel does not look at it.
Operand rearranged(const Operand& image, bool is_to_planes) {
  const std::size_t channels = image.info.shape()[3], pixels = product(image.info.shape(), 1, 3);
  Operand result(image.info);
  for (std::size_t i = 0; i < image.size(); ++i) {
    const std::size_t planar = (i / channels / pixels * channels + i % channels) * pixels + i / channels % pixels;
    result.set(is_to_planes ? planar : i, image.get(is_to_planes ? i : planar));
  }
  return result;
}

// The usual cases are mostly narrower than a vector, and seldom make more than one block.
void add_wide_layer(Random& random, Cases<ConvolutionPlan>& cases) {
  const bool is_transposed = random.one_in(2);
  const std::int32_t groups = is_transposed ? 1 : random.pick({1, 1, 3}), inputs = random.pick({1, 2, 5, 28});
  const std::int32_t outputs = groups * random.between(1, 6);
  const Size2D window{random.between(1, 4), random.between(1, 5)};
  const Size2D stride{random.between(1, 2), random.pick({1, 1, 2, 2, 3, 4})};
  const Size2D image = random.one_in(2) ? Size2D{random.between(4, 6), random.between(400, 900)}
                                        : Size2D{random.between(20, 50), random.between(17, 70)};
  const Padding2D padding{random.between(0, window.height - 1), random.between(0, window.height - 1),
                          random.between(0, window.width - 1), random.between(0, window.width - 1)};
  Layer layer;
  layer.inputs = {
      draw_operand(random, {random.pick({1, 1, 2}), image.height, image.width, groups * inputs}, DataType::F32),
      draw_operand(random, {outputs, window.height, window.width, inputs}, DataType::F32),
      draw_operand(random, {outputs}, DataType::F32)};
  layer.description = join(
      {is_transposed ? "transposed " : "", "stride ", test::describe(stride), ", padding ", test::describe(padding)});
  if (is_transposed) return add_case(op::Deconvolution{stride, padding}, std::move(layer), cases);
  add_case(op::Convolution{stride, padding, {1, random.between(1, 3)}}, std::move(layer), cases);
}

TEST(PlanarConvolution, AgreesWithTheReference) {
  Random random(GTEST_FLAG_GET(random_seed));
  Cases<ConvolutionPlan> cases;
  for (int i = 0; i < 300; ++i) draw(random, DataType::F32, cases);
  for (int i = 0; i < 40; ++i) add_wide_layer(random, cases);
  const std::shared_ptr<Device> devices[] = {*cpu::open_device({1, nullptr}), *cpu::open_device({3, nullptr})};
  if (cpu::planar_table(*devices[0]).empty()) GTEST_SKIP() << "this processor has no vector kernels";
  int runs = 0;
  for (const Case<ConvolutionPlan>& subject : cases) {
    Layer layer = subject.layer;
    std::optional<Expectation> expectation;
    for (const std::shared_ptr<Device>& device : devices) {
      for (const Candidate<PlanarPlan>& candidate : cpu::planar_table(*device)) {
        // Dense layers have no planes.
        if (layer.output.shape().rank() != 4 || layer.inputs[1].info.shape().rank() != 4 ||
            !candidate.accepts({subject.plan}))
          continue;
        if (!expectation) {
          expectation = *expect(subject);
          layer.inputs[0] = rearranged(layer.inputs[0], /*is_to_planes=*/true);
        }
        const Result<Operand> output =
            execute(*device, **make_candidate(candidate, {subject.plan}), layer, static_cast<Placement>(runs++ % 3));
        ASSERT_OK(output.status());
        ASSERT_OK(expectation->check(rearranged(*output, /*is_to_planes=*/false))) << join(
            {candidate.name, ": ", layer.description, " of ", layer.inputs[0].info, " by ", layer.inputs[1].info});
      }
    }
  }
  EXPECT_GT(runs, 100);
}

}  // namespace
}  // namespace trefoil::test
