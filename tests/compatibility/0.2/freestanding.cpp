// The builder of firmware models in Trefoil 0.2.
#include <trefoil/micro_builder.h>

#include "check.h"

using namespace trefoil;
using micro::With;

namespace {

alignas(micro::Model::kArenaAlignment) std::uint8_t arena[16 << 10];

constexpr std::int8_t kFilters[] = {1, -1}, kDepthwise[] = {2, 3}, kDense[] = {1, 1, 1, -1};
constexpr float kScales[] = {1, 1};
constexpr std::int32_t kBias[] = {0, 2};

void build_and_run() {
  micro::Builder net(arena, sizeof arena);
  micro::Tensor* image = net.input({{1, 2, 2, 1}, DataType::QASYMM8_SIGNED, {/*scale=*/1, /*zero_point=*/0}});
  micro::Tensor* x = net.convolution(
      image,
      With().filters(2).window(1, 1).stride(1, 1).same().weights(kFilters, kScales).bias(kBias).relu().output(1));
  x = net.depthwise(x, With().window(1, 1).weights(kDepthwise, kScales).output(1));
  x = net.average_pool(x, With().window(2, 2));
  micro::Tensor* logits = net.dense(x, With().filters(2).weights(kDense, /*scale=*/1).output(1, -10));
  logits->keep();
  micro::Tensor* scores = net.add(op::Reshape{{2}}, net.softmax(logits));
  CHECK(net.finish().ok() && net.layers() == 6 && net.arena_size() <= sizeof arena);

  // The channels are {4, 4, 0, 0} and {0, 0, 2, 2}, and then their averages are 4 and 3.
  for (int i = 0; i < 4; ++i) image->data<std::int8_t>()[i] = i < 2 ? 4 : 0;
  CHECK(net.run().ok() && logits->data<std::int8_t>()[0] == 7 - 10 && logits->data<std::int8_t>()[1] == 1 - 10);
  CHECK(scores->data<std::int8_t>()[0] == 127 && scores->data<std::int8_t>()[1] == -127);
}

void find_the_failing_layer() {
  micro::Builder net(arena, sizeof arena);
  micro::Tensor* x = net.max_pool(net.input({{1, 2, 2, 1}, DataType::QASYMM8_SIGNED, {1, 0}}), With().window(2, 2));
  x = net.dense(x, With().filters(3).weights(kDense, 1).output(1));
  CHECK(net.softmax(x) == nullptr && !net.finish().ok() && net.layers() == 1);
}

}  // namespace

int main() {
  build_and_run();
  find_the_failing_layer();
}
