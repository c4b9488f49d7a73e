// The keyword spotter as firmware. On QEMU's boards a file stands in for the microphone; run-firmware sets that up.
//
//   trefoil compile micro_speech_int8.tflite --target cortex-m4 -o firmware
#include <algorithm>
#include <cstring>

#include "board.h"
#include "model.h"
#include "spotter.h"

using namespace trefoil;

namespace {

MODEL_ARENA(arena);

struct Firmware {
  static Status classify(Features second, Scores& scores) {
    std::copy(second.begin(), second.end(), model_input0(arena));
    if (model_run(arena, sizeof arena) != TREFOIL_OK) return {StatusCode::DeviceError, "the model failed"};
    std::copy_n(model_output0(arena), sizeof scores, scores);
    return {};
  }
  void record(Features frame) const { board::write(features, frame.data(), frame.size()); }

  int features;
};

Spotter<Firmware> spotter;

// Less than the whole block means that the recording has ended.
std::size_t read_microphone(int microphone, Span<std::int16_t> block) {
  std::size_t count = 0;
  while (count < block.size() && board::read(microphone, &block[count], sizeof block[0])) ++count;
  return count;
}

Status spot() {
  if (MODEL_INPUT0_COUNT != kFrames * kBands || MODEL_OUTPUT0_COUNT != std::size(kLabels)) {
    return {StatusCode::InvalidArgument, "the model must turn 49 x 40 int8 features into 4 int8 scores"};
  }
  Firmware firmware{board::open("features.bin", board::Mode::Write)};
  const int microphone = board::open("microphone.pcm", board::Mode::Read);
  Status status = spotter.configure(MODEL_INPUT0_SCALE, MODEL_INPUT0_ZERO_POINT);
  std::int16_t block[128];
  for (std::size_t count = std::size(block); status.ok() && count == std::size(block);) {
    count = read_microphone(microphone, block);
    status = spotter.listen(firmware, {block, count});
  }
  return status.ok() ? spotter.finish(firmware) : status;
}

}  // namespace

int main() {
  const Status status = spot();
  const char* const text = status.ok() ? spotter.label() : status.message();
  board::write(board::open("detection.txt", board::Mode::Write), text, std::strlen(text));
  return status.ok() ? 0 : 1;
}
