#include "cli/bench/device_report.h"

#include <algorithm>

#include "cli/bench/recommendation.h"
#include "cli/bench/scratch_cache.h"
#include "cli/bench/survey.h"
#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

Result<Agenda> make_agenda(const BenchArguments& arguments) {
  std::vector<std::string> unmatched = arguments.only;
  const auto is_wanted = [&](const char* group, const std::string& name) {
    const auto matches = [&](const std::string& word) { return word == group || name.rfind(word, 0) == 0; };
    unmatched.erase(std::remove_if(unmatched.begin(), unmatched.end(), matches), unmatched.end());
    return arguments.only.empty() || std::any_of(arguments.only.begin(), arguments.only.end(), matches);
  };
  const auto& [f32, f16, int8] = kStandardTypes;
  Agenda agenda{arguments.warmup, arguments.runs};
  for (const StandardNetwork& network : kStandardNetworks) {
    if (!is_wanted("networks", network.name)) continue;
    for (const StandardType& type : {int8, f32, f16}) agenda.networks.push_back({network, type});
  }
  for (const StandardType& type : {int8, f32, f16}) {
    for (const StandardLayer& layer : standard_layers(type.type)) {
      if (is_wanted("layers", layer.name)) agenda.layers.push_back({layer, type});
    }
  }
  if (unmatched.empty()) return agenda;
  return invalid("--only takes layers, networks, or the start of the name of one", "got '", unmatched[0], "'");
}

/// Its share of the time. OpenCL needs most, to compile; and as it comes last, it gets what the others leave.
double weight_of(const Setup& setup) {
  if (setup.context.backend() == Backend::OpenCL) return 5;
  if (setup.context.backend() == Backend::Reference) return 0.7;
  return setup.has_fewer_threads ? 2 : 4;
}

/// Where one backend was named, nobody has looked.
bool may_have_opencl(const Target& target, const std::vector<Setup>& setups) {
  const auto is_opencl = [](const Setup& setup) { return setup.context.backend() == Backend::OpenCL; };
  return target.backend || std::any_of(setups.begin(), setups.end(), is_opencl);
}

}  // namespace

Result<Report> measure_device(const BenchArguments& arguments) {
  const Stopwatch stopwatch;
  const Deadline deadline(1000 * arguments.seconds);
  TREFOIL_LET(agenda, make_agenda(arguments));
  // With the user's programs at hand, the peaks could not tell how long this driver takes to compile.
  TREFOIL_LET(cache, make_scratch_cache());
  Target target = arguments.target;
  target.cache_directory = cache->path().string();
  TREFOIL_LET(setups, open_setups(target));

  ProgressBar progress("timing ");
  double announced = 0;
  const auto announce = [&](const std::string& title) {
    progress.show(announced++ / static_cast<double>(agenda.size() * setups.size()), title);
  };
  Findings findings;
  for (std::size_t i = 0; i < setups.size(); ++i) {
    double weight_left = 0;
    for (std::size_t later = i; later < setups.size(); ++later) weight_left += weight_of(setups[later]);
    const Deadline share(deadline.left_ms() * weight_of(setups[i]) / weight_left);
    TREFOIL_TRY(survey(setups[i], agenda, share, announce, findings));
  }

  Record summary = describe_device(setups);
  summary.add_all(
      {{{"warmup", arguments.warmup}, {"runs", arguments.runs}, {"seconds", stopwatch.elapsed_ms() / 1000}}});
  return Report{summary,
                {{"hardware_peaks", findings.hardware_peaks},
                 {"peaks", findings.peaks},
                 {"layers", findings.layers},
                 {"layers_on_fewer_threads", findings.layers_on_fewer_threads},
                 {"networks", findings.networks},
                 {"left_out", findings.left_out},
                 {"recommendations", recommend(findings.networks, may_have_opencl(arguments.target, setups))}}};
}

}  // namespace trefoil::cli
