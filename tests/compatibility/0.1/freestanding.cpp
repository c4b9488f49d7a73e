// What firmware has of Trefoil 0.1: models built by hand, the audio front end and the evaluation.
#include <trefoil/audio.h>
#include <trefoil/evaluation.h>
#include <trefoil/micro.h>

#include <cstring>

#include "check.h"

using namespace trefoil;

namespace {

alignas(micro::Model::kArenaAlignment) std::uint8_t arena[4096];
alignas(audio::FrontEnd::kMemoryAlignment) std::uint8_t audio_memory[32768];

void use_a_model() {
  const auto int8 = [](const Shape& shape) {
    return TensorInfo(shape, DataType::QASYMM8_SIGNED, QuantizationInfo::power_of_two(0));
  };
  const std::int8_t stored[] = {1, 2, 3, 4};
  const micro::Tensor weights(int8({2, 2}), stored);
  micro::Tensor x(int8({1, 2})), hidden(int8({1, 2})), y;
  micro::Model model;
  micro::Layer<op::FullyConnected> dense("dense");
  micro::Layer<op::Concatenate> join;
  CHECK(micro::Layer<op::FullyConnected>::validate(&x.info(), &weights.info(), nullptr, &hidden.info()).ok());
  CHECK(dense.configure(model, &x, &weights, nullptr, &hidden).ok() &&
        join.configure(model, {&x, &hidden}, &y, {1}).ok());
  x.keep();
  CHECK(model.arena_size() <= sizeof arena && model.allocate(arena, sizeof arena).ok() && model.reset().ok());
  x.data<std::int8_t>()[0] = 1;
  x.data<std::int8_t>()[1] = 10;

  std::uint64_t macs = 0;
  micro::Observer observer;
  observer.after_layer = [](const micro::LayerReport& report, void* total) {
    CHECK(report.name != nullptr && report.ticks == 0 && report.outputs.size() == 1);
    CHECK(report.output_bytes + report.table_bytes + report.borrowed_bytes < sizeof arena);
    *static_cast<std::uint64_t*>(total) += report.macs;
    return Status();
  };
  observer.clock = [](void* /*user*/) -> std::uint32_t { return 7; };
  observer.user = &macs;
  const std::int8_t expected[] = {1, 10, 21, 43};
  CHECK(model.run(observer).ok() && macs == 4 && std::memcmp(y.data(), expected, sizeof expected) == 0);
  CHECK(dense.run().ok() && std::strcmp(dense.name(), "dense") == 0);
}

void use_the_front_end(audio::Spectrum spectrum) {
  audio::FrontEndOptions options;
  options.sample_rate = 8000;
  options.window_length = 256;
  options.hop_length = 128;
  options.bands = 16;
  options.lower_hz = 100;
  options.upper_hz = 3800;
  options.coefficients = 0;
  options.pre_emphasis = 0;
  options.spectrum = spectrum;
  options.log_offset = 1e-6F;
  if (spectrum == audio::Spectrum::Microfrontend) {
    const audio::NoiseReduction noise{0.03F, 0.06F, 0.5F};
    const audio::GainControl gain{0.9F, 80};
    CHECK(noise.even_smoothing < noise.odd_smoothing && noise.odd_smoothing < noise.min_remaining &&
          gain.strength < gain.offset);
    options.noise_reduction = noise;
    options.gain_control = gain;
  }
  audio::FrontEnd front_end;
  CHECK(audio::FrontEnd::validate(options).ok() && audio::FrontEnd::memory_size(options) <= sizeof audio_memory);
  CHECK(front_end.configure(options, audio_memory, sizeof audio_memory).ok() && front_end.reset().ok());
  audio::Quantizer quantizer;
  CHECK(audio::Quantizer::validate(DataType::QSYMM16, 1).ok() && quantizer.configure(DataType::QSYMM16, 1).ok());

  std::int16_t samples[512];
  for (int i = 0; i < 512; ++i) samples[i] = static_cast<std::int16_t>(100 * input_value(i));
  int frames = 0;
  const auto on_frame = [&](audio::Frame frame) {
    std::int16_t elements[16];
    CHECK(frame.size() == 16 && quantizer.run(frame, elements).ok());
    CHECK(abs(elements[3] - (frame[3] >> audio::kFractionBits)) <= 1);
    ++frames;
    return Status();
  };
  CHECK(front_end.push(samples, on_frame).ok() && frames == 3);
}

void use_the_evaluation() {
  std::uint32_t confusion[9];
  const std::int8_t scores[] = {1, 3, 2};
  Evaluation evaluation;
  CHECK(evaluation.configure(3, 2, confusion).ok() && evaluation.add(scores, 2).ok());
  CHECK(evaluation.samples() == 1 && evaluation.top_1() == 0 && evaluation.top_k() == 1 && confusion[2 * 3 + 1] == 1);
}

}  // namespace

int main() {
  use_a_model();
  for (const auto spectrum : {audio::Spectrum::Magnitude, audio::Spectrum::Power, audio::Spectrum::Microfrontend}) {
    use_the_front_end(spectrum);
  }
  use_the_evaluation();
}
