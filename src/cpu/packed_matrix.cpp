#include "cpu/packed_matrix.h"

#include <algorithm>
#include <cstring>

#include "cpu/kernels/squares.h"

namespace trefoil::cpu {
namespace {

constexpr size_t kSquareBytes = 16;

// Copies some rows of weights down neighbouring columns of a panel, a square at a time. Each group moves as one Unit.
template <class Unit>
void spread_rows(const std::byte* const* rows, size_t bytes, size_t columns, std::byte* to) {
  using Vector = typename simd::VectorOf<Unit, kSquareBytes>::Type;
  constexpr size_t kSide = kSquareBytes / sizeof(Unit);
  const size_t line_bytes = columns * sizeof(Unit);
  size_t at = 0;
  for (; at + kSquareBytes <= bytes; at += kSquareBytes, to += kSide * line_bytes) {
    Vector square[kSide];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kSide; ++i) square[i] = simd::read<Vector>(rows[i] + at);
    simd::interleave(square);
    TREFOIL_UNROLL
    for (size_t i = 0; i < kSide; ++i) simd::write(to + i * line_bytes, square[i]);
  }
  for (; at < bytes; at += sizeof(Unit), to += line_bytes) {
    std::memset(to, 0, kSquareBytes);
    for (size_t i = 0; i < kSide; ++i)
      std::memcpy(to + i * sizeof(Unit), rows[i] + at, std::min(sizeof(Unit), bytes - at));
  }
}

// Partial sums in 16 bits have twice as many lanes as the total would.
std::uint32_t sum_of(const std::int8_t* row, size_t count) {
  constexpr size_t kMostTerms = 256;
  std::uint32_t total = 0;
  for (size_t first = 0; first < count; first += kMostTerms) {
    std::int16_t part = 0;
    for (size_t i = first; i < std::min(first + kMostTerms, count); ++i)
      part = static_cast<std::int16_t>(part + row[i]);
    total += static_cast<std::uint32_t>(part);
  }
  return total;
}

}  // namespace

PackedMatrix::PackedMatrix(const simd::PanelKernel& kernel, WorkspaceLayout& packed, size_t units, size_t depth,
                           size_t gates, size_t block)
    : kernel_(kernel),
      units_(units),
      depth_(depth),
      gates_(gates),
      block_(block),
      steps_(divide_up(depth, kernel.group)),
      panels_(panels_up_to(units)),
      panel_bytes_(kernel.columns *
                   (simd::kSumBytes + std::uint64_t{steps_} * kernel.group * element_size(kernel.type))),
      offset_(packed.add(panels_ * panel_bytes_)) {}

double PackedMatrix::cycles(size_t rows, size_t units) const {
  // Loading a weight takes as long as multiplying two rows by it.
  return static_cast<double>(std::max<size_t>(rows, 2)) * static_cast<double>(units * gates_) *
         static_cast<double>(depth_) / kernel_.macs_per_cycle;
}

void PackedMatrix::pack(const std::byte* weights, const std::byte* bias, std::int32_t zero_point,
                        std::byte* packed) const {
  const auto panel_bytes = static_cast<size_t>(panel_bytes_);
  const size_t row_bytes = depth_ * element_size(kernel_.type);
  const size_t group_bytes = kernel_.group * element_size(kernel_.type);
  const auto spread = group_bytes == 2 ? spread_rows<std::uint16_t> : spread_rows<std::uint32_t>;
  const size_t side = kSquareBytes / group_bytes;
  const std::byte* rows[kSquareBytes / 2];
  for (size_t column = 0; column < panels_ * kernel_.columns; ++column) {
    std::byte* panel = packed + offset_ + column / kernel_.columns * panel_bytes;
    const size_t lane = column % kernel_.columns;
    // The columns that only fill up a block repeat the last unit. Their sums are never used.
    const size_t unit = std::min(column / block_ / gates_ * block_ + column % block_, units_ - 1);
    const size_t index = column / block_ % gates_ * units_ + unit;
    const std::byte* row = rows[lane % side] = weights + index * row_bytes;
    if (lane % side == side - 1) {
      spread(rows, row_bytes, kernel_.columns,
             panel + kernel_.columns * simd::kSumBytes + (lane + 1 - side) * group_bytes);
    }

    std::uint32_t start = 0;
    if (bias != nullptr) std::memcpy(&start, bias + index * sizeof start, sizeof start);
    if (kernel_.type != DataType::F32 && zero_point != 0) {
      start -= sum_of(reinterpret_cast<const std::int8_t*>(row), depth_) * static_cast<std::uint32_t>(zero_point);
    }
    std::memcpy(panel + lane * sizeof start, &start, sizeof start);
  }
}

void PackedMatrix::load(const std::byte* values, std::byte* operands) const {
  if (kernel_.operand_size == 2) {
    std::copy_n(reinterpret_cast<const std::int8_t*>(values), depth_, reinterpret_cast<std::int16_t*>(operands));
  } else {
    std::memcpy(operands, values, depth_ * kernel_.operand_size);
  }
}

void PackedMatrix::multiply(const std::byte* packed, const std::byte* operands, size_t rows, std::byte* sums,
                            size_t first_unit, size_t last_unit, bool runs_backwards) const {
  const auto panel_bytes = static_cast<size_t>(panel_bytes_);
  const size_t first = first_unit == 0 ? 0 : panels_up_to(first_unit);
  const size_t last = last_unit == units_ ? panels_ : panels_up_to(last_unit);
  kernel_.run({operands, static_cast<size_t>(operand_bytes()), rows, steps_, packed + offset_ + first * panel_bytes,
               panel_bytes, last - first, sums + first * kernel_.columns * simd::kSumBytes,
               static_cast<size_t>(sum_bytes()), runs_backwards});
}

}  // namespace trefoil::cpu
