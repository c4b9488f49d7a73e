// A random node keeps no state. It seeds a generator from its own seed and the number of the run, so clones, resets and
// a run that starts over need no care, and every backend gives the same numbers.
#include <cmath>
#include <random>

#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {
namespace {

// The standard fixes the generator's numbers, but not those of its distributions.
void draw(Distribution distribution, std::uint64_t seed, Span<float> numbers) {
  std::mt19937_64 generator(seed);
  const auto uniform = [&] { return static_cast<float>(generator() >> 40) * 0x1p-24F; };
  for (float& number : numbers) {
    number = uniform();
    if (distribution == Distribution::Uniform) continue;
    // The Box-Muller transform.
    constexpr float kTurn = 6.2831853F;
    number = std::sqrt(-2 * std::log(1 - number)) * std::cos(kTurn * uniform());
  }
}

}  // namespace

ValueId random_numbers(Builder& b, Distribution distribution, const SymbolicShape& shape, std::uint64_t seed,
                       const std::string& stream) {
  constexpr std::uint64_t kFnvPrime = 0x100000001B3;
  for (const char letter : stream) seed = (seed ^ static_cast<std::uint8_t>(letter)) * kFnvPrime;
  graph::Graph& graph = b.graph();
  if (!graph.run_number) graph.run_number = graph.symbols->add_variable({graph::Symbols::Kind::Setting});
  const ValueId run_number = b.literal({Shape{}, DataType::S64}, {*graph.run_number});
  return on_host_for_any_shapes(b, {run_number}, {{shape, DataType::F32}}, [=](LambdaInputs in, LambdaOutputs out) {
    // An odd multiplier keeps the runs of one seed apart from those of the next.
    constexpr std::uint64_t kSpread = 0x9E3779B97F4A7C15;
    const auto run = static_cast<std::uint64_t>(*static_cast<const std::int64_t*>(in[0].data));
    draw(distribution, seed + run * kSpread, {static_cast<float*>(out[0].data), out[0].info->element_count()});
  })[0];
}

}  // namespace trefoil::decompositions
