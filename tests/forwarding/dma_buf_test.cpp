// A driver that keeps an imported dma-buf coherent with the CPU only if it is asked to.
#include <sys/mman.h>
#include <unistd.h>

#include "forwarding/fixture.h"

namespace trefoil::test {
namespace {

TEST_F(FaultyDriver, TheDeviceAndTheCpuSeeEachOthersWritesToADmaBuf) {
  faults().claimed_extensions = "cl_arm_import_memory_dma_buf";
  const Context context = opencl_context();
  float value = 0;
  const int frame = memfd_create("frame", 0);
  ASSERT_EQ(ftruncate(frame, sizeof value), 0);
  Tensor tensor(context, f32({1}));
  ASSERT_OK(tensor.import_dma_buf(frame, sizeof value));
  CLArithmeticAddition doubling;
  ASSERT_OK(doubling.configure(&tensor, &tensor, &tensor));
  for (const float written : {3.0F, 5.0F}) {
    ASSERT_GT(pwrite(frame, &written, sizeof written, 0), 0);
    ASSERT_OK(doubling.run());
    ASSERT_OK(context.finish());
    ASSERT_GT(pread(frame, &value, sizeof value, 0), 0);
    EXPECT_EQ(value, 2 * written);
  }
  close(frame);
}

}  // namespace
}  // namespace trefoil::test
