#include "cli/bench/sampling.h"

#include <algorithm>

namespace trefoil::cli {
namespace {

// Other work and a falling clock only ever make a run slower, so the spread is measured from the fastest run.
constexpr double kNoisySpread = 1.25;
constexpr std::size_t kLeastRunsToJudge = 3;

double ninetieth_percentile(const std::vector<double>& sorted) { return sorted[(sorted.size() * 9 - 1) / 10]; }

}  // namespace

Result<Samples> sample(const Context& context, const Sampling& sampling, const std::function<Status()>& run) {
  Samples samples;
  const Deadline warm(sampling.allowed_ms / 3);
  for (int i = 0; i < sampling.warmup && (i == 0 || warm.left_ms() > 0); ++i) {
    TREFOIL_LET(once, time_runs(context, 0, 1, run));
    if (i == 0) samples.first_ms = once[0];
  }
  const Deadline done(sampling.allowed_ms * 2 / 3);
  for (int i = 0; i < sampling.runs && (i == 0 || done.left_ms() > samples.times.back()); ++i) {
    TREFOIL_LET(once, time_runs(context, 0, 1, run));
    samples.times.push_back(once[0]);
  }
  if (sampling.warmup == 0) samples.first_ms = samples.times[0];
  return samples;
}

Record describe_times(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return {{{"runs", times.size()},
           {"timing", judge_timing(times)},
           {"median_ms", median(times)},
           {"p90_ms", ninetieth_percentile(times)},
           {"min_ms", times.front()}}};
}

const char* judge_timing(std::vector<double> times) {
  if (times.size() < kLeastRunsToJudge) return "unsure";
  std::sort(times.begin(), times.end());
  return ninetieth_percentile(times) > kNoisySpread * times.front() ? "noisy" : "steady";
}

Record describe_rates(std::int64_t macs, std::int64_t bytes, double ms) {
  Record rates;
  if (ms > 0 && macs > 0) rates.add({"gmacs_per_s", static_cast<double>(macs) / ms / 1e6});
  if (ms > 0 && bytes > 0) rates.add({"gb_per_s", static_cast<double>(bytes) / ms / 1e6});
  return rates;
}

}  // namespace trefoil::cli
