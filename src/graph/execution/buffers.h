#pragma once

#include "graph/execution/kernels.h"
#include "graph/planning/arena.h"
#include "runtime/tensor_state.h"

namespace trefoil::graph {

/// An input or an output of a graph. One that is a view lies in memory of the caller's, which the graph leaves alone.
using Port = std::shared_ptr<detail::TensorState>;

Port make_port(const Context& context, const TensorInfo& info = {});
inline Address address_of(const detail::TensorState& port) { return port.storage->memory.address() + port.offset; }

/// Gives a port room for so many bytes, and does not keep its contents. Memory that the app has bound is never
/// replaced: if it is too small, it is dropped, and check_has_memory fails.
Status reserve(detail::TensorState& port, std::size_t bytes, bool is_exact = false);
/// Fills it with real zeros.
Status clear(const Port& port);
Status check_has_memory(const detail::TensorState& port, const std::string& name);

/// The memory of a graph's blocks: an arena, and a buffer for each block that cannot lie in it.
///
/// Placing blocks in an arena takes far longer than the rest of a resize. So each block has a capacity, and they are
/// placed again only when one outgrows it. It then gets half as much again, which makes that rare.
class Buffers {
 public:
  /// A place in one of the buffers, of which the first is the arena.
  struct Location {
    int buffer = 0;
    std::size_t offset = 0;
  };
  /// For one stage: its blocks, and then the temporary workspace of each of its nodes.
  struct Layout {
    std::vector<ArenaBlock> blocks;
    std::uint64_t bytes = 0;
  };
  /// What a resize changes, besides the ports.
  struct Checkpoint {
    std::shared_ptr<const Layout> layout;
    Memory arena;
    std::uint64_t shared_bytes;
  };

  Buffers(Environment& environment, MemoryShare& share, const Graph& graph, const Schedule& schedule,
          const std::vector<Port>& inputs, const std::vector<Port>& outputs);

  /// Finds room for a stage's blocks, within the limits. It takes no memory yet.
  Status lay_out(int stage, const Descriptors& descriptors, const Kernels& kernels);
  /// Takes whatever memory the stage lacks, but for the graph's inputs.
  Status allocate(int stage, const Descriptors& descriptors);

  /// Takes the arena's pages at once, the first time. It is for a run, so that a graph that never runs takes none.
  void map_arena();

  bool is_in_arena(ValueId id) const { return seats_[schedule_.memory.home_of(id).root].buffer == 0; }
  int buffer_of(ValueId root) const { return seats_[root].buffer; }
  /// Outside the arena, it never changes.
  Location locate(ValueId id) const;
  Location locate_workspace(int stage, int step) const;
  const Port& operator[](int buffer) const { return buffers_[buffer]; }
  Address address(Location location) const { return address_of(*buffers_[location.buffer]) + location.offset; }
  std::size_t size() const { return buffers_.size(); }
  const Layout* layout(int stage) const { return layouts_[stage].get(); }

  /// Which buffers have another address than at the last call, as they do after growing, an import or a tie's exchange.
  enum class Moved { None, OutsideArena, Arena };
  Moved find_moved();

  Checkpoint save() const { return {layouts_[0], buffers_[0]->storage->memory, share_.bytes()}; }
  void restore(Checkpoint checkpoint);

 private:
  std::size_t needed_bytes(int stage, std::size_t block, const Descriptors& descriptors, const Kernels& kernels) const;
  Layout place(int stage, const Descriptors& descriptors, const Kernels& kernels) const;
  bool is_sized_here(ValueId root) const;
  Status admit(int stage, const Layout& layout, const Descriptors& descriptors, bool has_twins);
  /// Does nothing, and says so, unless the CPU and the device work at the same time.
  bool place_sides_apart(int stage, const Kernels& kernels, Layout& layout) const;

  Environment& environment_;
  MemoryShare& share_;
  const Graph& graph_;
  const Schedule& schedule_;
  std::vector<Port> buffers_;
  std::size_t input_count_;
  struct Seat {
    int buffer = 0;
    int stage = 0;
    int block = 0;  ///< in that stage's layout, if it is in the arena
  };
  std::vector<Seat> seats_;  ///< by root
  std::vector<std::shared_ptr<const Layout>> layouts_;
  /// By stage, one block for each descriptor and each group. The others always have the same size as one of these.
  std::vector<std::vector<int>> distinct_blocks_;
  /// Near the limit on total bytes there is no room to spare.
  bool is_exact_ = false;
  bool has_mapped_arena_ = false;
  bool shares_arena_ = false;  ///< with the CPU, from the first time that it has a node
  /// They keep the old memory, so that new memory cannot have the same handle and pass for it.
  std::vector<std::pair<Memory, std::size_t>> last_addresses_;
};

}  // namespace trefoil::graph
