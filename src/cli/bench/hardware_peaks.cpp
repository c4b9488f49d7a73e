#include "cli/bench/hardware_peaks.h"

#include <algorithm>

#include "cli/bench/instruction_loops.h"
#include "cli/bench/sampling.h"
#include "core/error.h"
#include "cpu/thread_pool.h"

namespace trefoil::cli {
namespace {

// A run is long beside handing out its items, but far shorter than the system's time slice, so that on a busy device
// some runs still escape being interrupted.
constexpr double kLeastRunMs = 0.25;
constexpr double kMostMsPerLoop = 100;
// With many small items, fast cores take more of them than slow ones, and all finish together.
constexpr std::size_t kItemsPerThread = 32;

Record time_loop(const InstructionLoop& loop, Scheduler& pool, double allowed_ms) {
  const std::size_t items = kItemsPerThread * pool.workers();
  struct Job {
    const InstructionLoop& loop;
    std::size_t iterations;
  } job{loop, 16};
  const auto time_run = [&] {
    const auto task = [](const void* closure, std::size_t /*item*/, int /*worker*/) {
      const Job& own = *static_cast<const Job*>(closure);
      own.loop.run(own.iterations);
    };
    const Stopwatch stopwatch;
    pool.run(items, task, &job);
    return stopwatch.elapsed_ms();
  };
  // An interruption would make a short run look long enough, so it must be so twice.
  while (std::min(time_run(), time_run()) < kLeastRunMs) job.iterations *= 2;

  const Deadline deadline(allowed_ms);
  std::vector<double> times{time_run()};
  while (deadline.left_ms() > 0) times.push_back(time_run());
  const double macs = static_cast<double>(items) * static_cast<double>(job.iterations) * loop.macs_per_iteration;
  return {{{"instructions", loop.instructions},
           {"type", loop.type},
           {"backend", "cpu"},
           {"threads", pool.workers()},
           {"gmacs_per_s", macs / 1e6 / *std::min_element(times.begin(), times.end())},
           {"timing", judge_timing(times)}}};
}

double best_rate(const std::vector<Record>& peaks, const std::string& type) {
  double best = 0;
  for (const Record& peak : peaks) {
    if (peak.text("type") == type) best = std::max(best, peak.number("gmacs_per_s").value_or(0));
  }
  return best;
}

}  // namespace

Result<std::vector<Record>> measure_hardware_peaks(int threads, double allowed_ms) {
  TREFOIL_LET(pool, cpu::make_thread_pool(threads));
  const cpu::Processor processor = cpu::Processor::detect();
  const Span<const InstructionLoop> loops = instruction_loops();
  std::vector<Record> peaks;
  for (const InstructionLoop& loop : loops) {
    if (loop.feature != nullptr && !(processor.*loop.feature)) continue;
    peaks.push_back(time_loop(loop, *pool, std::min(kMostMsPerLoop, allowed_ms / static_cast<double>(loops.size()))));
  }
  return peaks;
}

void add_share_of_hardware_peak(Record& row, const std::vector<Record>& hardware_peaks) {
  const std::optional<double> rate = row.number("gmacs_per_s");
  double peak = best_rate(hardware_peaks, row.text("type"));
  // A processor without half arithmetic computes halves as floats.
  if (peak == 0) peak = best_rate(hardware_peaks, "f32");
  if (rate && peak > 0) row.add({"share_of_hardware_peak", *rate / peak});
}

}  // namespace trefoil::cli
