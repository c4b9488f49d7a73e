// Turns a stream of 16-bit samples into log-mel or MFCC frames, on a host or in firmware. It uses no heap, and no
// floating point after `configure`. Frames are bit-identical on every processor. docs/audio.md has the formulas.
#pragma once

#include <trefoil/span.h>
#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace trefoil::audio {

/// What each mel band measures. It must match what the model was trained on.
enum class Spectrum : std::uint8_t {
  Magnitude,      ///< the weighted sum of the bins' magnitudes, with samples in [-1, 1)
  Power,          ///< the weighted sum of the bins' squared magnitudes, with samples in [-1, 1)
  Microfrontend,  ///< as in TFLite Micro: the root of the weighted power, with samples as integers
};

/// Subtracts each band's running average from it. All three fields range from 0 to 1.
struct NoiseReduction {
  float even_smoothing = 0.025F;  ///< the weight of a new frame in the average, for bands 0, 2, 4...
  float odd_smoothing = 0.06F;
  float min_remaining = 0.05F;  ///< the fraction of a band that is always kept; 1 subtracts nothing
};

/// Divides each band by (its running average + offset) ^ strength.
struct GainControl {
  float strength = 0.95F;  ///< 0 to 1
  float offset = 80;       ///< 1 to 2^24
};

struct FrontEndOptions {
  std::int32_t sample_rate = 16000;
  std::int32_t window_length = 480;  ///< in samples, 16 to 4096; the FFT rounds it up to a power of two
  std::int32_t hop_length = 320;     ///< samples from one window to the next, at most `window_length`
  std::int32_t bands = 40;           ///< 1 to 256
  float lower_hz = 125;
  float upper_hz = 7500;          ///< at most half the sample rate
  std::int32_t coefficients = 0;  ///< the number of MFCCs, at most `bands`; 0 gives the log-mel bands instead
  float pre_emphasis = 0;         ///< the fraction of each sample that is subtracted from the next, 0 to 1
  Spectrum spectrum = Spectrum::Magnitude;
  float log_offset = 1e-6F;                       ///< added before the logarithm, except by `Microfrontend`
  std::optional<NoiseReduction> noise_reduction;  ///< only with `Microfrontend`
  std::optional<GainControl> gain_control;        ///< needs `noise_reduction`, which keeps the average
};

/// One frame of features, either natural logarithms or MFCCs, in fixed point: real = stored / 2^kFractionBits.
using Frame = Span<const std::int32_t>;
inline constexpr int kFractionBits = 16;

/// Computes the features of one audio stream, in memory that the caller provides.
class TREFOIL_API FrontEnd {
 public:
  static constexpr std::size_t kMemoryAlignment = 8;

  FrontEnd() = default;
  FrontEnd(const FrontEnd&) = delete;
  FrontEnd& operator=(const FrontEnd&) = delete;

  static Status validate(const FrontEndOptions& options);
  /// The fewest bytes that `configure` accepts, which is the same on every processor, or 0 if the options are invalid.
  static std::size_t memory_size(const FrontEndOptions& options);
  /// Starts a stream. From now on nothing else may use `memory`. A failure changes nothing.
  Status configure(const FrontEndOptions& options, void* memory, std::size_t bytes);

  /// Takes any number of samples, and calls `Status on_frame(Frame)` for each window that they complete. The frame is
  /// valid only during that call. If the callback fails, `push` returns its status and ignores the remaining samples.
  template <class OnFrame>
  Status push(Span<const std::int16_t> samples, OnFrame&& on_frame) {
    Status status;
    do {
      Frame frame;
      status = take(samples, frame);
      if (!frame.empty()) status = on_frame(frame);
    } while (status.ok() && !samples.empty());
    return status;
  }
  /// Forgets the samples so far and the running averages, to start a new stream.
  Status reset();

 private:
  class Pipeline;

  /// Removes samples from the front, up to the end of a window. Sets `frame` if it gets there.
  Status take(Span<const std::int16_t>& samples, Frame& frame);

  Pipeline* pipeline_ = nullptr;
};

/// Quantises frames for a model's input, which may be QASYMM8_SIGNED, QASYMM8 or QSYMM16.
class TREFOIL_API Quantizer {
 public:
  static Status validate(DataType type, const QuantizationInfo& quantization);
  /// For a model that was trained on k times the logarithm, divide its scale by k.
  Status configure(DataType type, const QuantizationInfo& quantization);
  /// Writes `frame.size()` elements, rounded to nearest and clamped to their type.
  Status run(Frame frame, void* elements) const;

 private:
  DataType type_ = DataType::Unknown;
  std::int32_t mantissa_ = 0;
  std::int32_t shift_ = 0;
  std::int32_t zero_point_ = 0;
};

}  // namespace trefoil::audio
