#include "backend/device.h"
#include "cli/advice.h"
#include "cli/commands.h"
#include "cli/input_shapes.h"
#include "cli/json.h"
#include "cli/refusals.h"
#include "cli/terminal.h"
#include "graph/support.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

// The model's ports, with the shapes that they have in this check. An output has none if only a run can show it.
struct Ports {
  Ports(const Model& model, const std::vector<Shape>& shapes)
      : inputs(model.inputs().begin(), model.inputs().end()), outputs(model.outputs().begin(), model.outputs().end()) {
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      inputs[i].info = {shapes[i], inputs[i].info.data_type(), inputs[i].info.quantization()};
    }
  }

  std::vector<Model::Port> inputs;
  std::vector<Model::Port> outputs;
};

void print_ports(const char* role, Span<const Model::Port> ports) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const std::string& alias = ports[i].signature_name;
    print({role, " ", i, " '", ports[i].name, "': ", ports[i].info,
           alias.empty() ? "" : join({", '", alias, "' in the signature"})});
  }
}

const char* verdict_on(const NodeSupport& node) {
  if (!node.status.ok()) return "refused";
  return node.is_checked ? "ok" : "unchecked";
}

void print_support(const Ports& ports, const std::vector<NodeSupport>& support) {
  print_ports("input", ports.inputs);
  print_ports("output", ports.outputs);
  Table table;
  for (const NodeSupport& node : support) {
    table.push_back({std::to_string(table.size()), verdict_on(node), node.op, node.name});
  }
  print_table(table);
}

void print_readiness(const ReadyNetwork& ready) {
  if (ready.context.backend() == Backend::OpenCL) {
    // With the numbers that --on-cpu takes.
    Table table;
    for (const Network::Node& node : ready.network.nodes()) {
      table.push_back({std::to_string(table.size()), name_of(node.backend), node.op, node.kernel, node.name});
    }
    print({"after fusion:"});
    print_table(table);
  }
  print({"ready on ", name_of(ready.context.backend()), ": ", ready.network.nodes().size(), " nodes after fusion, ",
         ready.network.arena_bytes(), " bytes of arena"});
}

void print_support_json(const Ports& ports, const std::vector<NodeSupport>& support,
                        const std::vector<ReadyNetwork>& ready) {
  std::vector<Json> backends;
  backends.reserve(ready.size());
  for (const ReadyNetwork& each : ready) {
    backends.push_back(Json::object({{"backend", name_of(each.context.backend())},
                                     {"nodes", each.network.nodes().size()},
                                     {"arena_bytes", each.network.arena_bytes()}}));
  }
  std::vector<Json> nodes;
  for (const NodeSupport& node : support) {
    const bool is_ok = node.status.ok() && node.is_checked;
    Json::Members members{{"name", node.name}, {"op", node.op}, {"ok", is_ok}, {"verdict", verdict_on(node)}};
    if (!is_ok) {
      members.emplace_back("reason", node.status.ok()
                                         ? "its inputs come after a refused node, or need a run to be known"
                                         : without_cpp_advice(node.status.message()));
    }
    nodes.push_back(Json::object(members));
  }
  Json::object({{"inputs", describe_ports(ports.inputs)},
                {"outputs", describe_ports(ports.outputs)},
                {"nodes", Json::array(nodes)},
                {"ready", Json::array(backends)}})
      .print();
}

// Choosing between candidates would take a run, so `auto` checks all of them.
Result<std::vector<ReadyNetwork>> configure_everywhere(const CheckArguments& arguments, const Model& model,
                                                       const NetworkOptions& options) {
  TREFOIL_LET(candidates, open_candidates(arguments.target));
  std::vector<ReadyNetwork> networks;
  for (const Context& context : candidates) {
    detail::Access::device(context)->rehearse_only();
    TREFOIL_LET(ready, configure_on(context, arguments.target, model, options));
    networks.push_back(std::move(ready));
  }
  return networks;
}

}  // namespace

Status check(const CheckArguments& arguments) {
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  const Result<std::vector<Shape>> shapes = require_shapes(model, arguments.shapes);
  if (!shapes.ok()) {
    // A script needs the inputs' names to give their shapes.
    if (arguments.json) print_support_json({model, {}}, {}, {});
    return shapes.status();
  }
  const NetworkOptions options = arguments.target.network_options(*shapes);
  TREFOIL_LET(support, check_support(model, options));
  const Status refused = summarize_refusals(support);
  Result<std::vector<ReadyNetwork>> networks = refused.ok() ? configure_everywhere(arguments, model, options) : refused;
  std::vector<ReadyNetwork> ready = networks.ok() ? std::move(*networks) : std::vector<ReadyNetwork>();
  Ports ports(model, *shapes);
  for (std::size_t i = 0; i < ports.outputs.size() && !ready.empty(); ++i) {
    ports.outputs[i].info = ready[0].network.output(i).info();
  }
  if (arguments.json) {
    print_support_json(ports, support, ready);
  } else {
    print_support(ports, support);
    for (const ReadyNetwork& each : ready) print_readiness(each);
  }
  if (const std::size_t unchecked = count_unchecked(support); networks.ok() && unchecked > 0) {
    diagnose({unchecked, " of ", support.size(), " nodes are unchecked, because their shapes depend on the input's ",
              "values; `trefoil run` checks them"});
  }
  return networks.status();
}

}  // namespace trefoil::cli
