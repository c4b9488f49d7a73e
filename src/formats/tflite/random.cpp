#include "formats/tflite/composition.h"

namespace trefoil::tflite {
namespace {

using decompositions::Distribution;

template <Distribution kDistribution>
ValueId draw(Composition& b) {
  using namespace schema::random;
  if (!is_float(b.result().data_type())) {
    return b.fail(unsupported("unsupported data type", "output is ", b.result().data_type(), "; accepted: floats"));
  }
  // Nodes draw different numbers, unless the file gives them the same seeds.
  const bool has_seeds = b.option(kSeed) != 0 || b.option(kSecondSeed) != 0;
  const std::string stream =
      has_seeds ? join({b.option(kSeed), " ", b.option(kSecondSeed)}) : join({b.name(), b.node().output()});
  const std::uint64_t seed = b.node().workspace().request.options.seed;
  return decompositions::random_numbers(b, kDistribution, b.sizes(0, "the shape", /*guess=*/1), seed, stream);
}

constexpr Builtin kRandomBuiltins[] = {
    {"RANDOM_STANDARD_NORMAL", composed<draw<Distribution::Normal>>, 1, 114},
    {"RANDOM_UNIFORM", composed<draw<Distribution::Uniform>>, 1, 114},
};

}  // namespace

Span<const Builtin> random_builtins() { return {kRandomBuiltins, std::size(kRandomBuiltins)}; }

}  // namespace trefoil::tflite
