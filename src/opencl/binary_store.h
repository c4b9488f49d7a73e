// Compiled programs on disk. Any number of threads and processes may share a folder.
#pragma once

#include <string>

namespace trefoil::opencl {

/// A cache only saves time, so nothing here fails: what is missing or damaged is not found, and what cannot be
/// written is not kept.
class BinaryStore {
 public:
  /// An empty path keeps nothing.
  explicit BinaryStore(std::string folder) : folder_(std::move(folder)) {}

  bool is_enabled() const { return !folder_.empty(); }
  /// Empty if there is none.
  std::string load(const std::string& key) const;
  void save(const std::string& key, const std::string& binary) const;

 private:
  std::string path_of(const std::string& key) const;

  std::string folder_;
};

}  // namespace trefoil::opencl
