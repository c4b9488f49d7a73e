// The OpenCL backend against a driver that can be any device, and fail on demand.
#include <gmock/gmock.h>
#include <trefoil/trefoil.h>
#include <unistd.h>

#include "backend/device.h"
#include "core/error.h"
#include "driver/fixture.h"
#include "runtime/access.h"
#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/reshaped_layers.h"

namespace trefoil::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string kernels_of(const Result<Network>& network) {
  if (!network.ok()) return network.status().message();
  std::string names;
  for (const Network::Node& node : network->nodes()) names += node.kernel + " ";
  return names;
}

// As `trefoil check` configures it, which shows the kernels that a driver gets if they pass their checks.
Result<Network> rehearsed(const Model& model = demo_model(), NetworkOptions options = {}) {
  stub().image_texels = 65536;
  TREFOIL_LET(context, Context::create_opencl());
  detail::Access::device(context)->rehearse_only();
  return configured_on(context, model, std::move(options));
}

TEST_F(Driver, TheFirstLibraryThatLoadsIsUsed) {
  EXPECT_OK(opencl::Driver::open({"libnothing.so", "libOpenCL.so.1"}).status());
  EXPECT_REFUSED(opencl::Driver::open({"libnothing.so", "libnone.so"}).status(), "libnothing.so", "libnone.so");
  EXPECT_REFUSED(opencl::Driver::open({"libm.so.6"}).status(), "libm.so.6 was loaded", "entry point is missing");
}

TEST_F(Driver, PixelsAreSwitchedOnAndAskedByName) {
  EXPECT_OK(opencl::Driver::open({TREFOIL_PIXEL_SHIM}).status());
  EXPECT_TRUE(stub().is_enabled);
  stub().missing_function = "clCreateImage";
  EXPECT_REFUSED(opencl::Driver::open({TREFOIL_PIXEL_SHIM}).status(), "clCreateImage");
}

TEST_F(Driver, SaysWhyThereIsNoDevice) {
  stub().parameter_bytes = 256;
  EXPECT_REFUSED(Context::create_opencl().status(), "allows 256");
  stub().has_compiler = false;
  EXPECT_REFUSED(Context::create_opencl().status(), "Mali-G610", "no compiler");
  stub().version = "OpenCL 1.1 old";
  EXPECT_REFUSED(Context::create_opencl().status(), "1.2 is needed", "OpenCL 1.1 old");
  stub().type = 0;
  EXPECT_REFUSED(Context::create_opencl().status(), "no OpenCL device");
  stub().platforms = 0;
  EXPECT_REFUSED(Context::create_opencl().status(), "no platform");
}

TEST_F(Driver, EachFamilyHasItsDefaults) {
  const auto described = [](const char* name) {
    stub().name = name;
    return std::string(Context::create_opencl()->description());
  };
  for (const char* name : {"Mali-G710 r0p0", "Mali-G57", "Mali-G720-Immortalis MC12", "Mali-G310"}) {
    EXPECT_THAT(described(name), HasSubstr("Valhall"));
    EXPECT_THAT(kernels_of(rehearsed()), HasSubstr("cl_gemm_4x4_image "));
  }
  for (const char* name : {"Mali-G71", "Mali-G52 r1 (Panfrost)", "Mali-T880"}) {
    EXPECT_THAT(described(name), HasSubstr("Bifrost"));
    EXPECT_THAT(kernels_of(rehearsed()), HasSubstr("cl_gemm_4x4"));
  }
  EXPECT_THAT(described("Mali-"), HasSubstr("GPU"));
  stub().name = "A desktop card";
  EXPECT_THAT(kernels_of(rehearsed()), HasSubstr("cl_gemm_4x8 "));
  stub().type = CL_DEVICE_TYPE_CPU;
  EXPECT_THAT(kernels_of(rehearsed()), HasSubstr("cl_gemm_6x16 "));
}

TEST_F(Driver, ExtensionsAreUsedOnlyWhereOffered) {
  NetworkOptions in_half;
  in_half.half_precision = true;
  stub().extensions = "cl_khr_fp16_not cl_khr_integer_dot_product";
  EXPECT_THAT(kernels_of(rehearsed()), Not(HasSubstr("dot")));
  EXPECT_THAT(kernels_of(rehearsed(demo_model("f32"), in_half)), Not(HasSubstr("16 ")));
  stub().extensions += " cl_khr_fp16 cl_arm_integer_dot_product_int8";
  EXPECT_THAT(kernels_of(rehearsed()), HasSubstr("4x4_arm_dot"));
  EXPECT_THAT(kernels_of(rehearsed(demo_model("f32"), in_half)), HasSubstr("4x8_fp16"));
  EXPECT_THAT(stub().all_options, Not(HasSubstr("CL3.0")));
  stub().version = "OpenCL 3.0";
  EXPECT_THAT(kernels_of(rehearsed()), HasSubstr("4x4_dot"));
}

TEST_F(Driver, AnExtensionThatDoesNotCompileGivesWayToTheNextBest) {
  stub().version = "OpenCL 3.0";
  stub().extensions = "cl_khr_fp16 cl_khr_integer_dot_product cl_arm_integer_dot_product_int8";
  stub().refused_option = "CL3.0";
  EXPECT_THAT(kernels_of(rehearsed()), testing::AllOf(HasSubstr("4x4_arm_dot_image"), Not(HasSubstr("4_dot"))));
  stub().refused_option = "-DIMAGE";
  EXPECT_THAT(kernels_of(rehearsed()), testing::AllOf(HasSubstr("4x4_dot "), Not(HasSubstr("image"))));
  NetworkOptions in_half;
  in_half.half_precision = true;
  stub().refused_option = "MULTIPLY_BY=1";
  EXPECT_THAT(kernels_of(rehearsed(demo_model("f32"), in_half)),
              testing::AllOf(HasSubstr("cl_gemm_4x4 "), Not(HasSubstr("fp16"))));
}

TEST_F(Driver, WeakDevicesGetWhatTheyCanRun) {
  for (const std::size_t limit : {1, 6, 48, 64}) {
    stub().largest_work_group = limit;
    stub().image_texels = limit - 1;
    Result<Network> network = configured();
    ASSERT_OK(network.status());
    EXPECT_OK(network->run());
    if (limit == 1) {
      EXPECT_THAT(kernels_of(network), Not(HasSubstr("image")));
    }
  }
  stub().largest_buffer = 4096;
  EXPECT_EQ(configured().status().code(), StatusCode::OutOfMemory);
}

TEST_F(Driver, ARunOnlyEnqueues) {
  Result<Network> network = configured();
  ASSERT_OK(network.status());
  EXPECT_EQ(stub().calls["clFinish"], 0);
  stub().calls.clear();
  ASSERT_OK(network->run());
  EXPECT_THAT(stub().calls, testing::ElementsAre(testing::Key("clEnqueueNDRangeKernel"), testing::Key("clFlush")));
}

TEST_F(Driver, EventsDoNotPileUpWhenNobodyWaits) {
  stub().ends_commands_only_on_wait = true;
  Result<Network> network = configured();
  ASSERT_OK(network.status());
  const int at_first = stub().live_objects;
  while (stub().calls["clEnqueueNDRangeKernel"] < 5000) ASSERT_OK(network->run());
  EXPECT_LE(stub().live_objects, at_first + 2048);
  stub().ends_commands_only_on_wait = false;
  ASSERT_OK(network->run());
  EXPECT_LE(stub().live_objects, at_first);
}

// On two devices, so that the copies between them fail too.
Status classify() {
  NetworkOptions options;
  options.runs_on_cpu = [](std::size_t index, auto&&...) { return index == 2; };
  TREFOIL_LET(context, Context::create_opencl({/*threads=*/1}));
  Network network;
  TREFOIL_TRY(network.configure(context, demo_model(), options));
  std::vector<char> bytes(network.input(0).info().byte_size());
  TREFOIL_TRY(network.input(0).write(bytes.data(), bytes.size()));
  TREFOIL_TRY(network.run());
  TREFOIL_LET(event, context.completion_event());
  clReleaseEvent(event);
  TREFOIL_TRY(network.output(0).read(bytes.data(), network.output(0).info().byte_size()));
  stub().calls_until_failure = -1;
  return {};
}

TEST_F(Driver, AnyCallMayFailAndNothingLeaks) {
  ASSERT_OK(classify());
  int calls = -stub().calls["clFinish"] - stub().calls["clCreateImage"];
  for (const auto& [name, count] : stub().calls) calls += count;
  ASSERT_GT(calls, 100);
  // The first two list the platforms, and if they fail the next library is tried.
  for (int call = 2; call < calls; ++call) {
    stub().calls_until_failure = call;
    stub().failure = call % 2 == 0 ? CL_OUT_OF_RESOURCES : CL_MEM_OBJECT_ALLOCATION_FAILURE;
    const Status status = classify();
    ASSERT_REFUSED(status, call % 2 == 0 ? "CL_OUT_OF_RESOURCES" : "CL_MEM_OBJECT_ALLOCATION_FAILURE") << call;
    ASSERT_EQ(status.code(), call % 2 == 0 ? StatusCode::DeviceError : StatusCode::OutOfMemory) << status.message();
    ASSERT_EQ(stub().live_objects, 0) << status.message();
  }
}

TEST_F(Driver, AnyAllocationMayFailAndNothingLeaks) {
  const Model model = *Model::load(TREFOIL_SOURCE_DIR "/tests/compatibility/0.1/quantized.tflite");
  expect_to_survive_failed_allocations([&]() -> Status {
    stub().all_options.clear();
    TREFOIL_LET(context, Context::create_opencl({/*threads=*/1}));
    Network network;
    TREFOIL_TRY(network.configure(context, model));
    TREFOIL_TRY(network.run());
    return network.output(0).map().status();
  });
}

TEST_F(Driver, AnyAllocationOfACheckMayFailAndNothingLeaks) {
  stub().extensions = "cl_khr_fp16";
  const TensorInfo info({8}, DataType::F16);
  expect_to_survive_failed_allocations([&]() -> Status {
    stub().all_options.clear();
    TREFOIL_LET(context, Context::create_opencl({/*threads=*/1}));
    TensorInfo sum;
    return experimental::Operator<op::Add, Backend::OpenCL>().configure(context, &info, &info, &sum);
  });
}

TEST_F(Driver, ValidateAndConfigureAgree) {
  stub().image_texels = 65536;
  stub().extensions = "cl_khr_fp16 cl_arm_integer_dot_product_int8";
  expect_reshaped_layers_to_agree(*Context::create_opencl({/*threads=*/1}), 6);
}

TEST_F(Driver, TheAppsQueueIsRetainedAndMustBeInOrder) {
  cl_context raw = clCreateContext(nullptr, 0, nullptr, nullptr, nullptr, nullptr);
  ContextOptions options;
  options.queue = clCreateCommandQueue(raw, nullptr, 0, nullptr);
  const Result<Context> context = Context::create_opencl(options);
  ASSERT_OK(context.status());
  stub().queue_properties = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  EXPECT_REFUSED(Context::create_opencl(options).status(), "in-order");
  clReleaseCommandQueue(options.queue);
  clReleaseContext(raw);
  EXPECT_EQ(context->queue(), options.queue);
  EXPECT_EQ(stub().live_objects, 2);
}

TEST_F(Driver, ImportsNeedArmsExtensions) {
  auto* hardware_buffer = reinterpret_cast<AHardwareBuffer*>(&stub());
  Tensor refused(*Context::create_opencl(), f32({4}));
  EXPECT_EQ(refused.import_dma_buf(3, 16).code(), StatusCode::Unsupported);
  EXPECT_REFUSED(refused.import_hardware_buffer(hardware_buffer), "cl_arm_import_memory_android_hardware_buffer");

  stub().extensions = "cl_arm_import_memory_dma_buf cl_arm_import_memory_android_hardware_buffer";
  Tensor tensor(*Context::create_opencl(), f32({4}));
  EXPECT_REFUSED(tensor.import_dma_buf(-1, 16), "file descriptor");
  EXPECT_REFUSED(tensor.import_dma_buf(3, 15), "too small");
  EXPECT_OK(tensor.import_dma_buf(3, 16));
  EXPECT_OK(tensor.import_hardware_buffer(hardware_buffer));
  EXPECT_THAT(stub().import_types, testing::ElementsAre(CL_IMPORT_TYPE_DMA_BUF_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM,
                                                        CL_IMPORT_TYPE_ANDROID_HARDWARE_BUFFER_ARM));
  EXPECT_EQ(stub().coherent_imports, 2);
  stub().knows_coherence = false;
  EXPECT_REFUSED(tensor.import_dma_buf(3, 16), "coherent with the CPU");
}

TEST_F(Driver, WholePagesAreImportedAndStayWithinReach) {
  stub().extensions = "cl_arm_import_memory_host";
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::unique_ptr<float, void (*)(void*)> pages(static_cast<float*>(std::aligned_alloc(page, page)), std::free);
  const Context context = *Context::create_opencl();
  Tensor tensor(context, f32({3}));
  ASSERT_OK(tensor.import_memory(pages.get() + 1, 12));
  EXPECT_TRUE(stub().import_types.empty());

  ASSERT_OK(tensor.import_memory(pages.get(), page));
  EXPECT_THAT(stub().import_types, testing::ElementsAre(CL_IMPORT_TYPE_HOST_ARM));
  EXPECT_OK(Tensor(context, f32({3})).import_buffer(tensor.buffer()));
  store(tensor, {1, 2, 3});
  EXPECT_EQ(pages.get()[2], 3);
  EXPECT_EQ(load(*tensor.view(f32({2}), sizeof(float))), (Values{2, 3}));
  EXPECT_EQ((*tensor.map()).get(), pages.get());
}

}  // namespace
}  // namespace trefoil::test
