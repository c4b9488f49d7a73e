#include "opencl/crash_marker.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>

#include "core/error.h"
#include "opencl/binary_store.h"

namespace trefoil::opencl {

// The file has a line for each process that began the step. The system drops a lock when its process ends, so a file
// that is locked belongs to one that is still at work.
CrashMarker::CrashMarker(const std::string& folder, const std::string& key) {
  constexpr std::string_view kLine = "trefoil began\n";
  constexpr double kSecondsPerDay = 24 * 60 * 60;
  if (folder.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  path_ = join({folder, "/", digest(key), ".unfinished"});
  file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
  struct stat found = {};
  if (file_ < 0 || flock(file_, LOCK_EX | LOCK_NB) != 0 || fstat(file_, &found) != 0) return;
  // Its owner may have finished, and deleted it, since it was opened here.
  if (!S_ISREG(found.st_mode) || found.st_nlink == 0) return;

  const std::size_t crashes = static_cast<std::size_t>(found.st_size) / kLine.size();
  has_crashed_ = crashes > 1 || (crashes == 1 && std::difftime(std::time(nullptr), found.st_mtime) < kSecondsPerDay);
  if (has_crashed_) return;
  is_ours_ = true;
  // On a full disk the step goes unmarked.
  [[maybe_unused]] const ssize_t written = write(file_, kLine.data(), kLine.size());
}

CrashMarker::~CrashMarker() {
  if (is_ours_) unlink(path_.c_str());
  if (file_ >= 0) close(file_);
}

}  // namespace trefoil::opencl
