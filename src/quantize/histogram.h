// Where to cut off a tensor's rare extremes, so that its common values get finer steps.
#pragma once

#include <trefoil/span.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace trefoil::quantization {

/// Always holds 0, which padding and ReLU need to be exact, and never an infinity.
struct Range {
  void include(float value) {
    if (!std::isfinite(value)) return;
    min = std::min(min, value);
    max = std::max(max, value);
  }
  void include(const Range& other) {
    include(other.min);
    include(other.max);
  }
  float magnitude() const { return std::max(-min, max); }

  float min = 0;
  float max = 0;
};

class Histogram {
 public:
  explicit Histogram(Range whole);

  void add(Span<const float> values);

  /// Leaves out at most 100 - `percentile` per cent of the values at each end.
  Range within_percentile(double percentile) const;
  /// The range whose 256 levels lose least information, by Kullback and Leibler's measure.
  Range of_least_divergence() const;

 private:
  int bin_of(double value) const;
  Range between(int first_bin, int end_bin) const;

  Range whole_;
  double bins_per_unit_;
  std::vector<double> counts_;
};

}  // namespace trefoil::quantization
