#include "formats/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <limits>
#include <system_error>

#include "core/error.h"
#include "core/guarded.h"

namespace trefoil {
namespace {

Status system_failure() {
  const StatusCode code = errno == ENOMEM ? StatusCode::OutOfMemory : StatusCode::BadFile;
  return failure(code, "cannot read the model", std::generic_category().message(errno));
}

}  // namespace

Result<std::uint64_t> file_size(int descriptor) {
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0) return system_failure();
  if (!S_ISREG(facts.st_mode)) return failure(StatusCode::BadFile, "cannot read the model: it is not a regular file");
  return static_cast<std::uint64_t>(facts.st_size);
}

Result<Memory> map_range(int descriptor, std::uint64_t offset, std::uint64_t bytes) {
  if (bytes == 0) return Memory{};
  // 32-bit Android reports sizes that its off_t and size_t cannot hold.
  if (offset + bytes > static_cast<std::uint64_t>(std::numeric_limits<off_t>::max())) {
    return failure(StatusCode::BadFile, "cannot read the model: it ends beyond what this process can map");
  }
  const std::size_t lead = offset % static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const std::size_t length = lead + bytes;
  void* pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED) return system_failure();
  return Memory{{static_cast<char*>(pages) + lead, [pages, length](void*) { munmap(pages, length); }}, length - lead};
}

Result<Memory> map_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_failure();
  Result<Memory> memory = guarded([&]() -> Result<Memory> {
    TREFOIL_LET(bytes, file_size(descriptor));
    return map_range(descriptor, 0, bytes);
  });
  close(descriptor);
  return memory;
}

Result<Memory> map_beside(const std::string& model_path, const std::string& location) {
  namespace fs = std::filesystem;
  const Status outside = failure(StatusCode::BadFile, "it must lie in the model's folder");
  const fs::path relative(location);
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0) return outside;
  std::error_code error;
  const fs::path folder = fs::canonical((fs::path(".") / model_path).parent_path(), error);
  const fs::path file = error ? fs::path() : fs::canonical(folder / relative, error);
  if (error) return failure(StatusCode::BadFile, "cannot read it", error.message());
  if (std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first != folder.end()) return outside;
  return map_file(file);
}

}  // namespace trefoil
