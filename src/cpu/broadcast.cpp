#include "cpu/broadcast.h"

#include <algorithm>
#include <cstring>

#include "cpu/short_rows.h"

namespace trefoil::cpu {
namespace {

template <class Bits>
void fill_rows_of(const std::byte* from, std::ptrdiff_t from_stride, std::byte* to, std::size_t bytes,
                  std::size_t rows) {
  using Vector [[gnu::vector_size(kBroadcastSlack)]] = Bits;
  constexpr std::size_t kStep = sizeof(Vector);
  for (; rows > 0; --rows, from += from_stride, to += bytes) {
    Bits element = 0;
    std::memcpy(&element, from, sizeof element);
    const Vector copies = Vector{} + element;
    const auto store = [&](std::size_t at) { std::memcpy(to + at, &copies, kStep); };
    store(0);
    if (bytes <= kStep) continue;
    std::size_t at = kStep;
    for (; at + 4 * kStep <= bytes; at += 4 * kStep) {
      for (std::size_t i = 0; i < 4; ++i) store(at + i * kStep);
    }
    for (; at + kStep < bytes; at += kStep) store(at);
    store(bytes - kStep);
  }
}

struct BroadcastOperand {
  /// Takes `count` whole steps along one axis, each of which writes `block` bytes.
  void write(int level, const std::byte* from, std::size_t count, std::size_t block, std::byte* to) const {
    const std::size_t stride = loop.axis(level).strides[0] * size;
    if (level + 1 == loop.rank()) return write_rows(from, 1, count * size, to);
    const Loop::Axis& next = loop.axis(level + 1);
    if (stride == 0) {
      write(level + 1, from, next.extent, block / next.extent, to);
      // The copies that are there already are copied again, so that the pieces soon grow long.
      for (const std::size_t bytes = count * block; block < bytes; block *= 2) {
        copy_bytes(to + block, to, std::min(block, bytes - block));
      }
    } else if (level + 2 == loop.rank()) {
      write_rows(from, count, block, to);
    } else if (level + 3 == loop.rank() && loop.inner().strides[0] != 0 &&
               static_cast<std::size_t>(next.extent) < count) {
      // Each row has only a few copies, so a call makes one of each.
      const auto apart = static_cast<std::ptrdiff_t>(block), row = static_cast<std::ptrdiff_t>(stride);
      for (std::size_t at = 0; at < block; at += stride) copy_rows(stride, from, row, to + at, apart, count);
    } else {
      const std::size_t next_block = block / next.extent;
      for (; count > 0; --count, from += stride, to += block) write(level + 1, from, next.extent, next_block, to);
    }
  }

  void write_rows(const std::byte* from, std::size_t rows, std::size_t bytes, std::byte* to) const {
    if (loop.inner().strides[0] != 0) return copy_bytes(to, from, rows * bytes);
    fill_rows(size, from, static_cast<std::ptrdiff_t>(size), to, bytes, rows);
  }

  const Loop& loop;
  std::size_t size;
};

}  // namespace

void fill_rows(std::size_t size, const std::byte* from, std::ptrdiff_t from_stride, std::byte* to, std::size_t bytes,
               std::size_t rows) {
  const auto fill = size == 1   ? fill_rows_of<std::uint8_t>
                    : size == 2 ? fill_rows_of<std::uint16_t>
                    : size == 4 ? fill_rows_of<std::uint32_t>
                                : fill_rows_of<std::uint64_t>;
  fill(from, from_stride, to, bytes, rows);
}

Loop loop_of_operand(const Loop& loop, std::size_t operand) {
  Loop own;
  for (int level = 0; level < loop.rank(); ++level)
    own.append(loop.axis(level).extent, {loop.axis(level).strides[operand]});
  return own;
}

// The range is cut into the largest pieces that are whole steps along some axis.
void spell_out(const Loop& loop, std::size_t size, const std::byte* input, std::int32_t first, std::int32_t count,
               std::byte* to) {
  while (count > 0) {
    int level = loop.rank() - 1;
    std::int32_t step = 1, place = first;
    for (; level > 0 && place % loop.axis(level).extent == 0 && step * loop.axis(level).extent <= count; --level) {
      step *= loop.axis(level).extent;
      place /= loop.axis(level).extent;
    }
    const std::int32_t steps = std::min(count / step, loop.axis(level).extent - place % loop.axis(level).extent);
    BroadcastOperand{loop, size}.write(level, input + loop.offsets(first)[0] * size, steps, step * size, to);
    first += steps * step;
    count -= steps * step;
    to += steps * step * size;
  }
}

}  // namespace trefoil::cpu
