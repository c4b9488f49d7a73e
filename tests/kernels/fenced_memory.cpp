#include "kernels/fenced_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "core/error.h"
#include "core/types.h"

namespace trefoil::test {
namespace {

// NaN as F32 and as F16, so that it spoils any sum that it gets into, even times zero.
constexpr std::byte kGarbage{0xFF};
constexpr std::size_t kLeastSpareBytes = 2 * kAlignment;

Result<Memory> between_guard_pages(std::size_t least_bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t bytes = round_up(least_bytes, page);
  const std::size_t mapped_bytes = bytes + 2 * page;
  void* mapped = mmap(nullptr, mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return failure(StatusCode::OutOfMemory, "mmap failed");
  const std::shared_ptr<void> owner(mapped, [mapped_bytes](void* start) { munmap(start, mapped_bytes); });
  void* usable = static_cast<std::byte*>(mapped) + page;
  if (mprotect(usable, bytes, PROT_READ | PROT_WRITE) != 0) return failure(StatusCode::OutOfMemory, "mprotect failed");
  return Memory{{owner, usable}, bytes};
}

}  // namespace

Result<FencedMemory> FencedMemory::make(Device& device, std::size_t bytes, std::size_t alignment, Placement placement) {
  const std::size_t least_bytes = bytes + kLeastSpareBytes;
  TREFOIL_LET(memory, device.is_host() ? between_guard_pages(least_bytes) : device.allocate(least_bytes));
  std::size_t offset = placement == Placement::OneElementIn ? alignment : 0;
  if (placement == Placement::AtEnd) offset = (memory.bytes - bytes) / alignment * alignment;
  TREFOIL_TRY(device.write(memory.address(), Bytes(memory.bytes, kGarbage).data(), memory.bytes));
  return FencedMemory(device, memory, offset, bytes);
}

Status FencedMemory::write(const Bytes& contents) const {
  return bytes_ == 0 ? Status() : device_->write(address(), contents.data(), bytes_);
}

Status FencedMemory::scramble() const { return write(Bytes(bytes_, kGarbage)); }

Result<Bytes> FencedMemory::read() const {
  Bytes all(memory_.bytes);
  TREFOIL_TRY(device_->read(memory_.address(), all.data(), all.size()));
  std::byte* first = all.data() + offset_;
  std::byte* last = first + bytes_;
  const auto is_changed = [](std::byte spare) { return spare != kGarbage; };
  if (std::any_of(all.data(), first, is_changed)) return invalid("bytes before its start were written");
  if (std::any_of(last, all.data() + all.size(), is_changed)) return invalid("bytes past its end were written");
  return Bytes(first, last);
}

}  // namespace trefoil::test
