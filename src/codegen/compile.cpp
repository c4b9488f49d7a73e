#include "codegen/compile.h"

#include <algorithm>
#include <cctype>

#include "codegen/estimate.h"
#include "codegen/interface.h"
#include "codegen/model_source.h"
#include "codegen/project_files.h"
#include "codegen/runtime_files.h"
#include "codegen/self_test.h"
#include "core/error.h"
#include "graph/model_source.h"
#include "graph/passes/dead_channels.h"
#include "graph/passes/half_precision.h"
#include "graph/passes/simplify.h"
#include "graph/work.h"

namespace trefoil::codegen {
namespace {

// With the folder on the include path, the model's header would be found in place of one that libraries include.
bool hides_a_system_header(const std::string& name) {
  constexpr std::string_view kHeaders =
      " alloca arm_mve assert complex ctype endian errno features fenv float ieeefp inttypes limits locale malloc math"
      " memory newlib pthread reent sched setjmp signal stdarg stdbool stddef stdint stdio stdlib string strings time"
      " unistd wchar wctype ";
  return kHeaders.find(join({" ", name, " "})) != std::string_view::npos;
}

Status check_options(const Options& options) {
  const std::string& name = options.name;
  if (name.empty() || identifier(name) != name || std::isalpha(static_cast<unsigned char>(name[0])) == 0) {
    return invalid("the name must be a C identifier that starts with a letter", "got '", name, "'");
  }
  if (hides_a_system_header(name)) return invalid("the name is that of a system header", "got '", name, "'");
  for (const std::string& section : {options.weights_section, options.arena_section}) {
    std::string plain = section;
    std::replace(plain.begin(), plain.end(), '.', '_');
    if (identifier(plain) != plain) {
      return invalid("a section's name takes letters, digits, '.' and '_'", "got '", section, "'");
    }
  }
  return {};
}

Status check_ranks(const graph::Graph& graph) {
  for (const graph::Node& node : graph.nodes) {
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id == kNoValue || graph.values[id].info.shape().rank() <= kMaxRankInFirmware) continue;
        return unsupported("too many axes for firmware", "'", graph.values[id].name, "' is ",
                           graph.values[id].info.shape(), "; the limit is ", kMaxRankInFirmware);
      }
    }
  }
  return {};
}

Result<graph::Graph> prepare_graph(const Model& model, const Options& options, std::deque<Hook>& hooks) {
  NetworkOptions network_options;
  network_options.input_shapes = options.input_shapes;
  network_options.taps = options.taps;
  TREFOIL_TRY(accept_custom_operators(model, options.name, hooks, network_options));
  TREFOIL_LET(graph, import_graph(model, network_options));
  graph::simplify(graph);
  TREFOIL_TRY(check_ranks(graph));
  TREFOIL_TRY(check_lambdas_are_hooks(graph, hooks));
  if (options.bfloat16) TREFOIL_TRY(graph::use_half_precision(graph, DataType::BF16));
  return std::move(graph);
}

std::int64_t multiply_adds_of(const graph::Graph& graph, const graph::Node& node) {
  return static_cast<std::int64_t>(graph::work_of(graph, node).multiply_adds);
}

// Gives the multiply-adds that this saves.
Result<std::int64_t> drop_dead_channels(graph::Graph& graph) {
  constexpr std::int32_t kWidestTile = 4;
  std::int64_t saved = 0;
  for (const graph::Node& node : graph.nodes) saved += multiply_adds_of(graph, node);
  TREFOIL_TRY(graph::drop_dead_channels(graph, kWidestTile));
  for (const graph::Node& node : graph.nodes) saved -= multiply_adds_of(graph, node);
  return saved;
}

std::vector<Model::Port> ports_of(const graph::Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<Model::Port> ports;
  ports.reserve(ids.size());
  for (const ValueId id : ids) ports.push_back({graph.values[id].name, graph.values[id].info});
  return ports;
}

Result<Segmentation> fit(const LayerList& list, const Options& options, std::size_t state_bytes) {
  std::optional<std::int64_t> most_bytes;
  if (options.max_ram) {
    most_bytes = static_cast<std::int64_t>(std::min<std::size_t>(*options.max_ram, kMaxTensorBytes)) -
                 static_cast<std::int64_t>(state_bytes);
  }
  Segmentation segmentation = make_segments(list, most_bytes);
  const std::int64_t limit = most_bytes.value_or(kMaxTensorBytes);
  if (segmentation.arena_bytes <= limit) return segmentation;
  return failure(StatusCode::OutOfMemory, "the model does not fit", "the least RAM that it can reach is ",
                 segmentation.arena_bytes + state_bytes, " bytes, and the limit is ", limit + state_bytes);
}

}  // namespace

Result<Firmware> compile(const Model& model, const Options& options) {
  TREFOIL_TRY(check_options(options));
  std::deque<Hook> hooks;
  TREFOIL_LET(graph, prepare_graph(model, options, hooks));
  TREFOIL_LET(dead_multiply_adds, drop_dead_channels(graph));
  const LayerList list = make_layers(graph, *options.target);

  Firmware firmware{{}, ports_of(graph, graph.inputs), ports_of(graph, graph.outputs), {}};
  for (const auto& state : graph.states) firmware.state_bytes += aligned_bytes(list.info(state.current));
  TREFOIL_LET(segmentation, fit(list, options, firmware.state_bytes));
  firmware.checks_indices = checks_indices(list);
  firmware.arena_bytes =
      std::max<std::size_t>(segmentation.arena_bytes, firmware.checks_indices ? kIndexErrorBytes : 0);

  Needs needs{Constants(options.weights_section), {}};
  TREFOIL_LET(source, write_source(list, segmentation, place(list, segmentation), options, needs, firmware.layers));
  for (std::size_t i = 0; i < firmware.layers.size(); ++i) {
    LayerReport& report = firmware.layers[i];
    const graph::Node& node = *list.layers[i].node;
    report.multiply_adds = multiply_adds_of(*list.graph, node);
    report.estimated_instructions =
        estimate_instructions(*list.graph, node, *options.target, report.kernel != "reference");
  }
  firmware.dead_multiply_adds = dead_multiply_adds;
  firmware.project_files = project_files(options);
  firmware.files = {{options.name + ".h", write_header(firmware, hooks, options)},
                    {options.name + ".cpp", with_compiler_check(std::move(source), /*explains=*/true)},
                    {options.name + ".weights.h", banner(options) + needs.constants.text()}};
  // The host cannot say what a hook should give. The file is still written, to replace any from an earlier model.
  TREFOIL_LET(self_test, hooks.empty() ? write_self_test(model, graph, options)
                                       : banner(options) + "// A model with custom operators has no self-test.\n");
  firmware.files.push_back(
      {options.name + "_self_test.cpp", with_compiler_check(std::move(self_test), /*explains=*/false)});
  if (hooks.empty()) needs.headers.insert(std::begin(kSelfTestHeaders), std::end(kSelfTestHeaders));
  for (File& file : runtime_files(needs.headers)) firmware.files.push_back(std::move(file));
  return firmware;
}

}  // namespace trefoil::codegen
