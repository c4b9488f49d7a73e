#include "formats/open_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <limits>
#include <system_error>

#include "core/error.h"

namespace trefoil {
namespace {

Status system_failure() {
  const StatusCode code = errno == ENOMEM ? StatusCode::OutOfMemory : StatusCode::BadFile;
  return failure(code, "cannot read the model", std::generic_category().message(errno));
}

// The time of the last change of status would say more, but renaming and unlinking set that too.
bool has_same_contents(const struct stat& a, const struct stat& b) {
  return a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec && a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

}  // namespace

Status file_changed() {
  return failure(StatusCode::BadFile, "the model's file has changed since it was opened", "load it again");
}

Result<std::shared_ptr<const OpenFile>> OpenFile::open(const std::string& path) {
  const auto file = std::make_shared<OpenFile>();
  // Without blocking, as opening a pipe would wait for its writer.
  TREFOIL_TRY(file->adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  return std::shared_ptr<const OpenFile>(file);
}

Result<std::shared_ptr<const OpenFile>> OpenFile::duplicate(int descriptor) {
  const auto file = std::make_shared<OpenFile>();
  TREFOIL_TRY(file->adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
  return std::shared_ptr<const OpenFile>(file);
}

Status OpenFile::adopt(int descriptor) {
  descriptor_ = descriptor;
  if (descriptor < 0 || fstat(descriptor, &opened_) != 0) return system_failure();
  if (!S_ISREG(opened_.st_mode)) return failure(StatusCode::BadFile, "cannot read the model: it is not a regular file");
  return {};
}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

// A new descriptor gets the lowest free number, so its number tells how many were in use.
bool OpenFile::may_stay_open() const {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(descriptor_) < limit.rlim_cur / 2;
}

Status OpenFile::read(std::uint64_t offset, Span<std::byte> to) const {
  // 32-bit Android reports sizes that its off_t cannot hold.
  if (offset + to.size() > static_cast<std::uint64_t>(std::numeric_limits<off_t>::max())) {
    return failure(StatusCode::BadFile, "cannot read the model: it ends beyond what this process can address");
  }
  for (std::size_t done = 0; done < to.size();) {
    const ssize_t count = pread(descriptor_, to.data() + done, to.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) return file_changed();
    if (count < 0 && errno != EINTR) return system_failure();
    if (count > 0) done += count;
  }
  // A write sets the time before it changes any byte, so asking afterwards also catches one that overlapped the read.
  struct stat now {};
  if (fstat(descriptor_, &now) != 0) return system_failure();
  return has_same_contents(now, opened_) ? Status{} : file_changed();
}

}  // namespace trefoil
