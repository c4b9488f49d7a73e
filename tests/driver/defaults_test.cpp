// Which matrix product a device gets, and which it offers the tuner.
#include <gmock/gmock.h>

#include "driver/fixture.h"
#include "opencl/opencl_device.h"
#include "ops/checks.h"

namespace trefoil::test {
namespace {

class Defaults : public Driver {
 protected:
  void SetUp() override {
    Driver::SetUp();
    stub().image_texels = 1 << 20;
    stub().extensions = "cl_khr_fp16 cl_arm_integer_dot_product_int8";
  }

  static FusedPlan layer(DataType type, std::int32_t inputs = 64, std::int32_t stride = 1) {
    const QuantizationInfo scale = is_float(type) ? QuantizationInfo() : QuantizationInfo(1);
    const TensorInfo input({1, 56, 56, inputs}, type, scale);
    const DataType weight_type = type == DataType::QSYMM16 ? DataType::QASYMM8_SIGNED : type;
    const TensorInfo weights = TensorInfo({64, 1, 1, inputs}, weight_type, scale).as_constant();
    const TensorInfo output({1, 56 / stride, 56 / stride, 64}, type, scale);
    return {ops::lower(op::Convolution{{stride, stride}}, {&input, &weights, nullptr}, output)};
  }

  /// The default first.
  static std::vector<std::string> offered(const FusedPlan& plan, const std::string& tuning = "") {
    ContextOptions options;
    options.tuning = tuning;
    const std::shared_ptr<Device> device = *opencl::open_device(options);
    std::vector<std::string> names;
    for (const opencl::Choice& choice : opencl::candidate_choices(*device, plan)) names.push_back(choice.candidate);
    return names;
  }

  static void become_adreno(const char* model) {
    stub().name = "QUALCOMM Adreno(TM)";
    stub().version = join({"OpenCL 2.0 Adreno(TM) ", model});
  }
};

TEST_F(Defaults, MaliGetsTheWidestTileThatFitsItsRegisters) {
  for (const char* name : {"Mali-G610 r0p0", "Mali-G52 r1"}) {
    stub().name = name;
    EXPECT_EQ(offered(layer(DataType::F32))[0], "cl_gemm_4x8_image");
    EXPECT_EQ(offered(layer(DataType::F32, 64, /*stride=*/2))[0], "cl_gemm_3x8_image");
    EXPECT_EQ(offered(layer(DataType::F16))[0], "cl_gemm_4x8_fp16_image_aligned");
    EXPECT_EQ(offered(layer(DataType::QASYMM8_SIGNED))[0], "cl_gemm_4x4_arm_dot_image_aligned");
    EXPECT_EQ(offered(layer(DataType::QASYMM8_SIGNED, 63))[0], "cl_gemm_4x4_arm_dot_image");
    EXPECT_EQ(offered(layer(DataType::QSYMM16))[0], "cl_gemm_1x4");
  }
  stub().name = "Mali-G610 (Panfrost)";
  EXPECT_EQ(offered(layer(DataType::F16))[0], "cl_gemm_2x8_fp16_image_aligned");
  stub().name = "Mali-T880";
  EXPECT_EQ(offered(layer(DataType::F32))[0], "cl_gemm_4x4");
}

TEST_F(Defaults, AnAdrenoIsKnownByItsVersion) {
  become_adreno("642L");
  EXPECT_THAT(Context::create_opencl()->description(), testing::StartsWith("QUALCOMM Adreno(TM) 642L, Adreno GPU"));
  EXPECT_EQ(offered(layer(DataType::F32))[0], "cl_gemm_4x8_images");
  become_adreno("530");
  EXPECT_EQ(offered(layer(DataType::F32))[0], "cl_gemm_4x4_images");
  become_adreno("750");
  stub().name += " 750";
  EXPECT_THAT(Context::create_opencl()->description(), testing::StartsWith("QUALCOMM Adreno(TM) 750, "));
}

TEST_F(Defaults, AnAdrenosOwnTuningComesBeforeThatOfItsSharedName) {
  const FusedPlan plan = layer(DataType::F32);
  const std::string line = "\nlayer " + opencl::signature(plan);
  const std::string tuning = join({"trefoil tuning 1\ndevice QUALCOMM Adreno(TM)", line, " cl_gemm_1x4 4 4\n",
                                   "device QUALCOMM Adreno(TM) 630", line, " cl_gemm_4x4 4 4\n"});
  become_adreno("630");
  EXPECT_EQ(offered(plan, tuning)[0], "cl_gemm_4x4");
  become_adreno("530");
  EXPECT_EQ(offered(plan, tuning)[0], "cl_gemm_1x4");
}

TEST_F(Defaults, CooperativeKernelsAreOfferedOnlyWhereTheyCanRun) {
  const FusedPlan plan = layer(DataType::F32);
  const auto has = [](const char* name) { return testing::Contains(std::string(name)); };
  EXPECT_THAT(offered(plan), testing::Not(testing::AnyOf(has("cl_gemm_4x8_local"), has("cl_gemm_4x4_mmul"))));
  stub().local_memory = CL_LOCAL;
  stub().extensions = "cl_arm_matrix_multiply";
  EXPECT_THAT(offered(plan), testing::AllOf(has("cl_gemm_4x8_local"), has("cl_gemm_4x4_mmul")));
  EXPECT_EQ(offered(plan)[0], "cl_gemm_4x8_image");

  stub().largest_work_group = 64;
  const std::shared_ptr<Device> device = *opencl::open_device();
  device->rehearse_only();
  EXPECT_OK(opencl::make_choice(*device, plan, {"cl_gemm_4x4_mmul", {3, 5}}).status());
  EXPECT_REFUSED(opencl::make_choice(*device, plan, {"cl_gemm_4x8_local", {1, 1}}).status(), "it needs 8 x 16 items");
}

}  // namespace
}  // namespace trefoil::test
