// Interpolating a plane gives the plane, so the sampling layers have exact answers.
#include <cmath>

#include "api/any_layer.h"

namespace trefoil::test {
namespace {

double plane(double image, double y, double x, double channel) { return 100 * image + 10 * y + x + channel / 2; }

Array planes() {
  return tabulate({2, 5, 9, 3}, [](const Dims& i) { return plane(i[0], i[1], i[2], i[3]); });
}

Array boxes(const Values& corners) { return {f32({static_cast<std::int32_t>(corners.size() / 4), 4}), corners}; }
Array second_then_first() { return {{{2}, DataType::S32}, {1, 0}}; }

ANY_LAYER_ON_EACH_BACKEND(Boxes);

TEST_P(Boxes, CropsAreInterpolated) {
  const Array crops =
      compute(op::CropResize{{3, 4}, -7}, {planes(), boxes({0, 0, 1, 1, 0.25, 0.5, 0.5, 1.25}), second_then_first()});
  EXPECT_TRUE(is_near(crops, tabulate({2, 3, 4, 3}, [](const Dims& i) {
                        if (i[0] == 0) return plane(1, 2 * i[1], 8.0 * i[2] / 3, i[3]);
                        return i[2] == 3 ? -7 : plane(0, 1 + i[1] / 2.0, 4 + 2 * i[2], i[3]);
                      })));
  EXPECT_REFUSED(validation_of(op::CropResize{}, {planes(), boxes({0, 0, 1, 1}), second_then_first()}), "do not fit");
}

TEST_P(Boxes, RegionsAreAlignedOrPooled) {
  const Array regions = boxes({0, 2, 8, 14, 2, 2, 2, 4});
  EXPECT_TRUE(is_near(compute(op::ROIAlign{{2, 3}, 0.5F}, {planes(), regions, second_then_first()}),
                      tabulate({2, 2, 3, 3}, [](const Dims& i) {
                        return i[0] == 0 ? plane(1, 1 + 2 * i[1], 2 + 2 * i[2], i[3])
                                         : plane(0, 1.25 + i[1] / 2.0, 1 + (i[2] + 0.5) / 3, i[3]);
                      })));
  EXPECT_TRUE(is_near(compute(op::ROIPooling{{2, 1}, 0.5F}, {planes(), regions, second_then_first()}),
                      tabulate({2, 2, 1, 3}, [](const Dims& i) {
                        return i[0] == 0 ? plane(1, 2 + 2 * i[1], 7, i[3]) : plane(0, 1, 2, i[3]);
                      })));
}

TEST_P(Boxes, BoxesAreMadeAndMoved) {
  EXPECT_TRUE(is_near(compute(op::PriorBox{{{0.5F, 0.25F}, {2, 1}}, 0.5F, true}, {noise({1, 1, 2, 3})}),
                      boxes({0.25, 0.125, 0.75, 0.375, 0, 0, 1, 0.75, 0.25, 0.625, 0.75, 0.875, 0, 0.25, 1, 1})));
  EXPECT_TRUE(is_near(
      compute(op::BoundingBoxTransform{Size2D{12, 100}}, {boxes({2, 4, 6, 14}), boxes({1, -0.5, std::log(3), 0})}),
      boxes({2, 0, 12, 9})));
}

TEST_P(Boxes, BetterBoxesSuppressThoseTheyOverlap) {
  const Array candidates = boxes({0, 0, 2, 2, 0, 0.5, 2, 2.5, 5, 5, 6, 6, 8, 8, 9, 9});
  const auto kept = *compute_all(op::NonMaximumSuppression{3, 0.5F, 0.2F},
                                 {candidates, {f32({4}), {0.5, 0.75, 0.25, 0.125}}}, {{}, {}});
  EXPECT_EQ(kept[0].values, (Values{1, 2, 0}));
  EXPECT_EQ(kept[1].values, Values{2});

  // The best scores are those of the anchor that is too small, and the last box is clipped.
  const Array scores{f32({1, 3, 2}), {0.5, 1, 0.75, 1, 0.25, 1}};
  const auto proposals =
      *compute_all(op::GenerateProposals{{10, 13}, 2, 2, {3, 0.6F}},
                   {scores, {f32({1, 3, 2, 4}), Values(24)}, boxes({0, 0, 10, 10, 0, 0, 1, 1})}, {{}, {}, {}});
  EXPECT_TRUE(is_near(proposals[0], boxes({0, 2, 10, 12, 0, 0, 0, 0, 0, 0, 0, 0})));
  EXPECT_EQ(proposals[1].values, (Values{0.75, 0, 0}));
  EXPECT_EQ(proposals[2].values, Values{1});

  const auto found = *compute_all(op::DetectionPostProcess{2, 1},
                                  {{f32({1, 2, 4}), {0, 0, 0, 0, 10, 0, 0, 0}},
                                   {f32({1, 2, 2}), {0.25, 0.5, 0.125, 0.75}},
                                   boxes({1, 1, 2, 2, 5, 5, 2, 4})},
                                  {{}, {}, {}, {}});
  EXPECT_EQ(found[0].values, (Values{6, 3, 8, 7}));
  EXPECT_EQ(found[1].values, Values{1});
}

}  // namespace
}  // namespace trefoil::test
