#include "graph/execution/twins.h"

#include <algorithm>

namespace trefoil::graph {

Status Twins::plan(int stage, const Descriptors& descriptors, const Kernels& kernels, const Buffers& buffers) {
  const Schedule::Stage& own = schedule_.stages[stage];
  const auto side_of = [&](int step) {
    return schedule_.memory.is_free(step) ? Side::Home : kernels[schedule_.group_of[step]].side;
  };
  bool uses_cpu = !copies_.empty();
  for (int step = own.first_node; step < own.end_node && !uses_cpu; ++step) uses_cpu = side_of(step) == Side::Cpu;
  if (!uses_cpu) return {};
  copies_.resize(graph_.nodes.size() + schedule_.stages.size());
  twins_.resize(buffers.size());

  std::map<int, Residency> residencies;
  std::map<int, std::size_t> twin_bytes;
  const auto read = [&](Side side, ValueId id, std::vector<Copies>& copies) {
    const auto [buffer, offset] = buffers.locate(id);
    if (copies.empty() || copies.back().buffer != buffer) copies.push_back({buffer, {}});
    residencies[buffer].read(side, offset, descriptors.bytes(id), copies.back().transfers);
  };
  std::vector<ValueId> lasting;
  for (int step = own.first_node; step < own.end_node; ++step) {
    copies_[step].clear();
    if (schedule_.memory.is_free(step)) continue;
    const Node& node = graph_.nodes[step];
    const Side side = side_of(step);
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id == kNoValue || graph_.values[id].contents) continue;
        const auto [buffer, offset] = buffers.locate(id);
        if (side == Side::Cpu) twin_bytes[buffer] = std::max(twin_bytes[buffer], offset + descriptors.bytes(id));
        if (ids == &node.inputs) {
          read(side, id, copies_[step]);
          continue;
        }
        residencies[buffer].write(side, offset, descriptors.bytes(id));
        if (side == Side::Cpu && buffer != 0) lasting.push_back(id);
      }
    }
    if (side == Side::Cpu) twin_bytes[0] = static_cast<std::size_t>(buffers.layout(stage)->bytes);
  }
  std::vector<Copies>& last = copies_[graph_.nodes.size() + stage];
  last.clear();
  for (const ValueId id : lasting) read(Side::Home, id, last);

  for (const auto& [buffer, bytes] : twin_bytes) {
    if (twins_[buffer].base != nullptr && bytes <= twins_[buffer].bytes) continue;
    TREFOIL_LET(twin, kernels.device_on(Side::Cpu).allocate(bytes));
    twins_[buffer] = twin;
  }
  return {};
}

Status Twins::copy(std::size_t moment, Device& device, const Buffers& buffers) const {
  if (copies_.empty()) return {};
  for (const auto& [buffer, transfers] : copies_[moment]) {
    for (const auto& [to, offset, bytes] : transfers) {
      const Address home = buffers.address({buffer, offset});
      void* twin = address({buffer, offset}).as();
      TREFOIL_TRY(to == Side::Home ? device.write(home, twin, bytes) : device.read(home, twin, bytes));
    }
  }
  return {};
}

}  // namespace trefoil::graph
