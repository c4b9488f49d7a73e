#include "cli/dataset.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "cli/elements.h"
#include "cli/files.h"
#include "cli/image.h"
#include "cli/input_names.h"
#include "cli/terminal.h"
#include "core/types.h"

namespace trefoil::cli {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

bool is_image(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg" || extension == ".bmp";
}

Result<std::vector<std::string>> list_samples(const std::string& folder) {
  std::vector<std::string> files;
  std::size_t strays = 0;
  std::string a_stray;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error), end;
       !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code no_matter;
    if (const std::string name = path.filename().string(); name[0] == '.' || name == "__MACOSX") {
      entry.disable_recursion_pending();
    } else if (entry->is_directory(no_matter)) {
      if (fs::is_empty(path, no_matter)) diagnose({"the folder '", path.string(), "' is empty"});
    } else if (is_image(path) || extension_of(path) == ".npy") {
      files.push_back(path.string());
    } else if (strays++ == 0) {
      a_stray = path.string();
    }
  }
  if (error) return Status(StatusCode::BadFile, join({"cannot read the folder '", folder, "': ", error.message()}));
  if (strays > 0) {
    diagnose({"left out ", strays, " files that are not PNG, JPEG, BMP or .npy, such as '", a_stray, "'"});
  }
  if (files.empty()) return invalid("no samples", "the folder '", folder, "' has no PNG, JPEG, BMP or .npy files");
  std::sort(files.begin(), files.end());
  return files;
}

/// Extents of 1 do not change the order of elements, and users leave them out.
std::vector<std::int32_t> long_extents(const Shape& shape, int first) {
  std::vector<std::int32_t> extents;
  std::remove_copy(shape.begin() + first, shape.end(), std::back_inserter(extents), 1);
  return extents;
}

Result<std::size_t> count_samples(const Shape& file, const Shape& input) {
  if (long_extents(file, 0) == long_extents(input, 0)) return 1;
  if (file.rank() == 0 || long_extents(file, 1) != long_extents(input, 0)) {
    return invalid("wrong shape", "the file holds ", file, ", and each sample must be ", input);
  }
  if (file[0] == 0) return invalid("no samples", "the file holds ", file);
  return file[0];
}

Status read_array(npy::Reader& reader, std::size_t index, const Preprocessing& preprocessing, const TensorInfo& input,
                  Span<std::byte> elements) {
  TREFOIL_LET(values, reader.row(index, input.element_count()));
  const DataType type = input.data_type();
  const bool are_pixels = reader.holds(DataType::U8);
  const bool are_stored =
      is_plain(type) ? !reader.holds_floats() : is_quantized(type) && reader.holds(type) && !preprocessing.normalizes();
  if (are_stored && !(are_pixels && is_quantized(type))) {
    for (std::size_t i = 0; i < values.size(); ++i) set_stored_value(elements, type, i, values[i]);
    return {};
  }
  if (is_plain(type)) return invalid("wrong element type", "the file holds floats, and the input is ", type);
  if (!reader.holds_floats() && !are_pixels && !preprocessing.normalizes()) {
    return invalid("the integers have no scale", "the file holds ", reader.type_name(), " and the input is ", type,
                   "; give --scale");
  }
  return store_values(values, are_pixels, preprocessing, input, elements);
}

Status read_sample(const std::string& path, const Preprocessing& preprocessing, const TensorInfo& input,
                   Span<std::byte> elements) {
  TREFOIL_LET(file, read_file(path));
  if (has_image_signature(file)) return decode_image(file, preprocessing, input, elements);
  if (!npy::has_signature(file)) return failure(StatusCode::BadFile, "not a .npy, PNG, JPEG or BMP file");
  TREFOIL_LET(reader, npy::Reader::open(path));
  TREFOIL_LET(count, count_samples(reader.shape(), input.shape()));
  if (count > 1) {
    return invalid("a file in a folder is one sample", "this holds ", count, "; name it instead of the folder");
  }
  return read_array(reader, 0, preprocessing, input, elements);
}

/// An array may be one sample, with or without the batch axis, or have many along its first axis.
Result<Shape> shape_for_array(const Shape& file, const DeclaredShape& declared) {
  const int rank = declared.extents().rank();
  Shape shape;
  if (file.rank() == rank - 1) shape.push_back(1);
  for (int axis = file.rank() == rank + 1 ? 1 : 0; axis < file.rank(); ++axis) shape.push_back(file[axis]);
  if (file.rank() == rank && declared.starts_with_batch()) shape[0] = 1;
  if (declared.admits(shape) && (file.rank() >= rank || declared.starts_with_batch())) return shape;
  return declared.lacks_size() ? Result<Shape>(declared.ask_for_shape()) : declared.extents();
}

}  // namespace

Status Dataset::find_samples() {
  if (std::error_code no_matter; fs::is_directory(path_, no_matter)) {
    TREFOIL_LET(files, list_samples(path_));
    files_ = std::move(files);
  } else if (is_image(path_)) {
    files_ = {path_};
  } else {
    Result<npy::Reader> reader = npy::Reader::open(path_);
    TREFOIL_TRY(within(path_, reader.status()));
    batch_ = std::move(*reader);
  }
  return {};
}

Result<Shape> Dataset::shape_of_first_sample(const DeclaredShape& declared) const {
  if (batch_) return shape_for_array(batch_->shape(), declared);
  TREFOIL_LET(file, read_file(files_[0]));
  if (has_image_signature(file)) return shape_for_image(file, declared, preprocessing_.resize);
  TREFOIL_LET(reader, npy::Reader::open(files_[0]));
  return shape_for_array(reader.shape(), declared);
}

bool Dataset::starts_with_pixels() const {
  if (batch_) return batch_->holds(DataType::U8);
  const Result<npy::Reader> reader = npy::Reader::open(files_[0]);
  return reader.ok() ? reader->holds(DataType::U8) : is_image(files_[0]);
}

Result<Dataset> Dataset::open(const std::string& path, const Model& model, std::size_t input,
                              const std::optional<Shape>& shape, const Preprocessing& preprocessing) {
  const Model::Port& port = model.inputs()[input];
  const DeclaredShape declared(model, input);
  Dataset dataset;
  dataset.path_ = path;
  dataset.shape_ = shape.value_or(declared.extents());
  dataset.preprocessing_ = preprocessing.for_input(model, input);
  TREFOIL_TRY(dataset.find_samples());
  if (!shape && declared.has_open_size()) {
    const std::string& first = dataset.batch_ ? path : dataset.files_[0];
    const Result<Shape> found = dataset.shape_of_first_sample(declared);
    TREFOIL_TRY(within(first, found.status()));
    dataset.shape_ = *found;
    diagnose({"input '", printable(port.name), "' is ", *found, " for all samples, to fit '", first,
              "'; --shape gives another size"});
  }
  if (dataset.batch_) {
    const Result<std::size_t> count = count_samples(dataset.batch_->shape(), dataset.shape_);
    TREFOIL_TRY(within(path, count.status()));
    dataset.batch_size_ = *count;
  }
  if (dataset.starts_with_pixels()) dataset.preprocessing_.announce_assumption(port);
  return dataset;
}

Status Dataset::read(std::size_t index, const TensorInfo& input, Span<std::byte> elements) {
  if (!batch_) return within(files_[index], read_sample(files_[index], preprocessing_, input, elements));
  return within(join({path_, ", sample ", index}), read_array(*batch_, index, preprocessing_, input, elements));
}

Result<std::vector<Dataset>> open_datasets(const char* flag, const Data& data, const Model& model,
                                           const std::vector<ShapeOption>& shapes) {
  if (model.inputs().empty()) return invalid(flag, "the model has no inputs");
  TREFOIL_LET(paths, paths_by_input(flag, model, data.paths));
  TREFOIL_LET(asked, match_shapes(model, shapes));
  std::vector<Dataset> datasets;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    TREFOIL_LET(dataset, Dataset::open(paths[i], model, i, asked[i], data.preprocessing));
    if (i > 0 && dataset.size() != datasets[0].size()) {
      return invalid("the inputs differ in their number of samples", paths[0], " has ", datasets[0].size(), " and ",
                     paths[i], " has ", dataset.size());
    }
    datasets.push_back(std::move(dataset));
  }
  return datasets;
}

std::vector<Shape> shapes_of(const std::vector<Dataset>& datasets) {
  std::vector<Shape> shapes;
  shapes.reserve(datasets.size());
  for (const Dataset& dataset : datasets) shapes.push_back(dataset.shape());
  return shapes;
}

Samples as_samples(std::vector<Dataset>& datasets, std::size_t limit) {
  const std::size_t count = std::min(datasets[0].size(), limit);
  return {count, [&datasets, count](std::size_t index, LambdaOutputs inputs) -> Status {
            for (std::size_t i = 0; i < inputs.size(); ++i) {
              const TensorInfo& info = *inputs[i].info;
              TREFOIL_TRY(datasets[i].read(spread(index, count, datasets[i].size()), info,
                                           {static_cast<std::byte*>(inputs[i].data), info.byte_size()}));
            }
            return {};
          }};
}

}  // namespace trefoil::cli
