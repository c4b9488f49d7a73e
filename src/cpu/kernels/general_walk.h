// The walk of depthwise.h for any window, stride and dilation.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

template <class Product>
constexpr size_t kTapBytes = Product::kBlock* Product::kGroup * sizeof(typename Product::Weight);

template <class ProductType>
struct GeneralWalk {
  using Product = ProductType;
  static constexpr size_t kSize = 0;
  static constexpr size_t kStride = 0;
  static constexpr size_t kRows = 1;
  static constexpr bool kHoldsFactors = false;

  template <class Finisher>
  TREFOIL_INLINE static void run(const DepthwiseTask& task, const Byte* block, size_t offset) {
    if (task.output_columns > 1 || task.leading_padding > 0 || (task.width - 1) * task.dilation >= task.input_columns) {
      return run_row<Finisher>(task, block, offset);
    }
    // A streaming model's images are often one pixel wide, and setting up for a row would take most of their time.
    Finisher finisher(block, task.epilogue);
    Sum sum = finisher.start();
    const size_t row_bytes = task.width * kTapBytes<Product>;
    for (size_t x = 0; x < task.width; ++x) {
      const Byte* taps = block + Finisher::kHeaderBytes + (kGroup - 1) * row_bytes + x * kTapBytes<Product>;
      const size_t at = x * task.dilation * task.input_stride + offset;
      for (size_t top = 0; top < task.height; top += kGroup, taps += kGroup * row_bytes) {
        Product::multiply_add(sum, load<false>(task, rows_from(task, top, at), 0), Product::load_weights(taps));
      }
    }
    finisher.store(sum, task.outputs[0] + offset);
  }

 private:
  using Sum = typename Product::Sum;
  static constexpr size_t kGroup = Product::kGroup;
  static constexpr size_t kPixels = 4;
  static constexpr size_t kMostPixels = 64;

  /// The input rows that are multiplied together, each at a block of channels.
  struct Rows {
    const Byte* starts[kGroup];
  };
  using Column = decltype(Product::load(Rows().starts));

  /// Some output pixels of a row, for one block of channels.
  struct Stretch {
    const Byte* weights;
    size_t offset;  ///< of the block in a pixel
    size_t first;
    size_t count;
  };

  template <class Finisher>
  [[gnu::noinline]] static void run_row(const DepthwiseTask& shared_task, const Byte* block, size_t offset) {
    const DepthwiseTask task = shared_task;
    Finisher finisher(block, task.epilogue);
    const Byte* weights = block + Finisher::kHeaderBytes;
    if constexpr (std::is_integral_v<typename Product::Element>) {
      // There are several finishers, which share the code that makes the sums.
      Sum sums[kMostPixels];
      for (size_t first = 0, count = 0; first < task.output_columns; first += count) {
        sums[0] = finisher.start();
        count =
            sum_stretch(shared_task, {weights, offset, first, lesser(kMostPixels, task.output_columns - first)}, sums);
        Byte* to = task.outputs[0] + first * task.output_stride + offset;
        size_t p = 0;
#pragma GCC unroll 1
        for (; p + 2 <= count; p += 2, to += 2 * task.output_stride) {
          finisher.store(sums[p], sums[p + 1], to, to + task.output_stride);
        }
        if (p < count) finisher.store(sums[p], to);
      }
    } else {
      sum_directly(task, {weights, offset, 0, task.output_columns}, finisher.start(), [&](Sum sum, size_t pixel) {
        finisher.store(sum, task.outputs[0] + pixel * task.output_stride + offset);
      });
    }
  }

  template <class Store>
  TREFOIL_INLINE static void sum_directly(const DepthwiseTask& task, const Stretch& stretch, Sum start, Store store) {
    for (size_t done = 0; done < stretch.count; done += kPixels) {
      Sum sums[kPixels];
      TREFOIL_UNROLL
      for (auto& sum : sums) sum = start;
      const size_t column = (stretch.first + done) * task.stride - task.leading_padding;
      const size_t reach = (kPixels - 1) * task.stride + (task.width - 1) * task.dilation;
      if (column < task.input_columns && reach < task.input_columns - column) {
        add_taps<false>(sums, task, stretch.weights, column, stretch.offset, kPixels);
      } else {
        add_taps<true>(sums, task, stretch.weights, column, stretch.offset, stretch.count - done);
      }
      TREFOIL_UNROLL
      for (size_t p = 0; p < kPixels; ++p) {
        if (done + p >= stretch.count) break;
        store(sums[p], done + p);
      }
    }
  }

  /// The first of `sums` is what they all start from. Returns how many it has made.
  ///
  /// To widen or interleave a column of integers costs more than to multiply it. So where windows overlap, each column
  /// is loaded once, and kept in that form.
  [[gnu::noinline, gnu::flatten]] static size_t sum_stretch(const DepthwiseTask& shared_task, const Stretch stretch,
                                                            Sum* sums) {
    constexpr size_t kRoom = 256;
    // ARMv7 has only the registers for four.
    constexpr size_t kAtOnce = sizeof(void*) == 8 ? 8 : 4;
    const DepthwiseTask task = shared_task;
    const Sum start = sums[0];
    const size_t groups = (task.height + kGroup - 1) / kGroup;
    const auto columns_under = [&](size_t pixels) {
      return (pixels - 1) * task.stride + (task.width - 1) * task.dilation + 1;
    };
    size_t pixels = (stretch.count + kAtOnce - 1) / kAtOnce * kAtOnce;
    const bool may_gain = task.width >= task.stride && stretch.count > kAtOnce / 2 && task.dilation < kRoom &&
                          groups < kRoom && task.width < kRoom;
    while (may_gain && pixels > 0 && groups * columns_under(pixels) > kRoom) pixels -= kAtOnce;
    if (!may_gain || pixels == 0 || columns_under(pixels) > pixels * task.width) {
      sum_directly(task, stretch, start, [&](Sum sum, size_t pixel) { sums[pixel] = sum; });
      return stretch.count;
    }

    Column columns[kRoom];
    const size_t length = columns_under(pixels);
    for (size_t group = 0; group < groups; ++group) {
      const Rows rows = rows_from(task, group * kGroup, stretch.offset);
      const Column padding = load<true>(task, rows, task.input_columns);
      size_t column = stretch.first * task.stride - task.leading_padding;
#pragma GCC unroll 1
      for (Column *to = columns + group * length, *end = to + length; to < end; ++to, ++column) {
        if (column >= task.input_columns) {
          *to = padding;
          continue;
        }
        *to = load<false>(task, rows, column);
      }
    }
    for (size_t first = 0; first < pixels; first += kAtOnce) {
      Sum tile[kAtOnce];
      TREFOIL_UNROLL
      for (auto& sum : tile) sum = start;
      for (size_t group = 0; group < groups; ++group) {
        const Byte* taps = stretch.weights + (group * kGroup + kGroup - 1) * task.width * kTapBytes<Product>;
        const Column* from = columns + group * length + first * task.stride;
#pragma GCC unroll 1
        for (size_t x = 0; x < task.width; ++x, from += task.dilation) {
          const auto tap = Product::load_weights(taps + x * kTapBytes<Product>);
          TREFOIL_UNROLL
          for (size_t p = 0; p < kAtOnce; ++p) Product::multiply_add(tile[p], from[p * task.stride], tap);
        }
      }
      TREFOIL_UNROLL
      for (size_t p = 0; p < kAtOnce; ++p) sums[first + p] = tile[p];
    }
    return lesser(pixels, stretch.count);
  }

  template <bool kMayBePadding>
  TREFOIL_INLINE static void add_taps(Sum (&sums)[kPixels], const DepthwiseTask& task, const Byte* weights,
                                      size_t column, size_t offset, size_t pixels) {
    for (size_t top = 0; top < task.height; top += kGroup) {
      const Byte* taps = weights + (top + kGroup - 1) * task.width * kTapBytes<Product>;
      const Rows rows = rows_from(task, top, offset);
      for (size_t x = 0; x < task.width; ++x) {
        const auto tap = Product::load_weights(taps + x * kTapBytes<Product>);
        const auto pixel = [&](size_t p) {
          return load<kMayBePadding>(task, rows, column + p * task.stride + x * task.dilation);
        };
        if constexpr (kMayBePadding || kGroup > 1) {
          TREFOIL_UNROLL
          for (size_t p = 0; p < kPixels; ++p) {
            if (p > 0 && p >= pixels) break;
            Product::multiply_add(sums[p], pixel(p), tap);
          }
        } else {
          // All the loads come first, so that an in-order core waits for none.
          Column columns[kPixels];
          TREFOIL_UNROLL
          for (size_t p = 0; p < kPixels; ++p) columns[p] = pixel(p);
          TREFOIL_UNROLL
          for (size_t p = 0; p < kPixels; ++p) Product::multiply_add(sums[p], columns[p], tap);
        }
      }
    }
  }

  TREFOIL_INLINE static Rows rows_from(const DepthwiseTask& task, size_t top, size_t offset) {
    Rows rows;
    TREFOIL_UNROLL
    for (size_t i = 0; i < kGroup; ++i) rows.starts[i] = task.inputs[lesser(top + i, task.height - 1)] + offset;
    return rows;
  }

  template <bool kMayBePadding>
  TREFOIL_INLINE static Column load(const DepthwiseTask& task, const Rows& rows, size_t column) {
    const Byte* pixel[kGroup];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kGroup; ++i) {
      pixel[i] =
          !kMayBePadding || column < task.input_columns ? rows.starts[i] + column * task.input_stride : task.padding;
    }
    return Product::load(pixel);
  }
};

}  // namespace
}  // namespace trefoil::simd
