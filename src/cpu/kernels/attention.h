// Attention with an online softmax (Milakov and Gimelshein, 2018), as in FlashAttention.
//
// Keys are taken a block at a time. Each query keeps the largest score so far, the sum of its weights, and its weighted
// values. When a block brings a larger score, the two sums are scaled down to match. So only one block's scores are
// ever stored, and keys and values are read where they lie.
#pragma once

#include <cfloat>

#include "cpu/kernels/exponential.h"
#include "cpu/kernels/squares.h"
#include "cpu/kernels/transformer_signatures.h"

namespace trefoil::simd {
namespace {

inline constexpr float kHiddenScore = -__builtin_inff();

/// cap * tanh(x / cap)
template <class V, class Vector>
TREFOIL_INLINE Vector soft_capped(Vector x, float cap) {
  const Vector excess = Exponential<V>((x < 0 ? x : -x) * (2 / cap)).minus_one();
  const Vector negative = V::Floats::divide(excess, excess + 2.0F) * cap;
  return x < 0 ? negative : -negative;
}

/// For floats or vectors. The limit is AttentionPlan::kHidingMask.
template <class T>
TREFOIL_INLINE T masked(T score, T mask) {
  return mask <= -1e30F ? mask : score + mask;
}

/// What a query's weighted values are multiplied by at the end. It is 0 only for a result that must be zeros.
TREFOIL_INLINE float normalizer(const AttentionTask& task, float total) {
  return task.zeroes_hidden_rows && !(total > 0) ? 0 : 1 / total;
}

/// Asks for the keys or values of `count` positions from `first`. A long cache lies in memory, and a block is used
/// several times over, so without this the loads and the arithmetic would take turns.
template <class T>
TREFOIL_INLINE void prefetch_positions(const T* tensor, size_t stride, size_t depth, size_t first, size_t count) {
  constexpr size_t kCacheLine = 64;
  for (size_t position = first; position < first + count; ++position) {
    const auto* bytes = reinterpret_cast<const Byte*>(tensor + position * stride);
    for (size_t at = 0; at < depth * sizeof(T); at += kCacheLine) __builtin_prefetch(bytes + at);
  }
}

using FloatQuad = VectorOf<float, 16>::Type;

/// Scales the queries and transposes them to [depth][row], with `rows` a multiple of 4. Spare rows repeat the last one.
[[gnu::noinline]] inline void gather_queries(const AttentionTask& task, size_t rows, float* to) {
  const size_t depth = task.depth;
  const float scale = task.scale;
  for (size_t first = 0; first < rows; first += 4, to += 4) {
    const float* queries[4];
    for (size_t r = 0; r < 4; ++r) queries[r] = task.rows[lesser(first + r, task.row_count - 1)].query;
    size_t i = 0;
    for (; i + 4 <= depth; i += 4) {
      FloatQuad square[4];
      TREFOIL_UNROLL
      for (size_t r = 0; r < 4; ++r) square[r] = read<FloatQuad>(queries[r] + i) * scale;
      interleave(square);
      TREFOIL_UNROLL
      for (size_t k = 0; k < 4; ++k) write(to + (i + k) * rows, square[k]);
    }
    for (; i < depth; ++i) {
      write(to + i * rows, FloatQuad{queries[0][i], queries[1][i], queries[2][i], queries[3][i]} * scale);
    }
  }
}

/// The way back, for weighted values in [value depth][row] that are still to be divided by their `totals`.
[[gnu::noinline]] inline void scatter_outputs(const AttentionTask& task, size_t rows, const float* from,
                                              const float* totals) {
  const size_t depth = task.value_depth;
  for (size_t first = 0; first < task.row_count; first += 4, from += 4) {
    float* outputs[4];
    FloatQuad factors{};
    for (size_t r = 0; r < 4; ++r) {
      outputs[r] = task.rows[lesser(first + r, task.row_count - 1)].output;
      factors[r] = normalizer(task, totals[first + r]);
    }
    const auto result = [&](size_t i) {
      return factors == 0 ? FloatQuad{} : read<FloatQuad>(from + i * rows) * factors;
    };
    // From the last row to the first, so that a real row is written after the spare ones, which have no mask.
    size_t i = 0;
    for (; i + 4 <= depth; i += 4) {
      FloatQuad square[] = {result(i), result(i + 1), result(i + 2), result(i + 3)};
      interleave(square);
      TREFOIL_UNROLL
      for (size_t r = 0; r < 4; ++r) write(outputs[3 - r] + i, square[3 - r]);
    }
    for (; i < depth; ++i) {
      for (size_t r = 0; r < 4; ++r) outputs[3 - r][i] = result(i)[3 - r];
    }
  }
}

/// Masks the scores, [key][row], of one vector of rows. Each row has its own mask, such as a bias by relative position.
/// Masks lie the other way, so they are transposed in squares.
template <class V>
[[gnu::noinline]] void add_own_masks(const AttentionRow* rows, size_t row_count, size_t first, size_t count,
                                     float* scores, size_t stride) {
  using Real = typename V::Floats;
  constexpr size_t kLanes = Real::kLanes;
  if (first + count < kLanes) {
    for (size_t r = 0; r < lesser(row_count, kLanes); ++r) {
      for (size_t i = 0; i < count; ++i)
        scores[i * stride + r] = masked(scores[i * stride + r], rows[r].mask[first + i]);
    }
    return;
  }
  const float* masks[kLanes];
  for (size_t r = 0; r < kLanes; ++r) masks[r] = rows[lesser(r, row_count - 1)].mask;
  for (size_t done = 0; done < count; done += kLanes) {
    // The last square goes back over keys that are done, so as not to read beyond the masks.
    const size_t repeated = kLanes - lesser(count - done, kLanes);
    typename Real::Vector square[kLanes];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kLanes; ++r) square[r] = Real::load(masks[r] + (first + done - repeated));
    interleave(square);
    TREFOIL_UNROLL
    for (size_t i = 0; i < kLanes; ++i) {
      if (i < repeated) continue;
      float* at = scores + (done + i - repeated) * stride;
      Real::store(at, masked(Real::load(at), square[i]));
    }
  }
}

/// For many queries, which lie along the lanes. The softmax then needs no horizontal step, and both products broadcast
/// single keys' or values' elements, so neither is packed.
template <class V, size_t kVectors>
class QueriesInLanes {
 public:
  static void run(const AttentionTask& task) { QueriesInLanes(task).attend(); }

 private:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Ints = typename VectorOf<std::int32_t, sizeof(Vector)>::Type;
  static constexpr size_t kLanes = Real::kLanes, kRows = kVectors * kLanes;
  /// Eight sums at least hide the latency of a multiply-add. AVX-512 has the registers for more, which share loads.
  static constexpr size_t kTile = kVectors == 1 || kLanes == 16 ? 8 : 4;

  /// result[i] = factors * result[i] + the sum over j of scalars[i * stride + j * step] * lines[j]
  struct Product {
    const float* scalars;
    size_t stride;
    size_t step;
    const float* lines;
    size_t steps;
    float* result;
    const Vector* factors;  ///< null to start from zero
    /// What the next product will read: `next_count` positions of `next_depth` floats.
    const float* next;
    size_t next_stride;
    size_t next_depth;
    size_t next_count;
    /// The rows whose own masks are read next, from `first_key` on.
    const AttentionRow* masked_rows = nullptr;
    size_t masked_count = 0;
    size_t first_key = 0;
  };

  explicit QueriesInLanes(const AttentionTask& task)
      : task_(task),
        queries_(task.scratch),
        outputs_(queries_ + task.depth * kRows),
        scores_(outputs_ + task.value_depth * kRows) {}

  template <size_t kCount>
  TREFOIL_INLINE static void multiply_tile(const Product& product, size_t first) {
    Vector sums[kCount][kVectors];
    float* result = product.result + first * kRows;
    TREFOIL_UNROLL
    for (size_t i = 0; i < kCount * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] =
          product.factors != nullptr ? Real::load(result + i * kLanes) * product.factors[i % kVectors] : Vector{};
    }
    const float* scalars = product.scalars + first * product.stride;
    for (size_t j = 0; j < product.steps; ++j, scalars += product.step) {
      Vector line[kVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) line[v] = Real::load(product.lines + j * kRows + v * kLanes);
      TREFOIL_UNROLL
      for (size_t i = 0; i < kCount; ++i) {
        const Vector scalar = Real::splat(scalars[i * product.stride]);
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) sums[i][v] = Real::multiply_add(sums[i][v], line[v], scalar);
      }
    }
    TREFOIL_UNROLL
    for (size_t i = 0; i < kCount * kVectors; ++i) Real::store(result + i * kLanes, sums[i / kVectors][i % kVectors]);
  }

  [[gnu::noinline]] static void multiply(const Product product, size_t count) {
    size_t i = 0;
    const size_t share = product.next_count / greater<size_t>(count / kTile, 1);
    const size_t mask_share = product.masked_count / greater<size_t>(count / kTile, 1) + 1;
    for (size_t r = 0; i + kTile <= count; i += kTile) {
      prefetch_positions(product.next, product.next_stride, product.next_depth, i / kTile * share, share);
      for (const size_t end = lesser(r + mask_share, product.masked_count); r < end; ++r) {
        prefetch_positions(product.masked_rows[r].mask + product.first_key, 0, kKeyBlock, 0, 1);
      }
      multiply_tile<kTile>(product, i);
    }
    for (; i < count; ++i) multiply_tile<1>(product, i);
  }

  // Spare lanes repeat the last row.
  const AttentionRow& row(size_t index) const { return task_.rows[lesser(index, task_.row_count - 1)]; }

  void cap_and_mask(size_t first, size_t count, bool has_one_mask) {
    for (size_t i = 0; i < count * kRows && task_.soft_cap > 0; i += kLanes) {
      Real::store(scores_ + i, soft_capped<V>(Real::load(scores_ + i), task_.soft_cap));
    }
    if (task_.rows[0].mask == nullptr) return;
    for (size_t i = 0; i < count * kVectors && has_one_mask; ++i) {
      Real::store(scores_ + i * kLanes,
                  masked(Real::load(scores_ + i * kLanes), Real::splat(task_.rows[0].mask[first + i / kVectors])));
    }
    for (size_t r = 0; r < task_.row_count && !has_one_mask; r += kLanes) {
      add_own_masks<V>(task_.rows + r, task_.row_count - r, first, count, scores_ + r, kRows);
    }
  }

  void hide_keys_out_of_range(size_t first, size_t count) {
    for (size_t v = 0; v < kVectors; ++v) {
      Ints firsts{};
      Ints ends{};
      for (size_t lane = 0; lane < kLanes; ++lane) {
        firsts[lane] = row(v * kLanes + lane).first_key;
        ends[lane] = row(v * kLanes + lane).end_key;
      }
      for (size_t i = 0; i < count; ++i) {
        const Ints key = Ints{} + static_cast<std::int32_t>(first + i);
        float* scores = scores_ + i * kRows + v * kLanes;
        Real::store(scores, ((key >= firsts) & (key < ends)) != 0 ? Real::load(scores) : Real::splat(kHiddenScore));
      }
    }
  }

  // Turns the scores into weights, and gives the factors that bring the earlier sums to their scale.
  TREFOIL_INLINE void weigh(size_t count, Vector (&factors)[kVectors]) {
    float* const scores = scores_;
    Vector largest[kVectors];
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) largest[v] = largest_[v];
    for (const float* at = scores; at < scores + count * kRows; at += kRows) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) largest[v] = Real::max(largest[v], Real::load(at + v * kLanes));
    }
    Vector totals[kVectors] = {};
    for (float* at = scores; at < scores + count * kRows; at += kRows) {
      Vector weights[kVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) weights[v] = (Real::load(at + v * kLanes) - largest[v]) * kLog2OfE;
      raise_two<V>(weights);
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        Real::store(at + v * kLanes, weights[v]);
        totals[v] += weights[v];
      }
    }
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      factors[v] = (largest_[v] - largest[v]) * kLog2OfE;
      largest_[v] = largest[v];
    }
    raise_two<V>(factors);
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) totals_[v] = Real::multiply_add(totals[v], totals_[v], factors[v]);
  }

  void attend() {
    // Some row sees each key of the outer range, and all see those of the inner one.
    std::int32_t outer_first = INT32_MAX, outer_end = 0, inner_first = 0, inner_end = INT32_MAX;
    bool has_one_mask = true;
    for (size_t r = 0; r < kRows; ++r) {
      const AttentionRow own = row(r);
      outer_first = lesser(outer_first, own.first_key);
      inner_first = greater(inner_first, own.first_key);
      outer_end = greater(outer_end, own.end_key);
      inner_end = lesser(inner_end, own.end_key);
      has_one_mask = has_one_mask && own.mask == task_.rows[0].mask;
    }
    const size_t own_masks = task_.rows[0].mask != nullptr && !has_one_mask ? task_.row_count : 0;
    gather_queries(task_, kRows, queries_);
    std::memset(outputs_, 0, task_.value_depth * kRows * sizeof(float));
    // Finite, so that a hidden score less this is not NaN.
    for (Vector& largest : largest_) largest = Real::splat(-FLT_MAX);

    for (auto first = static_cast<size_t>(outer_first); first < static_cast<size_t>(outer_end); first += kKeyBlock) {
      const size_t count = lesser(kKeyBlock, outer_end - first);
      const float* keys = static_cast<const float*>(task_.keys) + first * task_.key_stride;
      const float* values = static_cast<const float*>(task_.values) + first * task_.value_stride;
      multiply({keys, task_.key_stride, 1, queries_, task_.depth, scores_, nullptr, values, task_.value_stride,
                task_.value_depth, count, task_.rows, own_masks, first},
               count);
      cap_and_mask(first, count, has_one_mask);
      if (first < static_cast<size_t>(inner_first) || first + count > static_cast<size_t>(inner_end)) {
        hide_keys_out_of_range(first, count);
      }
      Vector factors[kVectors];
      weigh(count, factors);
      const size_t coming = lesser(kKeyBlock, outer_end - first - count);
      multiply({values, 1, task_.value_stride, scores_, count, outputs_, factors,
                keys + (coming > 0 ? count * task_.key_stride : 0), task_.key_stride, task_.depth, coming},
               task_.value_depth);
    }
    float totals[kRows];
    std::memcpy(totals, totals_, sizeof totals);
    scatter_outputs(task_, kRows, outputs_, totals);
  }

  const AttentionTask task_;
  float* queries_;  ///< [depth][row]
  float* outputs_;  ///< [value depth][row]
  float* scores_;   ///< [key][row]
  Vector largest_[kVectors];
  Vector totals_[kVectors] = {};
};

/// For the few queries of a decoding step, which would leave most lanes empty. Here the depth lies along the lanes, and
/// must fill whole vectors. V also has `sum_each(vectors[4], to)`, which writes four horizontal sums.
/// `Stored` loads the keys and the values as floats.
template <class V, class Stored = typename V::Floats>
class DepthInLanes {
 public:
  static constexpr size_t kMostRows = 4;

  static bool suits(const AttentionTask& task) {
    return task.row_count <= kMostRows && task.depth % kLanes == 0 && task.value_depth % kLanes == 0;
  }

  // All the rows take each block in turn, so that it comes from memory once.
  static void run(const AttentionTask& task) {
    State states[kMostRows];
    std::int32_t first = INT32_MAX, end = 0;
    for (size_t r = 0; r < task.row_count; ++r) {
      std::memset(task.rows[r].output, 0, task.value_depth * sizeof(float));
      first = lesser(first, task.rows[r].first_key);
      end = greater(end, task.rows[r].end_key);
    }
    for (std::int32_t stop = 0; first < end; first = stop) {
      stop = first + lesser<std::int32_t>(kKeyBlock, end - first);
      for (size_t r = 0; r < task.row_count; ++r) {
        const AttentionRow& row = task.rows[r];
        const std::int32_t own_first = greater(first, row.first_key), own_end = lesser(stop, row.end_key);
        // The rows share out the next block, so that its loads are spread over all their work.
        const size_t coming = lesser<size_t>(kKeyBlock, end - stop);
        const Ahead ahead{stop + coming * r / task.row_count, stop + coming * (r + 1) / task.row_count};
        if (own_first < own_end) add_block(task, row, own_first, own_end - own_first, ahead, states[r]);
      }
    }
    for (size_t r = 0; r < task.row_count; ++r) {
      const float factor = normalizer(task, states[r].total);
      for (float* at = task.rows[r].output; at < task.rows[r].output + task.value_depth; at += kLanes) {
        Real::store(at, factor == 0 ? Vector{} : Real::load(at) * factor);
      }
    }
  }

 private:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Element = typename Stored::Element;
  static constexpr size_t kLanes = Real::kLanes;

  static const Element* stored(const void* tensor) { return static_cast<const Element*>(tensor); }

  struct State {
    float largest = -FLT_MAX;
    float total = 0;
  };

  struct Ahead {
    size_t first;
    size_t end;
  };

  // Writes up to three scores too many.
  TREFOIL_INLINE static void score(const AttentionTask& task, const float* query, size_t first, size_t count,
                                   Ahead ahead, float* scores) {
    const size_t share = (ahead.end - ahead.first + kKeyBlock / 4 - 1) / (kKeyBlock / 4);
    for (size_t key = 0; key < count; key += 4) {
      const size_t coming = lesser(share, ahead.end - ahead.first);
      prefetch_positions(stored(task.keys), task.key_stride, task.depth, ahead.first, coming);
      prefetch_positions(stored(task.values), task.value_stride, task.value_depth, ahead.first, coming);
      ahead.first += coming;
      const Element* keys[4];
      Vector sums[4] = {};
      TREFOIL_UNROLL
      for (size_t k = 0; k < 4; ++k)
        keys[k] = stored(task.keys) + (first + lesser(key + k, count - 1)) * task.key_stride;
      for (size_t i = 0; i < task.depth; i += kLanes) {
        const Vector part = Real::load(query + i);
        TREFOIL_UNROLL
        for (size_t k = 0; k < 4; ++k) sums[k] = Real::multiply_add(sums[k], part, Stored::load(keys[k] + i));
      }
      V::sum_each(sums, scores + key);
    }
  }

  template <size_t kCount>
  TREFOIL_INLINE static void add_values(const Element* values, size_t stride, const float* weights, size_t count,
                                        float factor, float* output) {
    Vector sums[kCount];
    TREFOIL_UNROLL
    for (size_t v = 0; v < kCount; ++v) sums[v] = Real::load(output + v * kLanes) * factor;
    for (size_t key = 0; key < count; ++key, values += stride) {
      const Vector weight = Real::splat(weights[key]);
      TREFOIL_UNROLL
      for (size_t v = 0; v < kCount; ++v)
        sums[v] = Real::multiply_add(sums[v], weight, Stored::load(values + v * kLanes));
    }
    TREFOIL_UNROLL
    for (size_t v = 0; v < kCount; ++v) Real::store(output + v * kLanes, sums[v]);
  }

  static void add_block(const AttentionTask& task, const AttentionRow& row, size_t first, size_t count, Ahead ahead,
                        State& state) {
    alignas(64) float scores[kKeyBlock] = {};
    score(task, row.query, first, count, ahead, scores);
    for (size_t i = 0; i < count; i += kLanes) {
      Vector x = Real::load(scores + i) * task.scale;
      if (task.soft_cap > 0) x = soft_capped<V>(x, task.soft_cap);
      const bool is_whole = i + kLanes <= count;
      Real::store(scores + i, row.mask != nullptr && is_whole ? masked(x, Real::load(row.mask + first + i)) : x);
      for (size_t key = i; key < i + kLanes && !is_whole; ++key) {
        scores[key] =
            key >= count ? kHiddenScore : masked(scores[key], row.mask != nullptr ? row.mask[first + key] : 0);
      }
    }
    Vector tops = Real::splat(state.largest);
    for (size_t i = 0; i < count; i += kLanes) tops = Real::max(tops, Real::load(scores + i));
    float largest = state.largest;
    for (size_t lane = 0; lane < kLanes; ++lane) largest = greater<float>(largest, tops[lane]);

    Vector totals{};
    for (size_t i = 0; i < count; i += kLanes) {
      const Vector weights = Exponential<V>(Real::load(scores + i) - largest).value();
      Real::store(scores + i, weights);
      totals += weights;
    }
    const float factor = Exponential<V>(Real::splat(state.largest - largest)).value()[0];
    state = {largest, state.total * factor};
    for (size_t lane = 0; lane < kLanes; ++lane) state.total += totals[lane];

    const Element* values = stored(task.values) + first * task.value_stride;
    size_t i = 0;
    for (; i + 8 * kLanes <= task.value_depth; i += 8 * kLanes) {
      add_values<8>(values + i, task.value_stride, scores, count, factor, row.output + i);
    }
    for (; i < task.value_depth; i += kLanes) {
      add_values<1>(values + i, task.value_stride, scores, count, factor, row.output + i);
    }
  }
};

template <class V, class Narrow>
void attend_to_keys(const AttentionTask& task) {
  if (DepthInLanes<Narrow>::suits(task)) return DepthInLanes<Narrow>::run(task);
  if (task.row_count <= V::Floats::kLanes) return QueriesInLanes<V, 1>::run(task);
  if (task.row_count <= 2 * V::Floats::kLanes) return QueriesInLanes<V, 2>::run(task);
  QueriesInLanes<V, 3>::run(task);
}

/// `Narrow` is for few queries, where memory sets the pace.
template <class V, class Narrow = V>
constexpr AttentionKernel attention_kernel(const char* name) {
  static_assert(3 * V::Floats::kLanes <= kMostAttentionRows);
  return {name, 3 * V::Floats::kLanes, attend_to_keys<V, Narrow>};
}

/// For a decoding step with a cache of F16.
template <class V>
constexpr AttentionKernel half_attention_kernel(const char* name) {
  using Step = DepthInLanes<V, typename V::StoredHalves>;
  return {name, Step::kMostRows, Step::run, DataType::F16, V::Floats::kLanes};
}

}  // namespace
}  // namespace trefoil::simd
