// The matrix products that only a GPU's table has, against the reference, on a device that is told it is that GPU.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "kernels/with_opencl.h"
#include "opencl/opencl_device.h"
#include "support/matrix_multiply_emulation.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

constexpr DataType kGpuTypes[] = {DataType::F32, DataType::QASYMM8_SIGNED, DataType::QASYMM8, DataType::F16,
                                  DataType::QSYMM16};

bool has_part(const std::string& name, const char* part) { return name.find(part) != std::string::npos; }

// Random layers, and for each type some that are sure to reach what few of those do: whole texels in a pixel, several
// turns of the widest loop with every tail, and groups whose channels do not fill a block of work-items.
Cases<ConvolutionPlan> gpu_cases(DataType type) {
  Random random(GTEST_FLAG_GET(random_seed) * 256 + static_cast<int>(type));
  Cases<ConvolutionPlan> cases;
  add_convolution(random, type, /*window=*/1, /*stride=*/1, /*group_inputs=*/48, /*groups=*/2, cases);
  for (int layer = 0; layer < 8; ++layer) {
    add_convolution(random, type, 1, 1, random.pick({16, 87, is_simulated() ? 80 : 304}), random.pick({1, 1, 3}),
                    cases);
    add_convolution(random, type, 3, random.between(1, 2), is_simulated() ? 16 : random.pick({16, 20, 48}),
                    random.pick({1, 1, 2}), cases);
  }
  for (int layer = 0; layer < 60; ++layer) draw(random, type, cases);
  // candidates_test.cpp has the post-operations, which all tiles share.
  const auto is_fused = [](const Case<ConvolutionPlan>& subject) { return subject.plan.is_fused(); };
  cases.erase(std::remove_if(cases.begin(), cases.end(), is_fused), cases.end());
  return cases;
}

class OpenCLGpuCandidates : public testing::Test {
 protected:
  void SetUp() override {
    open_opencl_or_skip(ordinary_);
    if (ordinary_ != nullptr) connection_ = *opencl::connect(nullptr);
  }

  opencl::Capabilities& capabilities() { return connection_->capabilities; }

  /// Checks each candidate that has one of these parts in its name.
  void check(std::initializer_list<const char*> parts) {
    opencl::OpenCLDevice device(*std::move(connection_), {}, {});
    std::map<DataType, Cases<ConvolutionPlan>> cases;
    for (const DataType type : kGpuTypes) cases[type] = gpu_cases(type);
    int checked = 0;
    for (const Candidate<ConvolutionPlan>& candidate : opencl::kernel_table<ConvolutionPlan>(device)) {
      const auto is_in_name = [&](const char* part) { return has_part(candidate.name, part); };
      if (std::any_of(parts.begin(), parts.end(), is_in_name)) check(device, candidate, cases, checked++);
    }
    EXPECT_GT(checked, 0);
  }

 private:
  // Each type and kind of layer is another program. So a candidate takes pointwise layers in one of its types, and
  // windows in the next, unless the environment sets TREFOIL_ALL_PROGRAMS.
  static void check(Device& device, const Candidate<ConvolutionPlan>& candidate,
                    const std::map<DataType, Cases<ConvolutionPlan>>& cases, int number) {
    const bool takes_all = std::getenv("TREFOIL_ALL_PROGRAMS") != nullptr;
    const int most_runs = is_simulated() ? 2 : 9;
    std::vector<DataType> types;
    for (const DataType type : kGpuTypes) {
      const auto accepts = [&](const Case<ConvolutionPlan>& subject) { return candidate.accepts(subject.plan); };
      if (std::any_of(cases.at(type).begin(), cases.at(type).end(), accepts)) types.push_back(type);
    }
    const bool is_pointwise_only = has_part(candidate.name, "_mmul") || has_part(candidate.name, "_local");
    int all_runs = 0;
    for (std::size_t i = 0; i < types.size(); ++i) {
      std::map<int, int> runs;
      for (const Case<ConvolutionPlan>& subject : cases.at(types[i])) {
        const int kind = subject.plan.transposed ? 2 : subject.plan.taps() == 1 ? 0 : 1;
        const bool is_due =
            is_pointwise_only ? i == 0 || i == 1 + number % 2U : kind < 2 && i == (number + kind) % types.size();
        if (!(is_due || takes_all) || !candidate.accepts(subject.plan) || (runs[kind] == most_runs && !takes_all))
          continue;
        SCOPED_TRACE(join({candidate.name, " on ", subject.layer.description, ", ", subject.layer.inputs[0].info, ", ",
                           subject.layer.inputs[1].info}));
        const Result<KernelPointer> kernel = candidate.make(subject.plan, candidate.name);
        ASSERT_OK(kernel.status());
        const Result<Operand> output =
            execute(device, **kernel, subject.layer, static_cast<Placement>(runs[kind]++ % 3));
        ASSERT_OK(output.status());
        ASSERT_OK(expect(subject)->of_kernel(candidate.name).check(*output));
        ++all_runs;
      }
    }
    EXPECT_GT(all_runs, 0) << candidate.name << " accepted none of the layers";
  }

  std::shared_ptr<Device> ordinary_;
  std::optional<opencl::Connection> connection_;
};

TEST_F(OpenCLGpuCandidates, Mali) {
  capabilities().family = opencl::Family::Valhall;
  capabilities().load_alignment = 4;
  check({"_aligned", "gemm_3x8", "gemm_2x8", "depthwise_1x4"});
}

TEST_F(OpenCLGpuCandidates, Adreno) {
  capabilities().family = opencl::Family::Adreno;
  if (capabilities().image_texels == 0) GTEST_SKIP() << "the device has no images";
  check({"_images"});
}

TEST_F(OpenCLGpuCandidates, Desktop) {
  capabilities().family = opencl::Family::OtherGpu;
  capabilities().has_local_memory = true;
  capabilities().load_alignment = 16;
  capabilities().image_texels = 0;
  check({"_local", "4x8_aligned", "winograd_4x4_aligned"});
}

TEST_F(OpenCLGpuCandidates, MatrixMultiply) {
  if (!capabilities().has_matrix_multiply) capabilities().preamble = kMatrixMultiplyEmulation;
  capabilities().has_matrix_multiply = true;
  check({"_mmul"});
}

}  // namespace
}  // namespace trefoil::test
