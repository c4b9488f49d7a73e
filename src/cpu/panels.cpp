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

using Quad [[gnu::vector_size(16)]] = std::uint32_t;

// Four floats from each of four rows. Compilers turn this into vector shuffles.
void transpose_quads(const std::byte* from, size_t from_stride, std::byte* to, size_t to_stride) {
  Quad rows[4];
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) std::memcpy(&rows[i], from + i * from_stride, sizeof(Quad));
  const auto& [a, b, c, d] = rows;
  const Quad pairs[] = {
      {a[0], b[0], a[1], b[1]}, {a[2], b[2], a[3], b[3]}, {c[0], d[0], c[1], d[1]}, {c[2], d[2], c[3], d[3]}};
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    const Quad& left = pairs[i / 2];
    const Quad& right = pairs[2 + i / 2];
    const size_t at = i % 2 * 2;
    const Quad column = {left[at], left[at + 1], right[at], right[at + 1]};
    std::memcpy(to + i * to_stride, &column, sizeof column);
  }
}

}  // namespace

size_t write_float_panel(const std::byte* weights, const ConvolutionPlan::WeightStrides& strides, size_t channels,
                         size_t depth, size_t columns, std::byte* body) {
  constexpr size_t kSize = sizeof(float);
  const size_t whole = channels - channels % 4;
  if (strides.output == 1) {
    const size_t stride = strides.input * kSize;
    for (size_t d = 0; d < depth; ++d, weights += stride, body += columns * kSize) {
      for (size_t c = 0; c < whole; c += 4) std::memcpy(body + c * kSize, weights + c * kSize, sizeof(Quad));
    }
    return whole;
  }
  if (strides.input != 1 || depth % 4 != 0) return 0;
  const size_t stride = strides.output * kSize;
  for (size_t c = 0; c < whole; c += 4) {
    for (size_t d = 0; d < depth; d += 4) {
      transpose_quads(weights + c * stride + d * kSize, stride, body + (d * columns + c) * kSize, columns * kSize);
    }
  }
  return whole;
}

PanelWriter::PanelWriter(const simd::GemmKernel& kernel, const WeightFormat& format, std::byte* body, size_t channel)
    : start_(body + format.bytes(channel * kernel.group)),
      size_(format.block_bytes),
      group_(kernel.group),
      group_stride_(kernel.columns * group_ * size_),
      flip_(format.packer == WeightFormat::Packer::ToSigned ? 0x8080808080808080 : 0) {}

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
