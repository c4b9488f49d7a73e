// The tiles of the GEMM micro-kernel, one for each kind of result. gemm.h says how they fit in.
#pragma once

#include "cpu/kernels/wide.h"

namespace trefoil::simd {
namespace {

struct ProductDefaults {
  /// Whether it sums in a layout of its own. It then has `accumulate_taps`, which converts once for the whole depth.
  static constexpr bool kHasOwnSums = false;
  /// Whether to load the bias again for each row, because a copy would take a turn from the multiplies.
  static constexpr bool kLoadsEachBias = false;
  /// Whether a float tile asks for its output's cache lines before it starts, because a store must wait for them.
  static constexpr bool kPrefetchesOutputs = false;
  /// Whether a tile can load and store part of a vector, and so needs no buffers at the output's last columns.
  static constexpr bool kMasksColumns = false;
  /// Whether it pays to ask for a whole block's addends before the first tile starts.
  static constexpr bool kNeedsAddendsFetched = false;
  /// Whether its `accumulate` takes a Lookahead.
  static constexpr bool kLooksAhead = false;
  /// Whether its half tile is a function of its own.
  static constexpr bool kCallsHalfTile = false;
};

/// The first tile to use a panel would wait for memory, and the others leave memory idle. So each tile asks for its
/// share of the next panel, a little at every step.
struct Lookahead {
  const Byte* next;
  size_t stride;  ///< 0 if there is no need
};

template <class Sum, size_t kRows, size_t kVectors, class Update>
TREFOIL_INLINE void update_each(Sum (&sums)[kRows][kVectors], Update update) {
  TREFOIL_UNROLL
  for (size_t r = 0; r < kRows; ++r) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) update(sums[r][v], r, v);
  }
}

/// A tile's place in the tables.
struct TilePlace {
  const Byte* const* inputs;  ///< its own; the other tables are indexed from `row` on
  Byte* const* outputs;
  const Byte* const* addends;  ///< null for none
  const std::int32_t* row_offsets;
  size_t row;
  size_t offset;         ///< bytes from an output or addend pointer to the first column
  size_t first_row = 0;  ///< the task's row with which those tables begin
  Lookahead ahead{};
};

/// In place of one panel, for a tile that multiplies a single row: each row of its sums then belongs to another panel.
template <size_t kCount>
struct SeveralPanels {
  TREFOIL_INLINE SeveralPanels operator+(size_t bytes) const {
    SeveralPanels moved;
    TREFOIL_UNROLL
    for (size_t r = 0; r < kCount; ++r) moved.at[r] = at[r] + bytes;
    return moved;
  }

  const Byte* at[kCount];
};

template <class Panel>
constexpr bool kIsOnePanel = std::is_pointer_v<Panel>;

/// What row `r` of a tile's sums reads.
template <class Panel>
TREFOIL_INLINE const Byte* for_row(const Panel& panel, [[maybe_unused]] size_t r) {
  if constexpr (kIsOnePanel<Panel>) {
    return panel;
  } else {
    return panel.at[r];
  }
}

template <class ProductType, size_t kTileRows, size_t kTileVectors>
struct TileShape {
  using Product = ProductType;
  using Sum = typename Product::Sum;
  static constexpr size_t kRows = kTileRows;
  static constexpr size_t kVectors = kTileVectors;
  static constexpr size_t kColumns = kVectors * Product::kWidth;
  static constexpr size_t kStep = Product::kPhases * Product::kGroup;
  static constexpr bool kSkipsTaps = std::is_same_v<typename Product::Operand, float> && !Product::kHasOwnSums;

  template <size_t kUsedRows, class Panel, class Load>
  TREFOIL_INLINE static void start(Sum (&sums)[kUsedRows][kVectors], Panel biases, Load load) {
    update_each(sums, [&](Sum& sum, size_t r, size_t v) {
      if constexpr (Product::kLoadsEachBias && kIsOnePanel<Panel>) {
        if (v == 0) biases = optimization_barrier(biases);
      }
      sum = load(for_row(biases, r) + v * sizeof(Sum));
    });
  }

  /// Adds the products of some steps of one tap, and moves `weights` past them.
  template <size_t kUsedRows>
  TREFOIL_INLINE static void add_steps(Sum (&sums)[kUsedRows][kVectors], const Byte* const* rows, size_t first_step,
                                       size_t last_step, const Byte*& weights) {
    Product::accumulate(sums, rows, first_step, last_step, weights);
  }

  template <size_t kPanels>
  TREFOIL_INLINE static void add_steps(Sum (&sums)[kPanels][kVectors], const Byte* const* rows, size_t first_step,
                                       size_t last_step, SeveralPanels<kPanels>& weights) {
    const Byte* const row = rows[0];
    Sum by_panel[kPanels][1][kVectors];
    update_each(sums, [&](Sum& sum, size_t p, size_t v) { by_panel[p][0][v] = sum; });
    size_t step = first_step;
    do {
      const Byte* const operands = row + step * kStep * sizeof(typename Product::Operand);
      TREFOIL_UNROLL
      for (size_t p = 0; p < kPanels; ++p) Product::accumulate(by_panel[p], &operands, 0, 1, weights.at[p]);
    } while (++step != last_step);
    update_each(sums, [&](Sum& sum, size_t p, size_t v) { sum = by_panel[p][0][v]; });
  }

  template <size_t kUsedRows, class Panel>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kUsedRows][kVectors], const GemmTask& task, const TilePlace& place,
                                        Panel weights) {
    const Byte* const* inputs = place.inputs;
    const auto for_each_tap = [&](auto add_tap) __attribute__((always_inline)) {
      const Byte* const* const end = inputs + task.taps * kRows;
      do {
        if (kSkipsTaps && kIsOnePanel<Panel> && inputs[0] == nullptr) {
          weights = weights + task.steps * kStep * kColumns * sizeof(typename Product::Weight);
        } else {
          add_tap(inputs);
        }
        inputs += kRows;
      } while (inputs != end);
    };
    if constexpr (Product::kHasOwnSums) {
      Product::accumulate_taps(sums, task.steps, weights, for_each_tap);
    } else if constexpr (Product::kLooksAhead && kIsOnePanel<Panel>) {
      Lookahead ahead = place.ahead;
      for_each_tap([&](const Byte* const* rows) __attribute__((always_inline)) {
        Product::accumulate(sums, rows, 0, task.steps, weights, ahead);
        ahead.next += task.steps * ahead.stride;
      });
    } else {
      for_each_tap([&](const Byte* const* rows)
                       __attribute__((always_inline)) { add_steps(sums, rows, 0, task.steps, weights); });
    }
  }

  /// Adds each row's offset to all of its sums, in a layer that has such offsets.
  template <class V, size_t kUsedRows>
  TREFOIL_INLINE static void add_row_offsets(Sum (&sums)[kUsedRows][kVectors], const TilePlace& place) {
    if (place.row_offsets != nullptr) {
      update_each(sums, [&](Sum& sum, size_t r, size_t /*v*/) { sum = V::add(sum, place.row_offsets[place.row + r]); });
    }
  }

  /// For sums that are too narrow for a whole depth: calls flush() whenever kDepth more would not fit.
  template <size_t kDepth, size_t kUsedRows, class Panel, class Flush>
  TREFOIL_INLINE static void accumulate_in_parts(Sum (&sums)[kUsedRows][kVectors], const GemmTask& task,
                                                 const Byte* const* inputs, Panel weights, Flush flush) {
    constexpr size_t kSteps = kDepth / kStep;
    const Byte* const* const end = inputs + task.taps * kRows;
    if (task.steps > kSteps) {
      for (; inputs != end; inputs += kRows) {
        for (size_t step = 0; step < task.steps; step += kSteps) {
          if (step > 0 || inputs + task.taps * kRows != end) flush();
          add_steps(sums, inputs, step, lesser(step + kSteps, task.steps), weights);
        }
      }
      return;
    }
    // Whole taps, which keeps the bookkeeping out from between them.
    for (const size_t part = kSteps / task.steps * kRows;; flush()) {
      const Byte* const* const part_end = inputs + lesser(part, static_cast<size_t>(end - inputs));
      do {
        add_steps(sums, inputs, 0, task.steps, weights);
        inputs += kRows;
      } while (inputs != part_end);
      if (inputs == end) return;
    }
  }
};

/// Stores real sums, with an addend, PReLU and a clamp on the way out.
template <class Real, bool kMasks, class Sum, size_t kRows, size_t kVectors, class Panel>
TREFOIL_INLINE void finish_reals(Sum (&sums)[kRows][kVectors], const GemmTask& task, const TilePlace& place,
                                 const Panel& slopes) {
  [[maybe_unused]] const auto columns_from = [](size_t offset, size_t columns) {
    return columns - lesser(offset / sizeof(typename Real::Element), columns);
  };
  if (place.addends != nullptr) {
    update_each(sums, [&](Sum& sum, size_t r, size_t v) {
      const size_t offset = place.offset + v * sizeof(Sum);
      if constexpr (kMasks) {
        sum += Real::load_first(place.addends[place.row + r] + offset, columns_from(offset, task.addend_columns));
      } else {
        sum += Real::load(place.addends[place.row + r] + offset);
      }
    });
  }
  if (task.epilogue.has_slopes) {
    update_each(sums, [&](Sum& sum, size_t r, size_t v) {
      sum = Real::prelu(sum, Real::load(for_row(slopes, r) + v * sizeof(Sum)));
    });
  }
  if (task.epilogue.has_bounds) {
    const Sum lower = Real::splat(task.epilogue.stage.lower);
    const Sum upper = Real::splat(task.epilogue.stage.upper);
    update_each(sums, [&](Sum& sum, size_t /*r*/, size_t /*v*/) { sum = Real::clamp(sum, lower, upper); });
  }
  TREFOIL_UNROLL
  for (size_t r = 0; r < kRows; ++r) {
    Byte* output = place.outputs[place.row + r] + place.offset;
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      if constexpr (kMasks) {
        Real::store_first(output + v * sizeof(Sum), sums[r][v],
                          columns_from(place.offset + v * sizeof(Sum), task.columns));
      } else {
        Real::store(output + v * sizeof(Sum), sums[r][v]);
      }
    }
  }
}

/// F32 or F16. The product names its arithmetic as Real.
template <class Product, size_t kRows, size_t kVectors>
struct RealTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using Real = typename Product::Real;
  using Sum = typename Product::Sum;
  using Output = typename Real::Element;
  static constexpr RequantizerFormat kRequantizer{};
  static constexpr size_t kVectorBytes = sizeof(Sum);

  template <size_t kUsedRows, bool kInParts = false, class Panel>
  TREFOIL_INLINE static void run(const GemmTask& task, Panel panel, const TilePlace& place) {
    if constexpr (sizeof(Output) == 2 && !kInParts) {
      if (task.taps * task.steps * Shape::kStep > kHalfDepth) return run_in_parts<kUsedRows>(task, panel, place);
    }
    const Panel slopes = panel + kVectors * kVectorBytes;
    Sum sums[kUsedRows][kVectors];
    Shape::start(sums, panel, [](const Byte* bias) { return Real::load(bias); });
    update_each(sums, [&](Sum& /*sum*/, size_t r, size_t v) {
      if (!Product::kPrefetchesOutputs || v * kVectorBytes % 64 != 0) return;
      __builtin_prefetch(place.outputs[place.row + r] + place.offset + v * kVectorBytes, 1);
    });
    if constexpr (kInParts) {
      accumulate_halves(sums, task, place.inputs, slopes + kVectors * kVectorBytes);
    } else {
      Shape::accumulate(sums, task, place, slopes + kVectors * kVectorBytes);
    }

    finish_reals<Real, Product::kMasksColumns && kIsOnePanel<Panel>>(sums, task, place, slopes);
  }

 private:
  // A half has 11 bits, and stops growing once its terms are 2^-11 of it. Long sums are therefore made in parts.
  static constexpr size_t kHalfDepth = 256;

  // By itself and on copies, so that it does not cost the short sums their registers.
  template <size_t kUsedRows, class Panel>
  [[gnu::noinline, gnu::flatten]] static void run_in_parts(const GemmTask task, Panel panel, const TilePlace place) {
    run<kUsedRows, true>(task, panel, place);
  }

  template <size_t kUsedRows, class Panel>
  TREFOIL_INLINE static void accumulate_halves(Sum (&sums)[kUsedRows][kVectors], const GemmTask& task,
                                               const Byte* const* inputs, Panel weights) {
    Sum totals[kUsedRows][kVectors] = {};
    Shape::template accumulate_in_parts<kHalfDepth>(
        sums, task, inputs, weights, [&]() __attribute__((always_inline)) {
          update_each(sums, [&](Sum& sum, size_t r, size_t v) {
            totals[r][v] += sum;
            sum = Sum{};
          });
          // In memory, or the totals would compete with the sums for registers.
          asm("" : "+m"(totals));
        });
    update_each(sums, [&](Sum& sum, size_t r, size_t v) { sum += totals[r][v]; });
  }
};

/// 8 bits in and out. The product sums into the Octet of its vector type V.
template <class Product, size_t kRows, size_t kVectors>
struct QuantizedTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using V = typename Product::V;
  using Sum = typename V::Octet;
  using Requantizer = typename V::Requantizer;
  using Output = std::int8_t;
  static constexpr RequantizerFormat kRequantizer = Requantizer::format();

  template <size_t kUsedRows, class Panel>
  TREFOIL_INLINE static void run(const GemmTask& task, Panel panel, const TilePlace& place) {
    const Panel requantizers = panel + kVectors * sizeof(Sum);
    const Panel rounding = requantizers + kVectors * sizeof(Requantizer);
    Sum sums[kUsedRows][kVectors];
    Shape::start(sums, panel, [](const Byte* bias) { return V::load_octet(bias); });
    Shape::accumulate(sums, task, place, rounding + sizeof(Sum));
    Shape::template add_row_offsets<V>(sums, place);

    with_rounding(
        common_rounding<kUsedRows>(rounding), [&](auto constant) __attribute__((always_inline)) {
          constexpr Rounding kRounding = decltype(constant)::kValue;
          constexpr size_t kOctets = kUsedRows * kVectors;
          const typename V::template Narrower<kRounding> narrower(task.epilogue);
          // Copies, since the stores could otherwise be changing them.
          constexpr size_t kFactors = kIsOnePanel<Panel> ? kVectors : kOctets;
          Requantizer factors[kFactors];
          Byte* outputs[kUsedRows];
          TREFOIL_UNROLL
          for (size_t i = 0; i < kFactors; ++i) {
            factors[i] = Requantizer::load(for_row(requantizers, i / kVectors) + i % kVectors * sizeof(Requantizer));
          }
          // Behind a barrier, so that the loads stay here where they can issue beside arithmetic.
          Byte* const* table = optimization_barrier(place.outputs + place.row);
          TREFOIL_UNROLL
          for (size_t r = 0; r < kUsedRows; ++r) outputs[r] = table[r];
          TREFOIL_UNROLL
          for (size_t i = 0; i < kOctets; i += 2) {
            const size_t j = lesser(i + 1, kOctets - 1);
            const auto store = [&](Byte * first, Byte * second) __attribute__((always_inline)) {
              narrower.store(factors[i % kFactors].template apply<kRounding>(sums[i / kVectors][i % kVectors]),
                             factors[j % kFactors].template apply<kRounding>(sums[j / kVectors][j % kVectors]), first,
                             second);
            };
            const auto column = [&](size_t k) { return place.offset + k % kVectors * Product::kWidth; };
            if constexpr (Product::kMasksColumns && kIsOnePanel<Panel>) {
              Byte first[Product::kWidth], second[Product::kWidth];
              store(first, second);
              Product::store_first(outputs[i / kVectors] + column(i), first, column(i), task.columns);
              Product::store_first(outputs[j / kVectors] + column(j), second, column(j), task.columns);
            } else {
              store(outputs[i / kVectors] + column(i), outputs[j / kVectors] + column(j));
            }
          }
        });
  }

 private:
  /// The others are only short cuts to the results of Rounding::General, so that serves panels that disagree.
  template <size_t kUsedRows, class Panel>
  TREFOIL_INLINE static Rounding common_rounding(Panel roundings) {
    const auto first = read<Rounding>(for_row(roundings, 0));
    TREFOIL_UNROLL
    for (size_t r = 1; r < kUsedRows; ++r) {
      if (!kIsOnePanel<Panel> && read<Rounding>(for_row(roundings, r)) != first) return Rounding::General;
    }
    return first;
  }
};

/// 8 bits in, and the 32-bit sums themselves out. Its panels are those of QuantizedTile without the requantizers.
template <class Product, size_t kRows, size_t kVectors>
struct SumTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using V = typename Product::V;
  using Sum = typename V::Octet;
  using Output = std::int32_t;
  static constexpr RequantizerFormat kRequantizer{0, nullptr, false, Product::kWidth};

  template <size_t kUsedRows, class Panel>
  TREFOIL_INLINE static void run(const GemmTask& task, Panel panel, const TilePlace& place) {
    Sum sums[kUsedRows][kVectors];
    Shape::start(sums, panel, [](const Byte* bias) { return V::load_octet(bias); });
    Shape::accumulate(sums, task, place, panel + (kVectors + 1) * sizeof(Sum));
    Shape::template add_row_offsets<V>(sums, place);
    update_each(sums, [&](Sum& sum, size_t r, size_t v) {
      V::store_octet(place.outputs[place.row + r] + place.offset + v * sizeof(Sum), sum);
    });
  }
};

/// int16 x int8, on a product whose operands are int16.
template <class Product, size_t kRows, size_t kVectors>
struct WideTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using Sum = typename Product::Sum;
  using Output = std::int16_t;
  static constexpr RequantizerFormat kRequantizer{};

  template <size_t kUsedRows, class Panel>
  static void run(const GemmTask& task, Panel panel, const TilePlace& place) {
    constexpr size_t kDepth = 256;  // of products up to 2^22
    Sum sums[kUsedRows][kVectors] = {};
    std::int32_t parts[kUsedRows][Shape::kColumns];
    const auto store_parts = [&]() __attribute__((always_inline)) {
      update_each(sums, [&](Sum& sum, size_t r, size_t v) {
        Product::V::store_octet(&parts[r][v * Product::kWidth], sum);
        sum = Sum{};
      });
    };
    // Most layers are one part, and clearing the totals would take as long as finishing them.
    double totals[kUsedRows][Shape::kColumns];
    bool has_totals = false;
    Shape::template accumulate_in_parts<kDepth>(
        sums, task, place.inputs,
        panel + Shape::kColumns / 8 * sizeof(WideOctet), [&]() __attribute__((always_inline)) {
          store_parts();
          if (!has_totals) std::memset(totals, 0, sizeof totals);
          has_totals = true;
          for (size_t r = 0; r < kUsedRows; ++r) add_to_totals(parts[r], totals[r], Shape::kColumns);
        });
    store_parts();
    const WideStage stage(task.epilogue.stage);
    for (size_t r = 0; r < kUsedRows; ++r) {
      const auto* octets = reinterpret_cast<const WideOctet*>(for_row(panel, r));
      Byte* output = place.outputs[place.row + r] + place.offset;
      for (size_t i = 0; i < Shape::kColumns / 8; ++i) {
        stage.finish(parts[r] + 8 * i, has_totals ? totals[r] + 8 * i : nullptr, octets[i],
                     output + 8 * i * sizeof(Output));
      }
    }
  }
};

}  // namespace
}  // namespace trefoil::simd
