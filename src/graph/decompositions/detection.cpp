// The steps of object detection that sort and suppress, which run on the host.
#include <algorithm>
#include <cmath>
#include <mutex>

#include "graph/decompositions/decompositions.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

using Settings = op::DetectionPostProcess;

constexpr std::int32_t kMostDetections = 1 << 20;

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

// The intersection over the union.
float overlap(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float shared = std::max(height, 0.F) * std::max(width, 0.F);
  return shared / (a.area() + b.area() - shared);
}

struct Candidate {
  float score;
  std::int32_t label;
  std::int32_t anchor;

  /// Best first. Ties are settled, so that every sort gives one order.
  bool operator<(const Candidate& other) const {
    if (score != other.score) return score > other.score;
    return label != other.label ? label < other.label : anchor < other.anchor;
  }
};

// Its lists are kept from run to run, so runs take turns.
class Detector {
 public:
  Detector(const Settings& settings, std::int32_t anchors) : settings_(settings), boxes_(anchors) {
    candidates_.reserve(anchors);
    best_.reserve(most_best(settings, anchors));
  }

  static std::size_t bytes(const Settings& settings, std::size_t anchors) {
    return anchors * sizeof(Box) + (anchors + most_best(settings, anchors)) * sizeof(Candidate);
  }

  void run(LambdaInputs inputs, LambdaOutputs outputs) {
    const std::lock_guard lock(mutex_);
    const auto floats = [&](int index) { return static_cast<const float*>(inputs[index].data); };
    decode(floats(0), inputs[0].info->shape()[2], floats(2));
    score_stride_ = inputs[1].info->shape()[2];
    scores_ = floats(1) + (score_stride_ - settings_.classes);  // A first column may be the background's.
    for (const auto& output : outputs) std::fill_n(static_cast<float*>(output.data), output.info->element_count(), 0.F);
    const std::size_t found = settings_.is_by_class ? detect_by_class(outputs) : detect_by_best_score(outputs);
    *static_cast<float*>(outputs[3].data) = static_cast<float>(found);
  }

 private:
  static std::size_t most_best(const Settings& settings, std::size_t anchors) {
    return settings.is_by_class ? settings.detections + anchors : settings.classes;
  }

  // Codes and anchors are a centre's y and x, then a height and a width.
  void decode(const float* code, std::int32_t code_stride, const float* anchor) {
    for (Box& box : boxes_) {
      const auto centre = [&](int i, double scale) {
        return static_cast<float>(code[i] / scale * anchor[i + 2] + anchor[i]);
      };
      const auto half = [&](int i, double scale) {
        return static_cast<float>(0.5 * std::exp(code[i] / scale) * anchor[i]);
      };
      const float y = centre(0, settings_.y_scale);
      const float x = centre(1, settings_.x_scale);
      const float half_height = half(2, settings_.height_scale);
      const float half_width = half(3, settings_.width_scale);
      box = {y - half_height, x - half_width, y + half_height, x + half_width};
      code += code_stride;
      anchor += 4;
    }
  }

  // NaN would leave the candidates with no order.
  float score(std::int32_t anchor, std::int32_t label) const {
    const float value = scores_[anchor * score_stride_ + label];
    return std::isnan(value) ? -HUGE_VALF : value;
  }

  // Leaves at most `limit` candidates, of which none overlaps a better one too much.
  template <class Scorer>
  void select(std::size_t limit, std::int32_t label, const Scorer& score_of) {
    candidates_.clear();
    for (std::int32_t anchor = 0; anchor < static_cast<std::int32_t>(boxes_.size()); ++anchor) {
      const float value = score_of(anchor);
      if (value >= settings_.least_score) candidates_.push_back({value, label, anchor});
    }
    std::sort(candidates_.begin(), candidates_.end());
    std::size_t kept = 0;
    for (std::size_t i = 0; i < candidates_.size() && kept < limit; ++i) {
      const auto suppresses = [&](const Candidate& better) {
        return overlap(boxes_[better.anchor], boxes_[candidates_[i].anchor]) > settings_.most_overlap;
      };
      if (std::none_of(candidates_.data(), candidates_.data() + kept, suppresses)) candidates_[kept++] = candidates_[i];
    }
    candidates_.resize(kept);
  }

  std::size_t detect_by_class(LambdaOutputs outputs) {
    best_.clear();
    for (std::int32_t label = 0; label < settings_.classes; ++label) {
      select(settings_.detections_per_class, label, [&](std::int32_t anchor) { return score(anchor, label); });
      best_.insert(best_.end(), candidates_.begin(), candidates_.end());
      std::sort(best_.begin(), best_.end());
      best_.resize(std::min<std::size_t>(best_.size(), settings_.detections));
    }
    for (std::size_t row = 0; row < best_.size(); ++row) write(outputs, row, best_[row]);
    return best_.size();
  }

  std::size_t detect_by_best_score(LambdaOutputs outputs) {
    select(settings_.detections, 0, [&](std::int32_t anchor) {
      float best = -HUGE_VALF;
      for (std::int32_t label = 0; label < settings_.classes; ++label) best = std::max(best, score(anchor, label));
      return best;
    });
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      const std::int32_t anchor = candidates_[i].anchor;
      best_.clear();
      for (std::int32_t label = 0; label < settings_.classes; ++label) {
        best_.push_back({score(anchor, label), label, anchor});
      }
      std::sort(best_.begin(), best_.end());
      for (std::int32_t rank = 0; rank < std::min(settings_.classes_per_detection, settings_.classes); ++rank) {
        write(outputs, i * settings_.classes_per_detection + rank, best_[rank]);
      }
    }
    return candidates_.size();
  }

  void write(LambdaOutputs outputs, std::size_t row, const Candidate& detection) const {
    static_cast<Box*>(outputs[0].data)[row] = boxes_[detection.anchor];
    static_cast<float*>(outputs[1].data)[row] = static_cast<float>(detection.label);
    static_cast<float*>(outputs[2].data)[row] = detection.score;
  }

  Settings settings_;
  std::mutex mutex_;
  std::vector<Box> boxes_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> best_;
  const float* scores_ = nullptr;
  std::int32_t score_stride_ = 0;
};

Status check_shapes(const Shape& codes, const Shape& scores, const Shape& anchors, std::int32_t classes) {
  const std::int32_t count = anchors[0];
  const bool fits = anchors == Shape{count, 4} && codes == Shape{1, count, codes[2]} && codes[2] >= 4 &&
                    (scores == Shape{1, count, classes} || scores == Shape{1, count, classes + 1});
  if (!fits) {
    return invalid("the boxes, scores and anchors do not fit each other", "got ", codes, ", ", scores, " and ", anchors,
                   " for one image and ", classes, " classes");
  }
  return count <= kMostDetections ? Status()
                                  : unsupported("too many anchors", "got ", count, "; the limit is ", kMostDetections);
}

Status check_settings(const Settings& op) {
  const Dims counts{op.classes, op.detections, op.classes_per_detection, op.detections_per_class};
  const auto is_sane = [](std::int32_t count) { return count >= 1 && count <= kMostDetections; };
  if (!std::all_of(counts.begin(), counts.end(), is_sane) ||
      op.detections > kMostDetections / op.classes_per_detection) {
    return invalid("the numbers of classes and detections are out of range", "got ", counts, "; accepted: 1 to ",
                   kMostDetections, " in all");
  }
  return op.y_scale > 0 && op.x_scale > 0 && op.height_scale > 0 && op.width_scale > 0
             ? Status()
             : invalid("the scales must be positive");
}

// The third output is scratch memory, with a place for each box.
void suppress(const op::NonMaximumSuppression& op, LambdaInputs inputs, LambdaOutputs outputs) {
  const auto* boxes = static_cast<const Box*>(inputs[0].data);
  const auto* scores = static_cast<const float*>(inputs[1].data);
  auto* kept = static_cast<std::int32_t*>(outputs[0].data);
  auto* order = static_cast<std::int32_t*>(outputs[2].data);
  std::int32_t candidates = 0;
  for (std::int32_t i = 0; i < inputs[1].info->shape()[0]; ++i) {
    if (scores[i] >= op.least_score) order[candidates++] = i;
  }
  std::sort(order, order + candidates, [&](std::int32_t a, std::int32_t b) {
    return Candidate{scores[a], 0, a} < Candidate{scores[b], 0, b};
  });
  std::int32_t count = 0;
  for (std::int32_t i = 0; i < std::min(candidates, op.most_candidates) && count < op.most; ++i) {
    const auto suppresses = [&](std::int32_t better) {
      return overlap(boxes[better], boxes[order[i]]) > op.most_overlap;
    };
    if (std::none_of(kept, kept + count, suppresses)) kept[count++] = order[i];
  }
  std::fill(kept + count, kept + op.most, 0);
  *static_cast<std::int32_t*>(outputs[1].data) = count;
}

}  // namespace

std::vector<ValueId> suppress_overlaps(Builder& b, const op::NonMaximumSuppression& op, ValueId boxes, ValueId scores) {
  const std::int32_t count = b.shape(scores)[0];
  if (b.shape(scores) != Shape{count} || b.shape(boxes) != Shape{count, 4}) {
    b.fail(invalid("the boxes and scores do not fit each other", "got ", b.shape(boxes), " and ", b.shape(scores)));
  }
  if (op.most < 1) b.fail(invalid("at least one box must be allowed", "got ", op.most));
  std::vector<ValueId> results =
      on_host(b, {boxes, scores}, {{{op.most}, DataType::S32}, {{1}, DataType::S32}, {{count}, DataType::S32}},
              [op](LambdaInputs from, LambdaOutputs to) { suppress(op, from, to); });
  results.pop_back();
  return results;
}

std::vector<ValueId> detect_objects(Builder& b, const Settings& op, ValueId codes, ValueId scores, ValueId anchors) {
  if (!b.check(check_settings(op)) ||
      !b.check(check_shapes(b.shape(codes), b.shape(scores), b.shape(anchors), op.classes)) ||
      !b.spend(Detector::bytes(op, b.shape(anchors)[0]))) {
    return {kNoValue, kNoValue, kNoValue, kNoValue};
  }
  constexpr DataType kReal = DataType::F32;
  const std::int32_t rows = op.detections * op.classes_per_detection;
  const auto detector = std::make_shared<Detector>(op, b.shape(anchors)[0]);
  return on_host(b, {b.convert(codes, kReal), b.convert(scores, kReal), b.convert(anchors, kReal)},
                 {{{1, rows, 4}, kReal}, {{1, rows}, kReal}, {{1, rows}, kReal}, {{1}, kReal}},
                 [detector](LambdaInputs from, LambdaOutputs to) { detector->run(from, to); });
}

}  // namespace trefoil::decompositions
