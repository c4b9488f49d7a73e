// Compiled programs, and the results of their checks, on disk. Any number of threads and processes may share a folder.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace trefoil::opencl {

/// FNV-1a. Unlike std::hash, it is the same in every build.
std::uint64_t digest(std::string_view bytes);

/// A cache only saves time, so nothing here fails: what is missing or damaged is not found, and what cannot be
/// written is not kept.
class BinaryStore {
 public:
  enum class Kind { Program, Check };

  static constexpr std::uintmax_t kUsualLimit = 64 << 20;

  /// An empty path keeps nothing.
  explicit BinaryStore(std::string folder, std::uintmax_t most_bytes = kUsualLimit)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  bool is_enabled() const { return !folder_.empty(); }
  const std::string& folder() const { return folder_; }
  /// Empty if there is none.
  std::string load(Kind kind, const std::string& key) const;
  /// If the store then exceeds its limit, the files that were used least recently are deleted.
  void save(Kind kind, const std::string& key, const std::string& binary) const;

 private:
  std::string path_of(Kind kind, const std::string& key) const;
  void trim() const;

  std::string folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace trefoil::opencl
