#include "cpu/cores.h"

#include <dirent.h>
#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "core/error.h"

namespace trefoil::cpu {
namespace {

constexpr unsigned kCortexA55 = 0x41D05;
constexpr unsigned kExynosM3 = 0x53002;

/// A core with half arithmetic, which kernels older than Linux 4.15 may not report.
struct KnownCore {
  unsigned model;
  unsigned first_variant_with_dot_product;
};
constexpr unsigned kNoVariant = 16;
constexpr KnownCore kKnownCores[] = {
    {kCortexA55, 1},       {0x41D06, 0},  // Cortex-A65
    {0x41D0A, 2},                         // Cortex-A75
    {0x41D0B, 0},                         // Cortex-A76
    {0x41D0C, 0},                         // Neoverse N1
    {0x41D0D, 0},                         // Cortex-A77
    {0x41D0E, 0},                         // Cortex-A76AE
    {0x41D41, 0},                         // Cortex-A78
    {0x41D44, 0},                         // Cortex-X1
    {0x48D40, 0},                         // HiSilicon's Cortex-A76
    {0x51802, kNoVariant},                // Kryo 385 Gold
    {0x51803, kNoVariant},                // Kryo 385 Silver
    {0x51804, 0},                         // Kryo 485 Gold
    {0x51805, 0},                         // Kryo 485 Silver
    {0x53003, 0},                         // Exynos M4
    {0x53004, 0},                         // Exynos M5
};

/// Empty if the file cannot be read. Streams would add their locales to every program that links the library.
std::string text_of(const std::string& path) {
  std::string text;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  for (int c = 0; file != nullptr && (c = std::fgetc(file.get())) != EOF;) text += static_cast<char>(c);
  return text;
}

/// The number at the start of a file, in decimal or after 0x, or else 0.
std::int64_t number_in(const std::string& path) { return std::strtoll(text_of(path).c_str(), nullptr, 0); }

/// Builds a MIDR from a core's paragraph in /proc/cpuinfo, for kernels that have none in sysfs or hide it from apps.
std::uint32_t midr_in(const std::string& cpuinfo, int number) {
  const std::size_t start = cpuinfo.find(join({"processor\t: ", number, "\n"}));
  const auto field = [&](const char* name) {
    const std::size_t at = cpuinfo.find(name, start);
    const bool is_in_paragraph = at < cpuinfo.find("\n\n", start);
    return is_in_paragraph ? std::strtoul(&cpuinfo[at + std::strlen(name)], nullptr, 16) : 0;
  };
  return field("CPU implementer\t:") << 24 | field("CPU variant\t:") << 20 | field("CPU part\t:") << 4;
}

/// Linux hides the MIDR of a core that is offline, but the cores that share its clock are of the same kind.
void identify_cluster(const std::string& members, std::uint32_t midr, std::vector<Core>& cores) {
  char* end = nullptr;
  for (const char* next = members.c_str();; next = end) {
    const long number = std::strtol(next, &end, 10);
    if (end == next) return;
    for (Core& core : cores) {
      if (core.number == number && core.midr == 0) core.midr = midr;
    }
  }
}

/// The tightest quota of a control group and those above it. A container sees its own group as the topmost.
std::int64_t quota_of_group(const std::string& hierarchy, std::string group) {
  std::int64_t least = INT_MAX;
  for (;; group.erase(group.rfind('/'))) {
    const std::string folder = join({hierarchy, group, "/"});
    // Version 2 has both numbers in one file, and version 1 a file for each. No quota is "max" or -1.
    const std::string both = join(
        {text_of(folder + "cpu.max"), text_of(folder + "cpu.cfs_quota_us"), text_of(folder + "cpu.cfs_period_us")});
    char* rest = nullptr;
    const std::int64_t quota = std::strtoll(both.c_str(), &rest, 10);
    const std::int64_t period = std::strtoll(rest, nullptr, 10);
    // Rounding up would get every thread suspended for a part of each period.
    if (quota > 0 && period > 0) least = std::min(least, std::max<std::int64_t>(quota / period, 1));
    if (group.find('/') == std::string::npos) return least;
  }
}

}  // namespace

bool Core::is_in_order() const {
  // Cortex-A53, A35 and A55, and Qualcomm's Kryo Silver versions of them.
  constexpr unsigned kModels[] = {0x41D03, 0x41D04, kCortexA55, 0x51801, 0x51803, 0x51805};
  return std::find(std::begin(kModels), std::end(kModels), model()) != std::end(kModels);
}

std::vector<Core> read_cores(const std::string& root) {
  const std::string folder = root + "/sys/devices/system/cpu/";
  const auto path = [&](int number, const char* file) { return join({folder, "cpu", number, file}); };
  std::vector<Core> cores;
  std::string cpuinfo;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  for (const dirent* entry = nullptr; entries != nullptr && (entry = readdir(entries.get())) != nullptr;) {
    const char* name = entry->d_name;
    if (std::strncmp(name, "cpu", 3) != 0 || name[3] < '0' || name[3] > '9') continue;
    Core core;
    core.number = static_cast<int>(std::strtol(name + 3, nullptr, 10));
    core.capacity = number_in(path(core.number, "/cpu_capacity"));
    core.kilohertz = number_in(path(core.number, "/cpufreq/cpuinfo_max_freq"));
    core.midr = static_cast<std::uint32_t>(number_in(path(core.number, "/regs/identification/midr_el1")));
    if (core.midr == 0 && cpuinfo.empty()) cpuinfo = text_of(root + "/proc/cpuinfo");
    if (core.midr == 0) core.midr = midr_in(cpuinfo, core.number);
    cores.push_back(core);
  }
  for (const Core& core : cores) {
    if (core.midr != 0) identify_cluster(text_of(path(core.number, "/cpufreq/related_cpus")), core.midr, cores);
  }
  return cores;
}

int read_core_quota(const std::string& root) {
  // A line is "number:controllers:group". Version 2 names no controllers.
  const std::string lines = text_of(root + "/proc/self/cgroup");
  const std::string mounts = root + "/sys/fs/cgroup";
  std::int64_t least = INT_MAX;
  for (std::size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::size_t first = lines.find(':', start) + 1;
    const std::size_t second = lines.find(':', first);
    if (second >= end) continue;
    const std::string controllers = join({",", lines.substr(first, second - first), ","});
    const bool is_version_1 = controllers.find(",cpu,") != std::string::npos;
    if (first != second && !is_version_1) continue;
    const std::string group = lines.substr(second + 1, end - second - 1);
    least = std::min(least, quota_of_group(is_version_1 ? mounts + "/cpu" : mounts, group));
  }
  return static_cast<int>(least);
}

int count_helpful_cores(const std::vector<Core>& cores) {
  // A layer ends when its slowest core does. This share keeps the middle cores of a phone, which Linux rates at about
  // half of the fastest or more, and leaves out the little ones, rated at 0.15 to 0.42.
  constexpr std::int64_t kLeastPercent = 45;
  constexpr std::int64_t kInOrderPercentPerClock = 40;
  bool has_capacities = true;
  bool has_clocks = true;
  for (const Core& core : cores) {
    has_capacities = has_capacities && core.capacity > 0;
    has_clocks = has_clocks && core.kilohertz > 0;
  }
  const auto speed = [&](const Core& core) {
    if (has_capacities) return core.capacity;
    return (has_clocks ? core.kilohertz : 1) * (core.is_in_order() ? kInOrderPercentPerClock : 100);
  };
  std::int64_t fastest = 0;
  for (const Core& core : cores) fastest = std::max(fastest, speed(core));
  int count = 0;
  for (const Core& core : cores) count += 100 * speed(core) >= kLeastPercent * fastest ? 1 : 0;
  return count;
}

int usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  std::vector<Core> cores;
  for (const Core& core : read_cores()) {
    if (CPU_ISSET(core.number, &allowed)) cores.push_back(core);
  }
  const int too_slow = static_cast<int>(cores.size()) - count_helpful_cores(cores);
  return std::min(CPU_COUNT(&allowed) - too_slow, read_core_quota());
}

ArmExtensions common_extensions(const std::vector<Core>& cores, ArmExtensions reported) {
  bool all_have_halves = !cores.empty();
  bool all_have_dot_product = !cores.empty();
  std::size_t unknown = 0;
  std::size_t a55 = 0;
  for (const Core& core : cores) {
    // Exynos 9810 reports the extensions of its Cortex-A55 cores, which its big ones lack.
    if (core.model() == kExynosM3) return {};
    unknown += core.midr == 0 ? 1 : 0;
    a55 += core.model() == kCortexA55 ? 1 : 0;
    const KnownCore* known = std::find_if(std::begin(kKnownCores), std::end(kKnownCores),
                                          [&](const KnownCore& each) { return each.model == core.model(); });
    const bool is_known = known != std::end(kKnownCores);
    all_have_halves = all_have_halves && is_known;
    all_have_dot_product = all_have_dot_product && is_known && core.variant() >= known->first_variant_with_dot_product;
  }
  // While all its big cores are offline, that chip cannot be told from any other with Cortex-A55 cores.
  const bool may_be_exynos_9810 = a55 > 0 && unknown > 0 && a55 + unknown == cores.size();
  return {(reported.halves || all_have_halves) && !may_be_exynos_9810, reported.dot_product || all_have_dot_product,
          reported.matrix_product};
}

}  // namespace trefoil::cpu
