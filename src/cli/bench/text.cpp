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

}  // namespace

void print_model_report(const Report& report) {
  print_columns(report.list("nodes"), {"node", "median_ms", "share_of_time", "macs", "gmacs_per_s", "gb_per_s", "op",
                                       "backend", "kernel", "reason", "name"});
  print({});
  print_summary(report);
}

void print_device_report(const Report& report) {
  const Keys layer_keys{"name",   "type",        "backend",       "threads",  "runs",  "median_ms",
                        "p90_ms", "gmacs_per_s", "share_of_peak", "gb_per_s", "kernel"};
  print_summary(report);
  print_section("Peaks: the best that Trefoil's own kernels reach", report.list("peaks"),
                {"name", "type", "backend", "threads", "gmacs_per_s", "gb_per_s"});
  print_section("Layers", report.list("layers"), layer_keys);
  print_section("Layers on fewer threads", report.list("layers_on_fewer_threads"), layer_keys);
  print_section("Networks", report.list("networks"),
                {"name", "type", "backend", "threads", "runs", "median_ms", "p90_ms", "cold_start_ms", "warm_start_ms",
                 "arena_bytes", "weight_bytes", "share_of_peak"});
  print_section("Left out for lack of time; --seconds gives more", grouped(report.list("left_out")),
                {"backend", "threads", "type", "name"});
  print_section("Recommended", report.list("recommendations"), {"models", "options", "median_ms", "network"});
}

void print_comparison(const Report& comparison) {
  print_columns(comparison.list("about"), {"about", "a", "b"});
  print_section("Where b_gain is above 1, b is so many times better", comparison.list("figures"),
                {"figure", "a", "b", "b_gain", "of"});
}

}  // namespace trefoil::cli
