// From a camera's frame to a tensor, in integers throughout.
#pragma once

#include "ops/camera.h"

namespace trefoil {

/// A filter along one axis, as a part of CameraTableView::taps. Each pixel of the resized image has 1 + `count` entries
/// there: the first sample that it reads, and the weights of `count` samples from that one on. All lie within the crop.
struct CameraFilter {
  std::int32_t start = 0;
  std::int32_t count = 0;
};

/// The filters for the samples of each channel.
struct CameraFilters {
  CameraFilter y[3];
  CameraFilter x[3];
  std::int32_t entries = 0;  ///< of them all
};

struct CameraTableView {
  CameraFilters filters;
  const std::int32_t* taps;
  /// The bits of the element that each level of red becomes, then those of green and of blue. As the host works them
  /// out, no kernel computes in floating point.
  const std::uint32_t* levels;

  const std::int32_t* taps_of(CameraFilter filter, std::int32_t pixel) const {
    return taps + filter.start + pixel * (1 + filter.count);
  }
};

namespace reference {

inline constexpr std::size_t kCameraLevels = 3 * 256;

CameraFilters camera_filters(const CameraPlan& plan);
void fill_camera_taps(const CameraPlan& plan, const CameraFilters& filters, std::int32_t* taps);
void fill_camera_levels(const CameraPlan& plan, std::uint32_t* levels);

/// `channels` point at the first sample of each.
void camera(const CameraPlan& plan, const CameraTableView& tables, const std::uint8_t* const (&channels)[3],
            void* output);

}  // namespace reference
}  // namespace trefoil
