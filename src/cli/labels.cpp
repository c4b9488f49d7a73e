#include "cli/labels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>
#include <string_view>

#include "cli/elements.h"
#include "cli/files.h"
#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kTopClasses = 5;

/// Best first, the lower class first on a tie, and NaN last.
std::vector<std::size_t> top_classes(const std::vector<double>& scores) {
  std::vector<std::size_t> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::stable_sort(classes.begin(), classes.end(), [&](std::size_t a, std::size_t b) {
    return !std::isnan(scores[a]) && (std::isnan(scores[b]) || scores[a] > scores[b]);
  });
  classes.resize(std::min(classes.size(), kTopClasses));
  return classes;
}

}  // namespace

Result<Labels> read_labels(const std::string& path) {
  TREFOIL_LET(text, read_file(path));
  if (text.compare(0, kByteOrderMark.size(), kByteOrderMark) == 0) text.erase(0, kByteOrderMark.size());
  if (text.find('\0') != std::string::npos) return within(path, invalid("labels must be UTF-8 text"));

  Labels labels;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(" \t\r") + 1);
    std::replace(line.begin(), line.end(), '\t', ' ');
    labels.push_back(line);
  }
  // A blank line between labels still numbers a class.
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

bool holds_scores_for(const Labels& labels, const TensorInfo& info) {
  const Shape& shape = info.shape();
  if (shape.rank() == 0 || labels.empty()) return false;
  const auto batch = static_cast<std::size_t>(shape.rank() == 1 ? 1 : shape[0]);
  return info.element_count() == batch * labels.size();
}

void print_top_classes(const Labels& labels, const TensorInfo& info, Span<const std::byte> scores) {
  for (std::size_t first = 0; first < info.element_count(); first += labels.size()) {
    std::vector<double> row(labels.size());
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = stored_to_real(stored_value(scores, info.data_type(), first + i), info);
    }
    Table table;
    for (const std::size_t i : top_classes(row))
      table.push_back({with_decimals(row[i], 4), std::to_string(i), labels[i]});
    if (first > 0) print({});
    print_table(table);
  }
}

}  // namespace trefoil::cli
