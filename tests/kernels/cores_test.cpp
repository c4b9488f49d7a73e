// Which extensions and how many threads the CPU backend chooses, on machines described by made-up /sys and /proc.
#include "cpu/cores.h"

#include <gtest/gtest.h>

#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace trefoil::cpu {
namespace {

class Cores : public ::testing::Test {
 protected:
  static constexpr const char* kA53 = "0x00000000410fd034";
  static constexpr const char* kA55r0 = "0x00000000410fd051";
  static constexpr const char* kA55r1 = "0x00000000411fd050";
  static constexpr const char* kA76 = "0x00000000413fd0b1";
  static constexpr const char* kMongoose3 = "0x00000000531f0020";
  static constexpr const char* kOffline = nullptr;

  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = root_ + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  }
  void write_core(int number, const std::string& name, const std::string& text) const {
    write("/sys/devices/system/cpu/cpu" + std::to_string(number) + "/" + name, text);
  }
  void add_cores(int count, const char* midr, int capacity = 0, int megahertz = 0) {
    for (const int end = next_ + count; next_ < end; ++next_) {
      write_core(next_, "online", midr != kOffline ? "1" : "0");
      if (midr != kOffline) write_core(next_, "regs/identification/midr_el1", midr);
      if (capacity > 0) write_core(next_, "cpu_capacity", std::to_string(capacity));
      if (megahertz > 0) write_core(next_, "cpufreq/cpuinfo_max_freq", std::to_string(1000 * megahertz));
    }
  }

  /// Half arithmetic and the dot product, where the kernel reports both or neither.
  std::pair<bool, bool> extensions(bool are_reported) const {
    const ArmExtensions found = common_extensions(read_cores(root_), {are_reported, are_reported});
    return {found.halves, found.dot_product};
  }
  int helpful() const { return count_helpful_cores(read_cores(root_)); }

  std::string root_ = ::testing::TempDir() + "trefoil-cores-XXXXXX";
  int next_ = 0;
};

TEST_F(Cores, AnOfflineCoreDoesNotHideTheBigCoresOfExynos9810) {
  add_cores(2, kA55r0);
  add_cores(3, kOffline);
  add_cores(3, kMongoose3);
  EXPECT_EQ(extensions(true), std::pair(false, false));
}

TEST_F(Cores, Exynos9810WithEveryBigCoreOfflineGetsNoHalves) {
  add_cores(4, kA55r0);
  add_cores(4, kOffline);
  EXPECT_FALSE(extensions(true).first);
}

TEST_F(Cores, KnownCoresHaveWhatTheKernelHides) {
  add_cores(4, kA55r1);
  add_cores(4, kA76);
  EXPECT_EQ(extensions(false), std::pair(true, true));
  add_cores(1, kA55r0);
  EXPECT_EQ(extensions(false), std::pair(true, false));
  add_cores(1, kA53);
  EXPECT_EQ(extensions(false), std::pair(false, false));
}

TEST_F(Cores, AnOfflineCoreIsKnownOnlyByItsCluster) {
  add_cores(2, kA55r1);
  add_cores(1, kA76);
  add_cores(1, kOffline);
  EXPECT_EQ(extensions(false), std::pair(false, false));
  EXPECT_EQ(extensions(true), std::pair(true, true));
  write_core(2, "cpufreq/related_cpus", "2 3 ");
  EXPECT_EQ(extensions(false), std::pair(true, true));
}

TEST_F(Cores, CpuinfoServesWhereSysfsHasNoRegisters) {
  add_cores(3, kOffline);
  const std::string a55 = "\nCPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: 0xd05\nCPU revision\t: 1\n\n";
  const std::string m3 = "\nCPU implementer\t: 0x53\nCPU variant\t: 0x1\nCPU part\t: 0x002\nCPU revision\t: 0\n";
  write("/proc/cpuinfo", "processor\t: 0" + a55 + "processor\t: 2" + m3);
  const std::vector<Core> cores = read_cores(root_);
  ASSERT_EQ(cores.size(), 3U);
  for (const Core& core : cores) EXPECT_EQ(core.model(), (std::vector<unsigned>{0x41D05, 0, 0x53002}[core.number]));
}

TEST_F(Cores, WithoutSysfsTheKernelIsBelieved) {
  EXPECT_EQ(extensions(true), std::pair(true, true));
  EXPECT_EQ(extensions(false), std::pair(false, false));
  EXPECT_EQ(read_core_quota(root_), INT_MAX);
}

TEST_F(Cores, LittleCoresAreLeftOutAndMiddleOnesKept) {
  add_cores(4, kA55r1, 160);
  EXPECT_EQ(helpful(), 4);
  add_cores(2, kA76, 498);
  add_cores(1, kA76, 1024);
  EXPECT_EQ(helpful(), 3);
}

TEST_F(Cores, WithoutCapacitiesClocksAndModelsDecide) {
  add_cores(4, kA53, 0, 1400);
  add_cores(4, kA53, 0, 2000);
  EXPECT_EQ(helpful(), 8);
  add_cores(2, kA76, 0, 2200);
  EXPECT_EQ(helpful(), 2);
}

TEST_F(Cores, TheTightestQuotaOfTheGroupsAboveHolds) {
  write("/proc/self/cgroup", "0::/pods/app");
  write("/sys/fs/cgroup/pods/app/cpu.max", "max 100000");
  EXPECT_EQ(read_core_quota(root_), INT_MAX);
  write("/sys/fs/cgroup/pods/cpu.max", "350000 100000");
  EXPECT_EQ(read_core_quota(root_), 3);
  write("/sys/fs/cgroup/cpu.max", "20000 100000");
  EXPECT_EQ(read_core_quota(root_), 1);
}

TEST_F(Cores, QuotasOfVersion1Hold) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(read_core_quota(root_), INT_MAX);
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000");
  EXPECT_EQ(read_core_quota(root_), 2);
}

}  // namespace
}  // namespace trefoil::cpu
