// A network on two devices has the same arena on each. This works out which bytes must cross, and when.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace trefoil::graph {

/// `Home` is the context's own device, which has the inputs, the outputs and the state.
enum class Side { Home, Cpu };

struct Transfer {
  Side to;
  std::size_t offset;
  std::size_t bytes;
};

/// Follows a run step by step. It counts bytes and not values, since views and concatenations share them.
class Residency {
 public:
  void write(Side side, std::size_t offset, std::size_t bytes);
  /// Adds what must be copied first.
  void read(Side side, std::size_t offset, std::size_t bytes, std::vector<Transfer>& transfers);

 private:
  enum class Holder { Home, Cpu, Both };
  using Stretches = std::map<std::size_t, Holder>;

  Stretches::iterator split_at(std::size_t offset);

  Stretches stretches_{{0, Holder::Home}};  ///< each lasts until the next begins
};

}  // namespace trefoil::graph
