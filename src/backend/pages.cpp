#include "backend/pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace trefoil {

// It is only advice, which Linux refuses before version 5.14.
void populate(const Memory& memory) {
  constexpr int kPopulateForWriting = 23;  // MADV_POPULATE_WRITE, which older headers lack
  const auto page = static_cast<std::size_t>(getpagesize());
  void* first = memory.base.get();
  std::size_t bytes = memory.bytes;
  if (std::align(page, 4 * page, first, bytes) != nullptr) madvise(first, bytes, kPopulateForWriting);
}

}  // namespace trefoil
