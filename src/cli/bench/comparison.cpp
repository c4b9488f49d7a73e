#include "cli/bench/comparison.h"

#include <map>

#include "core/error.h"

namespace trefoil::cli {
namespace {

struct Figure {
  std::string of;
  Field field;
};

/// Two devices are matched at their full width, however many cores each has, so that thread count goes unsaid.
std::string subject_of(const Record& record, const Report& report) {
  std::string subject;
  for (const char* key : {"op", "name", "instructions", "type"}) {
    if (record.find(key) != nullptr) subject += (subject.empty() ? "" : " ") + record.text(key);
  }
  const bool is_node = record.find("op") != nullptr;
  if (!is_node) subject += " on " + record.text("backend");
  const std::optional<double> threads = record.number("threads");
  if (threads && threads != report.summary.number("threads")) subject += " x" + record.text("threads");
  return subject;
}

std::vector<Figure> figures_of(const Report& report) {
  std::vector<Figure> figures;
  std::map<std::string, int> uses;
  const auto take = [&](const std::string& subject, const Record& record, std::initializer_list<const char*> keys) {
    const int use = ++uses[subject];  // a model's names need not be unique
    for (const char* key : keys) {
      if (record.number(key)) figures.push_back({use > 1 ? join({subject, " #", use}) : subject, *record.find(key)});
    }
  };
  const auto take_list = [&](const char* name, std::initializer_list<const char*> keys) {
    for (const Record& record : report.list(name)) take(subject_of(record, report), record, keys);
  };
  take("model", report.summary, {"median_ms", "p90_ms", "load_ms", "arena_bytes"});
  take_list("peaks", {"gmacs_per_s", "gb_per_s"});
  take_list("networks", {"median_ms", "p90_ms", "cold_start_ms", "warm_start_ms", "arena_bytes"});
  take_list("hardware_peaks", {"gmacs_per_s"});
  for (const char* name : {"layers", "layers_on_fewer_threads", "nodes"}) take_list(name, {"median_ms"});
  return figures;
}

void add_side(Record& row, const char* side, Field field) {
  field.key = side;
  row.add(std::move(field));
}

std::vector<Record> side_by_side(const Report& a, const Report& b) {
  std::vector<Record> rows;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const auto& [side, report] : {std::pair{"a", &a}, std::pair{"b", &b}}) {
    for (const Figure& figure : figures_of(*report)) {
      const auto [place, is_new] = places.insert({{figure.of, figure.field.key}, rows.size()});
      if (is_new) rows.push_back({{{"of", figure.of}, {"figure", figure.field.key}}});
      add_side(rows[place->second], side, figure.field);
    }
  }
  for (Record& row : rows) {
    const double first = row.number("a").value_or(0);
    const double second = row.number("b").value_or(0);
    const bool is_rate = row.text("figure").find("_per_s") != std::string::npos;
    if (first > 0 && second > 0) row.add({"b_gain", is_rate ? second / first : first / second});
  }
  return rows;
}

}  // namespace

Report compare_reports(const Report& a, const Report& b) {
  std::vector<Record> about;
  for (const char* key : {"version", "model", "backend", "device", "processor", "cores", "threads", "cpu", "opencl"}) {
    Record row{{{"about", key}}};
    if (const Field* field = a.summary.find(key)) add_side(row, "a", *field);
    if (const Field* field = b.summary.find(key)) add_side(row, "b", *field);
    if (row.fields.size() > 1) about.push_back(row);
  }
  return {{}, {{"about", about}, {"figures", side_by_side(a, b)}}};
}

}  // namespace trefoil::cli
