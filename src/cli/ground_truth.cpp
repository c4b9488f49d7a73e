#include "cli/ground_truth.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>

#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

using ClassOfFolder = std::map<std::string, std::size_t>;

/// Empty for a file that lies in `root` itself.
std::string top_folder(const std::string& root, const std::string& file) {
  const std::filesystem::path inside = std::filesystem::path(file).lexically_relative(root);
  return inside.has_parent_path() ? inside.begin()->string() : "";
}

/// "T-shirt/top" cannot be a folder's name, so only letters and digits count, in either case.
std::string gist(std::string_view name) {
  std::string kept;
  for (const unsigned char letter : name) {
    if (letter >= 0x80 || std::isalnum(letter) != 0) kept += static_cast<char>(std::tolower(letter));
  }
  return kept;
}

Result<std::size_t> class_named(const std::string& folder, const Labels& names) {
  for (const bool is_exact : {true, false}) {
    const auto means = [&](const std::string& name) {
      return is_exact ? name == folder
                      : gist(name) == gist(folder) || gist(name.substr(0, name.find(','))) == gist(folder);
    };
    const auto count = std::count_if(names.begin(), names.end(), means);
    if (count == 1) return std::find_if(names.begin(), names.end(), means) - names.begin();
    if (count > 1) return invalid("several labels have a folder's name", "'", folder, "'; number the folders");
  }
  return invalid("no label has a folder's name", "'", folder, "'");
}

/// "7" or "7_sneaker", but not "7up".
Result<std::size_t> class_numbered(const std::string& folder) {
  std::size_t number = 0;
  const auto [rest, error] = std::from_chars(folder.data(), folder.data() + folder.size(), number);
  if (error != std::errc() || std::isalpha(static_cast<unsigned char>(*rest)) != 0) return invalid("not a number");
  return number;
}

template <class Find>
Status assign_all(ClassOfFolder& folders, Find find) {
  for (auto& [folder, number] : folders) {
    TREFOIL_LET(found, find(folder));
    number = found;
  }
  return {};
}

Status assign_classes(ClassOfFolder& folders, std::size_t classes, const Labels& names) {
  Status by_name = assign_all(folders, [&](const std::string& folder) { return class_named(folder, names); });
  if (by_name.ok() || assign_all(folders, class_numbered).ok()) return {};
  if (!names.empty()) return by_name;
  if (folders.size() != classes) {
    return invalid("the folders do not make up the classes", folders.size(), " have samples, and the model has ",
                   classes, "; number the folders, or give --labels");
  }
  diagnose({"the folders are taken as the classes in alphabetical order; if the model has another, give --labels"});
  std::size_t next = 0;
  return assign_all(folders, [&](const std::string& /*folder*/) { return Result<std::size_t>(next++); });
}

}  // namespace

Result<GroundTruth> GroundTruth::from_array(const std::string& path, std::size_t samples, std::size_t classes) {
  Result<npy::Reader> reader = npy::Reader::open(path);
  TREFOIL_TRY(within(path, reader.status()));
  const Shape shape = reader->shape();
  const auto count = static_cast<std::int32_t>(samples);
  const bool is_one_hot = shape == Shape{count, static_cast<std::int32_t>(classes)};
  if (!is_one_hot && shape != Shape{count} && shape != Shape{count, 1}) {
    return within(
        path, invalid("wrong shape", "the file holds ", shape, " for ", samples, " samples of ", classes, " classes"));
  }
  GroundTruth ground_truth;
  ground_truth.classes_ = classes;
  ground_truth.path_ = path;
  ground_truth.array_ = std::move(*reader);
  ground_truth.row_length_ = is_one_hot ? classes : 1;
  return ground_truth;
}

Result<GroundTruth> GroundTruth::from_folders(const std::string& root, const Dataset& dataset, std::size_t classes,
                                              Labels& names) {
  ClassOfFolder folders;
  for (const std::string& file : dataset.files()) folders.emplace(top_folder(root, file), 0);
  const bool has_loose_files = folders.erase("") > 0;
  if (folders.empty()) {
    return invalid("the samples have no classes", "put them in a folder for each class, or give --labels a .npy file");
  }
  if (has_loose_files) diagnose({"left out the files in '", root, "' that lie in no class's folder"});
  TREFOIL_TRY(assign_classes(folders, classes, names));

  const bool has_names = !names.empty();
  names.resize(classes);
  for (const auto& [folder, number] : folders) {
    if (number >= classes) {
      return invalid("a folder's number is no class", "'", folder, "'; the model's run from 0 to ", classes - 1);
    }
    if (!has_names) names[number] = folder;
  }
  GroundTruth ground_truth;
  for (const std::string& file : dataset.files()) {
    const auto found = folders.find(top_folder(root, file));
    ground_truth.by_file_.push_back(found != folders.end() ? std::optional(found->second) : std::nullopt);
  }
  return ground_truth;
}

Result<std::optional<std::size_t>> GroundTruth::of(std::size_t sample) {
  if (!array_) return by_file_[sample];
  TREFOIL_LET(row, array_->row(sample, row_length_));
  const double number =
      row.size() == 1 ? row[0] : static_cast<double>(std::max_element(row.begin(), row.end()) - row.begin());
  if (number >= 0 && number < static_cast<double>(classes_) && number == std::floor(number)) {
    return std::optional(static_cast<std::size_t>(number));
  }
  return within(
      path_, invalid("not a class", "sample ", sample, " has ", number, "; the model's run from 0 to ", classes_ - 1));
}

}  // namespace trefoil::cli
