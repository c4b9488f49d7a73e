// Trefoil's side of `compare camera`. comparison/camera.py defines the arguments, and worker.py the request `time`.
#include <trefoil/layers.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>

#include "core/error.h"
#include "time_turn.h"

namespace trefoil::benchmarks {
namespace {

using Camera = op::CameraToTensor;

Result<Camera> camera_of(char** words) {
  const std::map<std::string, FrameLayout (*)(Size2D, std::int32_t)> formats{
      {"nv21", FrameLayout::nv21}, {"i420", FrameLayout::i420}, {"rgba", FrameLayout::rgba}};
  const std::map<std::string, Camera::Filter> filters{
      {"nearest", Camera::Filter::Nearest}, {"bilinear", Camera::Filter::Bilinear}, {"area", Camera::Filter::Area}};
  if (formats.count(words[0]) == 0 || filters.count(words[5]) == 0) return invalid("unknown format or filter");
  const std::int32_t side = std::atoi(words[4]);
  Camera op{formats.at(words[0])({std::atoi(words[2]), std::atoi(words[1])}, 0),
            {side, side},
            Camera::ColorSpace::Bt601Limited};
  op.rotation = std::atoi(words[3]);
  op.filter = filters.at(words[5]);
  op.fit = std::string(words[6]) == "letterbox" ? Camera::Fit::Letterbox : Camera::Fit::Stretch;
  std::fill_n(op.mean, 3, 128.0F);
  std::fill_n(op.scale, 3, 1 / 128.0F);
  return op;
}

Status serve(char** words) {
  TREFOIL_LET(op, camera_of(words));
  std::vector<char> bytes(op.frame.bytes());
  if (!std::ifstream(words[8], std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(bytes.size()))) {
    return invalid("cannot read the frame", words[8]);
  }
  TREFOIL_LET(context, Context::create_cpu({/*threads=*/1}));
  Tensor frame(context, TensorInfo({static_cast<std::int32_t>(bytes.size())}, DataType::U8));
  Tensor image(context,
               std::string(words[7]) == "int8" ? TensorInfo(DataType::QASYMM8_SIGNED, 1 / 128.0F) : TensorInfo());
  NECameraToTensor convert;
  TREFOIL_TRY(convert.configure(&frame, &image, op));
  TREFOIL_TRY(frame.import_memory(bytes.data(), bytes.size()));
  TREFOIL_TRY(image.allocate());
  TREFOIL_TRY(convert.run());
  TREFOIL_LET(result, image.map());
  std::ofstream(words[9], std::ios::binary)
      .write(static_cast<char*>(result.get()), static_cast<std::streamsize>(image.info().byte_size()));
  result.reset();

  for (std::string request; std::cin >> request;) {
    double turn_ms = 0;
    if (request != "time" || !(std::cin >> turn_ms)) return invalid("unknown request", request);
    TREFOIL_TRY(print_times(convert, turn_ms));
    std::cout << std::endl;
  }
  return {};
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  if (argc != 11) {
    std::cerr << "usage: camera_worker FORMAT WIDTH HEIGHT ROTATION SIDE FILTER FIT TYPE FRAME_FILE RESULT_FILE\n";
    return 2;
  }
  const trefoil::Status status = trefoil::benchmarks::serve(argv + 1);
  if (!status.ok()) std::cerr << "camera_worker: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
