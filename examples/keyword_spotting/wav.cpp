#include "wav.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sndfile.hh>

using trefoil::Status;
using trefoil::StatusCode;

trefoil::Result<std::vector<std::int16_t>> read_wav(const std::string& path, int sample_rate) {
  SndfileHandle file(path);
  if (file.error() != SF_ERR_NO_ERROR) return Status(StatusCode::BadFile, path + ": " + file.strError());
  if (file.samplerate() != sample_rate) {
    const std::string wanted = std::to_string(sample_rate);
    return Status(StatusCode::Unsupported, path + ": it is sampled at " + std::to_string(file.samplerate()) +
                                               " Hz, and the model was trained at " + wanted +
                                               " Hz. Convert it, as with: sox in.wav -r " + wanted + " out.wav");
  }

  // Asked for integers, libsndfile would not scale a file of floats.
  std::vector<double> channels(file.channels());
  std::vector<std::int16_t> samples;
  while (file.readf(channels.data(), 1) == 1) {
    const double mean = std::accumulate(channels.begin(), channels.end(), 0.0) / channels.size();
    if (std::isnan(mean)) return Status(StatusCode::BadFile, path + ": a sample is not a number");
    samples.push_back(static_cast<std::int16_t>(std::clamp<double>(std::round(mean * 32768), INT16_MIN, INT16_MAX)));
  }
  if (samples.empty()) return Status(StatusCode::BadFile, path + ": it has no samples");
  return samples;
}
