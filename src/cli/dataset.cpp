#include "cli/dataset.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "cli/elements.h"
#include "cli/files.h"
#include "cli/image.h"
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

}  // namespace

Result<Dataset> Dataset::open(const std::string& path, const Shape& input) {
  Dataset dataset;
  dataset.path_ = path;
  if (std::error_code no_matter; fs::is_directory(path, no_matter)) {
    TREFOIL_LET(files, list_samples(path));
    dataset.files_ = std::move(files);
  } else if (is_image(path)) {
    dataset.files_ = {path};
  } else {
    Result<npy::Reader> reader = npy::Reader::open(path);
    TREFOIL_TRY(within(path, reader.status()));
    const Result<std::size_t> count = count_samples(reader->shape(), input);
    TREFOIL_TRY(within(path, count.status()));
    dataset.batch_ = std::move(*reader);
    dataset.batch_size_ = *count;
  }
  return dataset;
}

Status Dataset::read(std::size_t index, const Preprocessing& preprocessing, const TensorInfo& input,
                     Span<std::byte> elements) {
  if (!batch_) return within(files_[index], read_sample(files_[index], preprocessing, input, elements));
  return within(join({path_, ", sample ", index}), read_array(*batch_, index, preprocessing, input, elements));
}

Result<std::vector<Dataset>> open_datasets(const char* flag, const Data& data, const Model& model,
                                           const std::vector<Shape>& input_shapes) {
  const Span<const Model::Port> ports = model.inputs();
  if (data.paths.size() != ports.size() || ports.empty()) {
    return invalid(flag, "one is needed for each of the model's inputs; got ", data.paths.size(), " for ",
                   ports.size());
  }
  std::vector<Dataset> datasets;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    TREFOIL_LET(dataset,
                Dataset::open(data.paths[i], i < input_shapes.size() ? input_shapes[i] : ports[i].info.shape()));
    if (i > 0 && dataset.size() != datasets[0].size()) {
      return invalid("the inputs differ in their number of samples", data.paths[0], " has ", datasets[0].size(),
                     " and ", data.paths[i], " has ", dataset.size());
    }
    datasets.push_back(std::move(dataset));
  }
  return datasets;
}

Samples as_samples(std::vector<Dataset>& datasets, const Preprocessing& preprocessing, std::size_t limit) {
  const std::size_t count = std::min(datasets[0].size(), limit);
  return {count, [&datasets, preprocessing, count](std::size_t index, LambdaOutputs inputs) -> Status {
            for (std::size_t i = 0; i < inputs.size(); ++i) {
              const TensorInfo& info = *inputs[i].info;
              TREFOIL_TRY(datasets[i].read(spread(index, count, datasets[i].size()), preprocessing, info,
                                           {static_cast<std::byte*>(inputs[i].data), info.byte_size()}));
            }
            return {};
          }};
}

}  // namespace trefoil::cli
