#pragma once

#include <algorithm>

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// The pixels of a pooling window that lie inside the image, along one axis.
struct ClippedWindow {
  ClippedWindow(const WindowAxis& axis, std::int32_t position)
      : first(std::max(axis.source(position, 0), 0)),
        count(std::min(axis.source(position, axis.size), axis.input) - first) {}

  std::int32_t first;
  std::int32_t count;
};

/// Each tap costs the planar kernel a load, so it leaves larger windows to the others.
inline constexpr std::int32_t kLargestPlanarWindow = 16;

/// Their costs are in cycles.
Candidate<PoolPlan> planar_pool_candidate(const CpuDevice& device, const simd::PlanarKernel& kernel);
Candidate<PoolPlan> separable_pool_candidate(const CpuDevice& device, const simd::TypeKernels& kernels);

}  // namespace trefoil::cpu
