#include "micro/memory_plan.h"

#include <algorithm>

#include "core/types.h"

namespace trefoil::micro::detail {
namespace {

// The list runs from the newest, so of equals this is the earliest, and a chain of them takes turns in two places.
Buffer* largest_unplaced(Buffer* buffers) {
  Buffer* largest = nullptr;
  for (Buffer* buffer = buffers; buffer != nullptr; buffer = buffer->next) {
    if (buffer->is_placed || buffer->owner != buffer) continue;
    if (largest == nullptr || buffer->bytes >= largest->bytes) largest = buffer;
  }
  return largest;
}

const Buffer* collision(const Buffer* buffers, const Buffer& buffer) {
  for (const Buffer* other = buffers; other != nullptr; other = other->next) {
    const bool same_time = other->first_use <= buffer.release && buffer.first_use <= other->release;
    const bool same_place =
        other->offset < buffer.offset + buffer.bytes && buffer.offset < other->offset + other->bytes;
    if (other->is_placed && same_time && same_place) return other;
  }
  return nullptr;
}

}  // namespace

void separate_buffers(Buffer* buffers) {
  for (Buffer* buffer = buffers; buffer != nullptr; buffer = buffer->next) {
    buffer->owner = buffer;
    buffer->release = buffer->is_kept || buffer->is_unread ? INT32_MAX : buffer->last_use;
    buffer->is_placed = false;
    buffer->offset = 0;
  }
}

std::uint64_t place_buffers(Buffer* buffers) {
  std::uint64_t bytes = 0;
  while (Buffer* buffer = largest_unplaced(buffers)) {
    while (const Buffer* other = collision(buffers, *buffer)) {
      buffer->offset = round_up<std::uint64_t>(other->offset + other->bytes, buffer->alignment);
    }
    buffer->is_placed = true;
    bytes = std::max(bytes, buffer->offset + buffer->bytes);
  }
  return bytes;
}

}  // namespace trefoil::micro::detail
