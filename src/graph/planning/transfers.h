// When the nodes of a network run on two devices, this works out which bytes must cross, and who waits for whom.
//
// The calling thread goes through the nodes in order. It enqueues those of the device, and runs those of the CPU
// itself. So the device never needs to wait: whatever it takes from the CPU is complete before its kernel is enqueued.
// The CPU waits only for the last command that touches its own bytes, and the commands after that one run beside it.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace trefoil::graph {

/// `Home` is the context's own device, which has the inputs, the outputs and the state.
enum class Side { Home, Cpu };

struct ByteRange {
  int buffer;
  std::size_t offset;
  std::size_t bytes;
};

/// What happens around one node. A stage also has a moment before its first node, and one after its last.
struct Moment {
  std::vector<ByteRange> uploads;  ///< enqueued before the node
  int awaits = -1;                 ///< for a node on the CPU, the moment whose commands must have ended
  /// Enqueued straight after the node that wrote them, so that the CPU's wait does not include later kernels.
  std::vector<ByteRange> downloads;
};

/// A number for each byte of a buffer, which starts as 0.
class ByteMap {
 public:
  struct Stretch {
    std::size_t offset;
    std::size_t bytes;
    int number;
  };

  void set(std::size_t offset, std::size_t bytes, int number);
  std::vector<Stretch> within(std::size_t offset, std::size_t bytes);
  int largest(std::size_t offset, std::size_t bytes);

 private:
  using Starts = std::map<std::size_t, int>;

  Starts::iterator split_at(std::size_t offset);

  Starts starts_{{0, 0}};  ///< each lasts until the next begins
};

/// Follows a stage moment by moment. It counts bytes and not values, since views and concatenations share them.
class TransferPlanner {
 public:
  /// The arena, buffer 0, may be one memory for both sides. Every other buffer has a twin on the host.
  TransferPlanner(int moments, bool shares_arena) : moments_(moments), shares_arena_(shares_arena) {}

  void read(int moment, Side side, ByteRange range);
  void write(int moment, Side side, ByteRange range);
  std::vector<Moment> take_moments() { return std::move(moments_); }

 private:
  struct History {
    ByteMap holder;   ///< the moment since which only the device has the byte, or else kOnCpu or kOnBoth
    ByteMap written;  ///< the last moment at which the device writes to the CPU's byte
    ByteMap used;     ///< the last at which it reads or writes that byte
  };
  static constexpr int kOnCpu = -1;
  static constexpr int kOnBoth = -2;

  bool is_shared(ByteRange range) const { return shares_arena_ && range.buffer == 0; }

  std::vector<Moment> moments_;
  bool shares_arena_;
  std::map<int, History> histories_;  ///< by buffer
};

}  // namespace trefoil::graph
