// The steps of arg-max and top-k. src/reference/reduce.h specifies the order.
#pragma once

#include "cpu/kernels/general_signatures.h"
#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

template <class V, class T>
void make_keys(const Byte* input, size_t count, bool greatest, std::int32_t* keys) {
  using Ints = typename V::Ints;
  const Ints flip = Ints{} - (greatest ? 0 : 1);
  const auto convert = [&](const Byte* from, std::int32_t* to) {
    if constexpr (std::is_same_v<T, float>) {
      // Both zeros get the same key, and NaN the greatest.
      const Ints bits = read<Ints>(from);
      const Ints size = bits & INT32_MAX;
      write(to, size > 0x7F800000 ? Ints{} + INT32_MAX : (bits < 0 ? -size : size) ^ flip);
    } else if constexpr (sizeof(T) == 4) {
      write(to, read<Ints>(from) ^ flip);
    } else {
      write(to, V::template load<T>(from) ^ flip);
    }
  };
  if (count < V::kLanes) {
    Byte padded[V::kLanes * sizeof(T)] = {};
    std::memcpy(padded, input, count * sizeof(T));
    return convert(padded, keys);
  }
  const size_t last = count - V::kLanes;
#pragma GCC unroll 2
  for (size_t at = 0; at < last; at += V::kLanes) convert(input + at * sizeof(T), keys + at);
  convert(input + last * sizeof(T), keys + last);
}

template <class V>
struct Keys {
  using Ints = typename V::Ints;
  static constexpr auto kLanes = static_cast<std::int32_t>(V::kLanes);

  TREFOIL_INLINE static Ints greatest(Ints x) {
    return across_lanes<V>(x, [](Ints a, Ints b) { return greater(a, b); });
  }

  /// Finds the greatest key, and then the greatest score among its places. Neither pass branches on the keys.
  static void best_in_rows(const std::int32_t* keys, size_t rows, size_t length, bool last_wins_ties,
                           std::int32_t* positions) {
    const size_t body = (length - 1) / V::kLanes * V::kLanes;
    const Ints is_tail = lane_numbers<V>() < static_cast<std::int32_t>(length - body);
    const std::int32_t flip = last_wins_ties ? 0 : INT32_MAX;
    const std::int32_t step = last_wins_ties ? kLanes : -kLanes;
    for (size_t row = 0; row < rows; ++row, keys += length) {
      const auto load = [&](size_t at) { return read<Ints>(keys + at); };
      Ints top = is_tail ? load(body) : Ints{} + INT32_MIN;
      size_t at = 0;
      for (; at + 2 * V::kLanes <= body; at += 2 * V::kLanes)
        top = greater(top, greater(load(at), load(at + V::kLanes)));
      if (at < body) top = greater(top, load(at));
      top = greatest(top);

      Ints scores = lane_numbers<V>() ^ flip;
      Ints best{};
      for (at = 0; at + 2 * V::kLanes <= body; at += 2 * V::kLanes, scores += 2 * step) {
        best =
            greater(best, greater<Ints>((load(at) == top) & scores, (load(at + V::kLanes) == top) & (scores + step)));
      }
      if (at < body) {
        best = greater<Ints>(best, (load(at) == top) & scores);
        scores += step;
      }
      positions[row] = greatest(greater<Ints>(best, (load(body) == top) & is_tail & scores))[0] ^ flip;
    }
  }

  static void best_in_columns(const std::int32_t* keys, size_t rows, size_t length, std::int32_t first_row,
                              bool last_wins_ties, std::int32_t* best, std::int32_t* positions) {
    const Ints takes_ties = Ints{} - (last_wins_ties ? 1 : 0);
    for (size_t column = 0; column < length; column += V::kLanes) {
      Ints top = read<Ints>(best + column);
      Ints position = read<Ints>(positions + column);
      Ints number = Ints{} + first_row;
      for (size_t row = 0; row < rows; ++row, number += 1) {
        const Ints key = read<Ints>(keys + row * length + column);
        position = greater(position, number & ((key > top) | ((key == top) & takes_ties)));
        top = greater(top, key);
      }
      write(best + column, top);
      write(positions + column, position);
    }
  }

  /// A key that `wanted` others reach, and seldom many more: the keys are dealt into groups, and it is the
  /// `wanted`-th of their maxima.
  static std::int32_t lower_bound(const std::int32_t* keys, size_t count, size_t wanted) {
    constexpr size_t kGroups = 32;
    constexpr size_t kVectors = kGroups / V::kLanes;
    if (wanted > kGroups || count < kGroups) return INT32_MIN;
    Ints tops[kVectors];
    std::memcpy(tops, keys, sizeof tops);
    for (size_t at = kGroups; at + kGroups <= count; at += kGroups) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) tops[v] = greater(tops[v], read<Ints>(keys + at + v * V::kLanes));
    }
    std::int32_t maxima[kGroups];
    std::memcpy(maxima, tops, sizeof tops);
    Ints greater_ones[kVectors] = {};
    for (const std::int32_t& other : maxima) {
      const Ints key = Ints{} + *optimization_barrier(&other);
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) greater_ones[v] -= key > tops[v];
    }
    Ints bound = Ints{} + INT32_MAX;
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      bound = greater_ones[v] < static_cast<std::int32_t>(wanted) ? lesser(bound, tops[v]) : bound;
    }
    return ~greatest(~bound)[0];
  }

  static size_t shortlist(const std::int32_t* keys, size_t count, size_t wanted, std::int32_t least,
                          std::int32_t* positions) {
    least = greater(least, lower_bound(keys, count, wanted));
    size_t found = 0;
    for (size_t at = 0; at < count; at += V::kLanes) {
      if (!V::any(read<Ints>(keys + at) >= least)) continue;
      TREFOIL_UNROLL
      for (size_t lane = 0; lane < V::kLanes; ++lane) {
        positions[found] = static_cast<std::int32_t>(at + lane);
        found += keys[at + lane] >= least ? 1 : 0;
      }
    }
    // The last vector may have reached into the slack.
    while (found > 0 && static_cast<size_t>(positions[found - 1]) >= count) --found;
    return found;
  }
};

template <class V, class T>
constexpr RankKernels rank_kernels_for(const char* name, DataType type) {
  return {name, type, make_keys<V, T>, Keys<V>::best_in_rows, Keys<V>::best_in_columns, Keys<V>::shortlist};
}

template <class V>
constexpr auto rank_kernels(const char* name) {
  return kernels_of(
      rank_kernels_for<V, float>(name, DataType::F32), rank_kernels_for<V, std::uint8_t>(name, DataType::U8),
      rank_kernels_for<V, std::int8_t>(name, DataType::S8), rank_kernels_for<V, std::int32_t>(name, DataType::S32));
}

}  // namespace
}  // namespace trefoil::simd
