#include "backend/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "backend/host_device.h"
#include "backend/kernel.h"

namespace trefoil {
namespace {

// From this size on, a block is nearly all huge pages by itself.
constexpr std::size_t kLargeBlock = 16 << 20;
// A 32-bit process may have no longer run of free addresses.
constexpr std::uint64_t kLargestSlab = 256 << 20;

// For the pages that lie wholly inside the block, unless they are too few to be worth a call.
void advise(void* first, std::size_t bytes, int advice) {
  const auto page = static_cast<std::size_t>(getpagesize());
  if (std::align(page, 4 * page, first, bytes) != nullptr) madvise(first, bytes / page * page, advice);
}

}  // namespace

// It is only advice, which Linux refuses before version 5.14.
void populate(const Memory& memory) {
  constexpr int kPopulateForWriting = 23;  // MADV_POPULATE_WRITE, which older headers lack
  advise(memory.base.get(), memory.bytes, kPopulateForWriting);
}

void Slab::announce(std::size_t bytes) {
  if (bytes < kLargeBlock) announced_ += aligned_size(bytes);
}

Result<Memory> Slab::take(std::size_t bytes) {
  if (bytes >= kLargeBlock) return HostDevice::allocate_host(bytes);
  const std::size_t room = aligned_size(bytes);
  const std::uint64_t wanted = std::max<std::uint64_t>(announced_, room);
  announced_ = wanted - room;
  if (room > whole_.bytes - taken_) {
    if (wanted < kHugePage) return HostDevice::allocate_host(bytes);
    TREFOIL_LET(whole, HostDevice::allocate_host(static_cast<std::size_t>(std::min(wanted, kLargestSlab))));
    whole_ = whole;
    taken_ = 0;
  }
  void* block = whole_.address().as() + std::exchange(taken_, taken_ + room);
  return Memory{{block, [whole = whole_.base, bytes](void* freed) { advise(freed, bytes, MADV_DONTNEED); }}, bytes};
}

}  // namespace trefoil
