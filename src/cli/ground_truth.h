// The true class of each sample of a dataset.
#pragma once

#include "cli/dataset.h"
#include "cli/labels.h"
#include "formats/npy/reader.h"

namespace trefoil::cli {

class GroundTruth {
 public:
  /// From a .npy file of class numbers, or of one-hot rows.
  static Result<GroundTruth> from_array(const std::string& path, std::size_t samples, std::size_t classes);
  /// From the folders in `root`. Without `names`, it gives them the folders'.
  static Result<GroundTruth> from_folders(const std::string& root, const Dataset& dataset, std::size_t classes,
                                          Labels& names);

  /// Empty for a file that lies in no class's folder.
  Result<std::optional<std::size_t>> of(std::size_t sample);

 private:
  std::size_t classes_ = 0;
  std::string path_;
  std::optional<npy::Reader> array_;
  std::size_t row_length_ = 1;
  std::vector<std::optional<std::size_t>> by_file_;
};

}  // namespace trefoil::cli
