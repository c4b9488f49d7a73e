// The folder of compiled programs. The stub driver aborts on any binary that it did not write.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "backend/device.h"
#include "driver/fixture.h"
#include "opencl/binary_store.h"
#include "opencl/crash_marker.h"
#include "runtime/access.h"

namespace trefoil::test {
namespace {

namespace fs = std::filesystem;

class Cache : public Driver {
 protected:
  void TearDown() override {
    fs::remove_all(folder);
    Driver::TearDown();
  }

  /// How many programs a fresh context compiles from source.
  int compiled(const Model& model = demo_model()) const {
    ContextOptions options;
    options.cache_directory = folder / "not/there/yet";
    stub().calls.clear();
    EXPECT_OK(configured(options, model).status());
    return stub().calls["clCreateProgramWithSource"];
  }

  const fs::path folder = fs::temp_directory_path() / join({"trefoil-cache-test-", getpid()});
};

TEST_F(Cache, IsKeyedByDeviceAndDriver) {
  const int cold = compiled();
  EXPECT_GT(cold, 0);
  EXPECT_EQ(compiled(), 0);
  stub().driver_version = "2";
  EXPECT_EQ(compiled(), cold);
  stub().name = "Mali-G710";
  EXPECT_EQ(compiled(), cold);
  stub().accepts_binaries = false;
  EXPECT_EQ(compiled(), cold);
}

TEST_F(Cache, DamagedFilesNeverReachTheDriver) {
  const int cold = compiled();
  int files = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(folder / "not/there/yet")) {
    if (++files % 2 == 0) {
      fs::resize_file(file, files % 4 == 0 ? 0 : file.file_size() - 1);
    } else {
      std::fstream(file.path(), std::ios::in | std::ios::out).seekp(-1, std::ios::end).put('!');
    }
  }
  EXPECT_EQ(files, cold);
  EXPECT_EQ(compiled(), cold);
  EXPECT_EQ(compiled(), 0);
}

TEST_F(Cache, AFolderThatCannotBeMadeOnlyCostsTime) {
  std::ofstream(folder) << "a file";
  const int cold = compiled();
  EXPECT_EQ(compiled(), cold);
}

TEST_F(Cache, AFullDiskOnlyCostsTimeAndLeavesNoDrafts) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit full{10, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &full), 0);
  const int cold = compiled();
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  EXPECT_TRUE(fs::is_empty(folder / "not/there/yet"));
  EXPECT_EQ(compiled(), cold);
  EXPECT_EQ(compiled(), 0);
}

TEST_F(Cache, WhatAKilledWriterLeavesIsReplaced) {
  const pid_t child = fork();
  if (child == 0) {
    // The signal comes with the first write, as the file may have no bytes.
    const rlimit none{0, 0};
    setrlimit(RLIMIT_CORE, &none);
    setrlimit(RLIMIT_FSIZE, &none);
    std::signal(SIGXFSZ, SIG_DFL);
    _exit(compiled());
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFSIGNALED(status));
  const int cold = compiled();
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "not/there/yet"), {}), cold);
  EXPECT_EQ(compiled(), 0);
}

TEST_F(Cache, AReadOnlyFolderIsStillRead) {
  const int cold = compiled();
  const fs::path programs = folder / "not/there/yet";
  fs::remove(*fs::directory_iterator(programs));
  ASSERT_EQ(chmod(programs.c_str(), 0555), 0);
  const Model model = demo_model();
  // Root may write anywhere.
  const uid_t user = geteuid();
  ASSERT_EQ(seteuid(user == 0 ? 65534 : user), 0);
  const int counts[] = {compiled(model), compiled(model)};
  ASSERT_EQ(seteuid(user), 0);
  ASSERT_EQ(chmod(programs.c_str(), 0755), 0);
  EXPECT_GT(cold, 1);
  EXPECT_EQ(counts[0], 1);
  EXPECT_EQ(counts[1], 1);
}

TEST_F(Cache, WhatIsNotAFileIsNeverOpened) {
  const int cold = compiled();
  const fs::path program = *fs::directory_iterator(folder / "not/there/yet");
  fs::remove(program);
  ASSERT_EQ(mkfifo(program.c_str(), 0644), 0);
  EXPECT_GT(cold, 0);
  EXPECT_EQ(compiled(), 1);
}

TEST_F(Cache, ProcessesShareAFolderThatIsEmptiedMeanwhile) {
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  for (int round = 0; round < 40; ++round) {
    std::error_code ignored;
    if (round % 2 == 1) fs::remove_all(folder / "not/there/yet", ignored);
    compiled();
  }
  if (child == 0) _exit(HasFailure() ? 1 : 0);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  compiled();
  EXPECT_EQ(compiled(), 0);
}

void make_older(const fs::path& folder, std::chrono::hours age) {
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    fs::last_write_time(file, file.last_write_time() - age);
  }
}

TEST_F(Cache, TheLeastRecentlyUsedFilesGoAndOnlyOurOwn) {
  constexpr auto kProgram = opencl::BinaryStore::Kind::Program;
  const std::string binary(8000, 'x');
  const opencl::BinaryStore store(folder, 3 * 8192);
  fs::create_directories(folder / "7.program");
  for (const char* name : {"tuning.txt", "5.program", "6.check"}) std::ofstream(folder / name) << binary << binary;
  for (const char* key : {"a", "b", "c"}) {
    store.save(kProgram, key, binary);
    make_older(folder, std::chrono::hours(1));
  }
  const fs::path ours = folder / join({opencl::digest("a"), ".program"});
  fs::copy_file(ours, folder / "8.program");
  fs::create_symlink(folder / "tuning.txt", folder / "9.program");
  make_older(folder, std::chrono::hours(1));

  EXPECT_EQ(store.load(kProgram, "a"), binary);
  store.save(kProgram, "d", binary);
  store.save(kProgram, "too large", binary + binary + binary + binary);
  for (const char* key : {"a", "c", "d"}) EXPECT_EQ(store.load(kProgram, key), binary) << key;
  for (const char* key : {"b", "too large"}) EXPECT_EQ(store.load(kProgram, key), "") << key;
  for (const char* name : {"tuning.txt", "5.program", "6.check", "7.program", "8.program", "9.program"}) {
    EXPECT_TRUE(fs::exists(folder / name)) << name;
  }
}

/// On a device whose usual kernels read images. The stub runs none, so each fails its check.
class CheckedCache : public Cache {
 protected:
  void SetUp() override {
    Cache::SetUp();
    stub().image_texels = 65536;
  }

  /// The kernels and the reasons of a fresh context's nodes.
  std::string start(bool only_compiles = false) const {
    ContextOptions options;
    options.cache_directory = folder;
    stub().calls.clear();
    stub().all_options.clear();
    const Context context = *Context::create_opencl(options);
    if (only_compiles) detail::Access::device(context)->rehearse_only();
    const Result<Network> network = configured_on(context, demo_model());
    if (!network.ok()) return network.status().message();
    std::string text;
    for (const Network::Node& node : network->nodes()) text += node.kernel + ": " + node.reason + "\n";
    return text;
  }

  bool start_is_killed() const {
    const pid_t child = fork();
    if (child == 0) {
      start();
      _exit(0);
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status);
  }

  /// Starts until one survives, and counts those that did not.
  int killed_starts() const {
    int count = 0;
    while (count < 100 && start_is_killed()) ++count;
    return count;
  }

  int markers() const {
    const auto is_marker = [](const fs::directory_entry& file) { return file.path().extension() == ".unfinished"; };
    return static_cast<int>(std::count_if(fs::directory_iterator(folder), {}, is_marker));
  }
};

TEST_F(CheckedCache, AResultLastsUntilTheDriverChanges) {
  const std::string first = start();
  const int contexts = stub().calls["clCreateContext"];
  EXPECT_GT(contexts, 1);
  EXPECT_THAT(first, testing::HasSubstr("_image was passed over, as it failed its check on this driver"));
  EXPECT_THAT(first, testing::Not(testing::HasSubstr("_image: ")));
  EXPECT_EQ(markers(), 0);

  EXPECT_EQ(start(), first);
  EXPECT_EQ(stub().calls["clCreateContext"], 1);
  EXPECT_EQ(start(/*only_compiles=*/true), first);
  stub().driver_version = "2";
  EXPECT_EQ(start(), first);
  EXPECT_EQ(stub().calls["clCreateContext"], contexts);
}

TEST_F(CheckedCache, OnlyCompilingRunsNoCheckAndLeavesNoResult) {
  EXPECT_THAT(start(/*only_compiles=*/true), testing::HasSubstr("_image: "));
  for (const char* call : {"clEnqueueNDRangeKernel", "clEnqueueReadBuffer", "clEnqueueWriteBuffer", "clFinish"}) {
    EXPECT_EQ(stub().calls[call], 0) << call;
  }
  EXPECT_THAT(start(), testing::Not(testing::HasSubstr("_image: ")));
}

TEST_F(CheckedCache, AStepThatKillsTheProcessIsLeftOutOfTheNextStart) {
  stub().fatal_option = "-DIMAGE";
  // Only a check reads anything back while a network is configured.
  for (const char* call : {"clBuildProgram", "clEnqueueReadBuffer"}) {
    fs::remove_all(folder);
    stub().fatal_call = call;
    const int programs = killed_starts();
    ASSERT_GT(programs, 0) << call;
    ASSERT_EQ(markers(), programs) << call;
    const std::string nodes = start();
    EXPECT_THAT(nodes, testing::HasSubstr("an earlier process ended while"));
    EXPECT_THAT(nodes, testing::Not(testing::HasSubstr("_image: ")));

    // The user may have closed the app, so there is one more try.
    make_older(folder, std::chrono::hours(25));
    EXPECT_EQ(killed_starts(), programs);
    make_older(folder, std::chrono::hours(25));
    EXPECT_EQ(killed_starts(), 0);
  }
}

TEST_F(Cache, AStepThatIsStillRunningElsewhereHasNotCrashed) {
  const opencl::CrashMarker running(folder, "step");
  EXPECT_FALSE(opencl::CrashMarker(folder, "step").has_crashed());
  EXPECT_FALSE(fs::is_empty(folder));
}

TEST_F(CheckedCache, AnyCallOfACheckMayFailAndNothingLeaks) {
  const Model model = demo_model();
  int contexts = 0;
  for (int call = 2; stub().calls_until_failure < 0; call += 1 + call / 40) {
    stub().calls.clear();
    stub().calls_until_failure = call;
    stub().failure = call % 2 == 0 ? CL_OUT_OF_RESOURCES : CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (const Result<Network> network = configured({/*threads=*/1}, model); network.ok()) {
      for (const Network::Node& node : network->nodes()) ASSERT_EQ(node.kernel.find("_image"), std::string::npos);
    }
    ASSERT_EQ(stub().live_objects, 0) << call;
    contexts = stub().calls["clCreateContext"];
  }
  EXPECT_GT(contexts, 1);
}

}  // namespace
}  // namespace trefoil::test
