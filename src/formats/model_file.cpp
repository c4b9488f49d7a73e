#include "formats/model_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <limits>
#include <system_error>

#include "backend/host_device.h"
#include "core/error.h"

namespace trefoil {
namespace {

Status system_failure() {
  const StatusCode code = errno == ENOMEM ? StatusCode::OutOfMemory : StatusCode::BadFile;
  return failure(code, "cannot read the model", std::generic_category().message(errno));
}

Result<struct stat> facts_of(int descriptor) {
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0) return system_failure();
  if (!S_ISREG(facts.st_mode)) return failure(StatusCode::BadFile, "cannot read the model: it is not a regular file");
  return facts;
}

// Only within the model's folder, or it could pass off any other file that the app can read as its weights.
Result<OpenFile> open_beside(const std::string& model_path, const std::string& location) {
  namespace fs = std::filesystem;
  const Status outside = failure(StatusCode::BadFile, "it must lie in the model's folder");
  const fs::path relative(location);
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0) return outside;
  // A model that is a link has two folders. Hugging Face's cache names a model and its data in one, and stores both in
  // the other.
  std::error_code error;
  const fs::path named = fs::canonical((fs::path(".") / model_path).parent_path(), error);
  const fs::path resolved = error ? fs::path() : fs::canonical(model_path, error).parent_path();
  const fs::path file =
      error ? fs::path() : fs::canonical((fs::exists(named / relative, error) ? named : resolved) / relative, error);
  if (error) return failure(StatusCode::BadFile, "cannot read it", error.message());
  const auto holds_file = [&](const fs::path& folder) {
    return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
  };
  if (!holds_file(named) && !holds_file(resolved)) return outside;
  return open_file(file);
}

}  // namespace

Result<std::uint64_t> file_size(int descriptor) {
  TREFOIL_LET(facts, facts_of(descriptor));
  return static_cast<std::uint64_t>(facts.st_size);
}

Result<OpenFile> open_file(const std::string& path) {
  // Without blocking, as opening a pipe would wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_failure();
  OpenFile file(fdopen(descriptor, "rb"));
  if (file != nullptr) return file;
  close(descriptor);
  return Status(detail::OutOfMemory{});
}

Result<Memory> read_range(int descriptor, std::uint64_t offset, std::uint64_t bytes) {
  // 32-bit Android reports sizes that its off_t and size_t cannot hold.
  if (offset + bytes > static_cast<std::uint64_t>(std::numeric_limits<off_t>::max()) || bytes > SIZE_MAX / 2) {
    return failure(StatusCode::BadFile, "cannot read the model: it ends beyond what this process can address");
  }
  TREFOIL_LET(memory, HostDevice::allocate_host(static_cast<std::size_t>(bytes)));
  for (std::size_t done = 0; done < memory.bytes;) {
    const ssize_t count =
        pread(descriptor, memory.address().as() + done, memory.bytes - done, static_cast<off_t>(offset + done));
    if (count == 0) return failure(StatusCode::BadFile, "cannot read the model: it was cut short while it was read");
    if (count < 0 && errno != EINTR) return system_failure();
    if (count > 0) done += count;
  }
  return memory;
}

Result<Memory> ExternalData::read(const std::string& location) {
  TREFOIL_LET(file, open_beside(model_path_, location));
  TREFOIL_LET(facts, facts_of(fileno(file.get())));
  Memory& known = files_[{facts.st_dev, facts.st_ino}];
  if (known.base != nullptr) return known;
  bytes_ += facts.st_size;
  if (bytes_ > most_bytes_) {
    return failure(StatusCode::OutOfMemory, "the files are too large", "they have at least ", bytes_,
                   " bytes; the limit on total bytes is ", most_bytes_);
  }
  TREFOIL_LET(whole, read_range(fileno(file.get()), 0, facts.st_size));
  return known = whole;
}

}  // namespace trefoil
