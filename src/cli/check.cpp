#include "backend/device.h"
#include "cli/commands.h"
#include "cli/input_shapes.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "graph/support.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

void print_ports(const char* role, Span<const Model::Port> ports) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const std::string& alias = ports[i].signature_name;
    print({role, " ", i, " '", ports[i].name, "': ", ports[i].info,
           alias.empty() ? "" : join({", '", alias, "' in the signature"})});
  }
}

Status refusals(const std::vector<NodeSupport>& support) {
  std::string lines;
  std::size_t refused = 0;
  for (std::size_t i = 0; i < support.size(); ++i) {
    const auto& [name, op, status, needs_host] = support[i];
    if (status.ok()) continue;
    ++refused;
    lines += "\n  " + printable(join({"node ", i, ", ", op, " '", name, "': ", status.message()}));
  }
  if (refused == 0) return {};
  return {StatusCode::Unsupported, join({refused, " of ", support.size(), " nodes cannot run:", lines})};
}

void print_support(const Model& model, const std::vector<NodeSupport>& support) {
  print_ports("input", model.inputs());
  print_ports("output", model.outputs());
  Table table;
  for (const auto& [name, op, status, needs_host] : support) {
    table.push_back({std::to_string(table.size()), status.ok() ? "ok" : "refused", op, name});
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

void print_support_json(const Model& model, const std::vector<NodeSupport>& support, const std::vector<Json>& ready) {
  std::vector<Json> nodes;
  for (const auto& [name, op, status, needs_host] : support) {
    Json::Members members{{"name", name}, {"op", op}, {"ok", status.ok()}};
    if (!status.ok()) members.emplace_back("reason", status.message());
    nodes.push_back(Json::object(members));
  }
  Json::object({{"inputs", describe_ports(model.inputs())},
                {"outputs", describe_ports(model.outputs())},
                {"nodes", Json::array(nodes)},
                {"ready", Json::array(ready)}})
      .print();
}

// Choosing between candidates would take a run, so `auto` checks all of them.
Status configure_everywhere(const CheckArguments& arguments, const Model& model, const NetworkOptions& options,
                            std::vector<Json>& entries) {
  TREFOIL_LET(candidates, open_candidates(arguments.target));
  for (const Context& context : candidates) {
    detail::Access::device(context)->rehearse_only();
    TREFOIL_LET(ready, configure_on(context, arguments.target, model, options));
    entries.push_back(Json::object({{"backend", name_of(context.backend())},
                                    {"nodes", ready.network.nodes().size()},
                                    {"arena_bytes", ready.network.arena_bytes()}}));
    if (!arguments.json) print_readiness(ready);
  }
  return {};
}

}  // namespace

Status check(const CheckArguments& arguments) {
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  const Result<std::vector<Shape>> shapes = require_shapes(model, arguments.shapes);
  if (!shapes.ok()) {
    // A script needs the inputs' names to give their shapes.
    if (arguments.json) print_support_json(model, {}, {});
    return shapes.status();
  }
  const NetworkOptions options = arguments.target.network_options(*shapes);
  TREFOIL_LET(support, check_support(model, options));
  if (!arguments.json) print_support(model, support);
  std::vector<Json> ready;
  Status status = refusals(support);
  if (status.ok()) status = configure_everywhere(arguments, model, options, ready);
  if (arguments.json) print_support_json(model, support, ready);
  return status;
}

}  // namespace trefoil::cli
