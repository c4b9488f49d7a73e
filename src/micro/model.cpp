// The arena holds each layer's plans, in order, and then the tensors.
#include <trefoil/micro.h>

#include <algorithm>

#include "core/error.h"
#include "micro/memory_plan.h"

namespace trefoil::micro {

using detail::Buffer;
using detail::LayerBase;

std::uint64_t Model::table_bytes() const {
  std::uint64_t bytes = 0;
  for (const LayerBase* layer = first_; layer != nullptr; layer = layer->next_) bytes += layer->table_bytes_;
  return bytes;
}

std::uint64_t Model::place_tensors() const {
  detail::separate_buffers(buffers_);
  std::int32_t time = 0;
  for (const LayerBase* layer = first_; layer != nullptr; layer = layer->next_) layer->share_memory(time++);
  return detail::place_buffers(buffers_);
}

std::size_t Model::arena_size() const {
  return static_cast<std::size_t>(std::min<std::uint64_t>(table_bytes() + place_tensors(), SIZE_MAX));
}

Status Model::allocate(void* arena, std::size_t bytes) {
  const std::uint64_t needed = table_bytes() + place_tensors();
  if (bytes < needed) {
    return failure(StatusCode::OutOfMemory, "the arena is smaller than arena_size()", "got ", bytes,
                   " bytes; needed: ", needed);
  }
  if (arena == nullptr && needed > 0) return invalid("the arena is null");
  if (reinterpret_cast<std::uintptr_t>(arena) % kArenaAlignment != 0) {
    return invalid("the arena must be aligned to 8 bytes");
  }
  auto* place = static_cast<std::byte*>(arena);
  for (LayerBase* layer = first_; layer != nullptr; layer = layer->next_) {
    layer->prepare(place);
    place += layer->table_bytes_;
  }
  for (Buffer* buffer = buffers_; buffer != nullptr; buffer = buffer->next) {
    buffer->data = place + buffer->owner->offset;
  }
  is_allocated_ = true;
  return reset();
}

Status Model::reset() {
  if (!is_allocated_) return failure(StatusCode::NotReady, "allocate the model first");
  for (const LayerBase* layer = first_; layer != nullptr; layer = layer->next_) {
    for (const Tensor* tensor : layer->outputs_) {
      if (!tensor->buffer_.is_state) continue;
      // Only states of one byte have a zero point.
      const auto zero = static_cast<std::int8_t>(tensor->info_.quantization().zero_point());
      std::fill_n(tensor->data<std::int8_t>(), tensor->buffer_.bytes, zero);
    }
  }
  return {};
}

Status Model::run(const Observer& observer) {
  if (!is_allocated_) return failure(StatusCode::NotReady, "allocate the model first");
  const auto now = [&] { return observer.clock != nullptr ? observer.clock(observer.user) : 0; };
  for (LayerBase* layer = first_; layer != nullptr; layer = layer->next_) {
    const std::uint32_t start = now();
    TREFOIL_TRY(layer->run());
    const std::uint32_t ticks = now() - start;
    if (observer.after_layer == nullptr) continue;
    LayerReport report = layer->report();
    report.ticks = ticks;
    TREFOIL_TRY(observer.after_layer(report, observer.user));
  }
  return {};
}

}  // namespace trefoil::micro
