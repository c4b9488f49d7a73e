#include <trefoil/tune.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <variant>

#include "core/guarded.h"
#include "core/half.h"
#include "cpu/cpu.h"
#include "graph/decompositions/decomposed_operator.h"
#include "graph/lone_node.h"
#include "graph/prepare.h"
#include "graph/stopwatch.h"
#include "opencl/fallback.h"
#include "opencl/opencl.h"
#include "runtime/access.h"
#include "runtime/staging.h"

namespace trefoil::graph {
namespace {

using opencl::Choice;
using Bytes = std::vector<std::byte>;
using TunablePlan = std::variant<FusedPlan, LowBitDensePlan, AttentionPlan>;

constexpr double kUntimed = std::numeric_limits<double>::infinity();
// A smaller gain is as likely to be noise.
constexpr double kLeastGain = 0.03;
// The search tries this many of the likeliest candidates, then work-group sizes, and then the other candidates.
constexpr std::size_t kLikelyCandidates = 4;

// Within a share of the largest value, as Winograd's errors and those of sums in half are.
template <class Real>
bool is_close(const Bytes& actual, const Bytes& expected, float tolerance) {
  float largest = 0;
  float error = 0;
  for (std::size_t at = 0; at < expected.size(); at += sizeof(Real)) {
    Real pair[2];
    std::memcpy(&pair[0], &actual[at], sizeof(Real));
    std::memcpy(&pair[1], &expected[at], sizeof(Real));
    const auto wanted = static_cast<float>(pair[1]);
    if (!std::isfinite(wanted)) continue;
    if (!std::isfinite(static_cast<float>(pair[0]))) return false;
    largest = std::max(largest, std::fabs(wanted));
    error = std::max(error, std::fabs(static_cast<float>(pair[0]) - wanted));
  }
  return error <= tolerance * largest;
}

bool matches(DataType type, const Bytes& actual, const Bytes& expected) {
  if (type == DataType::F32) return is_close<float>(actual, expected, 1e-3F);
  return type == DataType::F16 ? is_close<Half>(actual, expected, 3e-2F) : actual == expected;
}

/// The search for one layer, which stands for all those with its signature.
struct Layer {
  const Graph* graph;
  const Node* node;
  TunablePlan plan;
  std::string signature;
  int count = 1;

  Bytes expected{};
  std::deque<Choice> untried{};
  std::size_t trials = 0;
  bool has_work_groups = false;  ///< they have been added to those
  Choice best{};
  double first_ms = kUntimed;
  double best_ms = kUntimed;
};

std::optional<TunablePlan> tunable_plan(const Graph& graph, const Node& node) {
  const std::vector<const TensorInfo*> inputs = graph.input_infos(node);
  const std::vector<TensorInfo> outputs = graph.output_infos(node);
  if (outputs[0].element_count() == 0) return std::nullopt;
  if (const auto* fused = node.operation.as<ops::FusedLayer>()) return ops::lower(*fused, inputs, outputs[0]);
  const std::vector<Plan> plans = node.operation.lower(inputs, outputs);
  const auto* matrices = std::get_if<MatMulPlan>(plans.data());
  if (matrices != nullptr && opencl::is_dense_layer(*matrices)) return FusedPlan{matrices->product};
  if (const auto* plain = std::get_if<ConvolutionPlan>(plans.data())) return FusedPlan{*plain};
  if (const auto* low_bit = std::get_if<LowBitDensePlan>(plans.data())) return *low_bit;
  if (const auto* attention = std::get_if<AttentionPlan>(plans.data())) return *attention;
  return std::nullopt;
}

double multiply_adds(const FusedPlan& fused) {
  const ConvolutionPlan& plan = fused.convolution;
  return 1.0 * plan.batch * plan.y.output * plan.x.output * plan.output_channels() * plan.taps() * plan.group_inputs;
}
double multiply_adds(const LowBitDensePlan& plan) { return 1.0 * plan.rows * plan.depth * plan.outputs; }
double multiply_adds(const AttentionPlan& plan) {
  return 1.0 * plan.batches * plan.heads * plan.queries * plan.keys * (plan.depth + plan.value_depth);
}

class Search {
 public:
  Search(Device& device, Device& cpu, const TuneOptions& options) : device_(device), cpu_(cpu), options_(options) {}

  Status add_layers(Graph given) {
    const Graph& graph = graphs_.emplace_back(std::move(given));
    for (const Node& node : graph.nodes) {
      if (const decompositions::Definition* definition = decompositions::tunable_definition(node.operation)) {
        TREFOIL_LET(parts, decompositions::decompose(*definition, node.operation.parameters(), graph.input_infos(node),
                                                     graph.output_infos(node)));
        for (std::size_t i = 0; i < node.inputs.size(); ++i) {
          if (node.inputs[i] != kNoValue)
            parts.values[parts.inputs[i]].contents = graph.values[node.inputs[i]].contents;
        }
        TREFOIL_TRY(add_layers(std::move(parts)));
      } else if (const std::optional<TunablePlan> plan = tunable_plan(graph, node)) {
        add_layer(graph, node, *plan);
      }
    }
    return {};
  }

  // In rounds of one trial for each layer, the slowest first, so that whenever time runs out it was well spent.
  Result<std::string> run() {
    const auto products = [](const Layer& layer) {
      return layer.count * std::visit([](const auto& plan) { return multiply_adds(plan); }, layer.plan);
    };
    std::stable_sort(layers_.begin(), layers_.end(),
                     [&](const Layer& a, const Layer& b) { return products(a) > products(b); });
    const auto has_more = [](const Layer& layer) { return !layer.untried.empty(); };
    while (!is_over_ && std::any_of(layers_.begin(), layers_.end(), has_more)) {
      for (Layer& layer : layers_) {
        if (!is_over_ && has_more(layer)) TREFOIL_TRY(within(output_of(layer).name, take_turn(layer)));
      }
      std::stable_sort(layers_.begin(), layers_.end(),
                       [](const Layer& a, const Layer& b) { return a.best_ms * a.count > b.best_ms * b.count; });
    }
    report(1);
    std::vector<std::pair<std::string, Choice>> choices;
    for (const Layer& layer : layers_) {
      // A default that met no rival stays a default, which a later version may improve.
      if (layer.best_ms != kUntimed && layer.trials > 1) choices.emplace_back(layer.signature, layer.best);
    }
    return opencl::tuning_with(device_, choices);
  }

 private:
  void add_layer(const Graph& graph, const Node& node, const TunablePlan& plan) {
    const std::string signature = std::visit([](const auto& each) { return opencl::signature(each); }, plan);
    for (Layer& layer : layers_) {
      if (layer.signature != signature) continue;
      ++layer.count;
      return;
    }
    const std::vector<Choice> choices =
        std::visit([&](const auto& each) { return opencl::candidate_choices(device_, each); }, plan);
    if (choices.empty()) return;
    layers_.emplace_back(Layer{&graph, &node, plan, signature}).untried.assign(choices.begin(), choices.end());
  }

  static const Value& output_of(const Layer& layer) { return layer.graph->values[layer.node->outputs[0]]; }

  Result<Bytes> on_the_cpu(const Graph& graph, const Node& node) const {
    Operation operation = node.operation;
    // The CPU would round such a layer's input, which the device does not.
    if (const auto* low_bit = operation.as<ops::LowBitFullyConnected>()) {
      ops::LowBitFullyConnected exact = *low_bit;
      exact.precision = InputPrecision::Float;
      operation = Operation(exact);
    }
    TREFOIL_LET(kernel, make_kernel(operation.binding(), operation.parameters(), cpu_, graph.input_infos(node),
                                    graph.output_infos(node), /*isolate_outputs=*/false));
    TREFOIL_LET(lone, LoneNode::make(cpu_, graph, node, std::move(kernel)));
    return lone.output();
  }

  Result<double> try_out(const Layer& layer, const Choice& choice) const {
    // Enough launches in a row that the wait for the device hardly counts.
    constexpr double kBatchMs = 2;
    constexpr double kMostLaunches = 16;
    // A trial runs in the caller's context, so a specialised kernel must first have passed its check in another.
    const auto make_checked = [&](const auto& plan) {
      return opencl::make_checked(
          device_, choice.candidate, [&] { return opencl::make_choice(device_, plan, choice); },
          opencl::CaseMaker(plan));
    };
    TREFOIL_LET(kernel, std::visit(make_checked, layer.plan));
    TREFOIL_LET(lone, LoneNode::make(device_, *layer.graph, *layer.node, std::move(kernel)));
    TREFOIL_LET(output, lone.output());
    if (!matches(output_of(layer).info.data_type(), output, layer.expected)) {
      return failure(StatusCode::DeviceError, "its result is wrong");
    }
    TREFOIL_LET(once, least_ms(device_, 1, [&] { return lone.run(); }));
    if (once > kBatchMs && once > 2 * layer.best_ms) return once;
    const int launches = static_cast<int>(std::clamp(kBatchMs / once, 1.0, kMostLaunches));
    const auto run_batch = [&]() -> Status {
      for (int i = 0; i < launches; ++i) TREFOIL_TRY(lone.run());
      return {};
    };
    TREFOIL_LET(batch, least_ms(device_, 3, run_batch));
    return batch / launches;
  }

  Status take_turn(Layer& layer) {
    if (layer.expected.empty()) {
      TREFOIL_LET(expected, on_the_cpu(*layer.graph, *layer.node));
      layer.expected = std::move(expected);
    }
    const Choice choice = layer.untried.front();
    layer.untried.pop_front();
    const Result<double> ms = try_out(layer, choice);
    ++progress_.trials;
    if (!ms.ok()) {
      // After a kernel has failed on the device, no other trial can be trusted.
      TREFOIL_TRY(within(choice.candidate, device_.finish()));
      ++progress_.rejected;
      if (layer.untried.empty() && layer.best_ms == kUntimed) return within(choice.candidate, ms.status());
    } else if (*ms < (1 - kLeastGain) * layer.best_ms) {
      if (layer.first_ms == kUntimed) layer.first_ms = *ms;
      layer.best_ms = *ms;
      layer.best = choice;
    }
    const bool has_seen_likely_rows = ++layer.trials >= kLikelyCandidates || layer.untried.empty();
    if (has_seen_likely_rows && !layer.has_work_groups && layer.best_ms != kUntimed) {
      const std::vector<Choice> groups = std::visit(
          [&](const auto& plan) { return opencl::work_group_choices(device_, plan, layer.best); }, layer.plan);
      layer.untried.insert(layer.untried.begin(), groups.begin(), groups.end());
      layer.has_work_groups = true;
    }
    report(fraction());
    return {};
  }

  double fraction() const {
    constexpr double kUsualWorkGroups = 8;
    double left = 0;
    for (const Layer& layer : layers_) {
      left += static_cast<double>(layer.untried.size()) + (layer.has_work_groups ? 0 : kUsualWorkGroups);
    }
    const double of_time = stopwatch_.elapsed_ms() / 1000 / options_.seconds;
    return std::clamp(std::max(of_time, progress_.trials / (progress_.trials + left)), progress_.fraction, 1.0);
  }

  void report(double fraction) {
    progress_.fraction = fraction;
    progress_.before_ms = progress_.after_ms = 0;
    for (const Layer& layer : layers_) {
      if (layer.best_ms == kUntimed) continue;
      progress_.before_ms += layer.count * layer.first_ms;
      progress_.after_ms += layer.count * layer.best_ms;
    }
    is_over_ = (options_.progress && !options_.progress(progress_)) || fraction >= 1;
  }

  Device& device_;
  Device& cpu_;
  const TuneOptions& options_;
  Stopwatch stopwatch_;
  std::deque<Graph> graphs_;  ///< the model's, and those of its decomposed layers
  std::vector<Layer> layers_;
  TuneProgress progress_;
  bool is_over_ = false;
};

}  // namespace
}  // namespace trefoil::graph

namespace trefoil {

Result<std::vector<Graph::Value>> detail::add_layer_inputs(Graph& graph, Span<const TensorInfo* const> inputs) {
  return guarded([&]() -> Result<std::vector<Graph::Value>> {
    std::vector<Graph::Value> values(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr) continue;
      const std::string name = join({"input ", i});
      TREFOIL_TRY(check_descriptor(name.c_str(), *inputs[i]));
      // A function copies a strided tensor, so its kernel sees a dense one.
      const TensorInfo info = inputs[i]->with_strides({});
      // A layer of constants alone would be computed when the model is read.
      if (i == 0 || !info.is_constant()) {
        values[i] = graph.input(name, info);
        continue;
      }
      graph::Bytes bytes = graph::random_values(info, i);
      // After the weights, plain integers are a bias or zero points, and not every value of those is allowed.
      if (i > 1 && is_plain(info.data_type())) std::fill(bytes.begin(), bytes.end(), std::byte{0});
      values[i] = graph.constant(info, bytes.data(), bytes.size());
    }
    return values;
  });
}

Result<std::string> tune(const Context& context, const Model& model, const TuneOptions& options) {
  return guarded([&]() -> Result<std::string> {
    if (context.backend() != Backend::OpenCL) {
      return invalid("only an OpenCL context can be tuned", "this one is ", to_string(context.backend()));
    }
    if (!(options.seconds > 0)) return invalid("the time for tuning must be positive", "got ", options.seconds);
    Device& device = *detail::Access::device(context);
    TREFOIL_LET(cpu, opencl::cpu_beside(device, cpu::open_device));
    TREFOIL_LET(graph, graph::prepare_graph(Backend::OpenCL, model, options.network));
    graph::Search search(device, *cpu, options);
    TREFOIL_TRY(search.add_layers(std::move(graph)));
    return search.run();
  });
}

}  // namespace trefoil
