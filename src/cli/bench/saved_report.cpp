#include "cli/bench/saved_report.h"

#include <nlohmann/json.hpp>

#include "cli/files.h"
#include "core/error.h"

namespace trefoil::cli {
namespace {

// Windows PowerShell saves `adb shell trefoil bench --json > file` as UTF-16. Reports escape all but ASCII.
std::string narrowed(const std::string& bytes) {
  if (bytes.rfind("\xFF\xFE", 0) != 0) return bytes;
  std::string ascii;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) ascii += bytes[i + 1] == 0 ? bytes[i] : '?';
  return ascii;
}

Record record_of(const nlohmann::json& object) {
  Record record;
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) record.add({key, value.get<std::string>()});
    if (value.is_number_integer()) record.add({key, value.get<std::int64_t>()});
    if (value.is_number_float()) record.add({key, value.get<double>()});
  }
  return record;
}

}  // namespace

Result<Report> read_report(const std::string& path) {
  const auto refuse = [&](const char* why) {
    return Status(StatusCode::BadFile, join({"'", path, "' is not a report from `trefoil bench --json`: ", why}));
  };
  TREFOIL_LET(bytes, read_file(path));
  const auto document = nlohmann::json::parse(narrowed(bytes), nullptr, /*allow_exceptions=*/false);
  if (!document.is_object()) return refuse("it does not hold one JSON object");

  Report report{record_of(document), {}};
  for (const auto& [name, items] : document.items()) {
    if (!items.is_array()) continue;
    report.lists.push_back({name, {}});
    for (const nlohmann::json& item : items) {
      if (item.is_object()) report.lists.back().records.push_back(record_of(item));
    }
  }
  const bool is_of_model = document.contains("nodes") && report.summary.number("median_ms");
  const bool is_of_device = document.contains("layers") && report.summary.number("runs");
  if (!is_of_model && !is_of_device) return refuse("it has the times of neither a model nor a device");
  return report;
}

}  // namespace trefoil::cli
