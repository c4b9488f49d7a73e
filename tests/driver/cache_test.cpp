// The folder of compiled programs. The stub driver aborts on any binary that it did not write.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "driver/fixture.h"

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

}  // namespace
}  // namespace trefoil::test
