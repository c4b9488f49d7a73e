// Cuts the stream into windows, and passes each through the stages.
#include <trefoil/audio.h>

#include <algorithm>
#include <new>

#include "audio/cepstrum.h"
#include "audio/compression.h"
#include "audio/mel.h"
#include "audio/spectrum.h"
#include "core/error.h"

namespace trefoil::audio {
namespace {

// Room for the Pipeline with pointers of any size, so that a host can tell what firmware needs.
constexpr std::size_t kPipelineBytes = 224;

Status not_configured() { return failure(StatusCode::NotReady, "the front end is not configured"); }

}  // namespace

/// Lies at the start of the caller's memory, followed by the stages' arrays.
class FrontEnd::Pipeline {
 public:
  Pipeline(const FrontEndOptions& options, Carver& memory)
      : spectrum_(options, memory),
        bands_(options, memory),
        compression_(options, memory),
        cepstrum_(options, memory),
        hop_(options.hop_length),
        capacity_(options.window_length + 1),
        history_(memory.take<std::int16_t>(capacity_)) {}

  void fill_tables(const FrontEndOptions& options) {
    spectrum_.fill_tables(options);
    bands_.fill_tables(options);
    compression_.fill_tables(options);
    cepstrum_.fill_tables(options);
  }

  void reset() {
    history_[0] = 0;
    held_ = 1;
    compression_.reset();
  }

  Frame take(Span<const std::int16_t>& samples) {
    const std::size_t count = std::min<std::size_t>(samples.size(), capacity_ - held_);
    std::copy_n(samples.data(), count, history_ + held_);
    samples = {samples.data() + count, samples.size() - count};
    held_ += count;
    if (held_ < capacity_) return {};

    const int exponent = spectrum_.transform(history_);
    std::copy(history_ + hop_, history_ + capacity_, history_);
    held_ -= hop_;
    return cepstrum_.apply(compression_.apply(bands_.weigh(spectrum_), exponent));
  }

 private:
  PowerSpectrum spectrum_;
  MelBands bands_;
  Compression compression_;
  Cepstrum cepstrum_;
  std::uint32_t hop_;
  std::uint32_t capacity_;  // a window, after the sample that its pre-emphasis starts from
  std::uint32_t held_ = 0;
  std::int16_t* history_;
};

std::size_t FrontEnd::memory_size(const FrontEndOptions& options) {
  if (!validate(options).ok()) return 0;
  Carver counter(nullptr, kPipelineBytes);
  const Pipeline counted(options, counter);
  return counter.used();
}

Status FrontEnd::configure(const FrontEndOptions& options, void* memory, std::size_t bytes) {
  static_assert(sizeof(Pipeline) <= kPipelineBytes && alignof(Pipeline) <= kMemoryAlignment);
  TREFOIL_TRY(validate(options));
  if (const std::size_t needed = memory_size(options); bytes < needed) {
    return failure(StatusCode::OutOfMemory, "the memory is smaller than memory_size", "got ", bytes, " bytes of ",
                   needed);
  }
  if (memory == nullptr || reinterpret_cast<std::uintptr_t>(memory) % kMemoryAlignment != 0) {
    return invalid("the memory must be aligned to 8 bytes, and not null");
  }
  Carver carver(memory, kPipelineBytes);
  pipeline_ = new (memory) Pipeline(options, carver);
  pipeline_->fill_tables(options);
  return reset();
}

Status FrontEnd::reset() {
  if (pipeline_ == nullptr) return not_configured();
  pipeline_->reset();
  return {};
}

Status FrontEnd::take(Span<const std::int16_t>& samples, Frame& frame) {
  if (pipeline_ == nullptr) return not_configured();
  if (samples.data() == nullptr && !samples.empty()) return invalid("the samples are null");
  frame = pipeline_->take(samples);
  return {};
}

}  // namespace trefoil::audio
