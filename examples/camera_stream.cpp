// A stream of camera frames: while the network looks at one, the next is converted.
//
// The camera is made up. It lies on its side, as a phone's does, and films a red square that moves over a grey wall.
// The network finds the reddest row and column of its input, and the example prints where that is in the frame: "frame
// 0: the square is at (100, 124)", and 104 pixels further right in each of the next four.
#include <trefoil/trefoil.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "require.h"

using namespace trefoil;

namespace {

constexpr int kFrames = 5;
constexpr Size2D kFrameSize{480, 640};
constexpr std::int32_t kRowStride = 704;
constexpr std::int32_t kSide = 80;

// The square is 8 pixels wide, which is one pixel of the network's input.
void film(int number, const FrameLayout& layout, std::vector<std::uint8_t>& buffer) {
  const std::uint8_t red[] = {76, 85, 255};
  std::fill(buffer.begin(), buffer.end(), 128);
  for (int c = 0; c < 3; ++c) {
    const FrameLayout::Channel& channel = layout.channels[c];
    const int step = c == 0 ? 1 : 2;
    for (int y = 120; y < 128; ++y) {
      for (int x = 96 + 104 * number; x < 104 + 104 * number; ++x) {
        buffer[channel.offset + y / step * channel.row_stride + x / step * channel.pixel_stride] = red[c];
      }
    }
  }
}

Model square_finder() {
  const float redness[] = {1, -0.5F, -0.5F};
  Graph graph;
  const Graph::Value image = graph.input("image", TensorInfo({1, kSide, kSide, 3}, DataType::F32));
  const Graph::Value weights = graph.constant(TensorInfo({1, 1, 1, 3}, DataType::F32), redness, sizeof redness);
  const Graph::Value red = graph.add(op::Convolution{}, {image, weights});
  graph.output("x", graph.add(op::ArgMinMax{}, {graph.add(op::Reduce{op::Reduce::Kind::Sum, {0, 1, 3}}, {red})}));
  graph.output("y", graph.add(op::ArgMinMax{}, {graph.add(op::Reduce{op::Reduce::Kind::Sum, {0, 2, 3}}, {red})}));
  return require(graph.model());
}

float pixel_centre(const Tensor& output) {
  std::int32_t index = 0;
  require(output.read(&index, sizeof index));
  return static_cast<float>(index) + 0.5F;
}

}  // namespace

int main() {
  op::CameraToTensor options{FrameLayout::nv21(kFrameSize, kRowStride)};
  options.rotation = 90;
  options.filter = op::CameraToTensor::Filter::Area;
  options.fit = op::CameraToTensor::Fit::Letterbox;
  std::fill_n(options.scale, 3, 1 / 255.0F);

  // Imported memory must outlive the tensors. The two inputs take turns: the network reads one as the other is written.
  std::vector<std::uint8_t> camera_buffer(options.frame.bytes());
  const std::size_t elements = std::size_t{kSide} * kSide * 3;
  std::vector<float> inputs[] = {std::vector<float>(elements), std::vector<float>(elements)};

  Network network;
  require(network.configure(require(Context::create(Backend::Cpu)), square_finder()));
  const TensorInfo input_info = network.input(0).info();
  const FrameTransform transform = require(FrameTransform::create(options, input_info));

  // The conversion has a context of its own, so that it runs on this thread and leaves the network its threads.
  const Context context = require(Context::create_cpu({/*threads=*/1}));
  Tensor frame(context, TensorInfo({static_cast<std::int32_t>(camera_buffer.size())}, DataType::U8));
  Tensor converted(context, input_info);
  NECameraToTensor convert;
  require(convert.configure(&frame, &converted, options));

  const auto prepare = [&](int number) {
    film(number, options.frame, camera_buffer);
    require(frame.import_memory(camera_buffer.data(), camera_buffer.size()));
    require(converted.import_memory(inputs[number % 2].data(), input_info.byte_size()));
    require(convert.run());
  };

  prepare(0);
  for (int number = 0; number < kFrames; ++number) {
    require(network.input(0).import_memory(inputs[number % 2].data(), input_info.byte_size()));
    require(network.start());
    if (number + 1 < kFrames) prepare(number + 1);
    require(network.wait());
    const FrameTransform::Point found{pixel_centre(network.output(0)), pixel_centre(network.output(1))};
    const FrameTransform::Point place = transform.to_frame(found);
    std::printf("frame %d: the square is at (%.0f, %.0f)\n", number, place.x, place.y);
  }
}
