// A driver that gets one specialised kernel wrong, in each way that it can.
#include <sys/wait.h>
#include <trefoil/tune.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>

#include "forwarding/fixture.h"
#include "opencl/fallback.h"
#include "opencl/opencl_device.h"
#include "runtime/access.h"
#include "support/matrix_multiply_emulation.h"

namespace trefoil::test {
namespace {

using testing::HasSubstr;

constexpr Harm kHarms[] = {Harm::Miscomputes, Harm::RefusesToCompile, Harm::RefusesToLaunch, Harm::Aborts};
// The inputs are whole numbers, and a miscomputed result is at least 200.
constexpr double kTolerance = 0.3;

struct OneLayer {
  Model model;
  FusedPlan plan;
};

template <class Op>
OneLayer weighted_layer(DataType type, const Shape& weight_shape) {
  const auto info = [&](const Shape& shape, float scale) {
    return is_float(type) ? TensorInfo(shape, type) : TensorInfo(shape, type, scale);
  };
  const TensorInfo input = info({1, 10, 18, 32}, 1);
  const TensorInfo weights = info(weight_shape, 1).as_constant();
  Graph graph;
  const Graph::Value y =
      graph.add(Op{}, {graph.input("x", input), scrambled_constant(graph, weights, is_float(type) ? 1.0 / 16 : 1)},
                is_float(type) ? TensorInfo() : TensorInfo(type, 16));
  graph.output("y", y);
  return {*graph.model(), {ops::lower(Op{}, {&input, &weights, nullptr}, graph.info(y))}};
}

std::optional<OneLayer> layer_for(const Candidate<FusedPlan>& candidate) {
  for (const DataType type : {DataType::F32, kInt8, DataType::F16}) {
    for (const OneLayer& layer :
         {weighted_layer<op::Convolution>(type, {32, 1, 1, 32}), weighted_layer<op::Convolution>(type, {32, 3, 3, 32}),
          weighted_layer<op::DepthwiseConvolution>(type, {1, 3, 3, 32})}) {
      if (candidate.accepts(layer.plan)) return layer;
    }
  }
  return std::nullopt;
}

// PoCL has neither half arithmetic nor Khronos's dot product. Mesa's CPU device has both, but is slow to compile.
bool is_beyond_pocl(const std::string& name) { return testing::Value(name, testing::ContainsRegex("_fp16|[0-9]_dot")); }

class KernelChecks : public FaultyDriver {
 protected:
  void SetUp() override {
    FaultyDriver::SetUp();
    faults().claims_gpu = faults().claims_local_memory = true;
    faults().claimed_extensions = "cl_arm_integer_dot_product_int8 cl_arm_matrix_multiply";
    faults().preamble = "#define arm_dot(a, b) ((a).x * (b).x + (a).y * (b).y + (a).z * (b).z + (a).w * (b).w)\n";
    faults().preamble += join(
        {"#if MULTIPLY_BY == ", static_cast<int>(opencl::MultiplyBy::ArmMatrix), kMatrixMultiplyEmulation, "#endif\n"});
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  /// A new start, on a driver that has compiled programs before.
  Context start(const std::string& tuning = "") const { return *Context::create_opencl({1, nullptr, folder, tuning}); }

  void forget_results() const {
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().extension() == ".check") std::filesystem::remove(file);
    }
  }

  /// Runs a model on the healthy driver, and then with each harm to each of its kernels that `is_victim`.
  template <class Predicate>
  void harm_in_turn(const Model& model, const std::string& tuning, const std::string& kernel, Predicate is_victim) {
    const Outcome expected = outcome_on(*Context::create_reference(), model);
    faults().victim = {};
    faults().launched.clear();
    const Outcome healthy = outcome_on(start(tuning), model);
    ASSERT_TRUE(are_alike(healthy, expected, kTolerance));
    ASSERT_THAT(healthy.nodes.at(0).kernel, testing::StartsWith(kernel));
    ASSERT_EQ(healthy.nodes[0].reason, "");

    std::vector<BuiltKernel> victims;
    std::copy_if(faults().launched.begin(), faults().launched.end(), std::back_inserter(victims), is_victim);
    ASSERT_FALSE(victims.empty());
    for (const BuiltKernel& victim : victims) {
      for (const Harm harm : kHarms) {
        SCOPED_TRACE(join({victim.name, " ", victim.options, ", harm ", static_cast<int>(harm)}));
        forget_results();
        faults().victim = victim;
        faults().harm = harm;
        faults().harms_done = 0;
        const Outcome harmed = outcome_on(start(tuning), model);
        EXPECT_TRUE(are_alike(harmed, expected, kTolerance));
        EXPECT_GT(faults().harms_done, 0);
        EXPECT_THAT(harmed.nodes.at(0).reason, HasSubstr(healthy.nodes[0].kernel));
        EXPECT_EQ(harmed.nodes[0].backend, Backend::OpenCL);
      }
    }
    forget_results();
  }

  /// Walks the table of each kind of GPU, and names each candidate in a tuning, as a user's file could.
  std::set<std::string> harm_convolutions(bool beyond_pocl) {
    // Plain candidates need these too, so there would be nothing to fall back to.
    const auto is_its_own = [](const BuiltKernel& kernel) {
      return kernel.name != "pack" && kernel.name.rfind("transform_", 0) != 0;
    };
    std::set<std::string> tried;
    for (const char* gpu : {"A desktop card", "Mali-G610"}) {
      faults().claimed_name = gpu;
      const Context context = start();
      Device& device = *detail::Access::device(context);
      for (const Candidate<FusedPlan>& candidate : opencl::kernel_table<FusedPlan>(device)) {
        const std::string& name = candidate.name;
        if (!opencl::is_specialised(name) || is_beyond_pocl(name) != beyond_pocl || !tried.insert(name).second)
          continue;
        SCOPED_TRACE(name);
        const std::optional<OneLayer> layer = layer_for(candidate);
        EXPECT_TRUE(layer) << "it accepts none of the layers";
        if (!layer) continue;
        const std::string tuning = opencl::tuning_with(device, {{opencl::signature(layer->plan), {name, {16, 4}}}});
        harm_in_turn(layer->model, tuning, name, is_its_own);
      }
    }
    return tried;
  }

  const std::string folder = std::filesystem::temp_directory_path() / join({"trefoil-checks-test-", getpid()});
};

TEST_F(KernelChecks, IntegerSumsHaveACaseForTheDotProduct) {
  faults().claimed_name = "Mali-G610";
  Graph graph;
  const Graph::Value a = graph.input("a", TensorInfo({40, 64}, kInt8, 1));
  const Graph::Value b = scrambled_constant(graph, TensorInfo({64, 32}, kInt8, 1).as_constant(), 1);
  graph.output("sums", graph.add(op::GEMMLowp{}, {a, b}));
  const Outcome outcome = outcome_on(start(), *graph.model());
  EXPECT_TRUE(are_alike(outcome, outcome_on(*Context::create_reference(), *graph.model()), 0));
  EXPECT_THAT(outcome.nodes.at(0).kernel, HasSubstr("_arm_dot"));
  EXPECT_EQ(outcome.nodes[0].reason, "");
}

TEST_F(KernelChecks, NoFaultInASpecialisedConvolutionReachesAnOutput) {
  EXPECT_THAT(
      harm_convolutions(/*beyond_pocl=*/false),
      testing::IsSupersetOf({"cl_gemm_4x4_image", "cl_gemm_4x4_arm_dot", "cl_gemm_4x4_mmul", "cl_gemm_4x8_local"}));
}

TEST_F(KernelChecks, NoFaultInHalfArithmeticOrKhronosDotProductReachesAnOutput) {
  if (harm_convolutions(/*beyond_pocl=*/true).empty()) GTEST_SKIP() << "the device has neither";
}

// One lane mistakes -128. This layer would never show it, but a later one would share its program.
TEST_F(KernelChecks, ADotProductThatIsSlightlyWrongIsFoundOut) {
  Graph graph;
  const Graph::Value weights = scrambled_constant(graph, int8({16, 3}));
  graph.output("y", graph.add(op::FullyConnected{}, {graph.input("x", int8({64, 3})), weights}, int8({64, 16}, 2)));
  faults().preamble =
      "#define arm_dot(a, b) ((a).x * (b).x + (a).y * (b).y + (a).z * (b).z + ((a).w == -128 ? 128 : (a).w) * (b).w)\n";
  const std::vector<Network::Node> nodes = expect_reference_results(graph.model());
  EXPECT_THAT(nodes.at(0).kernel, testing::Not(HasSubstr("_dot")));
  EXPECT_THAT(nodes[0].reason, HasSubstr("results were wrong"));
}

template <class Op>
Model half_model(const Op& op, const std::vector<Shape>& more_inputs = {}) {
  Graph graph;
  std::vector<Graph::Value> inputs{graph.input("x", {{2, 6, 8, 8}, DataType::F16})};
  for (const Shape& shape : more_inputs) inputs.push_back(graph.input(join({inputs.size()}), {shape, DataType::F16}));
  graph.output("y", graph.add(op, inputs));
  return *graph.model();
}

TEST_F(KernelChecks, NoFaultInLoadingHalvesReachesAnOutput) {
  faults().claimed_extensions = "cl_khr_fp16";
  const auto loads_halves = [](const BuiltKernel& kernel) {
    return kernel.options.find("INPUT=F16") != std::string::npos;
  };
  const std::pair<const char*, Model> layers[] = {
      {"cl_binary", half_model(op::Multiply{}, {{8}})},
      {"cl_map", half_model(Activation::hard_swish())},
      {"cl_pool", half_model(op::Pooling{op::Pooling::Kind::Max, {3, 3}})},
      {"cl_resize", half_model(op::Scale{{9, 9}})},
      {"cl_mean", half_model(op::ReduceMean{{1, 2}})},
      {"cl_softmax", half_model(op::Softmax{})},
      {"cl_matmul", half_model(op::MatMul{}, {{2, 6, 8, 8}})},
      {"cl_depthwise", weighted_layer<op::DepthwiseConvolution>(DataType::F16, {1, 3, 3, 32}).model}};
  for (const auto& [kernel, model] : layers) {
    SCOPED_TRACE(kernel);
    harm_in_turn(model, "", kernel, loads_halves);
  }

  // Only an imported model has a norm in F16.
  const TensorInfo rows({4, 8}, DataType::F16);
  const NormalizePlan norm = ops::lower(ops::Normalize{}, {&rows, nullptr, nullptr}, rows);
  for (const char* failing : {"", "normalize_rows"}) {
    faults().failing_kernel = failing;
    const Context context = opencl_context();
    Device& device = *detail::Access::device(context);
    const Result<KernelPointer> kernel =
        opencl::make_first(device, opencl::kernel_table<NormalizePlan>(device), norm, /*earlier=*/nullptr);
    ASSERT_OK(kernel.status());
    EXPECT_EQ((*kernel)->fallback().reason.empty(), faults().failing_kernel.empty());
  }
}

template <class Plan>
void add_specialised_names(Device& device, std::set<std::string>& names) {
  for (const Candidate<Plan>& candidate : opencl::kernel_table<Plan>(device)) {
    if (opencl::is_specialised(candidate.name)) names.insert(candidate.name);
  }
}

std::set<std::string> specialised_names(Device& device) {
  std::set<std::string> names;
#define TREFOIL_ADD_NAMES(Plan) add_specialised_names<Plan>(device, names);
  TREFOIL_PRIMITIVE_PLANS(TREFOIL_ADD_NAMES)
  TREFOIL_ADD_NAMES(LinearAttentionPlan)
  TREFOIL_ADD_NAMES(RecurrentPlan)
  TREFOIL_ADD_NAMES(RequantizePlan)
  TREFOIL_ADD_NAMES(SvdfPlan)
  return names;
}

template <class Op>
Model long_rows_model(const Op& op) {
  Graph graph;
  graph.output("y", graph.add(op, {graph.input("x", f32({2, 700}))}));
  return *graph.model();
}

Model wide_lstm_model() {
  Graph graph;
  const Graph::Value x = graph.input("x", f32({1, 512}));
  const Graph::Value weights = scrambled_constant(graph, f32({2048, 512}), 1.0 / 256);
  const std::vector<Graph::Value> outputs = graph.add_many(op::LSTM{}, {x, weights, weights, {}, x, x}, {{}, {}, {}});
  for (std::size_t i = 0; i < outputs.size(); ++i) graph.output(join({i}), outputs[i]);
  return *graph.model();
}

// These kernels cannot be named by a tuning, so a new one needs a layer here that takes it by default.
TEST_F(KernelChecks, NoFaultInAnyOtherSpecialisedKernelReachesAnOutput) {
  const Context context = start();
  Device& device = *detail::Access::device(context);
  std::set<std::string> tried;
  add_specialised_names<FusedPlan>(device, tried);
  for (const Model& model :
       {long_rows_model(op::Softmax{}), long_rows_model(op::ReduceMean{{1}}), long_rows_model(op::LayerNormalization{}),
        long_rows_model(op::Reduce{op::Reduce::Kind::Maximum, {1}}), long_rows_model(op::ArgMinMax{}),
        wide_lstm_model()}) {
    const std::string kernel = outcome_on(context, model).nodes.at(0).kernel;
    if (!opencl::is_specialised(kernel)) continue;
    SCOPED_TRACE(kernel);
    harm_in_turn(model, "", kernel, [](const BuiltKernel& /*any*/) { return true; });
    tried.insert(kernel);
  }
  EXPECT_EQ(tried, specialised_names(device));
}

TEST_F(KernelChecks, TheListOfChecksCoversEveryTable) {
  const Context context = start();
  Device& device = *detail::Access::device(context);
  std::set<std::string> listed;
  for (const opencl::DriverCheck& check : opencl::driver_checks(device)) {
    listed.insert(check.kernel);
    // The test above has these only in F32.
    if (check.type == kInt8 && check.kernel.find("_cooperative") != std::string::npos) {
      EXPECT_OK(check.run()) << check.kernel;
    }
  }
  EXPECT_THAT(listed, testing::IsSupersetOf(specialised_names(device)));
}

TEST_F(KernelChecks, APassIsKeptAndOnlyTheListOfChecksRunsItAgain) {
  const OneLayer layer = weighted_layer<op::Convolution>(kInt8, {32, 1, 1, 32});
  const auto products_of_a_start = [&](Network::Node& node) {
    faults().launches.clear();
    node = outcome_on(start(), layer.model).nodes.at(0);
    return faults().launches["gemm"];
  };
  Network::Node node;
  EXPECT_GT(products_of_a_start(node), 1);
  EXPECT_EQ(products_of_a_start(node), 1);
  ASSERT_THAT(node.kernel, HasSubstr("_dot"));

  faults().failing_kernel = "gemm";
  const Context context = start();
  for (const opencl::DriverCheck& check : opencl::driver_checks(*detail::Access::device(context))) {
    if (check.kernel != node.kernel || check.type != kInt8 || check.layer != std::string("1x1")) continue;
    EXPECT_REFUSED(check.run(), "failed its check", "CL_OUT_OF_RESOURCES");
  }
  faults().failing_kernel = "";
  const std::string first = node.kernel;
  products_of_a_start(node);
  EXPECT_THAT(node.reason, testing::StartsWith(first + " was passed over"));
}

TEST_F(KernelChecks, TheTunerLeavesOutAKernelThatAborts) {
  const OneLayer layer = weighted_layer<op::Convolution>(kInt8, {32, 1, 1, 32});
  const std::string usual = outcome_on(start(), layer.model).nodes.at(0).kernel;
  ASSERT_TRUE(opencl::is_specialised(usual));
  for (const BuiltKernel& kernel : faults().launched) {
    if (kernel.name != "pack") faults().victim = kernel;
  }
  faults().harm = Harm::Aborts;
  forget_results();
  TuneProgress last;
  TuneOptions options;
  options.progress = [&](const TuneProgress& progress) { return (last = progress).trials < 2; };
  const Context context = start();
  const Result<std::string> text = tune(context, layer.model, options);
  ASSERT_OK(text.status());
  EXPECT_EQ(last.rejected, 1);
  EXPECT_THAT(*text, testing::AllOf(HasSubstr("layer "), testing::Not(HasSubstr(" " + usual + " "))));
  EXPECT_OK(context.finish());
}

TEST_F(KernelChecks, TheCommandReportsEachCheck) {
  std::filesystem::create_directories(folder);
  std::string report;
  const auto exit_status = [&](const char* failing_kernel, const char* options) {
    const std::string variables = join({"LD_LIBRARY_PATH='", TREFOIL_FORWARDING_FOLDER, "' TREFOIL_CACHE_DIR='", folder,
                                        "' TREFOIL_FAILING_KERNEL=", failing_kernel});
    const std::string command = join(
        {variables, " '", TREFOIL_COMMAND, "' devices --check ", options, " > '", folder, "/report' 2> /dev/null"});
    const int status = std::system(command.c_str());
    std::getline(std::ifstream(folder + "/report"), report, '\0');
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  };
  EXPECT_EQ(exit_status("transform_input", ""), 1);
  EXPECT_THAT(report, testing::ContainsRegex("\ndevice +[^\n]+OpenCL[^\n]+\ndriver +[^\n]+\n"));
  EXPECT_THAT(report, testing::ContainsRegex("cl_gemm_4x4_image +F32 +3x3 +ok\n"));
  EXPECT_THAT(report, testing::ContainsRegex("cl_winograd_4x4_image +F32 +3x3 +FAILED[^\n]+transform_input"));
  EXPECT_EQ(exit_status("none", "--json"), 0);
  EXPECT_THAT(report, HasSubstr(R"({"kernel":"cl_winograd_4x4_image","type":"F32","layer":"3x3","passed":true,)"));
}

}  // namespace
}  // namespace trefoil::test
