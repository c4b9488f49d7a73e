// An app that makes OpenCL calls of its own around Trefoil's.
#include <dlfcn.h>

#include "opencl/driver.h"
#include "support/backend_test.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

ON_OPENCL(Interop);

TEST_P(Interop, ANetworkRunsBetweenTheAppsOwnCommands) {
  const opencl::Driver cl = *opencl::Driver::open();
  const auto wait =
      reinterpret_cast<decltype(&clWaitForEvents)>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clWaitForEvents"));
  auto* device = opencl::query<cl_device_id>(cl.clGetCommandQueueInfo, context().queue(), CL_QUEUE_DEVICE);
  const opencl::Owned<cl_context> own(cl.clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr),
                                      cl.clReleaseContext);
  const opencl::Owned<cl_command_queue> queue(cl.clCreateCommandQueue(own.get(), device, 0, nullptr),
                                              cl.clReleaseCommandQueue);
  ContextOptions options;
  options.queue = queue.get();
  const Result<Context> shared = Context::create_opencl(options);
  ASSERT_OK(shared.status());

  ModelBuilder builder;
  const int x = builder.input(f32({3}));
  Network network;
  ASSERT_OK(network.configure(*shared, builder.model({builder.node(Opcode::Neg, {x}, f32({3}))})));
  const Tensor& from = network.input(0);
  const Tensor& to = network.output(0);
  const std::array<float, 3> input{1, -2, 3};
  std::array<float, 3> output{};
  ASSERT_EQ(cl.clEnqueueWriteBuffer(queue.get(), from.buffer(), CL_FALSE, from.buffer_offset(), sizeof input, &input, 0,
                                    nullptr, nullptr),
            CL_SUCCESS);
  ASSERT_OK(network.run());
  ASSERT_EQ(cl.clEnqueueReadBuffer(queue.get(), to.buffer(), CL_FALSE, to.buffer_offset(), sizeof output, &output, 0,
                                   nullptr, nullptr),
            CL_SUCCESS);
  const Result<cl_event> done = shared->completion_event();
  ASSERT_OK(done.status());
  EXPECT_EQ(wait(1, &*done), CL_SUCCESS);
  EXPECT_EQ(cl.clReleaseEvent(*done), CL_SUCCESS);
  EXPECT_EQ(output, (std::array<float, 3>{-1, 2, -3}));
}

TEST(HostContexts, HaveNoQueueEventsOrDeviceMemory) {
  const Context context = cpu_context(1);
  EXPECT_EQ(context.queue(), nullptr);
  EXPECT_REFUSED(context.completion_event().status(), "only an OpenCL context");
  EXPECT_REFUSED(Tensor(context, f32({1})).import_dma_buf(0, 4), "map it");
}

}  // namespace
}  // namespace trefoil::test
