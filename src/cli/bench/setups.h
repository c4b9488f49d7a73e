// The backends and thread counts that are worth timing on this device.
#pragma once

#include "cli/backends.h"
#include "cli/bench/report.h"

namespace trefoil::cli {

struct Setup {
  Context context;
  Target target;  ///< opens another context like it
  bool has_fewer_threads = false;

  /// `backend`, and `threads` on the CPU.
  Record describe() const;
  /// The same for people.
  std::string label() const;
};

/// The CPU on all its threads, then on fewer, then the reference and OpenCL; or what `target` leaves of those.
Result<std::vector<Setup>> open_setups(const Target& target);

/// The `processor`, its `cores`, the most `threads` used, and what `cpu` and `opencl` are, as far as the setups tell.
Record describe_device(const std::vector<Setup>& setups);

}  // namespace trefoil::cli
