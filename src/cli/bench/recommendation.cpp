#include "cli/bench/recommendation.h"

#include <algorithm>

#include "cli/bench/standard_networks.h"

namespace trefoil::cli {
namespace {

// More threads cost power, a GPU costs start-up time and halves cost accuracy, so each must win by more than noise.
constexpr double kWorthwhileGain = 1.1;

using Rows = std::vector<const Record*>;

/// The rows of the largest network that ran on the CPU, else of the largest that ran anywhere. Times of different
/// networks cannot be compared, and a small one would hide what a GPU gains.
Rows comparable_rows(const std::vector<Record>& networks, bool is_int8) {
  Rows anywhere;
  for (const StandardNetwork& network : kStandardNetworks) {
    Rows rows;
    bool ran_on_cpu = false;
    for (const Record& row : networks) {
      if (row.text("name") != network.name || (row.text("type") == "int8") != is_int8) continue;
      rows.push_back(&row);
      ran_on_cpu = ran_on_cpu || row.text("backend") == "cpu";
    }
    if (ran_on_cpu) return rows;
    if (anywhere.empty()) anywhere = rows;
  }
  return anywhere;
}

bool is_plainer(const Record* a, const Record* b) {
  const auto rank = [](const Record* row) {
    return std::pair{row->text("type") == "f16", row->number("threads").value_or(INT32_MAX)};
  };
  return rank(a) < rank(b);
}

std::string options_for(const Record& row) {
  std::string options = "--backend " + row.text("backend");
  if (row.number("threads")) options += " --threads " + row.text("threads");
  return row.text("type") == "f16" ? options + " --fp16" : options;
}

}  // namespace

std::vector<Record> recommend(const std::vector<Record>& networks) {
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
    recommendations.push_back({{{"models", is_int8 ? "int8" : "float"},
                                {"options", options_for(*best)},
                                {"network", best->text("name")},
                                {"median_ms", ms(best)}}});
  }
  return recommendations;
}

}  // namespace trefoil::cli
