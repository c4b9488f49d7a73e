#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <sstream>

namespace trefoil::cli {
namespace {

std::string valid_utf8(std::string_view text) {
  using nlohmann::json;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
}

/// The bytes of the control character that starts `text`, or 0. Terminals also obey U+0080 to U+009F.
std::size_t control_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x20 || first == 0x7F) return 1;
  return first == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0 ? 2 : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result = valid_utf8(text);
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (const std::size_t length = control_length(std::string_view(result).substr(i))) {
      result.replace(i, length, "\uFFFD");
    }
  }
  return result;
}

std::string with_decimals(double number, int decimals) {
  char digits[64];
  std::snprintf(digits, sizeof digits, "%.*f", decimals, number);
  return digits;
}

void print(std::initializer_list<Text> parts) { std::puts(printable(join(parts)).c_str()); }

void print_table(const Table& table) {
  constexpr std::size_t kGap = 2;
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + kGap);
  }
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size()) line.append(widths[i] - row[i].size(), ' ');
    }
    print({line});
  }
}

Status flush_results() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return {};
  return failure(StatusCode::BadFile, "cannot write to standard output");
}

void ProgressBar::show(double fraction, const std::string& note) {
  constexpr std::size_t kWidth = 40;
  std::string bar(static_cast<std::size_t>(fraction * kWidth), '#');
  bar.resize(kWidth, ' ');
  const std::string line = join({"[", bar, "] ", static_cast<int>(100 * fraction), "%  ", activity_, note});
  if (line == shown_ || isatty(STDERR_FILENO) == 0) return;
  shown_ = line;
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
}

void ProgressBar::clear() {
  if (!shown_.empty()) std::fputs("\r\033[K", stderr);
  shown_.clear();
}

void diagnose(std::initializer_list<Text> parts) {
  std::fflush(stdout);  // keeps the order when both streams go to one place
  std::istringstream lines("trefoil: " + join(parts));
  for (std::string line; std::getline(lines, line);) std::fprintf(stderr, "%s\n", printable(line).c_str());
}

}  // namespace trefoil::cli
