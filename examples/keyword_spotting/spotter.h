// The part that the host and the firmware share: from samples to the word that TFLite Micro's micro_speech model hears.
#pragma once

#include <trefoil/audio.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>

inline constexpr int kSampleRate = 16000;
inline constexpr std::size_t kBands = 40;
inline constexpr std::size_t kFrames = 49;  // a second
inline constexpr const char* kLabels[] = {"silence", "unknown", "yes", "no"};
inline constexpr std::size_t kFirstKeyword = 2;

using Features = trefoil::Span<const std::int8_t>;
using Scores = std::int8_t[std::size(kLabels)];

/// `Platform` has `Status classify(Features second, Scores&)`, and `void record(Features frame)`, which sees them all.
template <class Platform>
class Spotter {
 public:
  using Status = trefoil::Status;

  /// Takes the scale and zero point of the model's input.
  Status configure(float scale, std::int32_t zero_point) {
    trefoil::audio::FrontEndOptions options;
    options.sample_rate = kSampleRate;
    options.window_length = 30 * kSampleRate / 1000;
    options.hop_length = 20 * kSampleRate / 1000;
    options.bands = kBands;
    options.lower_hz = 125;
    options.upper_hz = 7500;
    options.spectrum = trefoil::audio::Spectrum::Microfrontend;
    options.noise_reduction.emplace();
    options.gain_control.emplace();
    Status status = front_end_.configure(options, memory_, sizeof memory_);
    // TFLite Micro gives 64 times the logarithm, and the model was trained on 10/256 of that.
    if (status.ok()) status = quantizer_.configure(trefoil::DataType::QASYMM8_SIGNED, {scale / 2.5F, zero_point});
    return status;
  }

  Status listen(Platform& platform, trefoil::Span<const std::int16_t> samples) {
    return front_end_.push(samples, [&](trefoil::audio::Frame frame) { return advance(platform, frame); });
  }

  /// Pads a recording of less than a second with silence.
  Status finish(Platform& platform) {
    constexpr std::int16_t kSilence[16] = {};
    Status status;
    while (status.ok() && frames_ < kFrames) status = listen(platform, kSilence);
    return status;
  }

  /// The most confident result for any second so far, with keywords ahead of the other labels.
  const char* label() const { return kLabels[best_]; }

 private:
  static constexpr std::size_t kFramesBetweenRuns = 4;

  Status advance(Platform& platform, trefoil::audio::Frame frame) {
    std::int8_t* const newest = std::copy(second_ + kBands, std::end(second_), second_);
    if (Status status = quantizer_.run(frame, newest); !status.ok()) return status;
    platform.record({newest, kBands});
    if (++frames_ < kFrames || (frames_ - kFrames) % kFramesBetweenRuns != 0) return {};

    Scores scores = {};
    if (Status status = platform.classify(second_, scores); !status.ok()) return status;
    const std::size_t top = std::max_element(std::begin(scores), std::end(scores)) - scores;
    const int rank = scores[top] - INT8_MIN + (top >= kFirstKeyword ? 256 : 0);
    if (rank > best_rank_) {
      best_ = top;
      best_rank_ = rank;
    }
    return {};
  }

  trefoil::audio::FrontEnd front_end_;
  trefoil::audio::Quantizer quantizer_;
  // FrontEnd::memory_size of the options above.
  alignas(trefoil::audio::FrontEnd::kMemoryAlignment) std::byte memory_[7586] = {};
  std::int8_t second_[kFrames * kBands] = {};
  std::size_t frames_ = 0;
  std::size_t best_ = 0;
  int best_rank_ = 0;
};
