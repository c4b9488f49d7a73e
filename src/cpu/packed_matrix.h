#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/kernel.h"
#include "cpu/kernels/recurrent_signatures.h"

namespace trefoil::cpu {

using std::size_t;

/// Weights {gates * units, depth} in the panels of a PanelKernel. Each row of them makes a column of sums, and these
/// lie as [unit / block][gate][unit % block], so that a thread finds all the gates of its units together.
class PackedMatrix {
 public:
  /// Takes its place in `packed`.
  PackedMatrix(const simd::PanelKernel& kernel, WorkspaceLayout& packed, size_t units, size_t depth, size_t gates = 1,
               size_t block = 1);

  /// Of a row of operands, and of a row of sums.
  std::uint64_t operand_bytes() const { return std::uint64_t{steps_} * kernel_.group * kernel_.operand_size; }
  std::uint64_t sum_bytes() const { return std::uint64_t{panels_} * kernel_.columns * simd::kSumBytes; }
  /// Roughly, for `multiply`.
  double cycles(size_t rows, size_t units) const;

  /// `bias` may be null. Integer operands keep their zero point, which the sums start by making up for.
  void pack(const std::byte* weights, const std::byte* bias, std::int32_t zero_point, std::byte* packed) const;
  /// Makes a row of operands from `depth` values.
  void load(const std::byte* values, std::byte* operands) const;
  /// Writes the sums of some units into whole rows. `first_unit` is a multiple of kWidestPanel.
  void multiply(const std::byte* packed, const std::byte* operands, size_t rows, std::byte* sums, size_t first_unit,
                size_t last_unit, bool runs_backwards = false) const;

 private:
  size_t panels_up_to(size_t unit) const { return divide_up(round_up(unit, block_) * gates_, kernel_.columns); }

  const simd::PanelKernel& kernel_;
  size_t units_;
  size_t depth_;
  size_t gates_;
  size_t block_;
  size_t steps_;
  size_t panels_;
  std::uint64_t panel_bytes_;
  size_t offset_;
};

}  // namespace trefoil::cpu
