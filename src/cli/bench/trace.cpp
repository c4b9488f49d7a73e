#include "cli/bench/trace.h"

#include <cmath>

#include "core/error.h"

namespace trefoil::cli {
namespace {

Json slice(const std::string& name, const std::string& category, std::int64_t start_ns, std::int64_t end_ns,
           const Json& details) {
  return Json::object({{"name", name},
                       {"cat", category},
                       {"ph", "X"},
                       {"pid", 1},
                       {"tid", category == "run" ? 1 : 2},
                       {"ts", static_cast<double>(start_ns) / 1000},
                       {"dur", static_cast<double>(end_ns - start_ns) / 1000},
                       {"args", details}});
}

Json track(int id, const char* name) {
  return Json::object(
      {{"name", "thread_name"}, {"ph", "M"}, {"pid", 1}, {"tid", id}, {"args", Json::object({{"name", name}})}});
}

}  // namespace

std::string make_trace(const std::vector<Record>& nodes, const Profiles& profiles) {
  std::vector<Json> details;
  details.reserve(nodes.size());
  for (const Record& node : nodes) details.push_back(Report{node, {}}.json());

  std::vector<Json> events{track(1, "runs"), track(2, "nodes")};
  // Viewers count in whole nanoseconds, and drop a slice that rounding makes overlap its neighbour.
  constexpr std::int64_t kGapNs = 2;
  std::int64_t now_ns = 0;
  for (std::size_t run = 0; run < profiles.size(); ++run) {
    const std::int64_t run_start_ns = now_ns;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const std::int64_t end_ns = now_ns + std::llround(profiles[run][i] * 1e6);
      events.push_back(slice(nodes[i].text("name"), nodes[i].text("backend"), now_ns, end_ns, details[i]));
      now_ns = end_ns + kGapNs;
    }
    events.push_back(slice(join({"run ", run}), "run", run_start_ns, now_ns, Json::object({})));
    now_ns += kGapNs;
  }
  return Json::object({{"traceEvents", Json::array(events)}}).text();
}

}  // namespace trefoil::cli
