// Large windows, few channels, and NaN in whatever takes a maximum or a minimum.
#include <algorithm>
#include <cmath>

#include "api/any_layer.h"

namespace trefoil::test {
namespace {

ANY_LAYER_ON_EACH_BACKEND(Extrema);

std::vector<bool> where_nan(const Array& array) {
  std::vector<bool> flags;
  flags.reserve(array.values.size());
  for (const double value : array.values) flags.push_back(std::isnan(value));
  return flags;
}

// The windows that hold the pixel between them have it at each of their places.
TEST_P(Extrema, KeepANanInExactlyItsPoolingWindows) {
  constexpr int kSide = 20, kNanAt = 10;
  for (const DataType type : {DataType::F32, DataType::F16}) {
    for (const int channels : {1, 37}) {
      for (const auto& [window, stride] : {std::pair{2, 1}, {3, 1}, {3, 2}, {4, 1}, {9, 1}}) {
        Array image{{{1, kSide, kSide, channels}, type}, Values(std::size_t{kSide} * kSide * channels, 1)};
        image.values[(kNanAt * kSide + kNanAt + 1) * channels - 1] = NAN;
        const int side = (kSide - window) / stride + 1;
        const auto holds = [window = window, stride = stride](int at) {
          return at * stride <= kNanAt && kNanAt < at * stride + window;
        };
        std::vector<bool> wanted(static_cast<std::size_t>(side) * side * channels);
        for (int pixel = 0; pixel < side * side; ++pixel) {
          wanted[(pixel + 1) * channels - 1] = holds(pixel / side) && holds(pixel % side);
        }
        for (const auto kind : {op::Pooling::Kind::Max, op::Pooling::Kind::Average}) {
          const op::Pooling pooling{kind, {window, window}, {stride, stride}, {}, Activation::relu6()};
          EXPECT_EQ(where_nan(compute(pooling, {image})), wanted) << channels << " channels, window " << window;
        }
      }
    }
  }
}

TEST_P(Extrema, KeepANanWhereverItLies) {
  constexpr int kCount = 36;
  const auto is_all_nan = [](const Array& array) {
    const std::vector<bool> flags = where_nan(array);
    return !flags.empty() && std::count(flags.begin(), flags.end(), false) == 0;
  };
  for (const DataType type : {DataType::F32, DataType::F16}) {
    for (const int place : {0, 1, 17, kCount - 1}) {
      SCOPED_TRACE(std::string(to_string(type)) + " at " + std::to_string(place));
      Values values = counting(kCount);
      values[place] = NAN;
      const auto shaped = [&](const Shape& shape) { return Array{{shape, type}, values}; };
      op::Pooling global;
      global.is_global = true;
      EXPECT_TRUE(is_all_nan(compute(global, {shaped({1, 6, 6, 1})})));
      EXPECT_TRUE(is_all_nan(compute(op::Pooling3D{{op::Pooling::Kind::Max, {3, 3}}, 4}, {shaped({1, 4, 3, 3, 1})})));
      EXPECT_TRUE(is_all_nan(compute(op::Softmax{}, {shaped({kCount})})));
      for (const auto kind : {op::Reduce::Kind::Maximum, op::Reduce::Kind::Minimum}) {
        EXPECT_TRUE(is_all_nan(compute(op::Reduce{kind, {0}}, {shaped({kCount})})));
      }
      const Array box{{{1, 4}, type}, {0, 0, 5, 5}}, index{{{1}, DataType::S32}, {0}};
      EXPECT_TRUE(is_all_nan(compute(op::ROIPooling{{1, 1}}, {shaped({1, 6, 6, 1}), box, index})));
    }
  }
}

TEST_P(Extrema, KeepANanInClampsAndScatters) {
  for (const DataType type : {DataType::F32, DataType::F16}) {
    Array x{{{19}, type}, counting(19)};
    x.values[2] = x.values[18] = NAN;
    for (const Activation& activation : {Activation::relu6(), Activation::hard_swish(), Activation::leaky_relu(0.1F),
                                         Activation::hard_sigmoid(0.2F, 0.5F), Activation::elu()}) {
      EXPECT_EQ(where_nan(compute(activation, {x})), where_nan(x));
    }
    const Array numbers{x.info, counting(19)}, places{{{19, 1}, DataType::S32}, counting(19)};
    for (const auto kind : {op::Scatter::Kind::Maximum, op::Scatter::Kind::Minimum}) {
      EXPECT_EQ(where_nan(compute(op::Scatter{kind}, {x, places, numbers})), where_nan(x));
      EXPECT_EQ(where_nan(compute(op::Scatter{kind}, {numbers, places, x})), where_nan(x));
    }
  }
}

// Long enough for several tiles along each axis. The image rises, so each maximum is its window's last pixel.
TEST_P(Extrema, OfLargeWindowsAreRight) {
  for (const auto& [height, width, window] : {std::tuple{150, 70, 31}, {1, 9000, 301}}) {
    const Array image{f32({1, height, width, 1}), counting(static_cast<std::size_t>(height) * width)};
    const op::Pooling pooling{op::Pooling::Kind::Max, {window, window}, {}, Padding2D::same()};
    Values wanted;
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        wanted.push_back(std::min(y + window / 2, height - 1) * width + std::min(x + window / 2, width - 1));
      }
    }
    EXPECT_EQ(compute(pooling, {image}).values, wanted);
  }
}

TEST(PoolingOnTheCpu, IsSeparableForLargeWindows) {
  const Context context = cpu_context(1);
  const auto kernel_for = [&](const TensorInfo& image, op::Pooling::Kind kind, int window, int stride) {
    experimental::NEPoolingLayer layer;
    TensorInfo result;
    EXPECT_OK(layer.configure(context, &image, &result, kind, Size2D{window, window}, Size2D{stride, stride}));
    return std::string(layer.kernel());
  };
  // Both kernels take the axes one after the other. Only the first has a time that is logarithmic in the window.
  const auto is_separable = [&](const TensorInfo& image, op::Pooling::Kind kind, int window, int stride) {
    const std::string kernel = kernel_for(image, kind, window, stride);
    return kernel.find("separable_pool") != std::string::npos || kernel.find("line_pool") != std::string::npos;
  };
  for (const auto kind : {op::Pooling::Kind::Max, op::Pooling::Kind::Average}) {
    for (const auto describe :
         {+[](const Shape& shape) { return f32(shape); }, +[](const Shape& shape) { return int8(shape); }}) {
      EXPECT_TRUE(is_separable(describe({1, 256, 256, 1}), kind, 31, 1));
      EXPECT_NE(kernel_for(describe({1, 1024, 1024, 1}), kind, 501, 1).find("separable_pool"), std::string::npos);
      EXPECT_FALSE(is_separable(describe({1, 256, 256, 3}), kind, 3, 1));
      EXPECT_TRUE(is_separable(describe({1, 128, 128, 64}), kind, 31, 1));
      EXPECT_FALSE(is_separable(describe({1, 112, 112, 64}), kind, 3, 2));
      EXPECT_FALSE(is_separable(describe({1, 7, 7, 1024}), kind, 7, 1));
    }
  }
}

}  // namespace
}  // namespace trefoil::test
