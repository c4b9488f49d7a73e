// Loops of nothing but multiply-accumulate instructions, which show the most that a core can do.
#pragma once

#include <trefoil/span.h>

#include <cstddef>

#include "cpu/processor.h"

namespace trefoil::cli {

struct InstructionLoop {
  const char* instructions;
  const char* type;               ///< "f32", "f16" or "int8"
  bool cpu::Processor::*feature;  ///< what it needs, or null if every processor of the architecture can run it
  int macs_per_iteration;
  void (*run)(std::size_t iterations);  ///< at least one
};

/// One for each way in which this architecture's kernels multiply.
Span<const InstructionLoop> instruction_loops();

}  // namespace trefoil::cli
