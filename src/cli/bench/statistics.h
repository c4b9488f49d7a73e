// What a Network does not tell: the work in each node, and where its memory goes.
#pragma once

#include <trefoil/network.h>

#include "cli/bench/report.h"

namespace trefoil::cli {

struct Statistics {
  struct Work {
    std::int64_t macs = 0;   ///< by the direct method, of convolutions, matrix products and recurrent cells
    std::int64_t bytes = 0;  ///< of the inputs, weights and outputs
    DataType type = DataType::Unknown;
  };

  std::vector<Work> nodes;
  std::vector<Record> arena;     ///< each block's `name`, `kind`, `offset`, `bytes`, and `first` and `last` node
  std::size_t weight_bytes = 0;  ///< as packed for the kernels
};

Statistics collect_statistics(const Network& network);

}  // namespace trefoil::cli
