// The layers of MLPerf Tiny's keyword spotter, built by hand with made-up weights. It writes the ticks of one run, its
// stack and the rest of its RAM to counts.bin.
#include <trefoil/micro_builder.h>

#include <array>

#include "board.h"

namespace {

using namespace trefoil;
using micro::With;

template <class T, std::size_t kCount>
constexpr std::array<T, kCount> made_up(double least, double step) {
  std::array<T, kCount> values{};
  for (std::size_t i = 0; i < kCount; ++i)
    values[i] = static_cast<T>(least + step * static_cast<double>(i * 7919 % 251));
  return values;
}

template <std::size_t kCount>
alignas(4) constexpr auto kWeights = made_up<std::int8_t, kCount>(-125, 1);
template <std::size_t kCount>
constexpr auto kBias = made_up<std::int32_t, kCount>(-1250, 10);
constexpr auto kScales = made_up<float, 64>(0.001, 0.00001);

alignas(micro::Model::kArenaAlignment) std::uint8_t arena[32 << 10];
micro::Builder* running;
std::uint32_t elapsed;
bool has_run;

void timed() {
  const std::uint32_t start = board::ticks();
  has_run = running->run().ok();
  elapsed = board::ticks() - start;
}

}  // namespace

int main() {
  board::trap_unaligned_accesses(false);
  micro::Builder net(arena, sizeof arena);
  const With layer = With().filters(64).same().bias(kBias<64>).relu().output(0.05F, -128);
  micro::Tensor* features = net.input({{1, 49, 10, 1}, DataType::QASYMM8_SIGNED, {0.05F, 83}});
  micro::Tensor* x = net.convolution(features, With(layer).window(10, 4).stride(2, 2).weights(kWeights<2560>, kScales));
  for (int block = 0; block < 4; ++block) {
    x = net.depthwise(x, With(layer).window(3, 3).weights(kWeights<576>, kScales));
    x = net.convolution(x, With(layer).weights(kWeights<4096>, kScales));
  }
  x = net.average_pool(x, With().window(25, 5));
  x = net.dense(x, With().filters(12).weights(kWeights<768>, 0.005F).bias(kBias<12>).output(0.15F, 14));
  net.softmax(x);
  board::trap_unaligned_accesses(true);
  if (!net.finish().ok()) return 1;

  for (std::size_t i = 0; i < features->info().element_count(); ++i)
    features->data<std::int8_t>()[i] = kWeights<576>[i];
  running = &net;
  const auto stack = static_cast<std::uint32_t>(board::stack_used_by(timed));
  const std::uint32_t counts[] = {elapsed, stack, static_cast<std::uint32_t>(net.arena_size() + sizeof net)};
  board::write(board::open("counts.bin", board::Mode::Write), counts, sizeof counts);
  return has_run ? 0 : 2;
}
