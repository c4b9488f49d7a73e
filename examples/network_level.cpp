// The Network level, for apps that run whole models: draws a pair of trousers and asks the demo model what it is.
//
//   network_level examples/fashion_mnist/fashion_f32.tflite
//
// Prints class 1, which labels.txt calls Trouser.
#include <trefoil/trefoil.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "require.h"

using namespace trefoil;

namespace {

constexpr std::size_t kSide = 28;
using Picture = std::array<float, kSide * kSide>;

Picture draw_trousers() {
  Picture picture{};
  for (std::size_t y = 0; y < kSide; ++y) {
    for (std::size_t x = 9; x < 19; ++x) {
      const bool between_legs = y > 9 && (x == 13 || x == 14);
      picture[y * kSide + x] = between_legs ? 0 : 0.8F;
    }
  }
  return picture;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: network_level fashion_f32.tflite\n", stderr);
    return 2;
  }
  const Model model = require(Model::load(argv[1]));
  const Context context = require(Context::create(Backend::Cpu));
  Network network;
  require(network.configure(context, model));

  const Picture picture = draw_trousers();
  require(network.input(0).write(picture.data(), sizeof picture));
  require(network.run());
  std::array<float, 10> probabilities{};
  require(network.output(0).read(probabilities.data(), sizeof probabilities));

  const auto* best = std::max_element(probabilities.begin(), probabilities.end());
  std::printf("class %td with probability %.2f\n", best - probabilities.begin(), *best);
}
