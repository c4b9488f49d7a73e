// Pooling that counts its padding, or rounds its output's size up.
#include <cmath>

#include "api/any_layer.h"

namespace trefoil::test {
namespace {

ANY_LAYER_ON_EACH_BACKEND(PaddedPoolings);

TEST_P(PaddedPoolings, CountThePaddingButNotTheOverhang) {
  using Kind = op::Pooling::Kind;
  const Array image = noise({2, 6, 7, 3});
  // Rounding up adds a fourth row of windows, which overhangs. The columns already fit exactly.
  const op::Pooling geometry{Kind::Max, {3, 2}, {2, 3}, {1, 1, 1, 0}};
  for (const Kind kind : {Kind::Max, Kind::Average, Kind::L2}) {
    for (const bool counts : {false, true}) {
      for (const bool rounds_up : {false, true}) {
        const auto window = [&](const Dims& i) {
          double sum = 0, greatest = -HUGE_VAL;
          int count = 0;
          for (int y = 2 * i[1] - 1; y < std::min(2 * i[1] + 2, 7); ++y) {
            for (int x = 3 * i[2] - 1; x < 3 * i[2] + 1; ++x) {
              const bool is_inside = y >= 0 && y < 6 && x >= 0;
              count += is_inside || counts ? 1 : 0;
              if (!is_inside) continue;
              const double value = image.at({i[0], y, x, i[3]});
              greatest = std::fmax(greatest, value);
              sum += kind == Kind::L2 ? value * value : value;
            }
          }
          return kind == Kind::Max ? greatest : kind == Kind::L2 ? std::sqrt(sum / count) : sum / count;
        };
        op::PaddedPooling op{geometry, counts, rounds_up};
        op.pooling.kind = kind;
        EXPECT_TRUE(is_near(compute(op, {image}), tabulate({2, rounds_up ? 4 : 3, 3, 3}, window)))
            << "kind " << int(kind) << ", counts " << counts << ", rounds up " << rounds_up;
      }
    }
  }
}

TEST_P(PaddedPoolings, QuantisedPaddingIsTheZeroPoint) {
  const Tensor image = tensor({{1, 2, 2, 1}, DataType::QASYMM8, {0.5F, 100}}, {140, 140, 140, 181});
  const op::Pooling average{op::Pooling::Kind::Average, {2, 2}, {1, 1}, Padding2D::same()};
  Tensor output(context());
  ASSERT_OK(configure<op::Pooling>(&image, &output, op::PaddedPooling{average}));
  EXPECT_EQ(run_into(output), Values({150, 130, 130, 120}));
}

}  // namespace
}  // namespace trefoil::test
