// What generated code does to its arena between kernels.
#pragma once

#include <cstddef>

#include "ops/plans.h"

namespace trefoil::micro {

/// Of the arena, and of every place and size that the planner chooses in it.
inline constexpr std::int32_t kArenaAlignment = 8;

template <class T>
T* at(void* arena, std::int32_t offset) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(arena) + offset);
}

/// Closes a gap in the arena. Small C libraries move a byte at a time, which takes ten times as long.
[[gnu::noinline]] inline void move_tensor(void* arena, std::int32_t from, std::int32_t to, std::int32_t bytes) {
  using Word [[gnu::may_alias]] = std::uint32_t;
  const std::int32_t step = to < from ? 2 : -2;
  const std::int32_t first = to < from ? 0 : bytes - 8;
  const Word* source = at<Word>(arena, from + first);
  Word* target = at<Word>(arena, to + first);
  for (std::int32_t left = bytes / 8; left > 0; --left, source += step, target += step) {
    const Word words[] = {source[0], source[1]};
    target[0] = words[0];
    target[1] = words[1];
  }
}

/// The newest rows of an image that streams through some layers. With room for all of them, it is an ordinary tensor.
class Rows {
 public:
  Rows(void* data, std::int32_t row_bytes, std::int32_t capacity)
      : data_(static_cast<std::int8_t*>(data)), row_bytes_(row_bytes), capacity_(capacity) {}

  /// Makes room for the next row, and returns its number.
  template <class Isa>
  std::int32_t append() {
    if (end_ - first_ == capacity_) {
      if (capacity_ > 1) Isa::copy(data_, data_ + row_bytes_, (capacity_ - 1) * row_bytes_);
      ++first_;
    }
    return end_++;
  }

  template <class T>
  T* row(std::int32_t number) const {
    return reinterpret_cast<T*>(data_ + (number - first_) * row_bytes_);
  }
  template <class T>
  T* held() const {
    return row<T>(first_);
  }

  /// A convolution's or pool's plan for just one row of its output, with `held()` as its input.
  template <class Plan>
  Plan window(Plan plan, std::int32_t output_row) const {
    plan.y.input -= first_;
    plan.y.output = 1;
    plan.y.padding += first_ - output_row * plan.y.stride;
    return plan;
  }

 private:
  std::int8_t* data_;
  std::int32_t row_bytes_;
  std::int32_t capacity_;
  std::int32_t first_ = 0;
  std::int32_t end_ = 0;
};

}  // namespace trefoil::micro
