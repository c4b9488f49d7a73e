// Convolution with pixels along the lanes: a tile is a few vectors of pixels in a few output planes, and each weight is
// broadcast. cpu/planar_convolution.cpp lays the input out so that every tap is a plain load.
#pragma once

#include "cpu/kernels/planar_pool.h"
#include "cpu/kernels/planar_signatures.h"
#include "cpu/kernels/squares.h"

namespace trefoil::simd {
namespace {

template <class Real, size_t kChannels, size_t kVectors>
void planar_product(const PlanarTask& shared_task) {
  using Vector = typename Real::Vector;
  static_assert(kVectors <= kPlanarSlack + 1);
  const PlanarTask task = shared_task;
  const bool has_bounds = task.lower != -__builtin_inff() || task.upper != __builtin_inff();
  const auto splat_each = [](const float* from, Vector(&to)[kChannels]) {
    TREFOIL_UNROLL
    for (size_t c = 0; c < kChannels; ++c) {
      // NEON multiplies by a lane, so one load serves all the channels.
      to[c] = Real::splat(Real::kLanes == kPlanarChannels ? Real::load(from)[c] : from[c]);
    }
  };
  for (const PlanarPlace* places = task.places; places < task.places + task.vectors; places += kVectors) {
    const float* inputs[kVectors];
    Vector sums[kVectors][kChannels];
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) inputs[v] = optimization_barrier(task.input + places[v].input);
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) splat_each(task.weights, sums[v]);
    const float* next_weights = task.weights;
    for (size_t i = 0; i < task.depth; ++i) {
      const std::ptrdiff_t offset = task.offsets[i];
      next_weights += kPlanarChannels;
      // The shorter side of the tile is held in registers, and the other passes through one.
      if constexpr (kChannels > kVectors) {
        Vector pixels[kVectors];
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) pixels[v] = Real::load(inputs[v] + offset);
        TREFOIL_UNROLL
        for (size_t c = 0; c < kChannels; ++c) {
          const Vector weight = Real::splat(next_weights[c]);
          TREFOIL_UNROLL
          for (size_t v = 0; v < kVectors; ++v) sums[v][c] = Real::multiply_add(sums[v][c], pixels[v], weight);
        }
      } else {
        Vector weights[kChannels];
        splat_each(next_weights, weights);
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          const Vector pixels = Real::load(inputs[v] + offset);
          TREFOIL_UNROLL
          for (size_t c = 0; c < kChannels; ++c) sums[v][c] = Real::multiply_add(sums[v][c], pixels, weights[c]);
        }
      }
    }
    if (has_bounds) {
      TREFOIL_UNROLL
      for (size_t i = 0; i < kVectors * kChannels; ++i) {
        Vector& sum = sums[i / kChannels][i % kChannels];
        sum = Real::clamp(sum, Real::splat(task.lower), Real::splat(task.upper));
      }
    }
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      float* output = task.output + places[v].output;
      TREFOIL_UNROLL
      for (size_t c = 0; c < kChannels; ++c) Real::store(output + c * task.plane_stride, sums[v][c]);
    }
  }
}

template <class Real>
void copy_planar_rows(const PlanarRows& shared_rows) {
  constexpr size_t kLanes = Real::kLanes;
  const PlanarRows rows = shared_rows;
  const auto clear = [](float* to, size_t count) {
    // The barrier keeps this short loop from becoming a call of memset.
    for (size_t i = 0; i < count; i += kLanes) Real::store(optimization_barrier(to + i), Real::splat(0));
  };
  for (size_t row = 0; row < rows.rows; ++row) {
    const float* from = rows.from + row * rows.from_stride;
    float* to = rows.to + row * rows.to_stride;
    clear(to, rows.before);
    to += rows.before;
    const auto by_vectors = [&](auto load) {
      const size_t last = rows.count - kLanes;
      for (size_t i = 0; i < last; i += kLanes) Real::store(optimization_barrier(to) + i, load(i));
      Real::store(to + last, load(last));
    };
    if (rows.count < kLanes || rows.step > 2) {
      for (size_t i = 0; i < rows.count; ++i) optimization_barrier(to)[i] = from[i * rows.step];
    } else if (rows.step == 1) {
      by_vectors([&](size_t i) { return Real::load(from + i); });
    } else {
      by_vectors([&](size_t i) { return load_alternate<Real>(from + 2 * i); });
    }
    clear(to + rows.count, rows.after);
  }
}

template <class Real>
void zip_planar_rows(const float* first, const float* second, float* to, size_t count) {
  constexpr size_t kLanes = Real::kLanes;
  const size_t pairs = count / 2 < kLanes ? 0 : count / 2;
  for (size_t next = 0; next < pairs; next += kLanes) {
    const size_t i = block_start(next, kLanes, pairs);
    typename Real::Vector both[] = {Real::load(first + i), Real::load(second + i)};
    interleave(both);
    Real::store(to + 2 * i, both[0]);
    Real::store(to + 2 * i + kLanes, both[1]);
  }
  for (size_t i = 2 * pairs; i < count; ++i) optimization_barrier(to)[i] = (i % 2 == 0 ? first : second)[i / 2];
}

template <class Real, size_t kRegisters>
constexpr PlanarKernel planar_kernel(const char* name, float macs_per_cycle) {
  constexpr bool kHasMany = kRegisters > 16;
  return {name,
          DataType::F32,
          Real::kLanes,
          macs_per_cycle,
          {planar_product<Real, 1, 8>, planar_product<Real, 2, 6>, planar_product<Real, 3, 4>,
           planar_product<Real, 4, (kHasMany ? 5 : 3)>},
          copy_planar_rows<Real>,
          zip_planar_rows<Real>,
          pool_planar_rows<Real, Maximum<Real>>,
          pool_planar_rows<Real, Addition>};
}

}  // namespace
}  // namespace trefoil::simd
