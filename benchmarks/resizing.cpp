// What changing shapes cost a text model, on one thread.
//
//   resizing_benchmark encode MODEL [SHORTEST LONGEST]     a sentence of a new length for every run
//   resizing_benchmark generate MODEL [PROMPT TOKENS]      tokens with the key-value cache tied inside the network
#include <sys/resource.h>
#include <trefoil/trefoil.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

#include "core/error.h"
#include "graph/stopwatch.h"

namespace trefoil::benchmarks {
namespace {

using graph::Stopwatch;

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

bool is_cache(const Model::Port& port) { return port.name.rfind("past_key_values", 0) == 0; }

// The inputs as Hugging Face's exporters name them.
Status write_tokens(Network& network, const Model& model, std::int64_t seen) {
  for (std::size_t i = 0; i < network.input_count(); ++i) {
    const Model::Port& port = model.inputs()[i];
    if (is_cache(port)) continue;
    std::vector<std::int64_t> numbers(network.input(i).info().element_count(), port.name == "attention_mask" ? 1 : 0);
    if (port.name == "input_ids") std::iota(numbers.begin(), numbers.end(), 100 + seen);
    if (port.name == "position_ids") std::iota(numbers.begin(), numbers.end(), seen);
    TREFOIL_TRY(network.input(i).write(numbers.data(), numbers.size() * sizeof(std::int64_t)));
  }
  return {};
}

Status encode(const Context& context, const Model& model, int shortest, int longest) {
  constexpr int kRuns = 200;
  Network network;
  TREFOIL_TRY(network.configure(context, model));
  std::minstd_rand random(1);  // NOLINT(cert-msc51-cpp): the same lengths each time
  double resize_ms = 0;
  double run_ms = 0;
  double early_peak = 0;
  std::vector<double> shares;
  for (int run = 0, length = 0; run < kRuns; ++run) {
    for (const int last = length; length == last;)
      length = shortest + static_cast<int>(random() % (longest - shortest + 1));
    const std::vector<Shape> shapes(network.input_count(), {1, length});
    const Stopwatch resizing;
    TREFOIL_TRY(network.resize(shapes));
    const double resized = resizing.elapsed_ms();
    TREFOIL_TRY(write_tokens(network, model, 0));
    const Stopwatch running;
    TREFOIL_TRY(network.run());
    run_ms += running.elapsed_ms();
    resize_ms += resized;
    shares.push_back(100 * resized / running.elapsed_ms());
    if (run == kRuns / 4) early_peak = peak_megabytes();
  }
  std::printf("resize %.3f ms, run %.2f ms: %.1f%%, and %.1f%% at worst\n", resize_ms / kRuns, run_ms / kRuns,
              100 * resize_ms / run_ms, *std::max_element(shares.begin(), shares.end()));
  std::printf("peak memory %.1f MB after %d runs, and %.1f MB after %d\n", early_peak, kRuns / 4, peak_megabytes(),
              kRuns);
  return {};
}

Status generate(const Context& context, const Model& model, int prompt, int tokens) {
  NetworkOptions options;
  for (const Model::Port& port : model.inputs()) {
    Shape& shape = options.input_shapes.emplace_back(is_cache(port) ? port.info.shape() : Shape{1, prompt});
    if (!is_cache(port)) continue;
    shape[2] = 0;
    options.tied_inputs[port.name] = "present" + port.name.substr(port.name.find('.'));
  }
  Network network;
  TREFOIL_TRY(network.configure(context, model, options));
  TREFOIL_TRY(write_tokens(network, model, 0));
  TREFOIL_TRY(network.run());

  double token_ms = 0;
  double kernel_ms = 0;
  double worst_share = 0;
  for (int seen = prompt; seen < prompt + tokens; ++seen) {
    const Stopwatch stopwatch;
    std::map<std::string, Shape> shapes;
    for (const Model::Port& port : model.inputs()) {
      if (!is_cache(port)) shapes[port.name] = {1, port.name == "attention_mask" ? seen + 1 : 1};
    }
    TREFOIL_TRY(network.resize_inputs(shapes));
    TREFOIL_TRY(write_tokens(network, model, seen));
    TREFOIL_LET(profile, network.profile());
    const double whole = stopwatch.elapsed_ms();
    const double kernels = std::accumulate(profile.begin(), profile.end(), 0.0);
    token_ms += whole;
    kernel_ms += kernels;
    worst_share = std::max(worst_share, 100 * (1 - kernels / whole));
  }
  std::printf("%.2f ms a token, of which %.1f%% is outside the kernels, and %.1f%% at worst\n", token_ms / tokens,
              100 * (1 - kernel_ms / token_ms), worst_share);
  std::printf("peak memory %.1f MB\n", peak_megabytes());
  return {};
}

Status measure(const std::vector<std::string>& words) {
  if ((words.size() != 2 && words.size() != 4) || (words[0] != "encode" && words[0] != "generate")) {
    return invalid("usage: resizing_benchmark {encode MODEL [SHORTEST LONGEST] | generate MODEL [PROMPT TOKENS]}");
  }
  const bool encodes = words[0] == "encode";
  const auto number = [&](std::size_t index, int otherwise) {
    return words.size() > 2 ? std::atoi(words[index].c_str()) : otherwise;
  };
  const int first = number(2, encodes ? 8 : 32);
  const int second = number(3, encodes ? 32 : 128);
  if (first < 1 || second <= (encodes ? first : 0)) return invalid("the lengths are out of range");
  TREFOIL_LET(context, Context::create_cpu({/*threads=*/1}));
  TREFOIL_LET(model, Model::load(words[1]));
  return (encodes ? encode : generate)(context, model, first, second);
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  const trefoil::Status status = trefoil::benchmarks::measure({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
