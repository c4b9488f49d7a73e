#pragma once

#include <sys/stat.h>
#include <trefoil/span.h>
#include <trefoil/status.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace trefoil {

/// A regular file as it was when it was opened. The descriptor follows the file and not its name, so renaming another
/// over it or unlinking it changes nothing. Any number of threads may read.
class OpenFile {
 public:
  static Result<std::shared_ptr<const OpenFile>> open(const std::string& path);
  /// Leaves `descriptor` open, and never moves its position.
  static Result<std::shared_ptr<const OpenFile>> duplicate(int descriptor);

  OpenFile() = default;
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  std::uint64_t size() const { return static_cast<std::uint64_t>(opened_.st_size); }
  /// Device and inode, which all the names of a file share.
  std::pair<std::uint64_t, std::uint64_t> identity() const { return {opened_.st_dev, opened_.st_ino}; }
  /// Whether the process has so many descriptors to spare that this one may be kept.
  bool may_stay_open() const;

  /// Fails with `file_changed` if the file has been written to since it was opened.
  Status read(std::uint64_t offset, Span<std::byte> to) const;

 private:
  Status adopt(int descriptor);

  int descriptor_ = -1;
  struct stat opened_ {};
};

Status file_changed();

}  // namespace trefoil
