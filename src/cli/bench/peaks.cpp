#include "cli/bench/peaks.h"

#include <trefoil/graph.h>
#include <trefoil/network.h>

#include <algorithm>

#include "cli/standard_layers.h"

namespace trefoil::cli {
namespace {

// A peak is the best of several runs, whatever --runs says.
constexpr Sampling kSampling{1, 30, 240};

struct ProductSize {
  int side;
  int channels;
};
// Each tells whether the device has time for the next.
constexpr ProductSize kProducts[] = {{16, 128}, {32, 256}, {48, 512}};
constexpr double kLongestProductMs = 250;

constexpr std::int32_t kStreamedFloats = 8 << 20;

double least_of(const std::vector<double>& times) { return *std::min_element(times.begin(), times.end()); }

}  // namespace

Result<Peak> measure_compute(const Context& context, DataType type, const Deadline& deadline) {
  Peak peak;
  for (const ProductSize& size : kProducts) {
    const StandardLayer layer = pointwise_layer(type, size.side, size.channels);
    const double millions = static_cast<double>(layer.macs) / 1e6;
    if (peak.rate > 0 && millions / peak.rate > std::min(kLongestProductMs, deadline.left_ms() / 4)) break;

    const Stopwatch starting;
    TREFOIL_LET(ready, configure_layer(context, layer));
    peak.start_ms += starting.elapsed_ms();
    TREFOIL_LET(samples, sample(context, kSampling, [&] { return ready.function.run(); }));
    peak.start_ms += samples.first_ms;
    const double rate = millions / least_of(samples.times);
    if (rate <= peak.rate) continue;
    peak.rate = rate;
    peak.timing = judge_timing(samples.times);
  }
  return peak;
}

Result<Peak> measure_bandwidth(const Context& context) {
  const TensorInfo info({kStreamedFloats}, DataType::F32);
  Graph graph;
  graph.output("sum", graph.add(op::Add{}, {graph.input("a", info), graph.input("b", info)}));
  TREFOIL_LET(model, graph.model());

  const Stopwatch starting;
  Network network;
  TREFOIL_TRY(network.configure(context, model));
  const double configure_ms = starting.elapsed_ms();
  // Pages that were never written would all be one page of zeros, which stays in the cache.
  const std::string bytes(info.byte_size(), '\x3F');
  for (const std::size_t i : {0, 1}) TREFOIL_TRY(network.input(i).write(bytes.data(), bytes.size()));
  TREFOIL_LET(samples, sample(context, kSampling, [&] { return network.run(); }));
  return Peak{3 * static_cast<double>(bytes.size()) / 1e6 / least_of(samples.times), configure_ms + samples.first_ms,
              judge_timing(samples.times)};
}

}  // namespace trefoil::cli
