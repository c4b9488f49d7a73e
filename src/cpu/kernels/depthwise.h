// Depthwise micro-kernels, from three parts:
//
//   a product   loads kGroup rows of one column, interleaved by channel, and multiplies them into a sum at once,
//               which is what puts 8-bit depthwise work on the dot-product and multiply-pairs instructions;
//   a finisher  starts and stores the sums of one block of channels;
//   a walk      slides the window along a band of rows.
#pragma once

#include "cpu/kernels/general_walk.h"
#include "cpu/kernels/wide.h"

namespace trefoil::simd {
namespace {

template <class VectorType, class RealType = typename VectorType::Floats>
struct RealColumn {
  using V = VectorType;
  using Real = RealType;
  using Element = typename Real::Element;
  using Weight = Element;
  using Sum = typename Real::Vector;
  static constexpr size_t kBlock = Real::kLanes;
  static constexpr size_t kGroup = 1;

  TREFOIL_INLINE static Sum load(const Byte* const (&rows)[1]) { return Real::load(rows[0]); }
  TREFOIL_INLINE static Sum load_weights(const Byte* weights) { return Real::load(weights); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum column, Sum weights) {
    sum = Real::multiply_add(sum, column, weights);
  }
};

template <class Real, bool kBounded>
class RealFinisher {
 public:
  using Sum = typename Real::Vector;
  static constexpr size_t kHeaderBytes = 2 * sizeof(Sum);

  TREFOIL_INLINE RealFinisher(const Byte* header, const Epilogue& epilogue)
      : header_(header), lower_(Real::splat(epilogue.stage.lower)), upper_(Real::splat(epilogue.stage.upper)) {}

  TREFOIL_INLINE Sum start() { return Real::load(header_ = optimization_barrier(header_)); }
  TREFOIL_INLINE void store(Sum sum, Byte* to) const {
    Real::store(to, kBounded ? Real::clamp(sum, lower_, upper_) : sum);
  }
  TREFOIL_INLINE void store(Sum first, Sum second, Byte* first_to, Byte* second_to) const {
    store(first, first_to);
    store(second, second_to);
  }

 private:
  const Byte* header_;
  Sum lower_;
  Sum upper_;
};

template <class V, Rounding kRounding, bool kHoldsFactors>
class QuantizedFinisher {
 public:
  using Sum = typename V::Octet;
  using Requantizer = typename V::Requantizer;
  static constexpr size_t kRoundingOffset = sizeof(Sum) + sizeof(Requantizer);
  static constexpr size_t kHeaderBytes = kRoundingOffset + sizeof(Sum);

  TREFOIL_INLINE QuantizedFinisher(const Byte* header, const Epilogue& epilogue)
      : header_(header), requantizer_(Requantizer::load(header + sizeof(Sum))), narrower_(epilogue) {}

  TREFOIL_INLINE Sum start() { return V::load_octet(header_ = optimization_barrier(header_)); }
  TREFOIL_INLINE void store(Sum sum, Byte* to) {
    reload();
    narrower_.store(requantizer_.template apply<kRounding>(sum), to);
  }
  TREFOIL_INLINE void store(Sum first, Sum second, Byte* first_to, Byte* second_to) {
    reload();
    narrower_.store(requantizer_.template apply<kRounding>(first), requantizer_.template apply<kRounding>(second),
                    first_to, second_to);
  }

 private:
  TREFOIL_INLINE void reload() {
    if constexpr (!kHoldsFactors) requantizer_ = Requantizer::load(header_ + sizeof(Sum));
  }

  const Byte* header_;
  Requantizer requantizer_;
  typename V::template Narrower<kRounding> narrower_;
};

template <class V>
class WideFinisher {
 public:
  using Sum = typename V::Octet;
  static constexpr size_t kHeaderBytes = sizeof(WideOctet);

  WideFinisher(const Byte* header, const Epilogue& epilogue)
      : octet_(reinterpret_cast<const WideOctet*>(header)), stage_(epilogue.stage) {}

  Sum start() const { return Sum{}; }
  TREFOIL_INLINE void store(Sum sum, Byte* to) const {
    std::int32_t sums[8];
    V::store_octet(sums, sum);
    stage_.finish(sums, nullptr, *octet_, to);
  }
  TREFOIL_INLINE void store(Sum first, Sum second, Byte* first_to, Byte* second_to) const {
    store(first, first_to);
    store(second, second_to);
  }

 private:
  const WideOctet* octet_;
  WideStage stage_;
};

/// A square window of known size. Each input column is added into every output that it belongs to, so the state is
/// just the outputs that have begun. kHolds says that the weights fit in registers beside those, and the last
/// argument that the factors do too.
template <class ProductType, size_t kWindow, size_t kWindowStride, size_t kBandRows, bool kHolds,
          bool kHoldsAll = kHolds>
struct SlidingWalk {
  using Product = ProductType;
  static constexpr size_t kSize = kWindow;
  static constexpr size_t kStride = kWindowStride;
  static constexpr size_t kRows = kBandRows;
  static constexpr bool kHoldsFactors = kHoldsAll;

  template <class Finisher>
  [[gnu::noinline, gnu::flatten]] static void run(const DepthwiseTask& task, const Byte* block, size_t offset) {
    Slider<Finisher> slider(task, block, offset);
    walk_row(slider, task.output_columns);
  }

 private:
  // Clang 14 unrolls this after its last try at keeping the slider in registers. Inlining it brings another try.
  template <class Walker>
  TREFOIL_INLINE static void walk_row(Walker& slider, size_t left) {
    TREFOIL_UNROLL
    for (size_t x = 0; x + kStride < kSize; ++x) slider.add_column(x, kBegun, true);
    while (left >= kBegun) {
      // Unrolled so that each sum is back in its first register when the loop repeats.
      for (; left >= 2 * kBegun - 1 && slider.has_columns(kBegun * kStride); left -= kBegun) {
        TREFOIL_UNROLL
        for (size_t i = 0; i < kBegun; ++i) slider.emit(kBegun, false);
      }
      if (left < kBegun) break;
      slider.emit(kBegun, true);
      --left;
    }
    finish_row<kBegun - 1>(slider, left);
  }

  // Outputs beyond the row's end are not begun.
  template <size_t kWanted, class Walker>
  TREFOIL_INLINE static void finish_row(Walker& slider, size_t left) {
    slider.emit(kWanted, true);
    if constexpr (kWanted > 1) {
      if (left > 1) finish_row<kWanted - 1>(slider, left - 1);
    }
  }

  using V = typename Product::V;
  static constexpr size_t kGroup = Product::kGroup;
  static constexpr size_t kInputRows = (kRows - 1) * kStride + kSize;
  static constexpr size_t kBegun = (kSize - 1) / kStride + 1;
  /// A tap row is a group of input rows at some place in a window, which it may overhang at either end.
  static constexpr size_t kTapRows = kSize + kGroup - 1;
  /// Whether each output row gets a group that begins with its window. Otherwise groups lie end to end.
  static constexpr bool kHasOwnGroups = kGroup >= kSize && kStride > 1;

  /// The first input row of the group that meets an output row's window at a tap row, or else kInputRows.
  static constexpr size_t group_at(size_t tap_row, size_t r) {
    if (tap_row + r * kStride + 1 < kGroup || tap_row >= kTapRows) return kInputRows;
    const size_t top = tap_row + r * kStride + 1 - kGroup;
    return (kHasOwnGroups ? top == r * kStride : top % kGroup == 0) ? top : kInputRows;
  }

  /// Every loop in here has a constant length, and skips what it does not need. Clang unrolls others too late to take
  /// the arrays out of memory.
  template <class Finisher>
  class Slider {
   public:
    TREFOIL_INLINE Slider(const DepthwiseTask& task, const Byte* block, size_t offset)
        : finisher_(block, task.epilogue),
          weights_(block + Finisher::kHeaderBytes),
          padding_(task.padding),
          input_stride_(task.input_stride),
          output_stride_(task.output_stride),
          column_(0 - task.leading_padding),
          columns_(task.input_columns),
          input_offset_(offset - task.leading_padding * task.input_stride),
          output_offset_(offset) {
      TREFOIL_UNROLL
      for (size_t r = 0; r < kInputRows; ++r) inputs_[r] = task.inputs[r];
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        outputs_[r] = task.outputs[r];
        TREFOIL_UNROLL
        for (size_t i = 0; i + 1 < kBegun; ++i) sums_[r][i] = finisher_.start();
      }
      TREFOIL_UNROLL
      for (size_t tap_row = 0; tap_row < kTapRows && kHolds; ++tap_row) {
        TREFOIL_UNROLL
        for (size_t x = 0; x < kSize; ++x) held_[tap_row][x] = load_weights(tap_row, x);
      }
    }

    // In the leading padding column_ has wrapped around, so one comparison covers both sides.
    TREFOIL_INLINE bool has_columns(size_t count) const { return column_ < columns_ && count <= columns_ - column_; }

    /// `x` is the column's place in the window of the oldest output, and `wanted` how many outputs from that one on
    /// will be stored.
    TREFOIL_INLINE void add_column(size_t x, size_t wanted, bool may_be_padding) {
      const bool is_inside = !may_be_padding || column_ < columns_;
      if (is_inside || std::is_integral_v<typename Product::Element>) {
        multiply(x, wanted, is_inside);
      } else {
        begin_output(x, wanted);
      }
      ++column_;
      input_offset_ = advanced(input_offset_, input_stride_);
    }

    TREFOIL_INLINE void emit(size_t wanted, bool may_be_padding) {
      TREFOIL_UNROLL
      for (size_t x = kSize - kStride; x < kSize; ++x) add_column(x, wanted, may_be_padding);
      TREFOIL_UNROLL
      for (size_t r = 0; r + 1 < kRows; r += 2) {
        finisher_.store(sums_[r][0], sums_[r + 1][0], outputs_[r] + output_offset_, outputs_[r + 1] + output_offset_);
      }
      if constexpr (kRows % 2 == 1) finisher_.store(sums_[kRows - 1][0], outputs_[kRows - 1] + output_offset_);
      output_offset_ = advanced(output_offset_, output_stride_);
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        TREFOIL_UNROLL
        for (size_t i = 0; i + 1 < kBegun; ++i) {
          if (i + 1 < wanted) sums_[r][i] = sums_[r][i + 1];
        }
      }
    }

   private:
    using Weights = decltype(Product::load_weights(nullptr));

    /// If Clang could see the sum, it would keep a pointer for each row at each column of the unrolled loop, and run
    /// out of registers.
    TREFOIL_INLINE static size_t advanced(size_t offset, size_t stride) {
      offset += stride;
      asm("" : "+r"(offset));
      return offset;
    }

    static constexpr bool is_used(size_t tap_row) {
      for (size_t r = 0; r < kRows; ++r) {
        if (group_at(tap_row, r) < kInputRows) return true;
      }
      return false;
    }

    /// The first tap row that needs a group, or else kTapRows.
    static constexpr size_t first_use(size_t top) {
      for (size_t tap_row = 0; tap_row < kTapRows; ++tap_row) {
        for (size_t r = 0; r < kRows; ++r) {
          if (group_at(tap_row, r) == top) return tap_row;
        }
      }
      return kTapRows;
    }

    struct Schedule {
      bool is_used[kTapRows];
      size_t first_use[kInputRows];
      size_t first_tap_row;
    };
    static constexpr Schedule schedule() {
      Schedule result{};
      for (size_t tap_row = 0; tap_row < kTapRows; ++tap_row) result.is_used[tap_row] = is_used(tap_row);
      for (size_t top = 0; top < kInputRows; ++top) result.first_use[top] = first_use(top);
      while (!result.is_used[result.first_tap_row]) ++result.first_tap_row;
      return result;
    }
    static constexpr Schedule kSchedule = schedule();

    TREFOIL_INLINE Weights load_weights(size_t tap_row, size_t x) const {
      return Product::load_weights(weights_ + (tap_row * kSize + x) * kTapBytes<Product>);
    }

    TREFOIL_INLINE void begin_output(size_t x, size_t wanted) {
      if (x != (kBegun - 1) * kStride || wanted < kBegun) return;
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) sums_[r][kBegun - 1] = V::settled(finisher_.start());
    }

    TREFOIL_INLINE Weights weights_at(size_t tap_row, size_t x) const {
      return kHolds ? held_[tap_row][x] : V::settled(load_weights(tap_row, x));
    }

    TREFOIL_INLINE auto load_group(size_t top, bool is_inside) const {
      const Byte* rows[kGroup];
      TREFOIL_UNROLL
      for (size_t i = 0; i < kGroup; ++i) {
        // Past the last row the weights are zeros. Repeating the first two rows there lets their zip serve twice.
        const size_t row = lesser(top + (top + 2 == kInputRows ? i % 2 : i), kInputRows - 1);
        rows[i] = is_inside ? inputs_[row] + input_offset_ : padding_;
      }
      return Product::load(rows);
    }

    // Tap row by tap row, so that a weight is loaded once for all output rows, and a group only when it is first
    // needed.
    TREFOIL_INLINE void multiply(size_t x, size_t wanted, bool is_inside) {
      const size_t outputs = lesser(wanted, x / kStride + 1);
      if constexpr (!kHolds) weights_ = optimization_barrier(weights_);
      decltype(load_group(0, true)) groups[kInputRows];
      TREFOIL_UNROLL
      for (size_t tap_row = 0; tap_row < kTapRows; ++tap_row) {
        if (!kSchedule.is_used[tap_row]) continue;
        TREFOIL_UNROLL
        for (size_t top = 0; top < kInputRows; ++top) {
          if (kSchedule.first_use[top] == tap_row) groups[top] = load_group(top, is_inside);
        }
        Weights weights = weights_at(tap_row, x);
        TREFOIL_UNROLL
        for (size_t top = 0; top < kInputRows; ++top) {
          if (kSchedule.first_use[top] == tap_row) groups[top] = V::settled(groups[top]);
        }
        if (tap_row == kSchedule.first_tap_row) begin_output(x, wanted);
        TREFOIL_UNROLL
        for (size_t i = 0; i < kBegun; ++i) {
          if (i >= outputs) continue;
          const Weights next = i + 1 < outputs ? weights_at(tap_row, x - (i + 1) * kStride) : weights;
          TREFOIL_UNROLL
          for (size_t r = 0; r < kRows; ++r) {
            if (group_at(tap_row, r) == kInputRows) continue;
            Product::multiply_add(sums_[r][i], groups[group_at(tap_row, r)], weights);
          }
          weights = next;
        }
      }
    }

    Finisher finisher_;
    typename Product::Sum sums_[kRows][kBegun];
    Weights held_[kTapRows][kSize];
    const Byte* weights_;
    const Byte* inputs_[kInputRows];
    Byte* outputs_[kRows];
    const Byte* padding_;
    size_t input_stride_;
    size_t output_stride_;
    size_t column_;
    size_t columns_;
    size_t input_offset_;
    size_t output_offset_;
  };
};

/// Does the work of a SlidingWalk with the general one, which reads the same weights.
template <class Walk, class Finisher>
[[gnu::noinline]] void walk_row_by_row(const DepthwiseTask& band, const Byte* block, size_t offset) {
  DepthwiseTask task = band;
  for (size_t row = 0; row < Walk::kRows; ++row, task.inputs += Walk::kStride, ++task.outputs) {
    GeneralWalk<typename Walk::Product>::template run<Finisher>(task, block, offset);
  }
}

template <class Walk>
void depthwise(const DepthwiseTask& task) {
  using Product = typename Walk::Product;
  constexpr DataType kType = kTypeOf<typename Product::Element>;
  const Byte* block = task.weights;
  for (size_t next = 0; next < task.channels; next += Product::kBlock, block += task.block_bytes) {
    const size_t offset = block_start(next, Product::kBlock, task.channels) * sizeof(typename Product::Element);
    if constexpr (kType == DataType::F32 || kType == DataType::F16) {
      // Beside so many taps, a clamp that does nothing costs too little to have a second copy of the code.
      if (Walk::kSize >= 7 || task.epilogue.has_bounds) {
        Walk::template run<RealFinisher<typename Product::Real, true>>(task, block, offset);
      } else {
        Walk::template run<RealFinisher<typename Product::Real, false>>(task, block, offset);
      }
    } else if constexpr (kType == DataType::QSYMM16) {
      Walk::template run<WideFinisher<typename Product::V>>(task, block, offset);
    } else {
      using V = typename Product::V;
      const auto rounding = read<Rounding>(block + QuantizedFinisher<V, Rounding::General, false>::kRoundingOffset);
      with_rounding(rounding, [&](auto constant) {
        constexpr Rounding kRounding = decltype(constant)::kValue;
        // Few channels need that rounding, too few for another copy of so long a walk.
        if constexpr (Walk::kSize >= 5 && kRounding == Rounding::General) {
          walk_row_by_row<Walk, QuantizedFinisher<V, kRounding, false>>(task, block, offset);
        } else {
          Walk::template run<QuantizedFinisher<V, kRounding, Walk::kHoldsFactors>>(task, block, offset);
        }
      });
    }
  }
}

template <class Walk>
constexpr DepthwiseKernel depthwise_kernel(const char* name, float macs_per_cycle) {
  using Product = typename Walk::Product;
  RequantizerFormat requantizer;
  if constexpr (sizeof(typename Product::Element) == 1) requantizer = Product::V::Requantizer::format();
  return {name,
          kTypeOf<typename Product::Element>,
          Walk::kSize,
          Walk::kStride,
          Walk::kRows,
          Product::kBlock,
          Product::kGroup,
          sizeof(typename Product::Weight),
          macs_per_cycle,
          requantizer,
          depthwise<Walk>};
}

}  // namespace
}  // namespace trefoil::simd
