// Everything that the command prints. Names come from other people's files, so none reaches a terminal unfiltered.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace trefoil::cli {

/// `text` with U+FFFD in place of control characters and of whatever is not UTF-8.
std::string printable(std::string_view text);

std::string with_decimals(double number, int decimals);

/// One line of results, on stdout.
void print(std::initializer_list<Text> parts);

/// Rows of results in aligned columns. The last column is never padded, so it is the place for long names.
using Table = std::vector<std::vector<std::string>>;
void print_table(const Table& table);

/// Fails if any result could not be written.
Status flush_results();

/// A bar on stderr, if that is a terminal. Clear it before printing anything else; a failure's return does that too.
class ProgressBar {
 public:
  explicit ProgressBar(const char* activity) : activity_(activity) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(double fraction, const std::string& note = "");
  void clear();

 private:
  const char* activity_;
  std::string shown_;
};

/// A message of one or more lines, on stderr.
void diagnose(std::initializer_list<Text> parts);

}  // namespace trefoil::cli
