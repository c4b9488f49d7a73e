// The random products seldom have few enough rows to leave their matrix unpacked.
#include <gtest/gtest.h>

#include "cpu/cpu.h"
#include "kernels/draws.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

TEST(UnpackedProduct, AgreesWithTheReferenceForOneRowAndForMore) {
  Random random(GTEST_FLAG_GET(random_seed));
  Cases<MatMulPlan> cases;
  for (const std::int32_t columns : {8, 13, 64, 197, 2100}) {
    for (const std::int32_t rows : {1, 2, 4}) {
      const std::int32_t batch = random.between(1, 2), depth = random.between(5, 70);
      const Operand a = draw_operand(random, TensorInfo({batch, rows, depth}, DataType::F32));
      const Operand b = draw_operand(random, TensorInfo({batch, depth, columns}, DataType::F32));
      add_case(op::MatMul{}, {join({a.info, " by ", b.info}), {a, b}, {}}, cases);
    }
  }
  for (const int threads : {1, 3}) {
    const std::shared_ptr<Device> device = *cpu::open_device({threads, nullptr});
    for (const Case<MatMulPlan>& subject : cases) {
      const KernelPointer kernel = *make_cheapest(cached_table(*device, cpu::kernel_table<MatMulPlan>), subject.plan);
      if (kernel->name() == "reference") GTEST_SKIP() << "this processor has no vector kernels";
      EXPECT_NE(kernel->name().find("unpacked"), std::string::npos) << subject.layer.description;
      const Result<Operand> output = execute(*device, *kernel, subject.layer, Placement::AtEnd);
      ASSERT_OK(output.status());
      EXPECT_OK(expect(subject)->check(*output)) << subject.layer.description;
    }
  }
}

}  // namespace
}  // namespace trefoil::test
