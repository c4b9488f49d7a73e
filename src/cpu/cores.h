// What Linux says about the cores, and about this process's share of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace trefoil::cpu {

struct Core {
  int number = 0;
  std::uint32_t midr = 0;      ///< Arm's main identification register, or 0 where it is unknown
  std::int64_t capacity = 0;   ///< the scheduler's rating of its speed, or 0
  std::int64_t kilohertz = 0;  ///< its highest clock, or 0

  /// The implementer and part number, as in 0x41D05 for Arm's Cortex-A55.
  unsigned model() const { return (midr >> 24) << 12 | (midr >> 4 & 0xFFF); }
  /// The major revision: N of rNpM.
  unsigned variant() const { return midr >> 20 & 0xF; }
  /// Whether it issues instructions in order, as Cortex-A53 and A55 do.
  bool is_in_order() const;
};

// These read /sys and /proc below `root`, which is empty but in tests.

/// Every core of the machine, online or not, in no particular order.
std::vector<Core> read_cores(const std::string& root = "");

/// How many whole cores' time the process's control groups grant it: at least 1, and INT_MAX without a quota.
int read_core_quota(const std::string& root = "");

/// How many of `cores` are fast enough to help the fastest of them.
int count_helpful_cores(const std::vector<Core>& cores);

/// The default number of threads: the helpful cores among those that the process may run on, within its quota.
int usable_cores();

struct ArmExtensions {
  bool halves = false;
  bool dot_product = false;
  bool matrix_product = false;
};

/// The extensions that all of `cores` have. The kernel's report may lack some of them, or claim too many.
ArmExtensions common_extensions(const std::vector<Core>& cores, ArmExtensions reported);

}  // namespace trefoil::cpu
