#pragma once

#include <cstdint>

namespace trefoil::test {

/// Counted over all threads of the program: calls of operator new, and under a sanitizer those of malloc too.
struct HeapCounts {
  std::int64_t allocations;
  std::int64_t releases;

  std::int64_t live() const { return allocations - releases; }
};

HeapCounts heap_counts();

}  // namespace trefoil::test
