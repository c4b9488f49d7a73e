// The C API's camera gives the bytes that the C++ function does, which camera_test.cpp checks.
#include <random>

#include "api/c_handles.h"
#include "support/onnx_messages.h"

namespace trefoil::test::c_camera {
namespace {

using Camera = op::CameraToTensor;
using testing::ElementsAre;

// Odd sides, so that rounding the size of the U and V planes matters.
constexpr Size2D kFrame{9, 13};
constexpr std::int32_t kSide = 6;

class CCamera : public CHandles {
 protected:
  CCamera() : frame(1024) {
    std::minstd_rand random;
    for (std::uint8_t& byte : frame) byte = static_cast<std::uint8_t>(random());
    settings.format = TREFOIL_FRAME_NV21;
    settings.frame_height = kFrame.height;
    settings.frame_width = kFrame.width;
    settings.height = settings.width = kSide;
  }
  ~CCamera() override { trefoil_camera_free(camera); }

  trefoil_error* create_camera(const trefoil_tensor* like = nullptr) {
    trefoil_camera_free(camera);
    return trefoil_camera_create(c_context, &settings, like, &camera);
  }

  std::vector<float> converted(const std::vector<trefoil_plane>& planes) {
    std::vector<float> image(kElements);
    EXPECT_EQ(outcome(trefoil_camera_convert_to_memory(camera, planes.data(), planes.size(), image.data(), kBytes)),
              "0");
    return image;
  }

  std::vector<float> expected(Camera op) {
    const Context reference = *Context::create_reference();
    Tensor source(reference, TensorInfo({static_cast<std::int32_t>(frame.size())}, DataType::U8)), result(reference);
    std::vector<float> image(kElements);
    op.size = {kSide, kSide};
    NECameraToTensor convert;
    EXPECT_OK(convert.configure(&source, &result, op));
    EXPECT_OK(source.import_memory(frame.data(), frame.size()));
    EXPECT_OK(result.import_memory(image.data(), kBytes));
    EXPECT_OK(convert.run());
    return image;
  }

  static constexpr std::size_t kElements = std::size_t{kSide} * kSide * 3, kBytes = kElements * sizeof(float);
  Bytes frame;
  trefoil_camera_options settings = {};
  trefoil_camera* camera = nullptr;
};

INSTANTIATE_TEST_SUITE_P(, CCamera, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(CCamera, TakesEachFormatOfOnePlane) {
  const std::pair<int, FrameLayout> formats[] = {
      {TREFOIL_FRAME_NV21, FrameLayout::nv21(kFrame, 64)}, {TREFOIL_FRAME_NV12, FrameLayout::nv12(kFrame, 64)},
      {TREFOIL_FRAME_I420, FrameLayout::i420(kFrame, 64)}, {TREFOIL_FRAME_YV12, FrameLayout::yv12(kFrame, 64)},
      {TREFOIL_FRAME_RGBA, FrameLayout::rgba(kFrame, 64)}, {TREFOIL_FRAME_BGRA, FrameLayout::bgra(kFrame, 64)}};
  settings.row_strides[0] = 64;
  for (const auto& [format, layout] : formats) {
    settings.format = format;
    ASSERT_DONE(create_camera());
    EXPECT_EQ(converted({{frame.data(), layout.bytes()}}), expected({layout})) << format;
  }
}

TEST_P(CCamera, TakesThreePlanesThatOverlapAndEndAtTheirLastSamples) {
  for (const FrameLayout& layout : {FrameLayout::nv21(kFrame, 16), FrameLayout::bgra(kFrame)}) {
    const bool is_yuv = layout.format == FrameLayout::Format::Yuv420;
    settings.format = is_yuv ? TREFOIL_FRAME_YUV_PLANES : TREFOIL_FRAME_RGB_PLANES;
    std::vector<trefoil_plane> planes;
    for (int c = 0; c < 3; ++c) {
      const auto [row_stride, pixel_stride, offset] = layout.channels[c];
      settings.row_strides[c] = row_stride;
      settings.pixel_strides[c] = pixel_stride;
      const auto [rows, samples] = is_yuv && c > 0 ? Size2D{5, 7} : kFrame;
      const std::size_t bytes = (rows - 1) * row_stride + (samples - 1) * pixel_stride + 1;
      planes.push_back({frame.data() + offset, bytes});
    }
    ASSERT_DONE(create_camera());
    EXPECT_EQ(converted(planes), expected({layout}));
    --planes[2].bytes;
    std::vector<float> image(kElements);
    EXPECT_ERROR(trefoil_camera_convert_to_memory(camera, planes.data(), 3, image.data(), kBytes), "plane 2 has");
  }
}

TEST_P(CCamera, PassesOnEveryOption) {
  Camera op{FrameLayout::nv21(kFrame)};
  settings.crop = {1, 2, 5, 10};
  op.crop = Region2D{1, 2, 5, 10};
  settings.rotation = op.rotation = 90;
  settings.mirror = settings.nchw = settings.bgr = 1;
  op.mirror = true;
  op.layout = Camera::Layout::Nchw;
  op.order = Camera::Order::Bgr;
  for (int c = 0; c < 3; ++c) {
    settings.padding[c] = op.padding[c] = 10 + c;
    settings.mean[c] = op.mean[c] = 100.0F + c;
    settings.scale[c] = op.scale[c] = 0.5F * c;
  }
  const std::tuple<int, int, int, Camera::ColorSpace, Camera::Filter, Camera::Fit> cases[] = {
      {TREFOIL_BT601_FULL, TREFOIL_FILTER_BILINEAR, TREFOIL_FIT_STRETCH, Camera::ColorSpace::Bt601Full,
       Camera::Filter::Bilinear, Camera::Fit::Stretch},
      {TREFOIL_BT601_LIMITED, TREFOIL_FILTER_NEAREST, TREFOIL_FIT_CENTER_CROP, Camera::ColorSpace::Bt601Limited,
       Camera::Filter::Nearest, Camera::Fit::CenterCrop},
      {TREFOIL_BT709_FULL, TREFOIL_FILTER_AREA, TREFOIL_FIT_LETTERBOX, Camera::ColorSpace::Bt709Full,
       Camera::Filter::Area, Camera::Fit::Letterbox},
      {TREFOIL_BT709_LIMITED, TREFOIL_FILTER_ANTIALIASED, TREFOIL_FIT_LETTERBOX_TOP_LEFT,
       Camera::ColorSpace::Bt709Limited, Camera::Filter::Antialiased, Camera::Fit::LetterboxTopLeft}};
  for (const auto& each : cases) {
    std::tie(settings.color_space, settings.filter, settings.fit, op.color_space, op.filter, op.fit) = each;
    ASSERT_DONE(create_camera());
    EXPECT_EQ(converted({{frame.data(), frame.size()}}), expected(op)) << settings.fit;
  }

  // Turned and mirrored, the image is the crop transposed: its 3 columns show the crop's 5 rows.
  const auto [top, left, height, width] = trefoil_camera_content(camera);
  EXPECT_THAT((std::vector{top, left, height, width}), ElementsAre(0, 0, 6, 3));
  float point[] = {3, 0}, box[] = {0, 3, 6, 6};
  trefoil_camera_point_to_frame(camera, point);
  trefoil_camera_box_to_frame(camera, box);
  EXPECT_THAT(point, ElementsAre(2, 6));
  EXPECT_THAT(box, ElementsAre(7, 1, 12, 6));
}

TEST_P(CCamera, FillsANetworksInputUntilItsShapeChanges) {
  ASSERT_DONE(create(file_of(input("x", {1, kSide, kSide, 3}) + node("Abs", {"x"}, "y") + output("y"))));
  settings.height = settings.width = 0;
  ASSERT_DONE(create_camera(in("x")));
  const std::vector<float> wanted = expected({FrameLayout::nv21(kFrame)});
  const trefoil_plane plane = {frame.data(), frame.size()};
  ASSERT_DONE(trefoil_camera_convert(camera, &plane, 1, in("x")));
  std::fill(frame.begin(), frame.end(), 0);  // The frame may be reused at once, on OpenCL too.
  ASSERT_DONE(trefoil_network_start(network));
  EXPECT_ERROR(trefoil_camera_convert(camera, &plane, 1, in("x")), "call wait first");
  ASSERT_DONE(trefoil_network_wait(network));
  std::vector<float> image(kElements);
  ASSERT_DONE(trefoil_tensor_read(out("y"), image.data(), kBytes));
  EXPECT_EQ(image, wanted);

  const std::int32_t smaller[] = {1, 2, 2, 3};
  const trefoil_input_shape shape = {"x", smaller, 4};
  ASSERT_DONE(trefoil_network_resize(network, &shape, 1));
  EXPECT_ERROR(trefoil_camera_convert(camera, &plane, 1, in("x")), "configure");
}

TEST_P(CCamera, NamesMistakes) {
  ASSERT_DONE(create_camera());
  const trefoil_plane planes[] = {{frame.data(), frame.size()}, {nullptr, frame.size()}};
  std::vector<float> image(kElements);
  EXPECT_ERROR(trefoil_camera_convert_to_memory(camera, planes, 2, image.data(), kBytes), "wrong number of planes");
  EXPECT_ERROR(trefoil_camera_convert_to_memory(camera, planes + 1, 1, image.data(), kBytes), "null");
  EXPECT_ERROR(trefoil_camera_convert_to_memory(camera, planes, 1, image.data(), kBytes - 1), "wrong size");

  const std::tuple<std::int32_t*, std::int32_t, const char*> mistakes[] = {
      {&settings.format, 0, "format is 0"},
      {&settings.filter, 256, "filter is 256"},
      {&settings.padding[1], -1, "padding is -1"},
      {&settings.rotation, 45, "wrong rotation"},
      {&settings.frame_width, INT32_MAX, "frame.size"},
      {&settings.frame_height, -1, "frame.size"},
      {&settings.height, 0, "wrong image size"},
      {&settings.row_strides[0], 12, "row stride"}};
  for (const auto& [field, value, text] : mistakes) {
    const std::int32_t before = std::exchange(*field, value);
    EXPECT_ERROR(create_camera(), text);
    EXPECT_EQ(camera, nullptr);
    *field = before;
  }
}

}  // namespace
}  // namespace trefoil::test::c_camera
