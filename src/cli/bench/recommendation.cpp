#include "cli/bench/recommendation.h"

#include <algorithm>

#include "cli/bench/standard_networks.h"

namespace trefoil::cli {
namespace {

// More threads cost power, a GPU costs start-up time and halves cost accuracy, so each must win by more than noise.
constexpr double kWorthwhileGain = 1.1;

using Rows = std::vector<const Record*>;

bool any_has(const Rows& rows, const char* key, const char* text) {
  return std::any_of(rows.begin(), rows.end(), [&](const Record* row) { return row->text(key) == text; });
}

/// The rows of the largest network that ran on the CPU. Times of different networks cannot be compared, and a small one
/// would hide what a GPU gains. The reference is for checking results, and is never recommended.
Rows comparable_rows(const std::vector<Record>& networks, bool is_int8) {
  for (const StandardNetwork& network : kStandardNetworks) {
    Rows rows;
    for (const Record& row : networks) {
      if (row.text("name") != network.name || (row.text("type") == "int8") != is_int8) continue;
      if (row.text("backend") != "reference") rows.push_back(&row);
    }
    if (any_has(rows, "backend", "cpu")) return rows;
  }
  return {};
}

bool is_plainer(const Record* a, const Record* b) {
  const auto rank = [](const Record* row) {
    return std::pair{row->text("type") == "f16", row->number("threads").value_or(INT32_MAX)};
  };
  return rank(a) < rank(b);
}

std::string options_for(const Record& row, bool names_backend) {
  std::string options = names_backend ? " --backend " + row.text("backend") : "";
  if (row.number("threads")) options += " --threads " + row.text("threads");
  if (row.text("type") == "f16") options += " --fp16";
  return options.substr(1);
}

/// A choice is only as sure as the least sure of the times that it rests on.
const char* worst_timing(const Rows& rows) {
  if (any_has(rows, "timing", "noisy")) return "noisy";
  return any_has(rows, "timing", "unsure") ? "unsure" : "steady";
}

}  // namespace

std::vector<Record> recommend(const std::vector<Record>& networks, bool may_have_opencl) {
  const auto ms = [](const Record* row) { return row->number("median_ms").value_or(0); };
  std::vector<Record> recommendations;
  for (const bool is_int8 : {false, true}) {
    const Rows rows = comparable_rows(networks, is_int8);
    if (rows.empty()) continue;
    const Record* best = *std::min_element(rows.begin(), rows.end(), [&](auto a, auto b) { return ms(a) < ms(b); });
    const double good_enough_ms = ms(best) * kWorthwhileGain;
    for (const Record* row : rows) {
      if (ms(row) <= good_enough_ms && is_plainer(row, best)) best = row;
    }
    const bool has_timed_all = !may_have_opencl || any_has(rows, "backend", "opencl");
    recommendations.push_back({{{"models", is_int8 ? "int8" : "float"},
                                {"options", options_for(*best, has_timed_all)},
                                {"network", best->text("name")},
                                {"median_ms", ms(best)},
                                {"timing", worst_timing(rows)}}});
    if (!has_timed_all) recommendations.back().add({"note", "for the CPU only, as OpenCL was not timed"});
  }
  return recommendations;
}

}  // namespace trefoil::cli
