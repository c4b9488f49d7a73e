#include "cpu/spans.h"

#include <cstring>

namespace trefoil::cpu {
namespace {

template <class Bits>
void copy_as(const std::byte* from, std::ptrdiff_t from_stride, std::byte* to, std::ptrdiff_t to_stride,
             std::ptrdiff_t count) {
  constexpr auto kSize = static_cast<std::ptrdiff_t>(sizeof(Bits));
  if (from_stride == 0 && to_stride == 1) {
    Bits value = 0;
    std::memcpy(&value, from, kSize);
    for (std::ptrdiff_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, &value, kSize);
  } else if (from_stride == 2 && to_stride == 1 && kSize <= 4) {
    // As in a shuffle of channels. With the stride known, compilers vectorise the loop.
    for (std::ptrdiff_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, from + 2 * i * kSize, kSize);
  } else {
    // The speed of so short a loop would otherwise depend on where the linker puts it.
#pragma GCC unroll 4
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      std::memmove(to + i * to_stride * kSize, from + i * from_stride * kSize, kSize);
    }
  }
}

}  // namespace

void copy_elements(std::size_t size, const std::byte* from, std::ptrdiff_t from_stride, std::byte* to,
                   std::ptrdiff_t to_stride, std::size_t count) {
  if (from_stride == 1 && to_stride == 1) {
    if (from != to) std::memcpy(to, from, count * size);
    return;
  }
  const auto copy = size == 1   ? copy_as<std::uint8_t>
                    : size == 2 ? copy_as<std::uint16_t>
                    : size == 4 ? copy_as<std::uint32_t>
                                : copy_as<std::uint64_t>;
  copy(from, from_stride, to, to_stride, static_cast<std::ptrdiff_t>(count));
}

}  // namespace trefoil::cpu
