#pragma once

#include <map>
#include <string>

#include "formats/model_file.h"

namespace trefoil {

/// The files that an ONNX model names. They are limited, as a small model could name the largest in its folder.
class ExternalData {
 public:
  ExternalData(std::string model_path, std::uint64_t most_bytes)
      : model_path_(std::move(model_path)), most_bytes_(most_bytes) {}

  /// The result lasts as long as this.
  Result<ModelFile*> open(const std::string& location);

 private:
  std::string model_path_;
  std::uint64_t most_bytes_;
  std::uint64_t bytes_ = 0;
  std::map<std::pair<std::uint64_t, std::uint64_t>, ModelFile> files_;  ///< by identity, as a file has many names
};

}  // namespace trefoil
