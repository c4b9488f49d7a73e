// A driver's compiler, or one of its kernels, can take the whole process down. A file that exists only during such a
// step lets the next start find that out, and leave the step alone.
#pragma once

#include <string>

namespace trefoil::opencl {

/// Marks a step for as long as it lives. Where the folder is not named or cannot be written, it marks nothing.
///
/// A process also ends when its user closes it, which says nothing about the driver. So a step that was cut short once
/// gets one more try after a day.
class CrashMarker {
 public:
  CrashMarker(const std::string& folder, const std::string& key);
  CrashMarker(const CrashMarker&) = delete;
  CrashMarker& operator=(const CrashMarker&) = delete;
  ~CrashMarker();

  /// Whether an earlier process ended during this step, which must then be left out.
  bool has_crashed() const { return has_crashed_; }

 private:
  std::string path_;
  int file_ = -1;
  bool is_ours_ = false;
  bool has_crashed_ = false;
};

}  // namespace trefoil::opencl
