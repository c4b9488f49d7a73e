// From a camera's frame to a tensor.
#include "backend/camera_tables.h"
#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

static_assert(kTapBits == 14 && kSampleBits == 7 && kYuvMatrixBits == 13, "as in camera.cl");

// camera.cl imports these two. The first is for a channel of the frame, and for the colour that has the same number.
struct ChannelConstants {
  CameraFilter rows;
  CameraFilter columns;
  cl_int row_stride;
  cl_int pixel_stride;
  cl_int padding;
};

struct CameraConstants {
  CameraAxis y;
  CameraAxis x;
  cl_int is_transposed;
  cl_int is_yuv;
  YuvMatrix matrix;
  cl_int pixel_stride;
  cl_int color_stride;
  cl_int element_size;
  ChannelConstants channels[3];
};

class CameraLaunch final : public Kernel {
 public:
  CameraLaunch(const std::string& name, Launch launch, const CameraPlan& plan)
      : Kernel(name), launch_(std::move(launch)), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    const auto channel = [&](int index) { return channel_address(plan_, arguments, index); };
    return launch_.enqueue(arguments, {channel(0), channel(1), channel(2), arguments.output(0)});
  }

 private:
  Launch launch_;
  CameraPlan plan_;
};

Result<KernelPointer> make_camera(OpenCLDevice& device, const CameraPlan& plan, const std::string& name) {
  const CameraTables tables(plan);
  CameraConstants constants{plan.y,
                            plan.x,
                            cl_int{plan.is_transposed},
                            cl_int{plan.is_yuv},
                            plan.matrix,
                            plan.pixel_stride(),
                            plan.color_stride(),
                            static_cast<cl_int>(element_size(plan.output.type)),
                            {}};
  std::uint64_t steps = 0;
  for (int c = 0; c < 3; ++c) {
    constants.channels[c] = {tables.filters.y[c], tables.filters.x[c], plan.channels[c].row_stride,
                             plan.channels[c].pixel_stride, plan.padding[c]};
    steps += std::uint64_t{1} * tables.filters.y[c].count * tables.filters.x[c].count;
  }
  // A square group reads and writes neighbouring bytes whichever way the image is turned.
  const Work work = Work({plan.width(), plan.height()}, {8, 8}).taking(steps);
  TREFOIL_LET(launch,
              Launch::make(device, {&sources::camera, ""}, "camera", work, constants, tables.taps, tables.levels));
  return new_kernel<CameraLaunch>(name, std::move(launch), plan);
}

}  // namespace

template <>
KernelTable<CameraPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_camera", accepts_any, make_camera)};
}

}  // namespace trefoil::opencl
