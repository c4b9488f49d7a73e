// Every row of every kernel table against the reference, on random layers.
#include <gtest/gtest.h>

#include <algorithm>

#include "cpu/cpu.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "kernels/with_opencl.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

constexpr int kFailuresShownPerRow = 3;

std::string describe(const Layer& layer) {
  std::string text = layer.description;
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    const TensorInfo& info = layer.inputs[i].info;
    if (!layer.inputs[i].is_given()) continue;
    text += join({"\n  input ", i, ": ", info, info.is_constant() ? ", constant" : "",
                  i == layer.in_place ? ", overwritten by the output" : ""});
  }
  return text + join({"\n  output: ", layer.output});
}

/// One device's table on trial, with what each row has been through so far.
template <class Plan>
class Trial {
 public:
  explicit Trial(Device& device)
      : device_(&device),
        table_(device.is_host() ? cpu::kernel_table<Plan>(device) : opencl::kernel_table<Plan>(device)),
        runs_(table_.size()),
        failures_(table_.size()) {}

  bool is_on_host() const { return device_->is_host(); }
  bool accepts(const Plan& plan) const {
    return std::any_of(table_.begin(), table_.end(), [&](const auto& row) { return row.accepts(plan); });
  }

  void check_every_row(const Case<Plan>& subject, const Expectation& expectation) {
    for (std::size_t i = 0; i < table_.size(); ++i) {
      if (!table_[i].accepts(subject.plan)) continue;
      const auto placement = static_cast<Placement>(runs_[i]++ % 3);
      if (table_[i].name == "reference") continue;
      const Status status = check_row(table_[i], subject, expectation, placement);
      if (status.ok() || ++failures_[i] > kFailuresShownPerRow) continue;
      ADD_FAILURE() << table_[i].name << ": " << status.message() << "\n  " << describe(subject.layer) << "\n  on "
                    << device_->description();
    }
  }

  /// The reference is there for processors with no kernels of their own, not for the layers that those forget.
  void check_choice(const Case<Plan>& subject) {
    const Result<KernelPointer> chosen = make_cheapest(table_, subject.plan);
    if (table_.size() == 1 || !chosen.ok() || (*chosen)->name() != "reference") return;
    if (++left_to_reference_ > kFailuresShownPerRow) return;
    ADD_FAILURE() << "the cheapest row is the reference\n  " << describe(subject.layer);
  }

  void conclude() const {
    for (std::size_t i = 0; i < table_.size(); ++i) {
      EXPECT_GT(runs_[i], 0) << table_[i].name << " accepted none of the layers";
      EXPECT_EQ(failures_[i], 0) << table_[i].name << " failed that many of " << runs_[i] << " layers";
    }
    EXPECT_EQ(left_to_reference_, 0);
  }

 private:
  Status check_row(const KernelRow<Plan>& row, const Case<Plan>& subject, const Expectation& expectation,
                   Placement placement) const {
    TREFOIL_LET(kernel, row.make(subject.plan, row.name));
    TREFOIL_LET(output, execute(*device_, *kernel, subject.layer, placement));
    return expectation.of_row(row.name).check(output);
  }

  Device* device_;
  KernelTable<Plan> table_;
  std::vector<int> runs_;
  std::vector<int> failures_;
  int left_to_reference_ = 0;
};

template <class Plan>
void check_case(const Case<Plan>& subject, std::vector<Trial<Plan>>& trials) {
  if (!trials[0].accepts(subject.plan)) {
    // Only networks on the CPU are fused.
    if constexpr (std::is_same_v<Plan, ConvolutionPlan>) {
      if (subject.plan.is_fused() && !trials[0].is_on_host()) return;
    }
    constexpr bool kMustTakeHalf = std::is_same_v<Plan, BinaryPlan> || std::is_same_v<Plan, MapPlan>;
    EXPECT_TRUE(data_type(subject.plan) == DataType::F16 && !kMustTakeHalf)
        << "no row accepts " << describe(subject.layer);
    return;
  }
  const Result<Expectation> expectation = expect(subject);
  ASSERT_OK(expectation.status()) << "from the reference, on " << describe(subject.layer);
  trials[0].check_choice(subject);
  for (Trial<Plan>& trial : trials) trial.check_every_row(subject, *expectation);
}

class Rows : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::OpenCL) return open_opencl_or_skip(devices_.emplace_back());
    for (const int threads : {1, 3}) {
      const Result<std::shared_ptr<Device>> device = cpu::open_device({threads, nullptr});
      ASSERT_OK(device.status());
      devices_.push_back(*device);
    }
  }

  /// Draws so many layers in each type that all primitives have, and in `more_types`.
  /// `--gtest_random_seed=N` draws other ones.
  template <class Plan>
  void check(int layers, std::vector<DataType> more_types = {}) {
    std::vector<DataType> types = std::move(more_types);
    types.insert(types.end(),
                 {DataType::F32, DataType::F16, DataType::QASYMM8, DataType::QASYMM8_SIGNED, DataType::QSYMM16});
    std::vector<Trial<Plan>> trials;
    trials.reserve(devices_.size());
    for (const std::shared_ptr<Device>& device : devices_) trials.emplace_back(*device);
    for (const DataType type : types) {
      Random random(GTEST_FLAG_GET(random_seed) * 256 + static_cast<int>(type));
      for (int layer = 0; layer < layers; ++layer) {
        Cases<Plan> cases;
        draw(random, type, cases);
        for (const Case<Plan>& subject : cases) check_case(subject, trials);
      }
    }
    for (const Trial<Plan>& trial : trials) trial.conclude();
  }

 private:
  std::vector<std::shared_ptr<Device>> devices_;
};

TEST_P(Rows, Convolution) { check<ConvolutionPlan>(300); }
TEST_P(Rows, MatMul) { check<MatMulPlan>(50); }
TEST_P(Rows, Binary) { check<BinaryPlan>(200, {DataType::S32}); }
TEST_P(Rows, Map) { check<MapPlan>(150, {DataType::S32, DataType::S64}); }
TEST_P(Rows, Pool) { check<PoolPlan>(100); }
TEST_P(Rows, Mean) { check<MeanPlan>(60); }
TEST_P(Rows, Softmax) { check<SoftmaxPlan>(50); }
TEST_P(Rows, Resize) { check<ResizePlan>(50); }

std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  return info.param == Backend::Cpu ? "Cpu" : "OpenCL";
}

INSTANTIATE_TEST_SUITE_P(, Rows, testing::Values(Backend::Cpu, Backend::OpenCL), backend_name);

}  // namespace
}  // namespace trefoil::test
