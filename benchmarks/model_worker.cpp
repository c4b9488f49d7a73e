// Trefoil's side of a comparison of whole models. comparison/worker.py defines the arguments and the requests.
#include <trefoil/network.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>

#include "armcost_region.h"
#include "cli/timing.h"
#include "core/error.h"
#include "formats/npy/npy.h"
#include "time_turn.h"

namespace trefoil::benchmarks {
namespace {

struct Job {
  std::string model;
  int threads = 1;
  std::vector<std::string> inputs;  ///< the contents of .npy files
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

/// Takes `network` from the file to its first result.
Result<Startup> start(const Job& job, Network& network) {
  TREFOIL_LET(resident_kib, process_kib("VmRSS:"));
  const cli::Stopwatch loading;
  ContextOptions context_options;
  context_options.threads = job.threads;
  TREFOIL_LET(context, Context::create_cpu(context_options));
  TREFOIL_LET(model, Model::load(job.model));
  if (job.inputs.size() != model.inputs().size()) return invalid("each input needs a file");
  std::vector<npy::Array> arrays;
  NetworkOptions options;
  for (std::size_t i = 0; i < job.inputs.size(); ++i) {
    TREFOIL_LET(array, npy::decode(job.inputs[i], model.inputs()[i].info.data_type()));
    options.input_shapes.push_back(array.shape);
    arrays.push_back(std::move(array));
  }
  TREFOIL_TRY(network.configure(context, model, options));
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    TREFOIL_TRY(network.input(i).write(arrays[i].elements.data(), arrays[i].elements.size()));
  }
  TREFOIL_TRY(network.run());
  const double milliseconds = loading.elapsed_ms();
  TREFOIL_LET(peak_kib, process_kib("VmHWM:"));
  return Startup{milliseconds, peak_kib - resident_kib};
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
  if (argc < 3) {
    std::cerr << "usage: model_worker MODEL THREADS INPUT.npy...\n";
    return 2;
  }
  trefoil::benchmarks::Job job{argv[1], std::atoi(argv[2]), {}};
  for (int i = 3; i < argc; ++i) {
    std::ifstream file(argv[i], std::ios::binary);
    job.inputs.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  const trefoil::Status status = trefoil::benchmarks::serve(job);
  if (!status.ok()) std::cerr << "model_worker: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
