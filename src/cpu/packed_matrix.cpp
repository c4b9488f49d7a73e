#include "cpu/packed_matrix.h"

#include <algorithm>
#include <cstring>

namespace trefoil::cpu {
namespace {

// Copies a row of weights down its column of a panel.
template <size_t kGroupBytes>
void spread_groups(const std::byte* row, size_t bytes, size_t columns, std::byte* to) {
  for (; bytes >= kGroupBytes; bytes -= kGroupBytes, row += kGroupBytes, to += columns * kGroupBytes) {
    std::memcpy(to, row, kGroupBytes);
  }
  if (bytes > 0) std::memcpy(to, row, bytes);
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
  const auto spread = group_bytes == 2 ? spread_groups<2> : spread_groups<4>;
  for (size_t column = 0; column < panels_ * kernel_.columns; ++column) {
    std::byte* panel = packed + offset_ + column / kernel_.columns * panel_bytes;
    const size_t lane = column % kernel_.columns;
    if (lane == 0) std::memset(panel, 0, panel_bytes);
    const size_t unit = column / block_ / gates_ * block_ + column % block_;
    if (unit >= units_) continue;
    const size_t index = column / block_ % gates_ * units_ + unit;
    const std::byte* row = weights + index * row_bytes;
    spread(row, row_bytes, kernel_.columns, panel + kernel_.columns * simd::kSumBytes + lane * group_bytes);

    std::uint32_t start = 0;
    if (bias != nullptr) std::memcpy(&start, bias + index * sizeof start, sizeof start);
    if (kernel_.type != DataType::F32) {
      std::uint32_t total = 0;
      for (size_t i = 0; i < depth_; ++i) total += static_cast<std::uint32_t>(static_cast<std::int8_t>(row[i]));
      start -= total * static_cast<std::uint32_t>(zero_point);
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
