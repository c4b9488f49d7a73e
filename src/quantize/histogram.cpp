#include "quantize/histogram.h"

#include <numeric>

namespace trefoil::quantization {
namespace {

constexpr int kBins = 2048;
constexpr int kLevels = 256;

// One value that recurs, such as ReLU's zero or the response to a plain background, loses nothing by sharing a level.
// The divergence would charge heavily for smearing it over that level, and cut off most of the range to avoid it.
std::vector<double> without_spikes(const std::vector<double>& counts) {
  std::vector<double> flattened(kBins);
  for (int bin = 0; bin < kBins; ++bin) {
    const double neighbour = std::max(bin > 0 ? counts[bin - 1] : 0, bin + 1 < kBins ? counts[bin + 1] : 0);
    flattened[bin] = std::min(counts[bin], neighbour + 1);
  }
  return flattened;
}

// From the values clamped to these bins, to what kLevels levels can tell of those that lie inside.
double divergence(const std::vector<double>& counts, int first, int end) {
  const std::vector<double> inside(counts.begin() + first, counts.begin() + end);
  std::vector<double> clamped = inside;
  clamped.front() += std::accumulate(counts.begin(), counts.begin() + first, 0.0);
  clamped.back() += std::accumulate(counts.begin() + end, counts.end(), 0.0);
  const double total = std::accumulate(clamped.begin(), clamped.end(), 0.0);

  double sum = 0;
  for (int level = 0; level < kLevels; ++level) {
    const int from = level * (end - first) / kLevels;
    const int to = (level + 1) * (end - first) / kLevels;
    const double mass = std::accumulate(inside.begin() + from, inside.begin() + to, 0.0);
    const auto used = std::count_if(clamped.begin() + from, clamped.begin() + to, [](double n) { return n > 0; });
    constexpr double kLeastMass = 1e-3;
    for (int bin = from; bin < to; ++bin) {
      if (clamped[bin] == 0) continue;
      sum += clamped[bin] * std::log(clamped[bin] * static_cast<double>(used) / std::max(mass, kLeastMass));
    }
  }
  return total > 0 ? sum / total : 0;
}

}  // namespace

Histogram::Histogram(Range whole)
    : whole_(whole),
      bins_per_unit_(whole.max > whole.min ? kBins / (double{whole.max} - whole.min) : 1),
      counts_(kBins) {}

int Histogram::bin_of(double value) const {
  return static_cast<int>(std::clamp((value - whole_.min) * bins_per_unit_, 0.0, kBins - 1.0));
}

void Histogram::add(Span<const float> values) {
  for (const float value : values) {
    if (std::isfinite(value)) ++counts_[bin_of(value)];
  }
}

Range Histogram::between(int first_bin, int end_bin) const {
  const auto edge = [&](int bin) { return static_cast<float>(whole_.min + bin / bins_per_unit_); };
  return {std::min(edge(first_bin), 0.0F), std::clamp(edge(end_bin), 0.0F, whole_.max)};
}

Range Histogram::within_percentile(double percentile) const {
  const double allowed = std::accumulate(counts_.begin(), counts_.end(), 0.0) * (100 - percentile) / 100;
  int first = 0;
  int end = kBins;
  for (double outside = 0; first + 1 < end && (outside += counts_[first]) <= allowed;) ++first;
  for (double outside = 0; first + 1 < end && (outside += counts_[end - 1]) <= allowed;) --end;
  // A tensor that is nearly all zeros has its information in the rest.
  return end - first > 1 ? between(first, end) : whole_;
}

Range Histogram::of_least_divergence() const {
  constexpr int kThresholds = 128;
  const std::vector<double> counts = without_spikes(counts_);
  Range best = whole_;
  double least = HUGE_VAL;
  for (int step = kThresholds; step > 0; --step) {
    const double threshold = double{whole_.magnitude()} * step / kThresholds;
    const int first = bin_of(-threshold);
    const int end = bin_of(threshold) + 1;
    // With nearly one bin to a level, rounding would seem to cost nothing.
    if (end - first < 2 * kLevels) break;
    if (const double lost = divergence(counts, first, end); lost < least) {
      least = lost;
      best = between(first, end);
    }
  }
  return best;
}

}  // namespace trefoil::quantization
