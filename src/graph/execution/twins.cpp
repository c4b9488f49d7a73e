#include "graph/execution/twins.h"

#include <algorithm>

namespace trefoil::graph {

Status Twins::plan(int stage, const Descriptors& descriptors, const Kernels& kernels, const Buffers& buffers) {
  const Schedule::Stage& own = schedule_.stages[stage];
  moments_[stage].clear();
  if (!kernels.has_nodes_on_cpu(own)) return {};
  shared_arena_ = link_->shared_address(buffers[0]->storage->memory);

  const int last_moment = moment_of(stage, own.end_node);
  TransferPlanner planner(last_moment + 1, shared_arena_ != nullptr);
  std::vector<std::size_t> twin_bytes(buffers.size());
  std::vector<bool> needs_twin(buffers.size());
  std::vector<ByteRange> lasting;
  for (int step = own.first_node; step < own.end_node; ++step) {
    if (schedule_.memory.is_free(step)) continue;
    const GroupKernel& group = kernels[schedule_.group_of[step]];
    const auto access = [&](Buffers::Location location, std::size_t bytes, bool writes) {
      const ByteRange range{location.buffer, location.offset, bytes};
      if (writes) {
        planner.write(moment_of(stage, step), group.side, range);
      } else {
        planner.read(moment_of(stage, step), group.side, range);
      }
      if (group.side == Side::Home || (range.buffer == 0 && shared_arena_ != nullptr)) return;
      needs_twin[range.buffer] = true;
      twin_bytes[range.buffer] = std::max(twin_bytes[range.buffer], range.offset + bytes);
      if (writes && range.buffer != 0) lasting.push_back(range);
    };
    for (const ValueId id : graph_.nodes[step].inputs) {
      if (id != kNoValue && !graph_.values[id].contents) access(buffers.locate(id), descriptors.bytes(id), false);
    }
    for (const ValueId id : graph_.nodes[step].outputs) access(buffers.locate(id), descriptors.bytes(id), true);
    if (group.kernel != nullptr)
      access(buffers.locate_workspace(stage, step), group.kernel->workspace().temporary, true);
  }
  for (const ByteRange& range : lasting) planner.read(last_moment, Side::Home, range);

  twins_.resize(buffers.size());
  for (std::size_t buffer = 0; buffer < twins_.size(); ++buffer) {
    // Stages are bound again only when a buffer moves. If there are several, a twin must not grow at any other time.
    const std::size_t whole = moments_.size() > 1 ? buffers[static_cast<int>(buffer)]->storage->memory.bytes : 0;
    const std::size_t bytes = std::max(twin_bytes[buffer], whole);
    if (!needs_twin[buffer] || (twins_[buffer].base != nullptr && bytes <= twins_[buffer].bytes)) continue;
    TREFOIL_LET(twin, kernels.device_on(Side::Cpu).allocate(bytes));
    twins_[buffer] = link_->lend_to_device(twin);
  }
  tickets_.resize(std::max<std::size_t>(tickets_.size(), last_moment));
  moments_[stage] = planner.take_moments();
  return {};
}

Status Twins::before(int stage, int moment, const Buffers& buffers) {
  const Moment& own = moments_[stage][moment];
  for (const auto& [buffer, offset, bytes] : own.uploads) {
    TREFOIL_TRY(link_->enqueue_write(buffers.address({buffer, offset}), address({buffer, offset}).as(), bytes));
  }
  return own.awaits >= 0 ? link_->wait_for(tickets_[own.awaits]) : Status();
}

Status Twins::after(int stage, int moment, const Buffers& buffers) {
  for (const auto& [buffer, offset, bytes] : moments_[stage][moment].downloads) {
    TREFOIL_TRY(link_->enqueue_read(buffers.address({buffer, offset}), address({buffer, offset}).as(), bytes));
  }
  tickets_[moment] = link_->take_ticket();
  return {};
}

}  // namespace trefoil::graph
