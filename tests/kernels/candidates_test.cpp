// Every candidate of every kernel table against the reference, on random layers.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "cpu/cpu.h"
#include "kernels/execute.h"
#include "kernels/expectation.h"
#include "kernels/with_opencl.h"
#include "opencl/opencl_device.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

constexpr int kFailuresShownPerCandidate = 3;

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

// What makes an OpenCL candidate compile another program.
std::string kind_of(const ConvolutionPlan& plan) {
  const bool slides = plan.group_inputs == 1 && plan.x.stride <= 2 && (plan.x.size == 3 || plan.x.size == 5);
  return join({plan.input.type,
               plan.transposed   ? 2
               : plan.taps() > 1 ? 1
                                 : 0,
               int{plan.is_fused()}, int{plan.keeps_sums}, int{plan.weight_quantization.zero_point() != 0},
               slides ? plan.x.size * plan.x.stride : 0});
}

std::string kind_of(const FormulaPlan& plan) { return join({plan.type, to_string(plan.formula), plan.result_type}); }

template <class Plan>
std::string kind_of(const Plan& plan) {
  return to_string(data_type(plan));
}

/// Compiling every candidate for every kind of layer would take a quarter of an hour. So an OpenCL candidate takes the
/// first kind that it meets in each type, and every fifth after that, unless the environment sets TREFOIL_ALL_PROGRAMS.
class Sampler {
 public:
  template <class Plan>
  bool takes(std::size_t candidate, const Plan& plan) {
    if (is_simulated() && ++runs_[kind_of(plan)] > kSimulatedRuns) return false;
    // Formulas share their programs.
    if (std::is_same_v<Plan, FormulaPlan>) return true;
    const bool is_new_type = types_.insert(data_type(plan)).second;
    const bool is_due = (kinds_.size() + candidate) % 5 == 0 || std::getenv("TREFOIL_ALL_PROGRAMS") != nullptr;
    return kinds_.emplace(kind_of(plan), is_new_type || is_due).first->second;
  }

 private:
  static constexpr int kSimulatedRuns = 2;

  std::map<std::string, int> runs_;
  std::set<DataType> types_;
  std::map<std::string, bool> kinds_;
};

// The cases have their post-operations as the host's kernels take them, and OpenCL takes a list.
FusedPlan with_post_ops_listed(const ConvolutionPlan& absorbed) {
  FusedPlan plan{absorbed};
  if (!absorbed.is_fused()) return plan;
  plan.convolution.addend_channels = 0;
  plan.convolution.has_slopes = false;
  plan.convolution.stage = {Activation{}.lower, Activation{}.upper};
  BinaryPlan step;
  step.stage = absorbed.stage;
  if (absorbed.addend_channels > 0) plan.post_ops.push_back({step, absorbed.addend_input, absorbed.addend_channels});
  step.kind = BinaryPlan::Kind::PRelu;
  if (absorbed.has_slopes) plan.post_ops.push_back({step, absorbed.slopes_input, absorbed.output_channels()});
  return plan;
}

template <class Plan>
KernelTable<Plan> opencl_table(Device& device) {
  return opencl::kernel_table<Plan>(device);
}

template <>
KernelTable<ConvolutionPlan> opencl_table(Device& device) {
  KernelTable<ConvolutionPlan> table;
  for (const Candidate<FusedPlan>& each : cached_table(device, opencl::kernel_table<FusedPlan>)) {
    table.push_back({each.name,
                     [&each](const ConvolutionPlan& plan) { return each.accepts(with_post_ops_listed(plan)); },
                     [&each](const ConvolutionPlan& plan) { return each.cost(with_post_ops_listed(plan)); },
                     [&each](const ConvolutionPlan& plan, const std::string& name) {
                       return each.make(with_post_ops_listed(plan), name);
                     }});
  }
  return table;
}

/// On purpose: the rarer formulas, folds and ranks of S16 and S64, and products of S32.
template <class Plan>
bool is_left_to_reference(const Plan& plan) {
  const bool is_rare_type = data_type(plan) == DataType::S16 || data_type(plan) == DataType::S64;
  if constexpr (std::is_same_v<Plan, ReducePlan> || std::is_same_v<Plan, ScatterPlan>) {
    return is_rare_type || (plan.type == DataType::S32 && plan.formula == Formula::Multiply);
  } else if constexpr (std::is_same_v<Plan, TopKPlan> || std::is_same_v<Plan, CumulativeSumPlan>) {
    return is_rare_type;
  } else {
    return std::is_same_v<Plan, FormulaPlan>;
  }
}

/// One device's table on trial, with what each candidate has been through so far.
template <class Plan>
class Trial {
 public:
  /// Only the candidates with `part` in their name.
  Trial(Device& device, const std::string& part)
      : device_(&device), table_(device.is_host() ? cpu::kernel_table<Plan>(device) : opencl_table<Plan>(device)) {
    const auto is_other = [&](const Candidate<Plan>& candidate) {
      // OpenCL's table for MatMul repeats the one for convolutions, which has its own test. Two of those are enough
      // here.
      if (std::is_same_v<Plan, MatMulPlan> && !device.is_host()) {
        return candidate.name != "cl_matmul_4x4" && candidate.name != "cl_gemm_4x4" && candidate.name != "cl_gemm_6x16";
      }
      return candidate.name.find(part) == std::string::npos;
    };
    table_.erase(std::remove_if(table_.begin(), table_.end(), is_other), table_.end());
    runs_.resize(table_.size());
    failures_.resize(table_.size());
    samplers_.resize(table_.size());
  }

  bool accepts(const Plan& plan) const {
    return std::any_of(table_.begin(), table_.end(), [&](const auto& candidate) { return candidate.accepts(plan); });
  }

  void check_every_candidate(const Case<Plan>& subject, const Expectation& expectation) {
    for (std::size_t i = 0; i < table_.size(); ++i) {
      if (!table_[i].accepts(subject.plan)) continue;
      if (!device_->is_host() && !samplers_[i].takes(i, subject.plan)) continue;
      const auto placement = static_cast<Placement>(runs_[i]++ % 3);
      if (table_[i].name == "reference") continue;
      const Status status = check_candidate(table_[i], subject, expectation, placement);
      if (status.ok() || ++failures_[i] > kFailuresShownPerCandidate) continue;
      ADD_FAILURE() << table_[i].name << ": " << status.message() << "\n  " << describe(subject.layer) << "\n  on "
                    << device_->description();
    }
  }

  /// The reference is there for processors with no kernels of their own, not for the layers that those forget.
  void check_choice(const Case<Plan>& subject) {
    if (!device_->is_host() || is_left_to_reference(subject.plan)) return;
    const Result<KernelPointer> chosen = make_cheapest(table_, subject.plan);
    if (table_.size() == 1 || !chosen.ok() || (*chosen)->name() != "reference") return;
    if (++left_to_reference_ > kFailuresShownPerCandidate) return;
    ADD_FAILURE() << "the cheapest candidate is the reference\n  " << describe(subject.layer);
  }

  void conclude() const {
    EXPECT_FALSE(table_.empty());
    for (std::size_t i = 0; i < table_.size(); ++i) {
      EXPECT_GT(runs_[i], 0) << table_[i].name << " accepted none of the layers";
      EXPECT_EQ(failures_[i], 0) << table_[i].name << " failed that many of " << runs_[i] << " layers";
    }
    EXPECT_EQ(left_to_reference_, 0);
  }

 private:
  Status check_candidate(const Candidate<Plan>& candidate, const Case<Plan>& subject, const Expectation& expectation,
                         Placement placement) const {
    TREFOIL_LET(kernel, candidate.make(subject.plan, candidate.name));
    TREFOIL_LET(output, execute(*device_, *kernel, subject.layer, placement));
    return expectation.of_kernel(kernel->name()).check(output);
  }

  Device* device_;
  KernelTable<Plan> table_;
  std::vector<int> runs_;
  std::vector<int> failures_;
  std::vector<Sampler> samplers_;
  int left_to_reference_ = 0;
};

template <class Plan>
void check_case(const Case<Plan>& subject, std::vector<Trial<Plan>>& trials) {
  if (!trials[0].accepts(subject.plan)) {
    constexpr bool kMustTakeHalf = std::is_same_v<Plan, BinaryPlan> || std::is_same_v<Plan, MapPlan>;
    EXPECT_TRUE(data_type(subject.plan) == DataType::F16 && !kMustTakeHalf)
        << "no candidate accepts " << describe(subject.layer);
    return;
  }
  const Result<Expectation> expectation = expect(subject);
  ASSERT_OK(expectation.status()) << "from the reference, on " << describe(subject.layer);
  trials[0].check_choice(subject);
  for (Trial<Plan>& trial : trials) trial.check_every_candidate(subject, *expectation);
}

class Candidates : public testing::TestWithParam<Backend> {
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
    for (const std::shared_ptr<Device>& device : devices_) trials.emplace_back(*device, "");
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

/// The arguments of `check`, for the plans that need more or fewer layers than most, or more types.
struct Coverage {
  int layers = 50;
  std::vector<DataType> more_types{};
};

Coverage coverage_of(const std::string& plan) {
  std::map<std::string, Coverage> special = {
      {"AttentionPlan", {100}},
      {"LowBitDensePlan", {100}},
      {"BinaryPlan", {200, {DataType::S32}}},
      {"CameraPlan", {100, {DataType::BF16, DataType::U8, DataType::S32}}},
      {"ConvolutionPlan", {300}},
      {"CumulativeSumPlan", {60, {DataType::S32, DataType::S64}}},
      {"FormulaPlan", {8, {DataType::U8, DataType::S8, DataType::S32, DataType::S64}}},
      {"GatherPlan", {20}},
      {"MapPlan", {150, {DataType::S32, DataType::S64}}},
      {"MeanPlan", {60}},
      {"PoolPlan", {100}},
      {"ReducePlan", {60, {DataType::S32, DataType::S64}}},
      {"ScatterPlan", {40, {DataType::S32, DataType::S64}}},
      {"TopKPlan", {60, {DataType::S32, DataType::S64}}},
  };
  return special[plan];
}

#define TREFOIL_TEST_CANDIDATES(Plan)                  \
  TEST_P(Candidates, Plan) {                           \
    const Coverage coverage = coverage_of(#Plan);      \
    check<Plan>(coverage.layers, coverage.more_types); \
  }
TREFOIL_PRIMITIVE_PLANS(TREFOIL_TEST_CANDIDATES)

std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  return info.param == Backend::Cpu ? "Cpu" : "OpenCL";
}

INSTANTIATE_TEST_SUITE_P(, Candidates, testing::Values(Backend::Cpu, Backend::OpenCL), backend_name);

/// Candidates that are not in an ordinary device's table.
class OtherOpenCLCandidates : public testing::Test {
 protected:
  void SetUp() override {
    std::shared_ptr<Device> ordinary;
    open_opencl_or_skip(ordinary);
  }

  static void check(Device& device, const char* part, DataType type, int layers) {
    Trial<ConvolutionPlan> trial(device, part);
    Random random(GTEST_FLAG_GET(random_seed));
    Cases<ConvolutionPlan> cases;
    for (int layer = 0; layer < layers; ++layer) draw(random, type, cases);
    for (const Case<ConvolutionPlan>& subject : cases) {
      if (trial.accepts(subject.plan)) trial.check_every_candidate(subject, *expect(subject));
    }
    trial.conclude();
  }

  static void check_arm_dot(opencl::MultiplyBy dot, DataType type) {
    opencl::Connection connection = *opencl::connect(nullptr);
    if (connection.capabilities.name.find("Mali") != std::string::npos) GTEST_SKIP() << "it has the real instruction";
    connection.capabilities.dot = dot;
    connection.capabilities.preamble =
        "#define arm_dot(a, b) ((a).x * (b).x + (a).y * (b).y + (a).z * (b).z + (a).w * (b).w)\n"
        "#define arm_dot_acc(a, b, sum) as_int(as_uint(sum) + arm_dot(a, b))\n";
    opencl::OpenCLDevice device(std::move(connection), {}, {});
    check(device, "arm_dot", type, 60);
  }
};

TEST_F(OtherOpenCLCandidates, ArmDot) { check_arm_dot(opencl::MultiplyBy::ArmDot, DataType::QASYMM8); }
TEST_F(OtherOpenCLCandidates, ArmDotAccumulate) {
  check_arm_dot(opencl::MultiplyBy::ArmDotAccumulate, DataType::QASYMM8_SIGNED);
}

TEST_F(OtherOpenCLCandidates, Clblast) {
  ContextOptions options;
  options.tuning = "trefoil tuning 1\ndevice any\nlayer any clblast 1 1";
  const std::shared_ptr<Device> device = *opencl::open_device(options);
  if (!opencl::as_opencl(*device).clblast().is_present() && std::getenv("TREFOIL_REQUIRE_OPENCL") == nullptr) {
    GTEST_SKIP() << "CLBlast is not installed";
  }
  check(*device, "clblast", DataType::F32, 100);
}

}  // namespace
}  // namespace trefoil::test
