#include <trefoil/audio.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include "api/audio_oracle.h"
#include "support/heap_counter.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

using namespace audio;
using Frames = std::vector<std::vector<std::int32_t>>;

struct Setting {
  const char* name;
  FrontEndOptions options;
};

FrontEndOptions with_adaptation(FrontEndOptions options, std::optional<NoiseReduction> noise,
                                std::optional<GainControl> gain) {
  options.spectrum = Spectrum::Microfrontend;
  options.noise_reduction = noise;
  options.gain_control = gain;
  return options;
}

FrontEndOptions plain(int rate, int window, int hop, int bands, float lower_hz, float upper_hz, Spectrum spectrum,
                      int coefficients = 0, float pre_emphasis = 0) {
  return {rate, window, hop, bands, lower_hz, upper_hz, coefficients, pre_emphasis, spectrum, 1e-6F, {}, {}};
}

const Setting kSettings[] = {
    {"LogMel", {}},
    {"Power", plain(16000, 400, 160, 64, 0, 8000, Spectrum::Power)},
    {"Mfcc", plain(16000, 480, 320, 40, 20, 4000, Spectrum::Magnitude, 10)},
    {"Telephone", plain(8000, 201, 80, 23, 64, 4000, Spectrum::Power, 13, 0.97F)},
    {"Music", plain(44100, 1024, 1024, 128, 30, 16000, Spectrum::Power)},
    {"Smallest", plain(100, 16, 1, 1, 0, 50, Spectrum::Magnitude, 1, 1)},
    {"EmptyBands", plain(16000, 64, 64, 256, 0, 8000, Spectrum::Magnitude)},
    {"Microfrontend", with_adaptation({}, {}, {})},
    {"NoiseReduction", with_adaptation({}, NoiseReduction(), {})},
    {"GainControl", with_adaptation({}, NoiseReduction(), GainControl())},
    {"GainControlAlone", with_adaptation(plain(8000, 256, 100, 32, 100, 3800, {}), {{1, 0.3F, 1}}, {{0.5F, 1}})},
};

// `wave` takes a sample's number and uniform noise within +-1.
template <class Wave>
Sound sound_of(const FrontEndOptions& options, int frames, Wave wave) {
  std::mt19937 random(1);
  Sound sound(options.window_length + (frames - 1) * options.hop_length);
  for (std::size_t i = 0; i < sound.size(); ++i) {
    sound[i] = static_cast<std::int16_t>(std::clamp(std::round(wave(i, random() * 0x1p-31 - 1)), -32768.0, 32767.0));
  }
  return sound;
}

Sound bursts(const FrontEndOptions& options, int frames) {
  return sound_of(options, frames, [&](int i, double noise) {
    return 60 * noise + (i / options.hop_length % 7 > 4 ? 9000 * std::sin(1e-4 * i * i) + 900 * noise : 0);
  });
}

// The memory is exactly as large as it must be, for the sanitizer to watch, and starts out dirty.
class Stream {
 public:
  explicit Stream(const FrontEndOptions& options) : memory_(FrontEnd::memory_size(options), 0xA5) {
    EXPECT_OK(front_end.configure(options, memory_.data(), memory_.size()));
  }

  Frames frames(const Sound& sound, std::size_t chunk = 1 << 30) {
    Frames result;
    const auto keep = [&](Frame frame) {
      result.emplace_back(frame.begin(), frame.end());
      return Status();
    };
    for (std::size_t at = 0; at < sound.size(); at += chunk) {
      EXPECT_OK(front_end.push({&sound[at], std::min(chunk, sound.size() - at)}, keep));
    }
    return result;
  }

  FrontEnd front_end;

 private:
  std::vector<std::uint8_t> memory_;
};

// In natural logarithms. Gain control is allowed what an error of 0.01% in the ratio that it rounds would do.
double worst_error(const FrontEndOptions& options, const Sound& sound) {
  const Frames frames = Stream(options).frames(sound);
  const RealFrames least = oracle_frames(options, sound, 1 - 1e-4);
  const RealFrames most = options.gain_control ? oracle_frames(options, sound, 1 + 1e-4) : least;
  EXPECT_FALSE(least.empty());
  EXPECT_EQ(frames.size(), least.size());
  double worst = 0;
  for (std::size_t t = 0; t < least.size(); ++t) {
    EXPECT_EQ(frames.at(t).size(), least[t].size());
    for (std::size_t i = 0; i < least[t].size(); ++i) {
      const double value = std::ldexp(frames[t].at(i), -kFractionBits);
      worst = std::max({worst, least[t][i] - value, value - most[t][i]});
    }
  }
  return worst;
}

class AudioSetting : public testing::TestWithParam<Setting> {
 protected:
  // --gtest_output=json has the errors.
  static void expect_within(double limit, const char* name, const Sound& sound) {
    const double error = worst_error(GetParam().options, sound);
    RecordProperty(name, std::to_string(error));
    EXPECT_LE(error, limit) << name;
  }
  template <class Wave>
  static void expect_within(double limit, const char* name, Wave wave) {
    expect_within(limit, name, sound_of(GetParam().options, 2, wave));
  }
};

TEST_P(AudioSetting, BroadSoundsMatchTheOracleAtAnyLoudness) {
  constexpr double kLimit = 1e-3;
  expect_within(kLimit, "silence", [](int, double) { return 0.0; });
  expect_within(kLimit, "one_step", [](int, double noise) { return noise; });
  expect_within(kLimit, "quiet", [](int, double noise) { return 30 * noise; });
  expect_within(kLimit, "loud", [](int, double noise) { return 20000 * noise; });
  expect_within(kLimit, "clipped", [](int, double noise) { return 1e9 * noise; });
  expect_within(kLimit, "click", [](int i, double) { return i == 9 ? -32768.0 : 0.0; });
  expect_within(kLimit, "bursts", bursts(GetParam().options, GetParam().options.noise_reduction ? 30 : 8));
}

// These fill the FFT's 32 bits, and leave other bands at the level of their rounding.
TEST_P(AudioSetting, FullScaleTonesMatchTheOracle) {
  constexpr double kLimit = 0.02;
  expect_within(kLimit, "sine", [](int i, double) { return 32767 * std::sin(0.41 * i); });
  expect_within(kLimit, "square", [](int i, double) { return 1e9 * std::sin(0.41 * i); });
  expect_within(kLimit, "lowest", [](int, double noise) { return -32767 + 2 * noise; });
  expect_within(kLimit, "alternating", [](int i, double noise) { return (i % 2 ? 32767 : -32767) + 2 * noise; });
}

TEST_P(AudioSetting, ChunksDoNotChangeTheBytes) {
  const FrontEndOptions& options = GetParam().options;
  const Sound sound = bursts(options, 9);
  const Frames whole = Stream(options).frames(sound);
  ASSERT_EQ(whole.size(), 9);
  for (const int chunk : {1, 7, options.hop_length, options.window_length - 1, options.window_length + 1}) {
    EXPECT_EQ(Stream(options).frames(sound, chunk), whole) << chunk;
  }
}

TEST_P(AudioSetting, ResetStartsAfresh) {
  Sound sound = bursts(GetParam().options, 9);
  sound.resize(sound.size() - 1);
  Stream stream(GetParam().options);
  const Frames first = stream.frames(sound);
  EXPECT_NE(stream.frames(sound), first);
  ASSERT_OK(stream.front_end.reset());
  EXPECT_EQ(stream.frames(sound), first);
}

INSTANTIATE_TEST_SUITE_P(Audio, AudioSetting, testing::ValuesIn(kSettings),
                         [](const auto& info) { return info.param.name; });

TEST(Audio, TheLargestSettingDoesNotOverflow) {
  FrontEndOptions options = plain(48000, 4096, 4096, 256, 0, 24000, Spectrum::Magnitude, 256, 1);
  EXPECT_LE(worst_error(options, sound_of(options, 1, [](int, double noise) { return 1e9 * noise; })), 1e-3);
}

TEST(Audio, BadOptionsAreNamed) {
  const auto expect_refused = [](const char* phrase, auto spoil) {
    FrontEndOptions options = with_adaptation({}, NoiseReduction(), GainControl());
    spoil(options);
    EXPECT_REFUSED(FrontEnd::validate(options), phrase);
    EXPECT_REFUSED(FrontEnd().configure(options, nullptr, 0), phrase);
    EXPECT_EQ(FrontEnd::memory_size(options), 0) << phrase;
  };
  expect_refused("sample_rate must", [](auto& o) { o.sample_rate = 0; });
  expect_refused("window_length must be from 16 to 4096 samples: got 15", [](auto& o) { o.window_length = 15; });
  expect_refused("window_length must", [](auto& o) { o.window_length = 4097; });
  expect_refused("hop_length must", [](auto& o) { o.hop_length = 0; });
  expect_refused("hop_length must", [](auto& o) { o.hop_length = 481; });
  expect_refused("bands must", [](auto& o) { o.bands = 257; });
  expect_refused("coefficients must", [](auto& o) { o.coefficients = 41; });
  expect_refused("upper_hz must", [](auto& o) { o.sample_rate = 8000; });
  expect_refused("lower_hz must", [](auto& o) { o.lower_hz = o.upper_hz; });
  expect_refused("lower_hz must", [](auto& o) { o.lower_hz = NAN; });
  expect_refused("pre_emphasis must", [](auto& o) { o.pre_emphasis = -0.5F; });
  expect_refused("log_offset must", [](auto& o) { o.log_offset = 0; });
  expect_refused("log_offset must", [](auto& o) { o.log_offset = INFINITY; });
  expect_refused("spectrum must", [](auto& o) { o.spectrum = static_cast<Spectrum>(3); });
  expect_refused("noise_reduction needs", [](auto& o) { o.spectrum = Spectrum::Power; });
  expect_refused("gain_control needs", [](auto& o) { o.noise_reduction.reset(); });
  expect_refused("even_smoothing must", [](auto& o) { o.noise_reduction = {{2, 0, 0}}; });
  expect_refused("odd_smoothing must", [](auto& o) { o.noise_reduction = {{0, -1, 0}}; });
  expect_refused("min_remaining must", [](auto& o) { o.noise_reduction = {{0, 0, NAN}}; });
  expect_refused("strength must", [](auto& o) { o.gain_control = {{1.5F, 80}}; });
  expect_refused("offset must", [](auto& o) { o.gain_control = {{1, 0}}; });
}

TEST(Audio, BadMemoryIsRefusedAndTheStreamGoesOn) {
  const FrontEndOptions options;
  const Sound sound = bursts(options, 3);
  const std::size_t size = FrontEnd::memory_size(options);
  std::vector<std::uint8_t> memory(size + 4);
  Stream stream(options);
  EXPECT_REFUSED(stream.front_end.configure(options, memory.data(), size - 1), "smaller", std::to_string(size).c_str());
  EXPECT_REFUSED(stream.front_end.configure(options, memory.data() + 4, size), "aligned");
  EXPECT_REFUSED(stream.front_end.configure(options, nullptr, size), "null");
  EXPECT_EQ(stream.frames(sound), Stream(options).frames(sound));
}

TEST(Audio, PushStopsAtAFailure) {
  int calls = 0;
  const auto give_up = [&](Frame) { return Status(StatusCode::Cancelled, "frame " + std::to_string(++calls)); };
  const Sound sound = bursts({}, 3);
  EXPECT_EQ(FrontEnd().push(sound, give_up).code(), StatusCode::NotReady);
  EXPECT_EQ(FrontEnd().reset().code(), StatusCode::NotReady);
  Stream stream({});
  EXPECT_OK(stream.front_end.push({}, give_up));
  EXPECT_REFUSED(stream.front_end.push(Span<const std::int16_t>(nullptr, 1), give_up), "null");
  EXPECT_REFUSED(stream.front_end.push(sound, give_up), "frame 1");
  EXPECT_EQ(calls, 1);
}

TEST(Audio, NothingUsesTheHeap) {
  const FrontEndOptions options = with_adaptation({}, NoiseReduction(), GainControl());
  const Sound sound = bursts(options, 3);
  std::vector<std::uint8_t> memory(FrontEnd::memory_size(options)), row(options.bands);
  FrontEnd front_end;
  Quantizer quantizer;
  const std::int64_t before = heap_counts().allocations;
  Status status = front_end.configure(options, memory.data(), memory.size());
  if (status.ok()) status = quantizer.configure(DataType::QASYMM8, 0.1F);
  if (status.ok()) status = front_end.push(sound, [&](Frame frame) { return quantizer.run(frame, row.data()); });
  EXPECT_EQ(heap_counts().allocations, before);
  EXPECT_OK(status);
}

template <class T>
std::vector<int> quantized(DataType type, const QuantizationInfo& quantization, Frame frame) {
  Quantizer quantizer;
  std::vector<T> elements(frame.size());
  EXPECT_OK(quantizer.configure(type, quantization));
  EXPECT_OK(quantizer.run(frame, elements.data()));
  return {elements.begin(), elements.end()};
}

TEST(AudioQuantizer, RoundsAndClamps) {
  using Ints = std::vector<int>;
  // 0, 0.25 and a step less, -0.25, 3, and the extremes.
  constexpr std::int32_t kFrame[] = {0, 16384, 16383, -16384, 196608, INT32_MAX, INT32_MIN};
  EXPECT_EQ(quantized<std::int8_t>(DataType::QASYMM8_SIGNED, {0.5F, -3}, kFrame), (Ints{-3, -2, -3, -4, 3, 127, -128}));
  EXPECT_EQ(quantized<std::uint8_t>(DataType::QASYMM8, {0.07F, 9}, kFrame), (Ints{9, 13, 13, 5, 52, 255, 0}));
  EXPECT_EQ(quantized<std::int16_t>(DataType::QSYMM16, 0.001F, kFrame), (Ints{0, 250, 250, -250, 3000, 32767, -32768}));
  EXPECT_EQ(quantized<std::int16_t>(DataType::QSYMM16, 0x1p15F, kFrame), (Ints{0, 0, 0, 0, 0, 1, -1}));
  EXPECT_EQ(quantized<std::uint8_t>(DataType::QASYMM8, 0x1p-32F, kFrame), (Ints{0, 255, 255, 0, 255, 255, 0}));
}

TEST(AudioQuantizer, MistakesAreNamed) {
  EXPECT_REFUSED(Quantizer::validate(DataType::F32, 1), "type must", "F32");
  EXPECT_REFUSED(Quantizer::validate(DataType::QASYMM8, {}), "scale");
  EXPECT_REFUSED(Quantizer::validate(DataType::QASYMM8, NAN), "scale");
  EXPECT_REFUSED(Quantizer::validate(DataType::QASYMM8, {1, -1}), "zero point", "0 to 255");
  EXPECT_REFUSED(Quantizer::validate(DataType::QASYMM8_SIGNED, {1, 128}), "zero point", "-128 to 127");
  EXPECT_REFUSED(Quantizer::validate(DataType::QSYMM16, {1, 1}), "zero point");
  Quantizer quantizer;
  EXPECT_EQ(quantizer.run({}, nullptr).code(), StatusCode::NotReady);
  ASSERT_OK(quantizer.configure(DataType::QASYMM8, 1));
  EXPECT_REFUSED(quantizer.run({1}, nullptr), "null");
}

}  // namespace
}  // namespace trefoil::test
