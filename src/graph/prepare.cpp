#include "graph/prepare.h"

#include "core/error.h"
#include "graph/model_source.h"
#include "graph/passes/chains.h"
#include "graph/passes/epilogues.h"
#include "graph/passes/half_precision.h"
#include "graph/passes/simplify.h"

namespace trefoil::graph {

Result<Graph> prepare_graph(Backend backend, const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(graph, import_graph(model, options));
  simplify(graph);
  if (options.half_precision) TREFOIL_TRY(use_half_precision(graph, DataType::F16));
  if (backend != Backend::Reference) fuse_epilogues(graph);
  if (backend == Backend::OpenCL) fuse_chains(graph);
  return std::move(graph);
}

}  // namespace trefoil::graph
