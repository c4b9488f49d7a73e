#include <trefoil/micro_builder.h>

#include "core/error.h"
#include "core/types.h"
#include "ops/checks.h"

namespace trefoil::micro {

Builder::Builder(void* arena, std::size_t bytes) : arena_(static_cast<std::byte*>(arena)), bytes_(bytes) {
  if (arena == nullptr || reinterpret_cast<std::uintptr_t>(arena) % Model::kArenaAlignment != 0) {
    status_ = invalid("the arena must be aligned to 8 bytes, and not null");
  }
}

std::int32_t Builder::channels(const Tensor* x) { return x != nullptr ? ops::last_extent(x->info().shape()) : 0; }

std::int32_t Builder::row_length(const Tensor* x) {
  if (x == nullptr) return 0;
  const Shape& shape = x->info().shape();
  return product(shape, shape.rank() > 1 ? 1 : 0, shape.rank());
}

TensorInfo Builder::probabilities(const Tensor* x) {
  const DataType type = x != nullptr ? x->info().data_type() : DataType::Unknown;
  if (!is_quantized(type)) return {};
  return TensorInfo(type,
                    {type == DataType::QSYMM16 ? 0x1p-15F : 0x1p-8F, type == DataType::QASYMM8_SIGNED ? -128 : 0});
}

void* Builder::take(std::size_t bytes) {
  bytes = round_up(bytes, Model::kArenaAlignment);
  if (status_.ok() && bytes > bytes_ - used_) {
    status_ = failure(StatusCode::OutOfMemory, "the arena is too small even for the layers' own objects");
  }
  return status_.ok() ? arena_ + std::exchange(used_, used_ + bytes) : nullptr;
}

const Tensor* Builder::borrow(const With::Array& array, const Shape& shape) {
  double count = 1;
  for (const std::int32_t extent : shape) count *= extent;
  if (status_.ok() && (array.data == nullptr || static_cast<double>(array.count) != count)) {
    status_ = invalid("the number of weights or biases does not fit the layer", "got ", array.count, " for ", shape);
  }
  return constant({shape, array.type, array.quantization}, array.data);
}

Status Builder::finish() { return status_.ok() ? model_.allocate(arena_ + used_, bytes_ - used_) : status_; }

}  // namespace trefoil::micro
