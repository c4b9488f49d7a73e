#include "graph/execution/buffers.h"

#include <algorithm>
#include <utility>

#include "backend/pages.h"
#include "graph/planning/overlap.h"
#include "opencl/host_link.h"
#include "runtime/prepared_workspaces.h"

namespace trefoil::graph {
namespace {

// The first size is exact, so that a network that is never resized takes no more than it needs.
std::size_t capacity_for(std::size_t needed, std::size_t current, bool is_exact) {
  if (needed <= current) return current;
  if (current == 0 || is_exact) return needed;
  return static_cast<std::size_t>(std::min<std::uint64_t>(std::uint64_t{needed} + needed / 2, kMaxTensorBytes));
}

bool has_memory(const detail::TensorState& buffer) { return buffer.storage->memory.base.get() != nullptr; }

}  // namespace

Port make_port(const Context& context, const TensorInfo& info) {
  const auto storage = std::make_shared<detail::Storage>(detail::Storage{Access::device(context), {}});
  return std::make_shared<detail::TensorState>(detail::TensorState{storage, info});
}

Status reserve(detail::TensorState& port, std::size_t bytes, bool is_exact) {
  detail::Storage& storage = *port.storage;
  const std::size_t capacity = storage.memory.bytes;
  if (port.is_view || (has_memory(port) && bytes <= capacity)) return {};
  if (storage.is_imported) {
    storage.memory = {};
    return {};
  }
  TREFOIL_LET(memory, storage.device->allocate(capacity_for(bytes, capacity, is_exact)));
  // The allocator may have reused the address of a workspace that is gone.
  prepared_workspaces::forget_bytes(*storage.device, memory.address(), memory.bytes);
  storage.memory = memory;
  return {};
}

Status clear(const Port& port) {
  // Only 8-bit types have a zero point, so one byte makes the pattern.
  const std::vector<std::uint8_t> zeros(port->info.byte_size(),
                                        static_cast<std::uint8_t>(port->info.quantization().zero_point()));
  return Access::tensor(port).write(zeros.data(), zeros.size());
}

Status check_has_memory(const detail::TensorState& port, const std::string& name) {
  if (has_memory(port)) return {};
  return invalid("the memory that was bound is too small", "'", name,
                 "' has outgrown it; import more, or call allocate");
}

Buffers::Buffers(Environment& environment, MemoryShare& share, const Graph& graph, const Schedule& schedule,
                 const std::vector<Port>& inputs, const std::vector<Port>& outputs)
    : environment_(environment),
      share_(share),
      graph_(graph),
      schedule_(schedule),
      buffers_{make_port(environment.context)},
      input_count_(graph.inputs.size()),
      seats_(graph.values.size()),
      layouts_(schedule.stages.size()),
      distinct_blocks_(schedule.stages.size()) {
  // A state that grows in place has its output in the buffer of its input.
  const auto seat = [&](ValueId id, const Port& port) {
    int& buffer = seats_[schedule.memory.home_of(id).root].buffer;
    if (buffer != 0) return;
    buffer = static_cast<int>(buffers_.size());
    buffers_.push_back(port != nullptr ? port : make_port(environment.context));
  };
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) seat(graph.inputs[i], inputs[i]);
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) seat(graph.outputs[i], outputs[i]);
  std::vector<int> last_stages(schedule.described.size(), -1);
  for (int stage = 0; stage < static_cast<int>(schedule.stages.size()); ++stage) {
    const Schedule::Stage& own = schedule.stages[stage];
    int block = 0;
    for (const ValueId root : own.arena_blocks) {
      if (std::exchange(last_stages[schedule.descriptor_of[root]], stage) != stage)
        distinct_blocks_[stage].push_back(block);
      seats_[root] = {0, stage, block++};
    }
    for (int group = own.first_group; group < own.end_group; ++group)
      distinct_blocks_[stage].push_back(block + schedule.groups[group].nodes[0] - own.first_node);
    for (const ValueId root : own.own_blocks) seat(root, nullptr);
  }
  last_addresses_.resize(buffers_.size());
}

std::size_t Buffers::needed_bytes(int stage, std::size_t block, const Descriptors& descriptors,
                                  const Kernels& kernels) const {
  const Schedule::Stage& own = schedule_.stages[stage];
  if (block < own.arena_blocks.size()) return descriptors.bytes(own.arena_blocks[block]);
  const Kernel* kernel = kernels[schedule_.group_of[own.first_node + block - own.arena_blocks.size()]].kernel.get();
  return kernel != nullptr ? kernel->workspace().temporary : 0;
}

Buffers::Layout Buffers::place(int stage, const Descriptors& descriptors, const Kernels& kernels) const {
  const Schedule::Stage& own = schedule_.stages[stage];
  Layout layout;
  for (const ValueId root : own.arena_blocks) {
    const Lifetime& lifetime = schedule_.memory.lifetime(root);
    layout.blocks.push_back({0, lifetime.first - own.first_node, lifetime.last - own.first_node});
  }
  for (int step = 0; step < own.end_node - own.first_node; ++step) layout.blocks.push_back({0, step, step});
  const Layout* earlier = is_exact_ ? nullptr : layouts_[stage].get();
  for (std::size_t i = 0; i < layout.blocks.size(); ++i) {
    const std::size_t current = earlier != nullptr ? earlier->blocks[i].bytes : 0;
    layout.blocks[i].bytes = capacity_for(needed_bytes(stage, i, descriptors, kernels), current, is_exact_);
  }
  if (is_exact_ || !kernels.has_nodes_on_cpu(own) || !place_sides_apart(stage, kernels, layout)) {
    layout.bytes = place_blocks(layout.blocks);
  }
  return layout;
}

// The CPU's blocks come first, so that a twin of the arena needs only that part.
bool Buffers::place_sides_apart(int stage, const Kernels& kernels, Layout& layout) const {
  const Schedule::Stage& own = schedule_.stages[stage];
  std::vector<Side> sides(own.end_node - own.first_node);
  for (std::size_t i = 0; i < sides.size(); ++i) sides[i] = kernels[schedule_.group_of[own.first_node + i]].side;
  const std::vector<int> last_steps = last_steps_of_cpu_blocks(graph_, schedule_, own, sides);
  if (last_steps.empty()) return false;

  std::vector<ArenaBlock> on_cpu = layout.blocks;
  std::vector<ArenaBlock>& at_home = layout.blocks;
  const std::size_t tensors = own.arena_blocks.size();
  for (std::size_t i = 0; i < on_cpu.size(); ++i) {
    const bool is_on_cpu = i < tensors ? last_steps[own.arena_blocks[i]] >= 0 : sides[i - tensors] == Side::Cpu;
    if (is_on_cpu && i < tensors) on_cpu[i].last = last_steps[own.arena_blocks[i]] - own.first_node;
    (is_on_cpu ? at_home : on_cpu)[i].bytes = 0;
  }
  const auto boundary = round_up<std::uint64_t>(place_blocks(on_cpu), kAlignment);
  layout.bytes = boundary + place_blocks(at_home);
  for (std::size_t i = 0; i < on_cpu.size(); ++i) {
    if (at_home[i].bytes > 0) {
      at_home[i].offset += boundary;
    } else {
      at_home[i] = on_cpu[i];
    }
  }
  return true;
}

// A loop or a branch finds room for those outputs whose shapes only it knows.
bool Buffers::is_sized_here(ValueId root) const {
  return schedule_.observation_of[root] < 0 || schedule_.new_axes[root] == 0;
}

Status Buffers::admit(int stage, const Layout& layout, const Descriptors& descriptors, bool has_twins) {
  if (layout.bytes > kMaxTensorBytes) {
    return failure(StatusCode::OutOfMemory, "the arena is too large", "it needs ", layout.bytes,
                   " bytes; the limit is ", kMaxTensorBytes);
  }
  const auto is_own = [](const detail::TensorState& buffer) { return !buffer.is_view && !buffer.storage->is_imported; };
  const auto arena_bytes = std::max<std::uint64_t>(layout.bytes, is_exact_ ? 0 : buffers_[0]->storage->memory.bytes);
  std::uint64_t bytes = arena_bytes;
  for (std::size_t i = 1; i < buffers_.size(); ++i)
    bytes += is_own(*buffers_[i]) ? buffers_[i]->storage->memory.bytes : 0;
  for (const ValueId root : schedule_.stages[stage].own_blocks) {
    const detail::TensorState& buffer = *buffers_[seats_[root].buffer];
    if (!is_own(buffer) || !is_sized_here(root)) continue;
    const std::size_t current = buffer.storage->memory.bytes;
    bytes += capacity_for(descriptors.bytes(root), current, is_exact_) - current;
  }
  const std::uint64_t before = share_.bytes();
  share_.set(has_twins ? 2 * bytes - (shares_arena_ ? arena_bytes : 0) : bytes);
  Status room = environment_.check_room(graph_.budget.bytes());
  if (!room.ok()) share_.set(before);
  return room;
}

Status Buffers::lay_out(int stage, const Descriptors& descriptors, const Kernels& kernels) {
  const bool has_twins = kernels.has_nodes_on_cpu(schedule_.stages[stage]);
  shares_arena_ |= has_twins && opencl::host_link(environment_.device())->can_share_memory();
  std::shared_ptr<const Layout> layout = layouts_[stage];
  bool fits = layout != nullptr;
  for (const int block : distinct_blocks_[stage])
    fits = fits && needed_bytes(stage, block, descriptors, kernels) <= layout->blocks[block].bytes;
  is_exact_ = false;
  if (!fits) layout = std::make_shared<Layout>(place(stage, descriptors, kernels));
  if (!admit(stage, *layout, descriptors, has_twins).ok()) {
    is_exact_ = true;
    layout = std::make_shared<Layout>(place(stage, descriptors, kernels));
    TREFOIL_TRY(admit(stage, *layout, descriptors, has_twins));
    buffers_[0]->storage->memory = {};
  }
  layouts_[stage] = std::move(layout);
  return {};
}

Status Buffers::allocate(int stage, const Descriptors& descriptors) {
  // Its blocks have their own room to grow.
  const auto arena_bytes = static_cast<std::size_t>(layouts_[stage]->bytes);
  if (shares_arena_) {
    opencl::HostLink& link = *opencl::host_link(environment_.device());
    Memory& arena = buffers_[0]->storage->memory;
    if (arena.bytes < arena_bytes || link.shared_address(arena) == nullptr) {
      TREFOIL_LET(shared, link.allocate_shared(std::max(arena_bytes, arena.bytes)));
      prepared_workspaces::forget_bytes(environment_.device(), shared.address(), shared.bytes);
      arena = shared;
    }
  }
  TREFOIL_TRY(reserve(*buffers_[0], arena_bytes, /*is_exact=*/true));
  for (const ValueId root : schedule_.stages[stage].own_blocks) {
    const auto buffer = static_cast<std::size_t>(seats_[root].buffer);
    if (buffer > input_count_ && is_sized_here(root))
      TREFOIL_TRY(reserve(*buffers_[buffer], descriptors.bytes(root), is_exact_));
  }
  return {};
}

void Buffers::map_arena() {
  if (!std::exchange(has_mapped_arena_, true) && environment_.device().is_host())
    populate(buffers_[0]->storage->memory);
}

Buffers::Location Buffers::locate(ValueId id) const {
  const MemoryPlan::Home home = schedule_.memory.home_of(id);
  const Seat& seat = seats_[home.root];
  const std::uint64_t start = seat.buffer == 0 ? layouts_[seat.stage]->blocks[seat.block].offset : 0;
  return {seat.buffer, static_cast<std::size_t>(start) + home.offset};
}

Buffers::Location Buffers::locate_workspace(int stage, int step) const {
  const Schedule::Stage& own = schedule_.stages[stage];
  return {0, static_cast<std::size_t>(layouts_[stage]->blocks[own.arena_blocks.size() + step - own.first_node].offset)};
}

Buffers::Moved Buffers::find_moved() {
  Moved moved = Moved::None;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const detail::TensorState& buffer = *buffers_[i];
    auto& [memory, offset] = last_addresses_[i];
    if (memory.base.get() == buffer.storage->memory.base.get() && offset == buffer.offset) continue;
    memory = buffer.storage->memory;
    offset = buffer.offset;
    moved = std::max(moved, i == 0 ? Moved::Arena : Moved::OutsideArena);
  }
  return moved;
}

void Buffers::restore(Checkpoint checkpoint) {
  layouts_[0] = std::move(checkpoint.layout);
  buffers_[0]->storage->memory = std::move(checkpoint.arena);
  share_.set(checkpoint.shared_bytes);
}

}  // namespace trefoil::graph
