#include "cli/bench/survey.h"

#include <algorithm>

#include "cli/bench/hardware_peaks.h"
#include "cli/bench/peaks.h"
#include "cli/bench/scratch_cache.h"
#include "cli/bench/statistics.h"
#include "cli/random_data.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

// Neither a run nor a compiler can be interrupted, so what an item will cost is forecast from what came before.
constexpr double kSlowerThanPeak = 2;
constexpr int kKernelsInNetwork = 10;
constexpr int kLeastRunsOfNetwork = 3;  // after a cold start, after a warm one, and timed
constexpr int kLeastRunsOfLayer = 2;
constexpr double kShareForHardware = 0.1;
constexpr double kMostShareOfHardware = 1.05;
/// Of the time left after the peaks, if layers are to follow.
constexpr double kShareForNetworks = 0.7;

int kernels_compiled(const Context& context) { return detail::Access::device(context)->kernels_compiled(); }

struct Started {
  Context context;
  Network network;
  double ms;
};

/// What an app waits for: a new context, the network, and its first result.
Result<Started> start(Backend backend, const Target& target, const Model& model, const NetworkOptions& options) {
  const Stopwatch opening;
  TREFOIL_LET(context, open_context(backend, target));
  Network network;
  TREFOIL_TRY(network.configure(context, model, options));
  TREFOIL_TRY(context.finish());
  const double opening_ms = opening.elapsed_ms();
  TREFOIL_TRY(randomize_inputs(network));
  TREFOIL_LET(first, time_runs(context, 0, 1, [&] { return network.run(); }));
  return Started{context, std::move(network), opening_ms + first[0]};
}

class Survey {
 public:
  Survey(const Setup& setup, const Agenda& agenda, const Deadline& deadline,
         const std::function<void(const std::string&)>& announce, Findings& findings)
      : setup_(setup), agenda_(agenda), deadline_(deadline), announce_(announce), findings_(findings) {}

  Status run() {
    if (setup_.context.backend() == Backend::Cpu) {
      TREFOIL_LET(rows, measure_hardware_peaks(setup_.target.threads, kShareForHardware * deadline_.left_ms()));
      hardware_peaks_ = std::move(rows);
    }
    for (const StandardType& type : kStandardTypes) {
      const auto measure = [&](Record& row) { return measure_compute_peak(type.type, row); };
      TREFOIL_TRY(attempt("compute", type, compiling_ms(1), findings_.peaks, measure));
    }
    report_hardware_peaks();
    const auto measure_stream = [&](Record& row) { return measure_bandwidth_peak(row); };
    TREFOIL_TRY(attempt("bandwidth", kStandardTypes[0], compiling_ms(1), findings_.peaks, measure_stream));

    const double for_layers_ms = agenda_.layers.empty() ? 0 : (1 - kShareForNetworks) * deadline_.left_ms();
    for (const Agenda::NetworkItem& item : agenda_.networks) {
      const double needed_ms =
          compiling_ms(kKernelsInNetwork) + kLeastRunsOfNetwork * running_ms(item.network.rough_macs, item.type.type);
      const auto measure = [&](Record& row) { return measure_network(item, row); };
      TREFOIL_TRY(attempt(item.network.name, item.type, needed_ms + for_layers_ms, findings_.networks, measure));
    }

    std::vector<Record>& layers = setup_.has_fewer_threads ? findings_.layers_on_fewer_threads : findings_.layers;
    for (const Agenda::LayerItem& item : agenda_.layers) {
      const double needed_ms = compiling_ms(1) + kLeastRunsOfLayer * running_ms(item.layer.macs, item.type.type);
      const auto measure = [&](Record& row) { return measure_layer(item, row); };
      TREFOIL_TRY(attempt(item.layer.name, item.type, needed_ms, layers, measure));
    }
    return {};
  }

 private:
  Status attempt(const std::string& name, const StandardType& type, double needed_ms, std::vector<Record>& rows,
                 const std::function<Status(Record&)>& measure) {
    const std::string title = join({name, " in ", type.name, " on ", setup_.label()});
    announce_(title);
    Record row{{{"name", name}, {"type", type.name}}};
    row.add_all(setup_.describe());
    const bool has_time = deadline_.left_ms() > std::max(needed_ms, 0.0);
    if (has_time) TREFOIL_TRY(within(title, measure(row)));
    (has_time ? rows : findings_.left_out).push_back(row);
    ++attempts_;
    return {};
  }

  /// No matrix product can beat the hardware. If one did, something slowed every run of the loops, and later rows must
  /// not be measured against them.
  void report_hardware_peaks() {
    for (Record peak : hardware_peaks_) {
      for (Field& field : peak.fields) {
        if (beats_hardware_ && field.key == "timing") field.text = "noisy";
      }
      findings_.hardware_peaks.push_back(std::move(peak));
    }
    if (beats_hardware_) hardware_peaks_.clear();
  }

  double compiling_ms(int kernels) const { return compiled_ > 0 ? kernels * compile_ms_ / compiled_ : 0; }

  void note_compiling(int kernels, double ms) {
    if (kernels == 0) return;
    compiled_ += kernels;
    compile_ms_ += ms;
  }

  double running_ms(std::int64_t macs, DataType type) const {
    const auto peak = peaks_.find(type);
    if (peak == peaks_.end()) return std::numeric_limits<double>::infinity();
    return kSlowerThanPeak * static_cast<double>(macs) / 1e6 / peak->second;
  }

  /// A network is worth more runs than a layer, and comes earlier, so it takes several items' share.
  Sampling sampling(double shares) const {
    const auto items_left = static_cast<double>(agenda_.size() - attempts_);
    return {agenda_.warmup, agenda_.runs, deadline_.left_ms() * shares / (items_left + shares)};
  }

  void add_speed(Record& row, const std::vector<double>& times, const Statistics::Work& work) const {
    row.add_all(describe_times(times));
    row.add_all(describe_rates(work.macs, work.bytes, median(times)));
    if (const auto rate = row.number("gmacs_per_s")) row.add({"share_of_peak", *rate / peaks_.at(work.type)});
    add_share_of_hardware_peak(row, hardware_peaks_);
    row.add_all({{{"macs", work.macs}, {"bytes", work.bytes}}});
  }

  Status measure_compute_peak(DataType type, Record& row) {
    const int before = kernels_compiled(setup_.context);
    TREFOIL_LET(peak, measure_compute(setup_.context, type, deadline_));
    note_compiling(kernels_compiled(setup_.context) - before, peak.start_ms);
    peaks_[type] = peak.rate;
    row.add_all({{{"gmacs_per_s", peak.rate}, {"timing", peak.timing}}});
    add_share_of_hardware_peak(row, hardware_peaks_);
    beats_hardware_ = beats_hardware_ || row.number("share_of_hardware_peak") > kMostShareOfHardware;
    return {};
  }

  Status measure_bandwidth_peak(Record& row) {
    const int before = kernels_compiled(setup_.context);
    TREFOIL_LET(peak, measure_bandwidth(setup_.context));
    note_compiling(kernels_compiled(setup_.context) - before, peak.start_ms);
    row.add_all({{{"gb_per_s", peak.rate}, {"timing", peak.timing}}});
    return {};
  }

  Result<Model> model_of(const StandardNetwork& network, DataType type) {
    const std::pair<std::string, DataType> key{network.name, type};
    if (findings_.models.count(key) == 0) {
      TREFOIL_LET(model, network.build(type));
      findings_.models.emplace(key, model);
    }
    return findings_.models.at(key);
  }

  Status measure_network(const Agenda::NetworkItem& item, Record& row) {
    NetworkOptions options;
    options.half_precision = item.type.type == DataType::F16;
    TREFOIL_LET(model, model_of(item.network, options.half_precision ? DataType::F32 : item.type.type));
    TREFOIL_LET(cache, make_scratch_cache());
    Target target = setup_.target;
    target.cache_directory = cache->path().string();

    const Backend backend = setup_.context.backend();
    double cold_ms = 0;
    int compiled = 0;
    {  // The cold context must be gone, as after the app's first launch.
      TREFOIL_LET(cold, start(backend, target, model, options));
      cold_ms = cold.ms;
      compiled = kernels_compiled(cold.context);
    }
    TREFOIL_LET(warm, start(backend, target, model, options));
    note_compiling(compiled, cold_ms + warm.ms);

    constexpr double kSharesOfNetwork = 5;
    Sampling after_start = sampling(kSharesOfNetwork);
    after_start.warmup = std::max(after_start.warmup - 1, 0);
    TREFOIL_LET(samples, sample(warm.context, after_start, [&] { return warm.network.run(); }));
    const Statistics statistics = collect_statistics(warm.network);
    Statistics::Work work{0, 0, item.type.type};
    for (const Statistics::Work& node : statistics.nodes) {
      work.macs += node.macs;
      work.bytes += node.bytes;
    }
    add_speed(row, samples.times, work);
    row.add_all({{{"cold_start_ms", cold_ms},
                  {"warm_start_ms", warm.ms},
                  {"kernels_compiled", compiled},
                  {"arena_bytes", warm.network.arena_bytes()},
                  {"weight_bytes", statistics.weight_bytes}}});
    return {};
  }

  Status measure_layer(const Agenda::LayerItem& item, Record& row) {
    const int before = kernels_compiled(setup_.context);
    const Stopwatch configuring;
    TREFOIL_LET(ready, configure_layer(setup_.context, item.layer));
    const double configure_ms = configuring.elapsed_ms();
    TREFOIL_LET(samples, sample(setup_.context, sampling(1), [&] { return ready.function.run(); }));
    note_compiling(kernels_compiled(setup_.context) - before, configure_ms + samples.first_ms);

    Statistics::Work work{item.layer.macs, 0, item.type.type};
    for (const Tensor& tensor : ready.tensors) work.bytes += tensor.info().byte_size();
    row.add({"kernel", ready.function.kernel()});
    add_speed(row, samples.times, work);
    return {};
  }

  const Setup& setup_;
  const Agenda& agenda_;
  const Deadline& deadline_;
  const std::function<void(const std::string&)>& announce_;
  Findings& findings_;
  std::size_t attempts_ = 0;
  std::vector<Record> hardware_peaks_;  ///< none but on the CPU
  bool beats_hardware_ = false;
  std::map<DataType, double> peaks_;
  int compiled_ = 0;
  double compile_ms_ = 0;
};

}  // namespace

Status survey(const Setup& setup, const Agenda& agenda, const Deadline& deadline,
              const std::function<void(const std::string&)>& announce, Findings& findings) {
  return Survey(setup, agenda, deadline, announce, findings).run();
}

}  // namespace trefoil::cli
