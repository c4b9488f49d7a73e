#include "codegen/self_test.h"

#include <trefoil/network.h>

#include <algorithm>

#include "codegen/interface.h"
#include "codegen/literals.h"
#include "codegen/runtime_files.h"
#include "core/dispatch.h"
#include "core/error.h"
#include "graph/made_up_inputs.h"
#include "micro/kernels/self_test.h"

namespace trefoil::codegen {
namespace {

// Converting to and from floats is exact. Arithmetic on them depends on the compiler and its C library.
bool is_exact(const graph::Graph& graph) {
  return std::none_of(graph.nodes.begin(), graph.nodes.end(), [&](const graph::Node& node) {
    return is_float(graph.values[node.inputs[0]].info.data_type()) &&
           is_float(graph.values[node.outputs[0]].info.data_type()) && !graph.values[node.outputs[0]].is_exact;
  });
}

std::string elements_of(const Options& options, const char* role, std::size_t index, DataType type) {
  return join({"reinterpret_cast<", type == DataType::Bool ? "bool" : element_type(type), "*>(", options.name, "_",
               role, index, "(arena))"});
}

std::string sample_check(const Options& options, std::size_t index, const TensorInfo& info, const void* data) {
  constexpr std::size_t kSamples = 64;
  const std::size_t step = divide_up(info.element_count(), kSamples);
  std::vector<std::string> samples;
  float largest = 0;
  with_element_type(info.data_type(), [&](auto element) {
    for (std::size_t i = 0; i < info.element_count(); ++i) {
      const auto value = static_cast<float>(static_cast<const decltype(element)*>(data)[i]);
      if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
      if (i % step == 0) samples.push_back(literal(value));
    }
  });
  // The host has computed in float even if the firmware stores bfloat16.
  const float share = options.bfloat16 ? 0.1F : info.data_type() == DataType::F32 ? 0.001F : 0.02F;
  const float tolerance = std::max(largest * share, is_float(info.data_type()) ? 1e-6F : 1.0F);
  return join({"  static constexpr float kSamples", index, "[] = ", braced(samples), ";\n  is_right &= is_near(",
               elements_of(options, "output", index, info.data_type()), ", ", step, ", kSamples", index, ", ",
               literal(tolerance), ");\n"});
}

// Fills the network's inputs, and gives the statements that do the same in firmware.
Result<std::string> fill_inputs(Network& network, const Options& options, std::size_t attempt) {
  std::string fills;
  for (std::size_t i = 0; i < network.input_count(); ++i) {
    const TensorInfo& info = network.input(i).info();
    const std::optional<std::int32_t> value = graph::made_up_value(attempt, i, info);
    TREFOIL_LET(mapping, network.input(i).map());
    void* data = mapping.get();
    const auto fill = [&](auto element) {
      auto* elements = static_cast<decltype(element)*>(data);
      if (value) return micro::fill_uniform_input(elements, info.element_count(), *value);
      micro::fill_test_input(elements, info.element_count(), static_cast<std::uint32_t>(i));
    };
    info.data_type() == DataType::Bool ? fill(bool{}) : with_element_type(info.data_type(), fill);
    fills += join({value ? "  fill_uniform_input(" : "  fill_test_input(",
                   elements_of(options, "input", i, info.data_type()), ", ", info.element_count(), ", ",
                   value ? Text(*value) : Text(i), ");\n"});
  }
  return fills;
}

}  // namespace

Result<std::string> write_self_test(const Model& model, const graph::Graph& graph, const Options& options) {
  TREFOIL_LET(context, Context::create_cpu());
  NetworkOptions network_options;
  network_options.input_shapes = options.input_shapes;
  network_options.taps = options.taps;
  Network network;
  TREFOIL_TRY(network.configure(context, model, network_options));

  std::string fills;
  const Status ran = graph::until_indices_fit(network.input_count(), [&](std::size_t attempt) -> Status {
    TREFOIL_LET(statements, fill_inputs(network, options, attempt));
    fills = statements;
    return network.run();
  });
  // If no made-up input has valid indices, the firmware must fail just as the host does.
  if (!ops::is_bad_index(ran)) TREFOIL_TRY(ran);

  std::string checks;
  for (std::size_t i = 0; i < network.output_count() && ran.ok(); ++i) {
    const TensorInfo& info = network.output(i).info();
    if (info.element_count() == 0) continue;
    TREFOIL_LET(mapping, network.output(i).map());
    checks += is_exact(graph)
                  ? join({"  is_right &= checksum(", options.name, "_output", i, "(arena), ", info.byte_size(),
                          ") == ", micro::checksum(mapping.get(), info.byte_size()), "U;\n"})
                  : sample_check(options, i, info, mapping.get());
  }

  const std::string& name = options.name;
  std::string includes;
  for (const char* header : kSelfTestHeaders) includes += join({"#include \"", runtime_path(header), "\"\n"});
  return join({banner(options),
               "#include \"",
               name,
               ".h\"\n",
               includes,
               "\nusing namespace ",
               kFirmwareNamespace,
               ";\nusing namespace ",
               kFirmwareNamespace,
               "::micro;\n\nint ",
               name,
               "_self_test(void* arena, size_t arena_bytes) {\n",
               check_arena(options),
               fills,
               "  ",
               name,
               "_reset();\n  bool is_right = ",
               name,
               "_run(arena, arena_bytes) == ",
               ran.ok() ? "TREFOIL_OK" : "TREFOIL_INDEX_OUT_OF_RANGE",
               ";\n  ",
               name,
               "_reset();\n",
               checks,
               "  return is_right ? TREFOIL_OK : TREFOIL_SELF_TEST_FAILED;\n}\n"});
}

}  // namespace trefoil::codegen
