// A plain loop over a transposition would use one element of each cache line that it touches. So the matrix is cut into
// blocks that stay in the first-level cache, and those into squares that are transposed in vector registers.
#include "cpu/transpose.h"

#include <utility>

#include "cpu/kernels/squares.h"
#include "cpu/spans.h"

namespace trefoil::cpu {
namespace {

/// to[column][row] = from[row][column]. Strides count elements.
struct Transposition {
  const std::byte* from;
  std::ptrdiff_t from_stride;
  std::byte* to;
  std::ptrdiff_t to_stride;
  std::ptrdiff_t rows;
  std::ptrdiff_t columns;
};

template <class Bits>
class Transposer {
 public:
  static void run(const Transposition& block) {
    if (block.rows >= kSide && block.columns >= kSide) return by_squares(block);
    if (by_channels<2>(block) || by_channels<3>(block) || by_channels<kSide / 4>(block) ||
        by_channels<kSide / 2>(block))
      return;
    if constexpr (kSize == 1) return by_lines(by_partial_squares(block));
    by_lines(block);
  }

 private:
  using Element [[gnu::may_alias]] = Bits;
  static constexpr std::ptrdiff_t kSize = sizeof(Bits), kSide = 16 / kSize;

  static void by_lines(const Transposition& block) {
    const bool is_wide = block.rows < block.columns;
    for (std::ptrdiff_t i = 0; i < (is_wide ? block.rows : block.columns); ++i) {
      copy_elements(kSize, block.from + i * (is_wide ? block.from_stride : 1) * kSize, is_wide ? 1 : block.from_stride,
                    block.to + i * (is_wide ? 1 : block.to_stride) * kSize, is_wide ? block.to_stride : 1,
                    is_wide ? block.columns : block.rows);
    }
  }

  // The last square on each axis overlaps the one before.
  [[gnu::flatten]] static void by_squares(const Transposition block) {
    for (std::ptrdiff_t next_column = 0; next_column < block.columns; next_column += kSide) {
      const std::ptrdiff_t column = std::min(next_column, block.columns - kSide);
      // A run of squares from the first row, and then perhaps one that ends with the last.
      for (std::ptrdiff_t row = 0, end = block.rows / kSide * kSide;; row = block.rows - kSide, end = block.rows) {
        const std::byte* from = block.from + (row * block.from_stride + column) * kSize;
        std::byte* to = block.to + (column * block.to_stride + row) * kSize;
        for (; row < end; row += kSide, from += kSide * block.from_stride * kSize, to += kSide * kSize) {
          simd::transpose_square<Bits>(from, block.from_stride * kSize, to, block.to_stride * kSize);
        }
        if (end == block.rows) break;
      }
    }
  }

  /// For a block whose short lines lie end to end. Whole vectors are read from those lines or written to them, and run
  /// on into the next ones. So the last few lines are left, and are returned.
  static Transposition by_partial_squares(Transposition block) {
    const bool is_wide = block.rows < block.columns;
    const std::ptrdiff_t length = is_wide ? block.rows : block.columns;
    if (length < kSide / 4 || (is_wide ? block.to_stride : block.from_stride) != length) return block;
    const std::ptrdiff_t last_row = is_wide ? length - 1 : kSide - 1, columns = is_wide ? kSide : length;
    std::ptrdiff_t& lines = is_wide ? block.columns : block.rows;
    for (; (lines - kSide) * length >= kSide; lines -= kSide) {
      using Vector = typename simd::VectorOf<Bits, 16>::Type;
      Vector square[kSide];
      TREFOIL_UNROLL
      for (std::ptrdiff_t i = 0; i < kSide; ++i) {
        square[i] = simd::read<Vector>(block.from + std::min(i, last_row) * block.from_stride * kSize);
      }
      simd::interleave(square);
      for (std::ptrdiff_t i = 0; i < columns; ++i) simd::write(block.to + i * block.to_stride * kSize, square[i]);
      block.from += (is_wide ? 1 : length) * kSide * kSize;
      block.to += (is_wide ? length : 1) * kSide * kSize;
    }
    return block;
  }

  /// Between planes and pixels of so many channels, if the block is that. Compilers vectorise these loops.
  template <std::ptrdiff_t kChannels>
  static bool by_channels(const Transposition block) {
    if constexpr (kChannels >= 2 && kChannels < kSide) {
      const auto* __restrict from = reinterpret_cast<const Element*>(block.from);
      auto* __restrict to = reinterpret_cast<Element*>(block.to);
      if (block.rows == kChannels && block.to_stride == kChannels) {
        for (std::ptrdiff_t i = 0; i < block.columns; ++i) {
          for (std::ptrdiff_t c = 0; c < kChannels; ++c) to[i * kChannels + c] = from[c * block.from_stride + i];
        }
        return true;
      }
      if (block.columns == kChannels && block.from_stride == kChannels) {
#ifndef __clang__
#pragma GCC ivdep
#endif
        for (std::ptrdiff_t i = 0; i < block.rows; ++i) {
          for (std::ptrdiff_t c = 0; c < kChannels; ++c) to[c * block.to_stride + i] = from[i * kChannels + c];
        }
        return true;
      }
    }
    return false;
  }
};

/// The axis along which the input is contiguous, or -1 if it is not a transposition.
int column_axis(const MapPlan& plan) {
  const Loop& loop = plan.loop;
  if (plan.method != MapPlan::Method::Copy || loop.inner().strides[1] != 1 || loop.inner().strides[0] == 1) return -1;
  int axis = loop.rank() - 2;
  while (axis >= 0 && loop.axis(axis).strides[0] != 1) --axis;
  return axis;
}

class TransposeKernel final : public Kernel {
 public:
  TransposeKernel(const std::string& name, const CpuDevice& device, const MapPlan& plan)
      : Kernel(name),
        device_(device),
        plan_(plan),
        size_(static_cast<std::ptrdiff_t>(element_size(plan.input.type))),
        transpose_(size_ == 1   ? Transposer<std::uint8_t>::run
                   : size_ == 2 ? Transposer<std::uint16_t>::run
                   : size_ == 4 ? Transposer<std::uint32_t>::run
                                : Transposer<std::uint64_t>::run),
        rows_(plan.loop.inner()),
        columns_(plan.loop.axis(column_axis(plan))) {
    for (int axis = 0; axis + 1 < plan.loop.rank(); ++axis) {
      if (axis != column_axis(plan)) matrices_.append(plan.loop.axis(axis).extent, plan.loop.axis(axis).strides);
    }
    // A narrow matrix has long blocks.
    constexpr std::int32_t kBlockElements = 4096, kBlockSide = 64;
    const auto blocks_along = [&](std::int32_t extent, std::int32_t other) {
      return divide_up(extent, kBlockElements / std::min(other, kBlockSide));
    };
    row_blocks_ = blocks_along(rows_.extent, columns_.extent);
    column_blocks_ = blocks_along(columns_.extent, rows_.extent);
  }

  Status run(const Arguments& arguments) const override {
    const size_t blocks = row_blocks_ * column_blocks_;
    const double cycles = 0.5 * rows_.extent * columns_.extent / static_cast<double>(blocks);
    device_.for_ranges(matrices_.count() * blocks, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      for (size_t item = first; item < last; ++item) {
        const Loop::Offsets at = matrices_.offsets(static_cast<std::int32_t>(item / blocks));
        const auto [row, rows] = share(rows_.extent, item % row_blocks_, row_blocks_);
        const auto [column, columns] = share(columns_.extent, item % blocks / row_blocks_, column_blocks_);
        transpose_(
            {arguments.input(plan_.source).as() +
                 (plan_.input_offset + at[0] + row * rows_.strides[0] + column) * size_,
             rows_.strides[0],
             arguments.output(0).as() + (plan_.output_offset + at[1] + column * columns_.strides[1] + row) * size_,
             columns_.strides[1], rows, columns});
      }
    });
    return {};
  }

 private:
  /// The start and length of one of some nearly equal parts. Each starts at a whole square.
  static std::pair<std::ptrdiff_t, std::ptrdiff_t> share(std::int32_t extent, size_t part, size_t parts) {
    const auto start = [&](std::uint64_t index) {
      return static_cast<std::ptrdiff_t>(index == parts ? extent : extent * index / parts / 16 * 16);
    };
    return {start(part), start(part + 1) - start(part)};
  }

  const CpuDevice& device_;
  MapPlan plan_;
  std::ptrdiff_t size_;
  void (*transpose_)(const Transposition&);
  Loop::Axis rows_;
  Loop::Axis columns_;
  Loop matrices_;
  size_t row_blocks_;
  size_t column_blocks_;
};

}  // namespace

Candidate<MapPlan> transpose_candidate(const CpuDevice& device) {
  // Each block costs some divisions.
  constexpr std::int32_t kLeastElements = 48;
  return {"transpose",
          [](const MapPlan& plan) {
            const int axis = column_axis(plan);
            return axis >= 0 && plan.loop.axis(axis).extent * plan.loop.inner().extent >= kLeastElements;
          },
          no_cost<MapPlan>,
          [&device](const MapPlan& plan, const std::string& name) {
            return new_kernel<TransposeKernel>(name, device, plan);
          }};
}

}  // namespace trefoil::cpu
