#pragma once

#include <algorithm>
#include <cmath>

namespace trefoil::quantization {

/// How far two series of numbers are apart. NaNs, or like infinities, in the same place count as equal.
class DifferenceSums {
 public:
  void add(double first, double second) {
    if (!std::isfinite(first) || !std::isfinite(second)) {
      if (first != second && !(std::isnan(first) && std::isnan(second))) largest_error_ = error_energy_ = HUGE_VAL;
      return;
    }
    largest_error_ = std::max(largest_error_, std::abs(first - second));
    error_energy_ += (first - second) * (first - second);
    first_energy_ += first * first;
    second_energy_ += second * second;
    product_ += first * second;
  }

  double largest_error() const { return largest_error_; }
  double sqnr_db() const { return error_energy_ > 0 ? 10 * std::log10(first_energy_ / error_energy_) : HUGE_VAL; }
  double cosine() const {
    const double lengths = std::sqrt(first_energy_ * second_energy_);
    return error_energy_ == 0 ? 1 : lengths > 0 ? product_ / lengths : 0;
  }

 private:
  double largest_error_ = 0;
  double error_energy_ = 0;
  double first_energy_ = 0;
  double second_energy_ = 0;
  double product_ = 0;
};

}  // namespace trefoil::quantization
