// Attention, in F32. src/ops/transformer_plans.h describes its tensors.
//
// A work-item has one query, and VALUES elements of its result. It keeps the online softmax that
// src/cpu/kernels/attention.h explains, KEYS keys at a time, which share the loads of the query and one rescaling of
// the sums. With more than one key, both depths are multiples of four, so that every load is a whole vector.
#include "common/lanes.cl"
#include "common/plans.cl"
#include "common/strides.cl"

#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < VALUES / 4; ++v)
#define EACH_KEY(k) UNROLLED for (int k = 0; k < KEYS; ++k)

// Four elements of a row from `at` on. Those beyond its end are never stored.
static float4 load_values(global const float* row, int at, int length) {
#if KEYS > 1
  return load_adjacent(PLUS(float, row, min(at, length - 4)));
#else
  at = min(at, length - 1);
  return load_lanes(row + at, 1, length - at);
#endif
}

kernel void attention(uint2 items, int heads, int group, int queries, int keys, int depth, int value_depth,
                      Strides query_strides, Strides key_strides, Strides value_strides, Strides mask_strides,
                      Strides output_strides, float scale, float soft_cap, int window, int is_causal, int has_mask,
                      int zeroes_hidden_rows, TENSOR(query), TENSOR(key), TENSOR(value), TENSOR(mask), TENSOR(output)) {
  if ((uint)get_global_id(0) >= items.x || (uint)get_global_id(1) >= items.y) return;
  const int start = get_global_id(0) * VALUES;
  const uint item = get_global_id(1);
  const int token = item % queries;
  const int head = item / queries % heads;
  const int batch = item / queries / heads;
  const uint query = place_of(query_strides, batch, head, token);
  const uint key = place_of(key_strides, batch, head / group, 0);
  const uint value = place_of(value_strides, batch, head / group, 0);
  const uint mask = place_of(mask_strides, batch, head, token);
  const uint output = place_of(output_strides, batch, head, token);
  const int end = is_causal ? max(keys - (queries - 1 - token), 0) : keys;

  float largest = -FLT_MAX;
  float total = 0;
  // An initialiser would become a constant buffer, which Mesa uploads and waits for.
  float4 sums[VALUES / 4];
  EACH_VECTOR(v) sums[v] = 0;
  for (int first = window > 0 ? max(end - window, 0) : 0; first < end; first += KEYS) {
    // Past the end, the last key is read again, and then left out.
    uint rows[KEYS];
    float scores[KEYS];
    EACH_KEY(k) {
      rows[k] = key + min(first + k, end - 1) * key_strides.token;
      scores[k] = 0;
    }
    int i = 0;
    for (; i + 4 <= depth; i += 4) {
      const float4 q = load_adjacent(PLUS(float, ELEMENTS(float, query), query + i));
      EACH_KEY(k) scores[k] += dot(q, load_adjacent(PLUS(float, ELEMENTS(float, key), rows[k] + i)));
    }
    for (; KEYS == 1 && i < depth; ++i) {
      scores[0] += ELEMENTS(float, query)[query + i] * ELEMENTS(float, key)[rows[0] + i];
    }

    const float before = largest;
    EACH_KEY(k) {
      scores[k] *= scale;
      if (soft_cap > 0) scores[k] = soft_cap * tanh(scores[k] / soft_cap);
      if (has_mask) {
        // The limit is AttentionPlan::kHidingMask.
        const float added = *PLUS(float, ELEMENTS(float, mask), mask + min(first + k, end - 1));
        scores[k] = added <= -1e30f ? added : scores[k] + added;
      }
      largest = fmax(largest, scores[k]);
    }
    const float factor = largest > before ? exp(before - largest) : 1;
    total *= factor;
    EACH_VECTOR(v) sums[v] *= factor;
    EACH_KEY(k) {
      if (first + k >= end) continue;
      const float weight = exp(scores[k] - largest);
      total += weight;
      global const float* row = PLUS(float, ELEMENTS(float, value), value + (first + k) * value_strides.token);
      EACH_VECTOR(v) sums[v] += weight * load_values(row, start + 4 * v, value_depth);
    }
  }
  const bool is_zero = zeroes_hidden_rows && !(total > 0);
  EACH_VECTOR(v) {
    const int at = start + 4 * v;
    if (at >= value_depth) continue;
    store_lanes(is_zero ? (float4)0 : sums[v] / total, ELEMENTS(float, output) + output + at, 1, value_depth - at);
  }
}
