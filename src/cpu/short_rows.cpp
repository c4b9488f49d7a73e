#include "cpu/short_rows.h"

namespace trefoil::cpu {

void copy_rows(std::size_t row_bytes, const std::byte* from, std::ptrdiff_t from_stride, std::byte* to,
               std::ptrdiff_t to_stride, std::size_t rows) {
  with_short_copy(row_bytes, [=](auto copy) {
#pragma GCC unroll 2
    for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(rows); ++i)
      copy(to + i * to_stride, from + i * from_stride);
  });
}

}  // namespace trefoil::cpu
