// The samples for one input of a model, read one at a time.
#pragma once

#include <trefoil/quantize.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/preprocessing.h"
#include "formats/npy/reader.h"

namespace trefoil::cli {

class Dataset {
 public:
  /// `path` is an image, a .npy file with one sample or a batch, or a folder of single samples at any depth.
  /// Without a `shape`, the first sample sizes the input's open axes. Says on stderr what it leaves out or assumes.
  static Result<Dataset> open(const std::string& path, const Model& model, std::size_t input,
                              const std::optional<Shape>& shape, const Preprocessing& preprocessing);

  const std::string& path() const { return path_; }
  std::size_t size() const { return batch_ ? batch_size_ : files_.size(); }
  /// In order. Empty for a batch.
  const std::vector<std::string>& files() const { return files_; }
  /// The input's shape for these samples.
  const Shape& shape() const { return shape_; }

  Status read(std::size_t index, const TensorInfo& input, Span<std::byte> elements);

 private:
  Status find_samples();
  Result<Shape> shape_of_first_sample(const DeclaredShape& declared) const;
  bool starts_with_pixels() const;

  std::string path_;
  std::vector<std::string> files_;
  std::optional<npy::Reader> batch_;
  std::size_t batch_size_ = 0;
  Shape shape_;
  Preprocessing preprocessing_;
};

/// What the options of a command say about its samples.
struct Data {
  std::vector<std::string> paths;  ///< one for each input
  Preprocessing preprocessing;
  std::size_t limit = SIZE_MAX;
};

/// A dataset for each of the model's inputs, all of one size. `flag` is the option that named them.
Result<std::vector<Dataset>> open_datasets(const char* flag, const Data& data, const Model& model,
                                           const std::vector<ShapeOption>& shapes);

std::vector<Shape> shapes_of(const std::vector<Dataset>& datasets);

/// The `index`-th of `count` places, spread evenly over `size`.
inline std::size_t spread(std::size_t index, std::size_t count, std::size_t size) {
  return static_cast<std::size_t>(std::uint64_t{index} * size / count);
}

/// At most `limit` of them, spread evenly. The result refers to `datasets`.
Samples as_samples(std::vector<Dataset>& datasets, std::size_t limit);

}  // namespace trefoil::cli
