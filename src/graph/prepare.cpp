#include "graph/prepare.h"

#include "backend/host_epilogue.h"
#include "core/error.h"
#include "graph/model_source.h"
#include "graph/passes/append_in_place.h"
#include "graph/passes/batch_planes.h"
#include "graph/passes/dead_channels.h"
#include "graph/passes/exchange_nodes.h"
#include "graph/passes/fuse_attention.h"
#include "graph/passes/fuse_float_steps.h"
#include "graph/passes/fuse_post_ops.h"
#include "graph/passes/fuse_round_trips.h"
#include "graph/passes/half_caches.h"
#include "graph/passes/half_precision.h"
#include "graph/passes/isolate.h"
#include "graph/passes/keep_integer_weights.h"
#include "graph/passes/keep_planes.h"
#include "graph/passes/merge_groups.h"
#include "graph/passes/narrow_tables.h"
#include "graph/passes/recognize.h"
#include "graph/passes/simplify.h"
#include "graph/passes/strided_views.h"
#include "graph/passes/tabulate_bytes.h"
#include "opencl/opencl.h"

namespace trefoil::graph {
namespace {

Status choose_cpu_operators(Graph& graph, Device* device) {
  TREFOIL_TRY(narrow_tables(graph));
  TREFOIL_TRY(tabulate_bytes(graph));
  if (device != nullptr) merge_groups(graph, *device);
  fuse_post_ops(graph, host::takes_post_ops);
  TREFOIL_TRY(fuse_attention(graph));
  fuse_round_trips(graph);
  fuse_float_steps(graph);
  batch_planes(graph);
  read_half_caches(graph);
  if (device == nullptr) return {};
  TREFOIL_TRY(keep_integer_weights(graph, *device));
  keep_planes(graph, *device);
  return {};
}

}  // namespace

Status prepare(Graph& graph, Backend backend, const NetworkOptions& options, const std::vector<Tie>& ties,
               Device* device) {
  TREFOIL_TRY(finish_import(graph));
  TREFOIL_TRY(recognize_layers(graph));
  if (backend == Backend::Cpu) exchange_nodes(graph);
  simplify(graph);
  // The reference backend is what the others are checked against, so it computes all that the model says.
  constexpr std::int32_t kBytesInVector = 16;
  if (backend != Backend::Reference) TREFOIL_TRY(drop_dead_channels(graph, kBytesInVector));
  if (options.half_precision) TREFOIL_TRY(use_half_precision(graph, DataType::F16));
  if (backend == Backend::Cpu) TREFOIL_TRY(choose_cpu_operators(graph, device));
  if (backend == Backend::OpenCL) fuse_post_ops(graph, opencl::takes_post_ops);
  isolate_ports(graph);
  append_in_place(graph, ties);
  if (backend == Backend::Cpu) make_strided_views(graph);
  return {};
}

Result<Graph> prepare_graph(Backend backend, const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(request, fixed_request(model, options));
  request.is_for_cpu = backend == Backend::Cpu;
  TREFOIL_LET(graph, import_model(model, request));
  TREFOIL_TRY(prepare(graph, backend, options));
  return std::move(graph);
}

}  // namespace trefoil::graph
