// Prints the word in a recording: yes, no, unknown or silence. A third argument names a file for the int8 features.
//
//   keyword_spotting micro_speech_int8.tflite yes.wav
#include <trefoil/trefoil.h>

#include <cstdio>
#include <fstream>
#include <string>

#include "../require.h"
#include "spotter.h"
#include "wav.h"

using namespace trefoil;

namespace {

struct Host {
  Status classify(Features second, Scores& scores) {
    Status status = network.input(0).write(second.data(), second.size());
    if (status.ok()) status = network.run();
    if (status.ok()) status = network.output(0).read(scores, sizeof scores);
    return status;
  }
  void record(Features frame) { features.append(frame.begin(), frame.end()); }

  Network network;
  std::string features;
};

Status check_model(Network& network, const std::string& path) {
  const auto holds = [](const Tensor& tensor, std::size_t count) {
    return tensor.info().data_type() == DataType::QASYMM8_SIGNED && tensor.info().element_count() == count;
  };
  if (network.input_count() == 1 && holds(network.input(0), kFrames * kBands) &&
      holds(network.output(0), std::size(kLabels))) {
    return {};
  }
  return {StatusCode::InvalidArgument, path + ": the model must turn 49 x 40 int8 features into 4 int8 scores"};
}

Status save(const std::string& bytes, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  return file << bytes << std::flush ? Status() : Status(StatusCode::BadFile, path + ": it cannot be written");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::fputs("usage: keyword_spotting MODEL.tflite RECORDING.wav [FEATURES.bin]\n", stderr);
    return 2;
  }
  Host host;
  require(host.network.configure(require(Context::create(Backend::Cpu)), require(Model::load(argv[1]))));
  require(check_model(host.network, argv[1]));

  Spotter<Host> spotter;
  const QuantizationInfo& input = host.network.input(0).info().quantization();
  require(spotter.configure(input.scale(), input.zero_point()));
  require(spotter.listen(host, require(read_wav(argv[2], kSampleRate))));
  require(spotter.finish(host));
  if (argc == 4) require(save(host.features, argv[3]));
  std::puts(spotter.label());
}
