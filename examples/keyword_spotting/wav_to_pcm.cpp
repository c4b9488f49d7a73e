// Prints a recording as a microphone would give it to the firmware: bare 16-bit samples of one channel.
//
//   wav_to_pcm yes.wav > microphone.pcm
#include <cstdio>

#include "../require.h"
#include "spotter.h"
#include "wav.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: wav_to_pcm RECORDING.wav > SAMPLES.pcm\n", stderr);
    return 2;
  }
  const std::vector<std::int16_t> samples = require(read_wav(argv[1], kSampleRate));
  if (std::fwrite(samples.data(), sizeof samples[0], samples.size(), stdout) != samples.size() ||
      std::fflush(stdout) != 0) {
    std::perror("writing the samples");
    return 1;
  }
}
