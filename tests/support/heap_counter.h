#pragma once

#include <trefoil/status.h>

#include <cstdint>
#include <functional>

namespace trefoil::test {

/// Counted over all threads of the program: calls of operator new, and under a sanitizer those of malloc too.
struct HeapCounts {
  std::int64_t allocations;
  std::int64_t releases;

  std::int64_t live() const { return allocations - releases; }
};

HeapCounts heap_counts();

/// All that the program has allocated and not freed, drivers included.
std::size_t heap_bytes();

/// Runs `task` again and again, with one allocation after another failing, and then with all from it on. It must give
/// OutOfMemory or carry on, and leak nothing. The test is skipped under a sanitizer, which has its own allocator.
void expect_to_survive_failed_allocations(const std::function<Status()>& task);

}  // namespace trefoil::test
