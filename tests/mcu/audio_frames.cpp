// Writes the front end's frames of a made-up sound, on the host or on a board. For each setting, a record of words:
// its memory, the ticks of `configure`, the most ticks of any hop, and every frame.
#include <trefoil/audio.h>

#include <algorithm>

#ifdef __ARM_EABI__
#include "../../benchmarks/mcu/board/board.h"
#else
#include <cstdio>
#endif

namespace {

using namespace trefoil;
using namespace trefoil::audio;

constexpr int kHops = 20;

#ifdef __ARM_EABI__
int file;
void open_output() { file = board::open("frames.bin", board::Mode::Write); }
void write(const void* data, std::size_t bytes) { board::write(file, data, bytes); }
using board::ticks;
#else
void open_output() {}
void write(const void* data, std::size_t bytes) { std::fwrite(data, 1, bytes, stdout); }
std::uint32_t ticks() { return 0; }
#endif

alignas(FrontEnd::kMemoryAlignment) std::byte memory[16384];

struct Record {
  std::uint32_t memory_bytes;
  std::uint32_t configure_ticks;
  std::uint32_t hop_ticks;
  std::int32_t frames[kHops * 40];
} record;

bool run(const FrontEndOptions& options) {
  record = {};
  record.memory_bytes = FrontEnd::memory_size(options);
  FrontEnd front_end;
  std::uint32_t start = ticks(), random = 1;
  Status status = front_end.configure(options, memory, record.memory_bytes);
  record.configure_ticks = ticks() - start;

  std::int32_t* next = record.frames;
  for (int hop = 0; hop < kHops && status.ok(); ++hop) {
    std::int16_t samples[320];
    // Noise that swells from one step to full scale, and starts again.
    for (std::int16_t& sample : samples) {
      random = random * 1664525 + 1013904223;
      sample = static_cast<std::int16_t>(static_cast<std::int32_t>(random) >> (31 - hop % 16));
    }
    start = ticks();
    status = front_end.push(samples, [&](Frame frame) {
      next = std::copy(frame.begin(), frame.end(), next);
      return Status();
    });
    record.hop_ticks = std::max(record.hop_ticks, ticks() - start);
  }
  write(&record, sizeof record);
  return status.ok();
}

}  // namespace

int main() {
  open_output();
  FrontEndOptions magnitude, power, mfcc, microfrontend;
  power.spectrum = mfcc.spectrum = Spectrum::Power;
  mfcc.coefficients = 13;
  mfcc.pre_emphasis = 0.97F;
  microfrontend.spectrum = Spectrum::Microfrontend;
  microfrontend.noise_reduction.emplace();
  microfrontend.gain_control.emplace();
  return run(magnitude) && run(power) && run(mfcc) && run(microfrontend) ? 0 : 1;
}
