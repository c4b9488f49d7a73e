// Accuracy of a classifier, on a host or in firmware. It needs no heap, and no floating point for integer scores.
#pragma once

#include <trefoil/span.h>
#include <trefoil/status.h>

#include <cstddef>
#include <cstdint>

namespace trefoil {

/// Counts right and wrong answers. Of equal scores the lower class ranks first, and NaN ranks last.
class Evaluation {
 public:
  /// Resets all counts. `confusion` is optional. It holds classes * classes counters, which the caller keeps alive,
  /// with a row for each true class and a column for each predicted class.
  Status configure(std::size_t classes, std::size_t k, Span<std::uint32_t> confusion = {}) {
    if (classes < 2) return {StatusCode::InvalidArgument, "a classifier needs at least two classes"};
    if (k == 0) return {StatusCode::InvalidArgument, "k must be at least 1"};
    if (!confusion.empty() && (confusion.size() / classes != classes || confusion.size() % classes != 0)) {
      return {StatusCode::InvalidArgument, "the confusion matrix needs classes * classes counters"};
    }
    *this = {};
    classes_ = classes;
    k_ = k;
    confusion_ = confusion;
    for (std::uint32_t& counter : confusion) counter = 0;
    return {};
  }

  /// Adds one sample, given one score for each class. Quantised scores can be passed as they are stored.
  template <class Score>
  Status add(const Score* scores, std::size_t true_class) {
    if (classes_ == 0) return {StatusCode::NotReady, "the evaluation is not configured"};
    if (scores == nullptr) return {StatusCode::InvalidArgument, "the scores are null"};
    if (true_class >= classes_) return {StatusCode::InvalidArgument, "the true class is not one of the classes"};
    const auto outranks = [scores](std::size_t a, std::size_t b) {
      const auto is_number = [](Score score) { return score >= score; };  // NOLINT(misc-redundant-expression)
      if (is_number(scores[a]) != is_number(scores[b])) return is_number(scores[a]);
      return scores[a] > scores[b] || (!(scores[a] < scores[b]) && a < b);
    };
    std::size_t answer = 0;
    std::size_t better = 0;
    for (std::size_t each = 0; each < classes_; ++each) {
      if (outranks(each, answer)) answer = each;
      if (outranks(each, true_class)) ++better;
    }
    ++samples_;
    if (better == 0) ++top_1_;
    if (better < k_) ++top_k_;
    if (!confusion_.empty()) ++confusion_[true_class * classes_ + answer];
    return {};
  }

  std::uint32_t samples() const { return samples_; }
  /// The number of samples whose true class had the best score, or one of the best k.
  std::uint32_t top_1() const { return top_1_; }
  std::uint32_t top_k() const { return top_k_; }

 private:
  std::size_t classes_ = 0;
  std::size_t k_ = 0;
  Span<std::uint32_t> confusion_;
  std::uint32_t samples_ = 0;
  std::uint32_t top_1_ = 0;
  std::uint32_t top_k_ = 0;
};

}  // namespace trefoil
