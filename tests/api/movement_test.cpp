// Concat and ExpandDims, two of the operators that define the library. network_test.cpp shows that they copy nothing.
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

constexpr DataType kMovableTypes[] = {
    DataType::F32,     DataType::F16, DataType::BF16, DataType::QASYMM8, DataType::QASYMM8_SIGNED,
    DataType::QSYMM16, DataType::U8,  DataType::S8,   DataType::S16,     DataType::S32,
    DataType::S64,     DataType::Bool};

TensorInfo described(const Shape& shape, DataType type) {
  const bool has_scale = type == DataType::QASYMM8 || type == DataType::QASYMM8_SIGNED || type == DataType::QSYMM16;
  return {shape, type, has_scale ? 0.5F : QuantizationInfo()};
}

using Inputs = std::vector<const Tensor*>;

ON_EACH_BACKEND(Concat);

TEST_P(Concat, JoinsAnyType) {
  for (const DataType type : kMovableTypes) {
    const Tensor a = tensor(described({2, 1}, type), {1, 0}), b = tensor(described({2, 2}, type), {0, 1, 1, 1});
    Tensor y(context());
    ASSERT_OK(configure<op::Concatenate>(Inputs{&a, &b}, &y, 1));
    EXPECT_EQ(y.info(), described({2, 3}, type));
    EXPECT_EQ(run_into(y), Values({1, 0, 1, 0, 1, 1})) << to_string(type);
  }
}

TEST_P(Concat, TakesAxesFromMinusRankToRankMinusOne) {
  const Tensor a = tensor(f32({2, 2, 2}), counting(8)), b = tensor(f32({2, 2, 2}), counting(8, 10));
  const Values by_axis[] = {{0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17},
                            {0, 1, 2, 3, 10, 11, 12, 13, 4, 5, 6, 7, 14, 15, 16, 17},
                            {0, 1, 10, 11, 2, 3, 12, 13, 4, 5, 14, 15, 6, 7, 16, 17}};
  for (int axis = -3; axis < 3; ++axis) {
    Tensor y(context());
    ASSERT_OK(configure<op::Concatenate>(Inputs{&a, &b}, &y, axis));
    EXPECT_EQ(run_into(y), by_axis[(axis + 3) % 3]) << "axis " << axis;
  }
  Tensor y(context());
  EXPECT_REFUSED(configure<op::Concatenate>(Inputs{&a, &b}, &y, 3), "axis", "got 3", "-3 to 2");
  EXPECT_REFUSED(configure<op::Concatenate>(Inputs{&a, &b}, &y, -4), "axis", "got -4");
}

TEST_P(Concat, TakesOneInputOrMany) {
  const Tensor a = tensor(f32({1}), {7}), empty = tensor(f32({0}), {});
  Tensor copy(context()), many(context());
  ASSERT_OK(configure<op::Concatenate>(Inputs{&a}, &copy));
  EXPECT_EQ(run_into(copy), Values{7});
  Inputs inputs(40, &a);
  inputs[3] = &empty;
  ASSERT_OK(configure<op::Concatenate>(inputs, &many));
  EXPECT_EQ(run_into(many), Values(39, 7));
  EXPECT_REFUSED(configure<op::Concatenate>(Inputs{}, &copy), "at least one input");
}

TEST_P(Concat, RequantisesInputsWithOtherScales) {
  for (const auto& [type, zero, most] : {std::tuple{DataType::QASYMM8, 100.0, 255.0},
                                         {DataType::QASYMM8_SIGNED, -10.0, 127.0},
                                         {DataType::QSYMM16, 0.0, 32767.0}}) {
    const auto zero_point = static_cast<int>(zero);
    const Tensor same = tensor({{1}, type, {1, zero_point}}, {9});
    const Tensor coarse = tensor({{2}, type, {4, zero_point}}, {zero - 3, most});
    const Tensor fine = tensor({{1}, type, 0.125F}, {40});
    Tensor y(context(), TensorInfo(type, {1, zero_point})), unscaled(context());
    ASSERT_OK(configure<op::Concatenate>(Inputs{&same, &coarse, &fine}, &y));
    EXPECT_EQ(run_into(y), Values({9, zero - 12, most, zero + 5})) << to_string(type);
    EXPECT_REFUSED(configure<op::Concatenate>(Inputs{&same, &coarse}, &unscaled), "needs its scale");
  }
}

TEST(ConcatShapes, MustMatchAndAddUp) {
  const TensorInfo a = f32({2, 3}), b = f32({2, 4}), flat = f32({2}), bytes = int8({2, 3}), open;
  const TensorInfo right = f32({2, 7}), wrong = f32({2, 8});
  EXPECT_OK(NEConcatenateLayer::validate({&a, &b}, &right, 1));
  EXPECT_REFUSED(NEConcatenateLayer::validate({&a, &b}, &wrong, 1), "[2, 8]", "[2, 7]");
  EXPECT_REFUSED(NEConcatenateLayer::validate({&a, &b}, &open, 0), "input 1", "[2, 4]", "[2, 3]");
  EXPECT_REFUSED(NEConcatenateLayer::validate({&a, &flat}, &open, 1), "input 1", "[2]");
  EXPECT_REFUSED(CLConcatenateLayer::validate({&a, &bytes}, &open, 0), "QASYMM8_SIGNED", "F32");
}

ON_EACH_BACKEND(ExpandDims);

TEST_P(ExpandDims, KeepsTheElementsOfAnyType) {
  for (const DataType type : kMovableTypes) {
    const Tensor x = tensor(described({3}, type), {1, 0, 1});
    Tensor y(context());
    ASSERT_OK(configure<op::ExpandDims>(&x, &y, 1));
    EXPECT_EQ(y.info(), described({3, 1}, type));
    EXPECT_EQ(run_into(y), Values({1, 0, 1})) << to_string(type);
  }
}

TEST_P(ExpandDims, TakesAxesFromMinusRankMinusOneToRank) {
  const Tensor x = tensor(f32({2, 3}), counting(6)), full(context(), f32({1, 1, 1, 1, 1, 1, 1, 1}));
  const Shape by_axis[] = {{1, 2, 3}, {2, 1, 3}, {2, 3, 1}};
  for (int axis = -3; axis <= 2; ++axis) {
    ASSERT_OK(configure<op::ExpandDims>(&x, nullptr, axis));
    ASSERT_OK(layer.run());
    EXPECT_EQ(layer.output().info().shape(), by_axis[(axis + 3) % 3]);
    EXPECT_EQ(load(layer.output()), counting(6));
  }
  EXPECT_REFUSED(configure<op::ExpandDims>(&x, nullptr, 3), "got 3", "-3 to 2");
  EXPECT_REFUSED(configure<op::ExpandDims>(&x, nullptr, -4), "got -4", "-3 to 2");
  EXPECT_REFUSED(configure<op::ExpandDims>(&full, nullptr, 0), "too many axes");
}

}  // namespace
}  // namespace trefoil::test
