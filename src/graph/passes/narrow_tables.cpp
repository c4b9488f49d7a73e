// Language models are trained in bfloat16, and exporters widen them to float. Quantisers then leave the embedding table
// as it is, and it can outweigh all the other weights. If the lower half of every float is zero, this drops those
// halves.
//
//   before:  y = Gather(table, indices)
//
//   after:   y = Cast(Gather(table as BF16, indices))        which has the same bytes
#include "graph/passes/narrow_tables.h"

#include <algorithm>

#include "backend/host_device.h"
#include "core/build_options.h"
#include "ops/general.h"

namespace trefoil::graph {
namespace {

// Says whether all the lower halves are zero, and stops once one is not. `upper` may be null. The table is read in
// parts, so that it is never in memory as floats.
Result<bool> split_floats(const Contents& floats, std::size_t count, std::uint16_t* upper) {
  constexpr std::size_t kPartBytes = 64 << 10;
  TREFOIL_LET(buffer, HostDevice::allocate_host(kPartBytes));
  const auto* part = buffer.address().as<std::uint32_t>();
  std::uint32_t bits = 0;
  for (std::size_t first = 0, size = 0; first < count && (bits & 0xFFFF) == 0; first += size) {
    size = std::min(kPartBytes / sizeof(float), count - first);
    TREFOIL_TRY(floats.read_part(first * sizeof(float), {buffer.address().as(), size * sizeof(float)}));
#pragma GCC unroll 8
    for (std::size_t i = 0; i < size; ++i) bits |= part[i];
    if (upper == nullptr) continue;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < size; ++i) upper[first + i] = part[i] >> 16;
  }
  return (bits & 0xFFFF) == 0;
}

Contents upper_halves(const Contents& floats, std::size_t count) {
  const auto read = [floats, count]() -> Result<Memory> {
    TREFOIL_LET(halves, HostDevice::allocate_host(count * sizeof(std::uint16_t)));
    TREFOIL_LET(is_exact, split_floats(floats, count, halves.address().as<std::uint16_t>()));
    if (!is_exact)
      return failure(StatusCode::BadFile, "the model's file has changed since it was opened", "load it again");
    return halves;
  };
  return {read, [floats](std::string& key) { floats.identify(key += 'u'); }};
}

// A table that is in memory already would only gain a copy.
bool takes_little_of_large_table(const Graph& graph, const Node& node) {
  constexpr std::size_t kLeastBytes = 4 << 20;
  if (node.operation.as<ops::Gather>() == nullptr) return false;
  const Value& table = graph.values[node.inputs[0]];
  return table.contents && table.contents.has_parts() && table.info.data_type() == DataType::F32 &&
         table.info.byte_size() >= kLeastBytes &&
         graph.values[node.outputs[0]].info.byte_size() <= table.info.byte_size() / 8;
}

}  // namespace

Status narrow_tables(Graph& graph) {
  if (!is_built(DataType::BF16) || !is_built("Cast")) return {};
  using Fits = Contents::FitsBfloat16;
  // Many tensors could name the same part of a file, and so the reading is bounded.
  std::uint64_t bytes_read = 0;
  for (std::size_t step = 0; step < graph.nodes.size(); ++step) {
    Node& node = graph.nodes[step];
    if (!takes_little_of_large_table(graph, node)) continue;
    Value table = graph.values[node.inputs[0]];
    if ((bytes_read += table.info.byte_size()) > graph.budget.limits().total_bytes) break;
    std::atomic<Fits>& fits = table.contents.fits_bfloat16();
    if (fits == Fits::Unknown) {
      TREFOIL_LET(is_exact, split_floats(table.contents, table.info.element_count(), nullptr));
      fits = is_exact ? Fits::Yes : Fits::No;
    }
    if (fits == Fits::No) continue;
    table.contents = upper_halves(table.contents, table.info.element_count());
    table.info = TensorInfo(table.info.shape(), DataType::BF16).as_constant();
    node.inputs[0] = graph.add_value(std::move(table));

    const ValueId floats = node.outputs[0];
    Value rows = graph.values[floats];
    rows.info = TensorInfo(rows.info.shape(), DataType::BF16);
    node.outputs[0] = graph.add_value(std::move(rows));
    Node cast{Operation(op::Cast{DataType::F32}), node.outputs, {floats}};
    graph.nodes.insert(graph.nodes.begin() + static_cast<std::ptrdiff_t>(++step), std::move(cast));
  }
  return {};
}

}  // namespace trefoil::graph
