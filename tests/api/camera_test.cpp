// CameraToTensor against the textbook's formulas in double, which share no code with it.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "support/backend_test.h"
#include "support/heap_counter.h"

namespace trefoil::test {
namespace {

using Camera = op::CameraToTensor;
using Color = std::array<double, 3>;
using Picture = std::vector<std::vector<Color>>;

ON_EACH_BACKEND(CameraToTensor);

TensorInfo frame_info(std::size_t bytes) { return {{static_cast<std::int32_t>(bytes)}, DataType::U8}; }

Values random_frame(const FrameLayout& frame) {
  std::mt19937 random(frame.size.width);
  Values bytes(frame.bytes());
  for (double& byte : bytes) byte = static_cast<double>(random() % 256);
  return bytes;
}

Color decoded_pixel(const Camera& op, const Values& bytes, int y, int x) {
  const bool is_yuv = op.frame.format == FrameLayout::Format::Yuv420;
  Color stored{};
  for (int c = 0; c < 3; ++c) {
    const FrameLayout::Channel& channel = op.frame.channels[c];
    const int step = is_yuv && c > 0 ? 2 : 1;
    stored[c] = bytes[channel.offset + y / step * channel.row_stride + x / step * channel.pixel_stride];
  }
  if (!is_yuv) return stored;
  // For each colour space: black, and the factors of Y, of V in red, of U and V in green, and of U in blue.
  constexpr double kPublished[4][6] = {{0, 1, 1.402, 0.344136, 0.714136, 1.772},
                                       {16, 1.164384, 1.596027, 0.391762, 0.812968, 2.017232},
                                       {0, 1, 1.5748, 0.187324, 0.468124, 1.8556},
                                       {16, 1.164384, 1.792741, 0.213249, 0.532909, 2.112402}};
  const double* k = kPublished[static_cast<int>(op.color_space)];
  const double luma = (stored[0] - k[0]) * k[1], u = stored[1] - 128, v = stored[2] - 128;
  return {luma + k[2] * v, luma - k[3] * u - k[4] * v, luma + k[5] * u};
}

Picture turned_clockwise(const Picture& picture) {
  Picture turned(picture[0].size());
  for (std::size_t x = 0; x < turned.size(); ++x) {
    for (auto row = picture.rbegin(); row != picture.rend(); ++row) turned[x].push_back((*row)[x]);
  }
  return turned;
}

Values filter_weights(Camera::Filter filter, int inputs, int outputs, int output) {
  const double ratio = 1.0 * inputs / outputs;
  const double centre = (output + 0.5) * inputs / outputs;
  Values weights(inputs);
  double total = 0;
  for (int i = 0; i < inputs; ++i) {
    const double reach = filter == Camera::Filter::Antialiased ? std::max(ratio, 1.0) : 1;
    double weight = 1 - std::abs(i + 0.5 - centre) / reach;
    if (filter == Camera::Filter::Nearest) weight = i == std::floor(centre) ? 1 : 0;
    if (filter == Camera::Filter::Area)
      weight = std::min(i + 1.0, (output + 1) * ratio) - std::max(i + 0.0, output * ratio);
    total += weights[i] = std::max(weight, 0.0);
  }
  for (double& weight : weights) weight /= total;
  return weights;
}

// The levels of an NHWC image in RGB, stretched to `op.size`.
Values textbook_levels(const Camera& op, const Values& bytes) {
  const Region2D crop = op.crop.value_or(Region2D{0, 0, op.frame.size.height, op.frame.size.width});
  Picture picture(crop.height);
  for (int y = 0; y < crop.height; ++y) {
    for (int x = 0; x < crop.width; ++x) picture[y].push_back(decoded_pixel(op, bytes, crop.top + y, crop.left + x));
  }
  for (int degrees = 0; degrees < op.rotation; degrees += 90) picture = turned_clockwise(picture);
  for (std::vector<Color>& row : picture) {
    if (op.mirror) std::reverse(row.begin(), row.end());
  }
  Values levels;
  for (int y = 0; y < op.size.height; ++y) {
    const Values rows = filter_weights(op.filter, static_cast<int>(picture.size()), op.size.height, y);
    for (int x = 0; x < op.size.width; ++x) {
      const Values columns = filter_weights(op.filter, static_cast<int>(picture[0].size()), op.size.width, x);
      Color sum{};
      for (std::size_t i = 0; i < rows.size(); ++i) {
        for (std::size_t j = 0; j < columns.size() && rows[i] > 0; ++j) {
          for (int c = 0; c < 3; ++c) sum[c] += rows[i] * columns[j] * picture[i][j][c];
        }
      }
      for (const double level : sum) levels.push_back(std::clamp(level, 0.0, 255.0));
    }
  }
  return levels;
}

TEST_P(CameraToTensor, IsWithinRoundingOfTheFormulas) {
  const FrameLayout frames[] = {FrameLayout::nv21({31, 45}),     FrameLayout::nv12({24, 40}, 48),
                                FrameLayout::i420({17, 37}),     FrameLayout::yv12({20, 34}),
                                FrameLayout::rgba({13, 21}, 90), FrameLayout::bgra({18, 12})};
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int round = 0; round < 192; ++round) {
    SCOPED_TRACE(round);
    Camera op{frames[round % 6], {1 + below(20), 1 + below(round % 5 == 0 ? 60 : 12)}};
    op.filter = static_cast<Camera::Filter>(round / 6 % 4);
    op.rotation = round / 24 % 4 * 90;
    op.mirror = round >= 96;
    op.color_space = static_cast<Camera::ColorSpace>(below(4));
    if (below(2) == 0)
      op.crop = {below(4), below(4), 1 + below(op.frame.size.height - 3), 1 + below(op.frame.size.width - 3)};
    const Values bytes = random_frame(op.frame);
    Tensor frame = tensor(frame_info(bytes.size()), bytes), image(context());
    ASSERT_OK(configure<Camera>(&frame, &image, op));
    ASSERT_EQ(image.info(), f32({1, op.size.height, op.size.width, 3}));
    const Values levels = run_into(image), expected = textbook_levels(op, bytes);
    // Half a level is the rounding to whole ones. The rest is for 14-bit weights and factors.
    for (std::size_t i = 0; i < levels.size(); ++i) ASSERT_NEAR(levels[i], expected[i], 0.6) << "element " << i;
  }
}

TEST_P(CameraToTensor, ReadsEachFormatsOwnOrder) {
  // Pure red is (76, 85, 255) in JPEG's YUV.
  const std::pair<FrameLayout, Values> reds[] = {{FrameLayout::nv21({2, 2}), {76, 76, 76, 76, 255, 85}},
                                                 {FrameLayout::nv12({2, 2}, 3), {76, 76, 0, 76, 76, 0, 85, 255}},
                                                 {FrameLayout::i420({1, 3}), {76, 76, 76, 85, 85, 255, 255}},
                                                 {FrameLayout::rgba({1, 1}), {254, 0, 0}},
                                                 {FrameLayout::bgra({1, 1}), {0, 0, 254}}};
  for (const auto& [layout, bytes] : reds) {
    ASSERT_EQ(layout.bytes(), bytes.size());
    Tensor frame = tensor(frame_info(bytes.size()), bytes), image(context());
    ASSERT_OK(configure<Camera>(&frame, &image, layout, Size2D{1, 1}));
    EXPECT_EQ(run_into(image), (Values{254, 0, 0}));
  }
  const FrameLayout android = FrameLayout::yv12({6, 40});
  EXPECT_EQ(android.channels[0].row_stride, 48);
  EXPECT_EQ(android.channels[2].offset, 48U * 6);
  EXPECT_EQ(android.channels[1].offset, 48U * 6 + 32 * 3);
}

TEST_P(CameraToTensor, PadsAndNormalisesInTheTensorsOrder) {
  Camera op{FrameLayout::rgba({1, 2})};
  op.fit = Camera::Fit::Letterbox;
  op.order = Camera::Order::Bgr;
  op.layout = Camera::Layout::Nchw;
  for (int c = 0; c < 3; ++c) {
    op.padding[c] = static_cast<std::uint8_t>(100 + c);
    op.mean[c] = static_cast<float>(c);
    op.scale[c] = c == 2 ? 2 : 0.5F;
  }
  const Tensor frame = tensor(frame_info(8), {12, 21, 30, 0, 42, 51, 60, 0});
  const Values real{50, 50, 15, 30, 50, 50, 50, 50, 10, 25, 50, 50, 200, 200, 20, 80, 200, 200};
  for (const DataType type : {DataType::F32, DataType::F16, DataType::BF16, DataType::U8, DataType::S32}) {
    Tensor image(context(), {{3, 3, 2}, type});
    ASSERT_OK(configure<Camera>(&frame, &image, op));
    EXPECT_EQ(run_into(image), real) << to_string(type);
    EXPECT_EQ(std::string(layer.kernel()).find('('), std::string::npos) << "it is staged";
  }
  Tensor quantised(context(), int8({1, 3, 3, 2}, 0.5F, -100));
  ASSERT_OK(configure<Camera>(&frame, &quantised, op));
  Values stored;
  for (const double value : real) stored.push_back(std::min(2 * value - 100, 127.0));
  EXPECT_EQ(run_into(quantised), stored);
}

TEST_P(CameraToTensor, TakesAndroidsThreeOverlappingPlanes) {
  Camera op{FrameLayout::nv21({30, 70}, 80), {9, 20}};
  const Values bytes = random_frame(op.frame);
  Tensor whole = tensor(frame_info(bytes.size()), bytes), image(context());
  ASSERT_OK(configure<Camera>(&whole, &image, op));
  const Values expected = run_into(image);

  // Each of Android's buffers ends with its last sample.
  const std::size_t luma = 80 * 30, chroma = 80 * 14 + 69;
  const Tensor y = *whole.view(frame_info(80 * 29 + 70)), u = *whole.view(frame_info(chroma), luma + 1),
               v = *whole.view(frame_info(chroma), luma);
  op.frame = {FrameLayout::Format::Yuv420, {30, 70}, {{80, 1}, {80, 2}, {80, 2}}};
  Tensor again(context());
  ASSERT_OK(configure<Camera>(std::vector{&y, &u, &v}, &again, op));
  EXPECT_EQ(run_into(again), expected);
}

TEST_P(CameraToTensor, FeedsANetworkFromOneImportedFrameAfterAnother) {
  Graph graph;
  graph.output("mean", graph.add(op::ReduceMean{{0, 1, 2}}, {graph.input("image", f32({1, 4, 4, 3}))}));
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model()));
  Bytes buffers[] = {Bytes(400, 10), Bytes(400, 200)};
  Tensor frame(context(), frame_info(400));
  ASSERT_OK(configure<Camera>(&frame, &network.input(0), FrameLayout::rgba({10, 10})));
  for (Bytes& buffer : buffers) {
    ASSERT_OK(frame.import_memory(buffer.data(), buffer.size()));
    ASSERT_OK(layer.run());
    ASSERT_OK(network.run());
    EXPECT_EQ(load(network.output(0)), Values(3, buffer[0]));
  }
  if (GetParam() != Backend::OpenCL) {
    const std::int64_t before = heap_counts().allocations;
    const Status status = layer.run();
    EXPECT_EQ(heap_counts().allocations, before);
    EXPECT_OK(status);
  }
  layer = {};  // It refers to the buffers.
}

TEST_P(CameraToTensor, BoxesLeadBackToWhatTheyFound) {
  Camera op{FrameLayout::rgba({40, 64}), {32, 96}};
  op.crop = {2, 4, 32, 48};
  op.filter = Camera::Filter::Nearest;
  const FrameTransform::Box white{22, 13, 31, 21};
  Values bytes(op.frame.bytes());
  for (int y = 13; y < 21; ++y) std::fill_n(&bytes[(y * 64 + 22) * 4], 9 * 4, 255);
  const Tensor frame = tensor(frame_info(bytes.size()), bytes);
  for (int round = 0; round < 32; ++round) {
    SCOPED_TRACE(round);
    op.rotation = round % 4 * 90;
    op.mirror = round / 4 % 2 != 0;
    op.fit = static_cast<Camera::Fit>(round / 8);
    Tensor image(context());
    ASSERT_OK(configure<Camera>(&frame, &image, op));
    const Values levels = run_into(image);
    FrameTransform::Box found{96, 32, 0, 0};
    for (int i = 0; i < 32 * 96; ++i) {
      const int row = i / 96;
      const auto x = static_cast<float>(i % 96), y = static_cast<float>(row);
      if (levels[3 * i] == 0) continue;
      found = {std::min(found.left, x), std::min(found.top, y), std::max(found.right, x + 1),
               std::max(found.bottom, y + 1)};
    }
    // No pixel of the tensor covers more than 1.6 of the frame's, and an edge moves by at most half of one.
    const FrameTransform::Box box = FrameTransform::create(op)->to_frame(found);
    EXPECT_NEAR(box.left, white.left, 0.8);
    EXPECT_NEAR(box.top, white.top, 0.8);
    EXPECT_NEAR(box.right, white.right, 0.8);
    EXPECT_NEAR(box.bottom, white.bottom, 0.8);
  }
}

TEST(FrameTransform, SaysWhereTheImageWent) {
  const auto sides = [](const Region2D& region) {
    return std::vector{region.top, region.left, region.height, region.width};
  };
  Camera op{FrameLayout::nv21({1080, 1920})};
  const TensorInfo input = f32({1, 640, 640, 3});
  op.fit = Camera::Fit::Letterbox;
  EXPECT_EQ(sides(FrameTransform::create(op, input)->content()), (std::vector{140, 0, 360, 640}));
  op.rotation = 90;
  const FrameTransform upright = *FrameTransform::create(op, input);
  EXPECT_EQ(sides(upright.content()), (std::vector{0, 140, 640, 360}));
  const FrameTransform::Box all = upright.to_frame(FrameTransform::Box{-5, 0, 640, 700});
  EXPECT_EQ((Values{all.left, all.top, all.right, all.bottom}), (Values{0, 0, 1920, 1080}));
  op.fit = Camera::Fit::LetterboxTopLeft;
  EXPECT_EQ(sides(FrameTransform::create(op, input)->content()), (std::vector{0, 0, 640, 360}));
  op.fit = Camera::Fit::CenterCrop;
  EXPECT_EQ(sides(FrameTransform::create(op, input)->source()), (std::vector{0, 420, 1080, 1080}));
  EXPECT_REFUSED(FrameTransform::create(op).status(), "size is 0x0");
}

TEST(CameraValidation, NamesWhatIsWrong) {
  const TensorInfo frame = frame_info(24), image = f32({1, 2, 2, 3}), floats = f32({24}),
                   flags({2, 2, 3}, DataType::Bool);
  const Camera sound{FrameLayout::nv21({4, 4})};
  const auto changed = [&](auto change) {
    Camera op = sound;
    change(op);
    return NECameraToTensor::validate(&frame, &image, op);
  };
  EXPECT_OK(experimental::CLCameraToTensor::validate(&frame, &image, sound));
  EXPECT_REFUSED(changed([](Camera& op) { op.frame = FrameLayout::nv21({4, 4}, 5); }), "leaves its tensor", "has 24");
  EXPECT_REFUSED(changed([](Camera& op) { op.frame.channels[1].offset = SIZE_MAX; }), "leaves its tensor", "channel 1");
  EXPECT_REFUSED(changed([](Camera& op) { op.frame = FrameLayout::nv21({4, 4}, 3); }), "row stride", "channel 0");
  EXPECT_REFUSED(changed([](Camera& op) { op.frame.channels[2].pixel_stride = 0; }), "pixel stride", "1 to 4");
  EXPECT_REFUSED(changed([](Camera& op) {
                   op.frame = FrameLayout::yv12({INT32_MAX, INT32_MAX});
                 }),
                 "frame.size", "16384");
  EXPECT_REFUSED(changed([](Camera& op) { op.crop = {1, 1, 2, INT32_MAX}; }), "crop", "4x4");
  EXPECT_REFUSED(changed([](Camera& op) { op.crop = {1, 1, 0, 0}; }), "crop is empty");
  EXPECT_REFUSED(changed([](Camera& op) { op.rotation = 45; }), "rotation", "45");
  EXPECT_REFUSED(changed([](Camera& op) { op.size = {3, 3}; }), "wrong shape");
  EXPECT_REFUSED(changed([](Camera& op) { op.layout = Camera::Layout::Nchw; }), "wrong shape");
  EXPECT_REFUSED(changed([](Camera& op) { op.scale[1] = INFINITY; }), "finite", "channel 1");
  EXPECT_REFUSED(NECameraToTensor::validate(&floats, &image, sound), "expected U8");
  EXPECT_REFUSED(NECameraToTensor::validate(&frame, &flags, sound), "output is Bool");
  EXPECT_REFUSED(NECameraToTensor::validate(&frame, &floats, sound), "output");
  EXPECT_REFUSED(NECameraToTensor::validate({&frame, &frame, &frame, &frame}, &image, sound), "1 to 3");
  EXPECT_REFUSED(NECameraToTensor::validate({&frame, nullptr}, &image, sound), "frame");
}

}  // namespace
}  // namespace trefoil::test
