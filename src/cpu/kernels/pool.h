#pragma once

#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

/// `Comparable` is a Real or a Packed.
template <class Comparable>
class Maximum {
 public:
  using Lanes = Comparable;
  using Vector = typename Lanes::Vector;

  explicit Maximum(const PoolTask& task) {
    if constexpr (kIsReal<typename Lanes::Element>) {
      lower_ = Lanes::splat(task.stage.lower);
      upper_ = Lanes::splat(task.stage.upper);
    } else {
      lower_ = Lanes::splat(task.stage.min);
      upper_ = Lanes::splat(task.stage.max);
    }
  }

  TREFOIL_INLINE Vector start() const { return lower_; }
  TREFOIL_INLINE static Vector combine(Vector a, Vector b) {
#ifdef __x86_64__
    // This maximum drops a NaN in its first operand. The comparison sets all bits there, which makes a NaN again.
    if constexpr (kIsReal<typename Lanes::Element>) {
      const auto is_nan = b != b;  // NOLINT(misc-redundant-expression)
      return reinterpret_cast<Vector>(reinterpret_cast<decltype(b < a)>(Lanes::max(b, a)) | is_nan);
    }
#endif
    return Lanes::max(b, a);
  }
  TREFOIL_INLINE Vector finish(Vector value) const { return Lanes::clamp(value, lower_, upper_); }

 private:
  Vector lower_;
  Vector upper_;
};

struct Addition {
  template <class Vector>
  TREFOIL_INLINE static Vector combine(Vector a, Vector b) {
    return a + b;
  }
};

template <class V, class T>
class Average : public Addition {
 public:
  using Lanes = Widened<V, T>;
  using Vector = typename Lanes::Vector;

  Average(std::int32_t count, const OutputStage& stage)
      : count_(count), reciprocal_(1 / static_cast<float>(count)), stage_(stage) {}
  explicit Average(const PoolTask& task) : Average(static_cast<std::int32_t>(task.height * task.width), task.stage) {}

  TREFOIL_INLINE Vector start() const { return Vector{}; }
  TREFOIL_INLINE Vector finish(Vector sum) const {
    using Real = typename V::Floats;
    if constexpr (kIsReal<T>) {
      return Real::clamp(sum * reciprocal_, Real::splat(stage_.lower), Real::splat(stage_.upper));
    } else {
      // There is no integer division. The quotient is below 2^16, so in float it is off by one at most.
      const Vector dividend = (sum < 0 ? -sum : sum) + count_ / 2;
      const auto estimate = __builtin_convertvector(dividend, typename Real::Vector) * reciprocal_;
      Vector quotient = __builtin_convertvector(estimate, Vector);
      const Vector remainder = dividend - quotient * count_;
      quotient = remainder < 0 ? quotient - 1 : remainder >= count_ ? quotient + 1 : quotient;
      return lesser(greater(sum < 0 ? -quotient : quotient, Vector{} + stage_.min), Vector{} + stage_.max);
    }
  }

 private:
  std::int32_t count_;
  float reciprocal_;
  OutputStage stage_;
};

/// kVectors of channels along the whole row. With none, the few channels that there are. A kSize above 0 is that of
/// a square window, and kShared of its columns are also the first ones of the next.
template <class Reduction, size_t kVectors, size_t kSize, size_t kShared>
TREFOIL_INLINE void pool_channels(const PoolTask& task, const Reduction& reduction, size_t channel) {
  using Lanes = typename Reduction::Lanes;
  using Vector = typename Lanes::Vector;
  constexpr size_t kBytes = Lanes::kLanes * sizeof(typename Lanes::Element);
  constexpr size_t kCount = greater<size_t>(kVectors, 1);
  const Byte* window = task.input + channel * sizeof(typename Lanes::Element);
  Byte* output = task.output + channel * sizeof(typename Lanes::Element);
  const auto load = [&](size_t y, size_t x, size_t v) {
    const Byte* from = window + y * task.row_stride + x * task.pixel_stride + v * kBytes;
    return kVectors > 0 ? Lanes::load(from) : load_some<Lanes>(from, task.channels);
  };
  const auto column = [&](size_t x, size_t v) {
    Vector result = load(0, x, v);
    TREFOIL_UNROLL
    for (size_t y = 1; y < kSize; ++y) result = Reduction::combine(result, load(y, x, v));
    return result;
  };
  Vector results[kCount];
  Vector shared[kCount];
  TREFOIL_UNROLL
  for (size_t v = 0; v < kCount * kShared; ++v) shared[v] = column(0, v);
  for (size_t pixel = 0; pixel < task.pixels; ++pixel, window += task.input_step, output += task.pixel_stride) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kCount; ++v) {
      results[v] = kShared > 0 ? shared[v] : kSize > 0 ? column(0, v) : reduction.start();
      TREFOIL_UNROLL
      for (size_t x = 1; x < kSize; ++x) results[v] = Reduction::combine(results[v], shared[v] = column(x, v));
    }
    for (size_t y = 0; y < task.height && kSize == 0; ++y) {
      for (size_t x = 0; x < task.width; ++x) {
        TREFOIL_UNROLL
        for (size_t v = 0; v < kCount; ++v) results[v] = Reduction::combine(results[v], load(y, x, v));
      }
    }
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) Lanes::store(output + v * kBytes, reduction.finish(results[v]));
    if constexpr (kVectors == 0) store_some<Lanes>(output, reduction.finish(results[0]), task.channels);
  }
}

template <class Reduction, size_t kSize, size_t kShared = 0>
[[gnu::noinline, gnu::flatten]] void pool_blocks(const PoolTask& shared_task) {
  static_assert(kShared <= 1);
  constexpr size_t kLanes = Reduction::Lanes::kLanes;
  const PoolTask task = shared_task;
  const Reduction reduction(task);
  size_t channel = 0;
  for (; channel + 4 * kLanes <= task.channels; channel += 4 * kLanes) {
    pool_channels<Reduction, 4, kSize, kShared>(task, reduction, channel);
  }
  for (; channel < task.channels; channel += kLanes) {
    pool_channels<Reduction, 1, kSize, kShared>(task, reduction, block_start(channel, kLanes, task.channels));
  }
}

template <class Reduction>
[[gnu::flatten]] void pool(const PoolTask& task) {
  if (task.channels < Reduction::Lanes::kLanes) return pool_channels<Reduction, 0, 0, 0>(task, Reduction(task), 0);
  if (task.height == 2 && task.width == 2) return pool_blocks<Reduction, 2>(task);
  if (task.height != 3 || task.width != 3) return pool_blocks<Reduction, 0>(task);
  if (task.input_step == 2 * task.pixel_stride) return pool_blocks<Reduction, 3, 1>(task);
  pool_blocks<Reduction, 3>(task);
}

template <class Vector, class Reduction>
void combine_wide(const void* a, const void* b, void* result, size_t count) {
  for (size_t at = 0; at < count * sizeof(float); at += sizeof(Vector)) {
    write(static_cast<Byte*>(result) + at, Reduction::combine(read<Vector>(static_cast<const Byte*>(a) + at),
                                                              read<Vector>(static_cast<const Byte*>(b) + at)));
  }
}

template <class V, class T>
void divide_wide(const void* wide, std::int32_t divisor, const OutputStage& stage, Byte* output, size_t count) {
  using Lanes = Widened<V, T>;
  using Vector = typename Lanes::Vector;
  const Average<V, T> average(divisor, stage);
  const auto* from = static_cast<const Byte*>(wide);
  for (; count >= Lanes::kLanes; count -= Lanes::kLanes, from += sizeof(Vector), output += Lanes::kBytes) {
    Lanes::store(output, average.finish(read<Vector>(from)));
  }
  if (count == 0) return;
  Vector rest{};
  copy_few(&rest, from, count % Lanes::kLanes * sizeof(float));
  store_some<Lanes>(output, average.finish(rest), count);
}

}  // namespace
}  // namespace trefoil::simd
