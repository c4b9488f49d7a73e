#pragma once

#include <vector>

#include "backend/kernel.h"
#include "reference/camera.h"

namespace trefoil {

/// Owns what a CameraTableView points to.
struct CameraTables {
  explicit CameraTables(const CameraPlan& plan)
      : filters(reference::camera_filters(plan)), taps(filters.entries), levels(reference::kCameraLevels) {
    reference::fill_camera_taps(plan, filters, taps.data());
    reference::fill_camera_levels(plan, levels.data());
  }

  CameraTableView view() const { return {filters, taps.data(), levels.data()}; }

  CameraFilters filters;
  std::vector<std::int32_t> taps;
  std::vector<std::uint32_t> levels;
};

/// Where the first sample of one of the frame's channels is.
inline Address channel_address(const CameraPlan& plan, const Arguments& arguments, int channel) {
  return arguments.input(plan.channels[channel].input) + plan.channels[channel].offset;
}

}  // namespace trefoil
