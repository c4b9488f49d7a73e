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

TEST_F(FaultyDriver, ACameraFrameIsReadFromADmaBufWithItsPlanesAtOffsets) {
  faults().claimed_extensions = "cl_arm_import_memory_dma_buf";
  const Context context = opencl_context();
  // Pure red as NV12, with padded rows and a gap between the planes.
  const std::uint8_t bytes[] = {76, 76, 0, 0, 76, 76, 0, 0, 0, 0, 0, 0, 85, 255};
  const FrameLayout layout{FrameLayout::Format::Yuv420, {2, 2}, {{4, 1, 0}, {4, 2, 12}, {4, 2, 13}}};
  const int descriptor = memfd_create("frame", 0);
  ASSERT_GT(write(descriptor, bytes, sizeof bytes), 0);
  Tensor frame(context, {{sizeof bytes}, DataType::U8}), image(context, f32({1, 1, 1, 3}));
  ASSERT_OK(frame.import_dma_buf(descriptor, sizeof bytes));
  ASSERT_OK(image.allocate());
  CLCameraToTensor convert;
  ASSERT_OK(convert.configure(&frame, &image, layout));
  ASSERT_OK(convert.run());
  EXPECT_EQ(load(image), (Values{254, 0, 0}));
  EXPECT_STREQ(convert.kernel(), "cl_camera");
  close(descriptor);
}

}  // namespace
}  // namespace trefoil::test
