#include "cpu/panels.h"

#include <algorithm>
#include <cstring>

namespace trefoil::cpu {
namespace {

using std::size_t;

template <class Unit>
void copy_units(const std::byte* from, size_t from_stride, std::byte* to, size_t to_stride, size_t count,
                std::uint64_t flip) {
#pragma GCC unroll 4
  for (; count > 0; --count, from += from_stride, to += to_stride) {
    Unit unit = 0;
    std::memcpy(&unit, from, sizeof unit);
    unit ^= static_cast<Unit>(flip);
    std::memcpy(to, &unit, sizeof unit);
  }
}

auto unit_copier(size_t bytes) {
  if (bytes == 1) return copy_units<std::uint8_t>;
  if (bytes == 2) return copy_units<std::uint16_t>;
  return bytes == 4 ? copy_units<std::uint32_t> : copy_units<std::uint64_t>;
}

}  // namespace

PanelWriter::PanelWriter(const simd::GemmKernel& kernel, DataType weight_type, std::byte* body, size_t channel)
    : start_(body + channel * kernel.group * element_size(weight_type)),
      size_(element_size(weight_type)),
      group_(kernel.group),
      group_stride_(kernel.columns * group_ * size_),
      flip_(weight_type == DataType::QASYMM8 ? 0x8080808080808080 : 0) {}

void PanelWriter::write(size_t depth, const std::byte* weights, size_t stride, size_t count) const {
  size_t done = 0;
  if ((stride == 1 || group_ == 1) && depth % group_ == 0) {
    const size_t unit = std::min(group_ * size_, sizeof flip_);
    for (size_t at = 0; at < group_ * size_; at += unit) {
      unit_copier(unit)(weights + at, stride * group_ * size_, start_ + depth / group_ * group_stride_ + at,
                        group_stride_, count / group_, flip_);
    }
    done = count - count % group_;
  }
  // The rest, one place in the groups at a time.
  for (size_t i = done; i < count && i < done + group_; ++i) {
    std::byte* to = start_ + (depth + i) / group_ * group_stride_ + (depth + i) % group_ * size_;
    unit_copier(size_)(weights + i * stride * size_, stride * group_ * size_, to, group_stride_,
                       (count - i + group_ - 1) / group_, flip_);
  }
}

}  // namespace trefoil::cpu
