// A model's files are read into memory. A mapping would show later changes to a file, and raise SIGBUS once it is cut
// short, as it is while an updater copies over it.
#pragma once

#include <cstdio>
#include <map>
#include <string>

#include "backend/device.h"

namespace trefoil {

struct FileCloser {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

Result<OpenFile> open_file(const std::string& path);
Result<std::uint64_t> file_size(int descriptor);
/// Leaves the descriptor's position as it is.
Result<Memory> read_range(int descriptor, std::uint64_t offset, std::uint64_t bytes);

/// The files that an ONNX model names. They are limited, as a small model could name the largest in its folder.
class ExternalData {
 public:
  ExternalData(std::string model_path, std::uint64_t most_bytes)
      : model_path_(std::move(model_path)), most_bytes_(most_bytes) {}

  Result<Memory> read(const std::string& location);

 private:
  std::string model_path_;
  std::uint64_t most_bytes_;
  std::uint64_t bytes_ = 0;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Memory> files_;  ///< by device and inode, as a file has many names
};

}  // namespace trefoil
