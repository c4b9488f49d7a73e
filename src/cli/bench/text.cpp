#include "cli/bench/text.h"

#include <algorithm>

#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

using Keys = std::initializer_list<const char*>;

/// Leaves out the columns that no record has.
void print_columns(const std::vector<Record>& records, Keys keys) {
  Table table(records.size() + 1);
  for (const char* key : keys) {
    if (std::none_of(records.begin(), records.end(), [&](const Record& each) { return each.find(key); })) continue;
    table[0].emplace_back(key);
    for (std::size_t i = 0; i < records.size(); ++i) table[i + 1].push_back(records[i].text(key));
  }
  print_table(table);
}

void print_section(const char* title, const std::vector<Record>& records, Keys keys) {
  if (records.empty()) return;
  print({});
  print({title});
  print_columns(records, keys);
}

void print_summary(const Report& report) {
  Table table;
  for (const Field& field : report.summary.fields) table.push_back({field.key, report.summary.text(field.key)});
  print_table(table);
}

/// One record for each backend, thread count and type, with all of its names.
std::vector<Record> grouped(const std::vector<Record>& records) {
  std::vector<Record> groups;
  for (const Record& record : records) {
    const auto group = std::find_if(groups.begin(), groups.end(), [&](const Record& each) {
      const Keys keys{"backend", "threads", "type"};
      return std::all_of(keys.begin(), keys.end(), [&](const char* key) { return each.text(key) == record.text(key); });
    });
    if (group == groups.end()) {
      groups.push_back(record);
      continue;
    }
    for (Field& field : group->fields) {
      if (field.key == "name") field.text += ", " + record.text("name");
    }
  }
  return groups;
}

void warn_of_noise(const Report& report) {
  const auto is_noisy = [](const Record& row) { return row.text("timing") == "noisy"; };
  const auto has_noise = [&](const Report::List& list) {
    return std::any_of(list.records.begin(), list.records.end(), is_noisy);
  };
  if (std::none_of(report.lists.begin(), report.lists.end(), has_noise)) return;
  print({});
  print({"The times in the noisy rows varied widely. Close other programs, let the device cool, and measure again."});
}

}  // namespace

void print_model_report(const Report& report) {
  if (!report.list("operators").empty()) {
    print({"Time by operator"});
    print_columns(report.list("operators"), {"op", "nodes", "total_ms", "share_of_time", "gmacs_per_s", "gb_per_s"});
    print_section("Slowest layers", report.list("slowest_nodes"),
                  {"node", "median_ms", "share_of_time", "op", "backend", "kernel", "name"});
    print({});
    print({"All layers, in the order in which they run"});
  }
  print_columns(report.list("nodes"), {"node", "median_ms", "share_of_time", "macs", "gmacs_per_s", "gb_per_s", "op",
                                       "backend", "kernel", "reason", "name"});
  print({});
  print_summary(report);
}

void print_device_report(const Report& report) {
  const Keys layer_keys{"name",      "type",   "backend", "threads",     "runs",
                        "median_ms", "p90_ms", "timing",  "gmacs_per_s", "share_of_hardware_peak",
                        "gb_per_s",  "kernel"};
  print_summary(report);
  print_section("Hardware peaks: bare loops of instructions", report.list("hardware_peaks"),
                {"type", "threads", "gmacs_per_s", "timing", "instructions"});
  print_section("Kernel peaks: the best that Trefoil's own kernels reach", report.list("peaks"),
                {"name", "type", "backend", "threads", "gmacs_per_s", "share_of_hardware_peak", "gb_per_s", "timing"});
  print_section("Layers", report.list("layers"), layer_keys);
  print_section("Layers on fewer threads", report.list("layers_on_fewer_threads"), layer_keys);
  print_section("Networks", report.list("networks"),
                {"name", "type", "backend", "threads", "runs", "median_ms", "p90_ms", "timing", "cold_start_ms",
                 "warm_start_ms", "arena_bytes", "weight_bytes", "share_of_hardware_peak"});
  print_section("Left out for lack of time; --seconds gives more", grouped(report.list("left_out")),
                {"backend", "threads", "type", "name"});
  print_section("Recommended", report.list("recommendations"),
                {"models", "options", "median_ms", "timing", "network", "note"});
  warn_of_noise(report);
}

void print_comparison(const Report& comparison) {
  print_columns(comparison.list("about"), {"about", "a", "b"});
  print_section("Where b_gain is above 1, b is so many times better", comparison.list("figures"),
                {"figure", "a", "b", "b_gain", "of"});
}

}  // namespace trefoil::cli
