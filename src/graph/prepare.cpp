#include "graph/prepare.h"

#include "backend/host_epilogue.h"
#include "core/error.h"
#include "graph/model_source.h"
#include "graph/passes/fuse_post_ops.h"
#include "graph/passes/half_precision.h"
#include "graph/passes/recognize.h"
#include "graph/passes/simplify.h"
#include "opencl/opencl.h"

namespace trefoil::graph {

Result<Graph> prepare_graph(Backend backend, const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(graph, import_graph(model, options));
  TREFOIL_TRY(recognize_layers(graph));
  simplify(graph);
  if (options.half_precision) TREFOIL_TRY(use_half_precision(graph, DataType::F16));
  if (backend == Backend::Cpu) fuse_post_ops(graph, host::takes_post_ops);
  if (backend == Backend::OpenCL) fuse_post_ops(graph, opencl::takes_post_ops);
  return std::move(graph);
}

}  // namespace trefoil::graph
