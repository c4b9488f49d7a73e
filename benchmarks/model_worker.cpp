// Trefoil's side of a comparison of whole models. comparison/worker.py defines the arguments and the requests.
#include <trefoil/network.h>

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "armcost_region.h"
#include "cli/random_data.h"
#include "cli/timing.h"
#include "core/error.h"

namespace trefoil::benchmarks {
namespace {

constexpr int kFewestTimedRuns = 3;

struct Job {
  std::string model;
  int threads = 1;
  int height = 0;  ///< of the first input, or 0 to keep the file's
  int width = 0;
};

struct Startup {
  double milliseconds = 0;
  long memory_kib = 0;
};

Result<long> process_kib(const std::string& field) {
  std::ifstream status("/proc/self/status");
  long kib = 0;
  for (std::string word; status >> word;) {
    if (word == field && status >> kib) return kib;
  }
  return unsupported("/proc/self/status lacks a field", field);
}

Result<NetworkOptions> options_for(const Job& job, const Model& model) {
  NetworkOptions options;
  if (job.height == 0) return options;
  if (model.inputs().size() != 1 || model.inputs()[0].info.shape().rank() != 4) {
    return invalid("only a model of one image can be resized");
  }
  const Shape& shape = model.inputs()[0].info.shape();
  options.input_shapes.push_back({shape[0], job.height, job.width, shape[3]});
  return options;
}

/// Takes `network` from the file to its first result.
Result<Startup> start(const Job& job, Network& network) {
  TREFOIL_LET(resident_kib, process_kib("VmRSS:"));
  const cli::Stopwatch loading;
  ContextOptions context_options;
  context_options.threads = job.threads;
  TREFOIL_LET(context, Context::create_cpu(context_options));
  TREFOIL_LET(model, Model::load(job.model));
  TREFOIL_LET(options, options_for(job, model));
  TREFOIL_TRY(network.configure(context, model, options));
  double milliseconds = loading.elapsed_ms();

  for (std::size_t i = 0; i < network.input_count(); ++i) {
    const std::vector<std::byte> elements = cli::random_elements(network.input(i).info(), i);
    const cli::Stopwatch writing;
    TREFOIL_TRY(network.input(i).write(elements.data(), elements.size()));
    milliseconds += writing.elapsed_ms();
  }

  const cli::Stopwatch running;
  TREFOIL_TRY(network.run());
  milliseconds += running.elapsed_ms();
  TREFOIL_LET(peak_kib, process_kib("VmHWM:"));
  return Startup{milliseconds, peak_kib - resident_kib};
}

Status print_times(Network& network, double turn_ms) {
  TREFOIL_TRY(network.run());
  std::vector<double> times;
  for (const cli::Stopwatch turn; times.size() < kFewestTimedRuns || turn.elapsed_ms() < turn_ms;) {
    const cli::Stopwatch stopwatch;
    TREFOIL_TRY(network.run());
    times.push_back(stopwatch.elapsed_ms());
  }
  for (const double time : times) std::cout << time << ' ';
  return {};
}

Status serve(const Job& job) {
  Network network;
  TREFOIL_LET(startup, start(job, network));
  for (std::string request; std::cin >> request;) {
    double turn_ms = 0;
    if (request == "region") {
      TREFOIL_TRY(in_armcost_region("", [&] { return network.run(); }));
      continue;
    }
    if (request == "startup") {
      std::cout << startup.milliseconds << ' ' << startup.memory_kib;
    } else if (request == "shape") {
      for (const int extent : network.input(0).info().shape()) std::cout << extent << ' ';
    } else if (request == "time" && std::cin >> turn_ms) {
      TREFOIL_TRY(print_times(network, turn_ms));
    } else {
      return invalid("unknown request", request);
    }
    std::cout << std::endl;
  }
  return {};
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  if (argc != 3 && argc != 5) {
    std::cerr << "usage: model_worker MODEL THREADS [HEIGHT WIDTH]\n";
    return 2;
  }
  const auto number = [&](int index) { return index < argc ? std::atoi(argv[index]) : 0; };
  const trefoil::Status status = trefoil::benchmarks::serve({argv[1], number(2), number(3), number(4)});
  if (!status.ok()) std::cerr << "model_worker: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
