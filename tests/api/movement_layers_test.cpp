// Layers that only move elements, against the index that each element should come from.
#include "api/any_layer.h"

namespace trefoil::test {
namespace {

Array s32(const Shape& shape, const Values& values) { return {{shape, DataType::S32}, values}; }

ANY_LAYER_ON_EACH_BACKEND(Moves);

TEST_P(Moves, TakeEachElementFromTheRightPlace) {
  const Array floats = noise({4, 4, 6, 12});
  for (const Array& x : {floats, as(floats, DataType::QASYMM8, {0.02F, 120})}) {
    const auto expect = [&](const Array& actual, const Shape& shape, const std::function<Dims(const Dims&)>& source) {
      EXPECT_EQ(actual.info.quantization(), x.info.quantization());
      EXPECT_TRUE(is_near(actual, tabulate(shape, [&](const Dims& i) { return x.at(source(i)); }), 0));
    };
    expect(compute(op::Copy{}, {x}), {4, 4, 6, 12}, [](const Dims& i) { return i; });
    expect(compute(op::Flatten{2}, {x}), {4, 4, 72}, [](const Dims& i) {
      return Dims{i[0], i[1], i[2] / 12, i[2] % 12};
    });
    expect(compute(op::Transpose{}, {x}), {4, 4, 12, 6}, [](const Dims& i) { return Dims{i[0], i[1], i[3], i[2]}; });
    expect(compute(op::Tile{{1, 2, 1, 3}}, {x}), {4, 8, 6, 36}, [](const Dims& i) {
      return Dims{i[0], i[1] % 4, i[2], i[3] % 12};
    });
    expect(compute(op::Reverse{{0, -1}}, {x}), {4, 4, 6, 12}, [](const Dims& i) {
      return Dims{3 - i[0], i[1], i[2], 11 - i[3]};
    });
    expect(compute(op::ChannelShuffle{3}, {x}), {4, 4, 6, 12}, [](const Dims& i) {
      return Dims{i[0], i[1], i[2], i[3] % 3 * 4 + i[3] / 3};
    });
    expect(compute(op::DepthToSpace{2}, {x}), {4, 8, 12, 3}, [](const Dims& i) {
      return Dims{i[0], i[1] / 2, i[2] / 2, i[1] % 2 * 6 + i[2] % 2 * 3 + i[3]};
    });
    expect(compute(op::SpaceToDepth{2}, {x}), {4, 2, 3, 48}, [](const Dims& i) {
      return Dims{i[0], 2 * i[1] + i[3] / 24, 2 * i[2] + i[3] / 12 % 2, i[3] % 12};
    });
    expect(compute(op::SpaceToBatch{{2, 3}}, {x}), {24, 2, 2, 12}, [](const Dims& i) {
      return Dims{i[0] % 4, 2 * i[1] + i[0] / 12, 3 * i[2] + i[0] / 4 % 3, i[3]};
    });
    const Padding2D margin{1, 1, 0, 3};
    expect(compute(op::BatchToSpace{{2, 3}, margin}, {compute(op::SpaceToBatch{{2, 3}, margin}, {x})}), {4, 4, 6, 12},
           [](const Dims& i) { return i; });
    expect(compute(op::Gather{2}, {x, s32({3}, {-1, 2, 5})}), {4, 4, 3, 12}, [](const Dims& i) {
      return Dims{i[0], i[1], i[2] == 1 ? 2 : 5, i[3]};
    });

    const auto parts =
        *compute_all(op::Split{2}, {x}, {{}, {{4, 4, 4, 12}, x.info.data_type(), x.info.quantization()}, {}});
    expect(parts[1], {4, 4, 4, 12}, [](const Dims& i) { return Dims{i[0], i[1], i[2] + 1, i[3]}; });
    expect(compute(op::Squeeze{}, {parts[2]}), {4, 4, 12}, [](const Dims& i) { return Dims{i[0], i[1], 5, i[2]}; });
    expect(compute(op::Stack{0}, *compute_all(op::Unstack{1}, {x}, {{}, {}, {}, {}})), {4, 4, 6, 12},
           [](const Dims& i) {
             return Dims{i[1], i[0], i[2], i[3]};
           });
  }
}

TEST_P(Moves, PadWithEachBorder) {
  using Border = op::Pad::Border;
  const Array x = s32({2, 3}, {1, 2, 3, 4, 5, 6});
  const auto padded = [&](Border border) { return compute(op::Pad{{1, 2}, {0, 1}, 0, border}, {x}).values; };
  EXPECT_EQ(padded(Border::Edge), (Values{1, 1, 1, 2, 3, 3, 1, 1, 1, 2, 3, 3, 4, 4, 4, 5, 6, 6}));
  EXPECT_EQ(padded(Border::Reflect), (Values{6, 5, 4, 5, 6, 5, 3, 2, 1, 2, 3, 2, 6, 5, 4, 5, 6, 5}));
  EXPECT_EQ(padded(Border::Symmetric), (Values{2, 1, 1, 2, 3, 3, 2, 1, 1, 2, 3, 3, 5, 4, 4, 5, 6, 6}));
  EXPECT_REFUSED(validation_of(op::Pad{{2, 0}, {0, 0}, 0, Border::Reflect}, {x}), "too short", "needs 3; got 2");
}

TEST_P(Moves, ScatterInOrder) {
  const Array x = s32({3, 2}, {1, 2, 3, 4, 5, 6}), rows = s32({3, 1}, {2, 0, -1}),
              updates = s32({3, 2}, {10, 20, 0, 0, 30, 1});
  EXPECT_EQ(compute(op::Scatter{}, {x, rows, updates}).values, (Values{0, 0, 3, 4, 30, 1}));
  EXPECT_EQ(compute(op::Scatter{op::Scatter::Kind::Add}, {x, rows, updates}).values, (Values{1, 2, 3, 4, 45, 27}));
  EXPECT_EQ(compute(op::Scatter{}, {x, s32({2, 2}, {0, -2, 1, 1}), s32({2}, {8, 9})}).values,
            (Values{8, 2, 3, 9, 5, 6}));
  EXPECT_EQ(compute(op::MaxUnpooling{{2, 2}}, {{int8({2, 1, 1, 1}, 1, -3), {5, 6}}, s32({2, 1, 1, 1}, {3, 1})}).values,
            (Values{-3, -3, -3, 5, -3, 6, -3, -3}));
}

TEST_P(Moves, FillInPlace) {
  Tensor x = tensor(int8({3}, 0.5F, 1), {0, 0, 0});
  ASSERT_OK(configure<op::Fill>(&x, nullptr, 2.0));
  ASSERT_OK(layer.run());
  EXPECT_EQ(load(x), (Values{5, 5, 5}));
  ASSERT_OK(configure<op::Range>(&x, nullptr, 1.0, -1.5));
  ASSERT_OK(layer.run());
  EXPECT_EQ(load(x), (Values{3, 0, -3}));
}

TEST_P(Moves, SqueezeAndCastInPlace) {
  Tensor x = tensor({{2, 1}, DataType::S32}, {7, -9});
  ASSERT_OK(configure<op::Squeeze>(&x, nullptr));
  ASSERT_OK(layer.run());
  EXPECT_EQ(layer.output().info().shape(), Shape{2});
  ASSERT_OK(configure<op::Cast>(&x, nullptr, DataType::F32));
  ASSERT_OK(layer.run());
  EXPECT_EQ(load(layer.output()), (Values{7, -9}));
}

TEST_P(Moves, RefuseShapesThatDoNotFit) {
  const Array x = noise({2, 3, 4, 5});
  EXPECT_REFUSED(compute_all(op::Split{1}, {x}, {{}, {}}).status(), "Split", "do not make up");
  EXPECT_REFUSED(compute_all(op::Unstack{1}, {x}, {{}, {}}).status(), "got 2; expected 3");
  EXPECT_REFUSED(validation_of(op::Squeeze{{1}}, {x}), "axis of 1");
  EXPECT_REFUSED(validation_of(op::ChannelShuffle{0}, {x}), "whole groups");
  EXPECT_REFUSED(validation_of(op::SpaceToBatch{{2, 2}}, {x}), "whole blocks");
  EXPECT_REFUSED(validation_of(op::BatchToSpace{{0, 2}}, {x}), "positive");
  EXPECT_REFUSED(validation_of(op::Transpose{}, {noise({3})}), "axis out of range");
  EXPECT_REFUSED(validation_of(op::Copy{}, {x}, f32({120})), "wrong shape");
}

TEST_P(Moves, ChannelsFirstTensorsAreViewed) {
  const Tensor x = tensor(f32({1, 2, 1, 3}), {1, 2, 3, 10, 20, 30});
  const Tensor weights = tensor(f32({2, 2, 1, 2}).as_constant(), {1, 1, 0, 0, 0, 0, 1, -1});
  Tensor y = tensor(f32({1, 2, 1, 2}), {0, 0, 0, 0});
  const auto viewed = [](const Tensor& nchw) { return *nchw.view(as_nhwc(nchw.info())); };
  const Tensor image = viewed(x), filters = viewed(weights);
  Tensor result = viewed(y);
  ASSERT_OK(configure<op::Convolution>(&image, &filters, nullptr, &result));
  ASSERT_OK(layer.run());
  EXPECT_EQ(load(y), (Values{3, 5, -10, -10}));
}

}  // namespace
}  // namespace trefoil::test
