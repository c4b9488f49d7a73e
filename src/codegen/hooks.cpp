#include "codegen/hooks.h"

#include <set>

#include "codegen/literals.h"
#include "core/error.h"
#include "graph/support.h"

namespace trefoil::codegen {

// Names of builtin operators get an entry too, which is never looked up.
Status accept_custom_operators(const Model& model, const std::string& prefix, std::deque<Hook>& hooks,
                               NetworkOptions& options) {
  TREFOIL_LET(support, check_support(model, options));
  std::set<std::string> functions;
  for (const NodeSupport& node : support) {
    if ((node.status.ok() && !node.needs_host) || options.custom_operators.count(node.op) > 0) continue;
    std::string function = join({prefix, "_hook_", identifier(node.op)});
    while (!functions.insert(function).second) function += "2";
    options.custom_operators[node.op] = [function, &hooks](Span<const std::byte> bytes) {
      op::Lambda lambda;
      lambda.run = [](LambdaInputs /*inputs*/, LambdaOutputs /*outputs*/, void* /*parameters*/) {
        return unsupported("a hook runs only in firmware");
      };
      lambda.parameters = &hooks.emplace_back(Hook{function, {bytes.begin(), bytes.end()}});
      return lambda;
    };
  }
  return {};
}

Status check_lambdas_are_hooks(const graph::Graph& graph, const std::deque<Hook>& hooks) {
  std::set<const void*> known;
  for (const Hook& hook : hooks) known.insert(&hook);
  for (const graph::Node& node : graph.nodes) {
    const auto* lambda = node.operation.as<op::Lambda>();
    if (lambda == nullptr || known.count(lambda->parameters) > 0) continue;
    return unsupported("a layer cannot go into firmware", "'", graph.values[node.outputs[0]].name,
                       "' runs only on the host, as arithmetic on doubles and unusual recurrent cells do");
  }
  return {};
}

}  // namespace trefoil::codegen
