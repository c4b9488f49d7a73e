#include "support/heap_counter.h"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "cpu/kernels/sanitizers.h"
#include "support/status_matchers.h"

namespace {

std::atomic<std::int64_t> allocations{0};
std::atomic<std::int64_t> releases{0};
std::atomic<std::int64_t> attempts{0};
std::atomic<std::int64_t> first_failure{INT64_MAX};
std::atomic<std::int64_t> last_failure{0};

}  // namespace

trefoil::test::HeapCounts trefoil::test::heap_counts() { return {allocations, releases}; }

#if TREFOIL_IS_SANITIZED

// A sanitizer has to keep its own operator new, and calls these from it.
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*bytes*/) { ++allocations; }
extern "C" void __sanitizer_free_hook(const volatile void* /*memory*/) { ++releases; }

extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
std::size_t trefoil::test::heap_bytes() { return __sanitizer_get_current_allocated_bytes(); }

void trefoil::test::expect_to_survive_failed_allocations(const std::function<Status()>& /*task*/) { GTEST_SKIP(); }

#else

namespace {

bool is_to_fail() {
  const std::int64_t attempt = attempts++;
  return attempt >= first_failure && attempt <= last_failure;
}

}  // namespace

std::size_t trefoil::test::heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

void trefoil::test::expect_to_survive_failed_allocations(const std::function<Status()>& task) {
#ifdef __x86_64__
  constexpr int kStride = 1;
#else
  constexpr int kStride = 97;  // An emulator unwinds slowly.
#endif
  ASSERT_OK(task());
  attempts = 0;
  ASSERT_OK(task());
  const std::int64_t count = attempts;
  int refusals = 0;
  for (std::int64_t attempt = 0; attempt < count; attempt += kStride) {
    for (const std::int64_t last : {attempt, INT64_MAX}) {
      const std::int64_t live = heap_counts().live();
      attempts = 0;
      last_failure = last;
      first_failure = attempt;
      const StatusCode code = task().code();
      first_failure = INT64_MAX;
      ASSERT_EQ(heap_counts().live(), live) << "from allocation " << attempt << " to " << last;
      ASSERT_TRUE(code == StatusCode::OutOfMemory || code == StatusCode::Ok)
          << "code " << static_cast<int>(code) << " from allocation " << attempt << " to " << last;
      refusals += code == StatusCode::OutOfMemory ? 1 : 0;
    }
  }
  EXPECT_GT(refusals, count / kStride);
}

// Tensors and weights.
extern "C" int posix_memalign(void** memptr, std::size_t alignment, std::size_t size) noexcept {
  *memptr = is_to_fail() ? nullptr : memalign(alignment, size);
  return *memptr != nullptr ? 0 : ENOMEM;
}

// The array and nothrow forms call these.
void* operator new(std::size_t bytes) {
  void* memory = is_to_fail() ? nullptr : std::malloc(bytes > 0 ? bytes : 1);
  if (memory == nullptr) throw std::bad_alloc();
  ++allocations;
  return memory;
}

void operator delete(void* memory) noexcept {
  if (memory != nullptr) ++releases;
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

#endif
