#include "backend/device.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "graph/verdicts.h"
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

Status print_verdicts(const Model& model) {
  TREFOIL_LET(verdicts, judge_nodes(model, {}));
  Table table;
  std::string refusals;
  std::size_t refused = 0;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const auto& [name, op, status, needs_host] = verdicts[i];
    table.push_back({std::to_string(i), status.ok() ? "ok" : "refused", op, name});
    if (status.ok()) continue;
    ++refused;
    refusals += "\n  " + printable(join({"node ", i, ", ", op, " '", name, "': ", status.message()}));
  }
  print_table(table);
  if (refused == 0) return {};
  return {StatusCode::Unsupported, join({refused, " of ", verdicts.size(), " nodes cannot run:", refusals})};
}

// With the numbers that --on-cpu takes.
void print_places(const Network& network) {
  Table table;
  for (const Network::Node& node : network.nodes()) {
    table.push_back({std::to_string(table.size()), name_of(node.backend), node.op, node.kernel, node.name});
  }
  print({"after fusion:"});
  print_table(table);
}

}  // namespace

Status check(const CheckArguments& arguments) {
  TREFOIL_LET(model, Model::load(arguments.model));
  print_ports("input", model.inputs());
  print_ports("output", model.outputs());
  TREFOIL_TRY(print_verdicts(model));

  // Choosing between candidates would take a run, so `auto` checks all of them.
  TREFOIL_LET(candidates, open_candidates(arguments.target));
  for (const Context& context : candidates) {
    detail::Access::device(context)->rehearse_only();
    TREFOIL_LET(ready, configure_on(context, arguments.target, model, arguments.target.network_options()));
    if (context.backend() == Backend::OpenCL) print_places(ready.network);
    print({"ready on ", name_of(context.backend()), ": ", ready.network.nodes().size(), " nodes after fusion, ",
           ready.network.arena_bytes(), " bytes of arena"});
  }
  return {};
}

}  // namespace trefoil::cli
