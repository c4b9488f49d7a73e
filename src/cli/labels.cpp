#include "cli/labels.h"

#include <algorithm>
#include <charconv>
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

std::vector<std::vector<double>> real_rows(std::size_t length, const TensorInfo& info, Span<const std::byte> scores) {
  std::vector<std::vector<double>> rows(info.element_count() / length);
  for (std::size_t i = 0; i < info.element_count(); ++i) {
    rows[i / length].push_back(stored_to_real(stored_value(scores, info.data_type(), i), info));
  }
  return rows;
}

/// "0 cat", "1: dog" or "2,bird". Numbers from 0 may rise with gaps, and those from 1 may not, so that labels such as
/// "1 euro" and "5 euro" stay whole.
Labels without_numbers(const Labels& lines) {
  constexpr std::size_t kWidestGap = 1000;
  Labels labels;
  std::size_t first = 0;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    std::size_t number = 0;
    const auto [rest, error] = std::from_chars(&line[line.find_first_not_of(' ')], &line[line.size()], number);
    const auto digits_end = static_cast<std::size_t>(rest - line.data());
    const std::size_t name =
        line.find_first_not_of(" :,;", digits_end + (line.compare(digits_end, 2, ". ") == 0 ? 1 : 0));
    if (labels.empty()) first = number;
    const std::size_t gap = number - first - labels.size();
    if (error != std::errc() || name == digits_end || name == std::string::npos || first > 1 ||
        gap > (first == 0 ? kWidestGap : 0)) {
      return lines;
    }
    labels.resize(number - first);
    labels.push_back(line.substr(name));
  }
  return labels;
}

}  // namespace

Result<Labels> read_labels(const std::string& path) {
  TREFOIL_LET(text, read_file(path));
  if (text.compare(0, kByteOrderMark.size(), kByteOrderMark) == 0) text.erase(0, kByteOrderMark.size());
  if (text.find('\0') != std::string::npos) return within(path, invalid("labels must be UTF-8 text"));

  Labels labels;
  std::istringstream lines(text);
  // Spreadsheets on a Mac can end lines with CR alone.
  const char line_end = text.find('\n') == std::string::npos ? '\r' : '\n';
  for (std::string line; std::getline(lines, line, line_end);) {
    line.erase(line.find_last_not_of(" \t\r") + 1);
    std::replace(line.begin(), line.end(), '\t', ' ');
    labels.push_back(line);
  }
  // A blank line between labels still numbers a class.
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return without_numbers(labels);
}

bool holds_scores_for(const Labels& labels, const TensorInfo& info) {
  const Shape& shape = info.shape();
  if (shape.rank() == 0 || labels.empty()) return false;
  const auto batch = static_cast<std::size_t>(shape.rank() == 1 ? 1 : shape[0]);
  return info.element_count() == batch * labels.size();
}

void print_top_classes(const Labels& labels, const TensorInfo& info, Span<const std::byte> scores) {
  const std::vector<std::vector<double>> rows = real_rows(labels.size(), info, scores);
  for (const std::vector<double>& row : rows) {
    Table table;
    for (const std::size_t i : top_classes(row)) {
      table.push_back({with_decimals(row[i], 4), std::to_string(i), labels[i]});
    }
    if (&row != rows.data()) print({});
    print_table(table);
  }
}

Json describe_top_classes(const Labels& labels, const TensorInfo& info, Span<const std::byte> scores) {
  std::vector<Json> items;
  for (const std::vector<double>& row : real_rows(labels.size(), info, scores)) {
    std::vector<Json> best;
    for (const std::size_t i : top_classes(row)) {
      best.push_back(Json::object({{"class", i}, {"label", labels[i]}, {"score", row[i]}}));
    }
    items.push_back(Json::array(best));
  }
  return Json::array(items);
}

}  // namespace trefoil::cli
