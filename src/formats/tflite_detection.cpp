// TFLite_Detection_PostProcess, which turns an SSD's predictions for each anchor into a short list. It runs on the
// host.
#include <algorithm>
#include <cmath>

#include "formats/tflite_composition.h"
#include "formats/tflite_flex_map.h"

namespace trefoil::tflite {
namespace {

constexpr std::int32_t kMostDetections = 1 << 20;

struct Settings {
  std::int32_t classes = 0;
  std::int32_t detections = 0;
  std::int32_t classes_per_detection = 0;
  std::int32_t detections_per_class = 0;
  /// Whether a box suppresses only those of its own class.
  bool is_by_class = false;
  float least_score = 0;
  float most_overlap = 0;
  float y_scale = 0;
  float x_scale = 0;
  float height_scale = 0;
  float width_scale = 0;

  std::int32_t rows() const { return detections * classes_per_detection; }
};

Result<Settings> read_settings(Span<const std::byte> options) {
  TREFOIL_LET(numbers, read_flex_numbers(options));
  numbers.emplace("detections_per_class", 100);
  Status status;
  const auto real = [&](const char* key, double least, double most) {
    const auto found = numbers.find(key);
    if (found != numbers.end() && found->second >= least && found->second <= most) return found->second;
    status = invalid("an option is missing or out of range", key, "; accepted: ", least, " to ", most);
    return least;
  };
  const auto count = [&](const char* key) { return static_cast<std::int32_t>(real(key, 1, kMostDetections)); };
  const auto scale = [&](const char* key) { return static_cast<float>(real(key, 1e-30, 1e30)); };
  const Settings settings{count("num_classes"),
                          count("max_detections"),
                          count("max_classes_per_detection"),
                          count("detections_per_class"),
                          numbers["use_regular_nms"] != 0,
                          static_cast<float>(real("nms_score_threshold", -HUGE_VAL, HUGE_VAL)),
                          static_cast<float>(real("nms_iou_threshold", 0, 1)),
                          scale("y_scale"),
                          scale("x_scale"),
                          scale("h_scale"),
                          scale("w_scale")};
  TREFOIL_TRY(status);
  if (settings.detections <= kMostDetections / settings.classes_per_detection) return settings;
  return unsupported("too many detections", settings.detections, " of ", settings.classes_per_detection,
                     " classes each; the limit is ", kMostDetections, " in all");
}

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

// A network runs on one thread at a time, so the lists can be kept from run to run.
class Detector {
 public:
  Detector(const Settings& settings, std::int32_t anchors) : settings_(settings), boxes_(anchors) {
    candidates_.reserve(anchors);
    best_.reserve(settings.is_by_class ? settings.detections + boxes_.size() : settings.classes);
  }

  void describe(Span<TensorInfo> outputs) const {
    outputs[0] = TensorInfo({1, settings_.rows(), 4}, DataType::F32);
    outputs[1] = outputs[2] = TensorInfo({1, settings_.rows()}, DataType::F32);
    outputs[3] = TensorInfo({1}, DataType::F32);
  }

  void run(LambdaInputs inputs, LambdaOutputs outputs) {
    const auto floats = [&](int index) { return static_cast<const float*>(inputs[index].data); };
    decode(floats(0), inputs[0].info->shape()[2], floats(2));
    score_stride_ = inputs[1].info->shape()[2];
    scores_ = floats(1) + (score_stride_ - settings_.classes);  // A first column may be the background's.
    for (const auto& output : outputs) std::fill_n(static_cast<float*>(output.data), output.info->element_count(), 0.F);
    const std::size_t found = settings_.is_by_class ? detect_by_class(outputs) : detect_by_best_score(outputs);
    *static_cast<float*>(outputs[3].data) = static_cast<float>(found);
  }

 private:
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

}  // namespace

Status detect_objects(NodeImport& node) {
  TREFOIL_LET(settings, read_settings(node.stored().custom_options));
  Composition b(node);
  TREFOIL_TRY(check_shapes(b.shape(b.input(0)), b.shape(b.input(1)), b.shape(b.input(2)), settings.classes));
  const auto real = [&](std::size_t index) { return b.convert(b.input(index), DataType::F32); };
  const std::vector<ValueId> inputs{real(0), real(1), real(2)};
  TREFOIL_TRY(b.status());

  op::Lambda lambda;
  lambda.run = [](LambdaInputs tensors, LambdaOutputs outputs, void* detector) {
    static_cast<Detector*>(detector)->run(tensors, outputs);
    return Status();
  };
  lambda.build = [](Span<const TensorInfo* const> /*inputs*/, Span<TensorInfo> outputs, void* detector) {
    static_cast<const Detector*>(detector)->describe(outputs);
    return Status();
  };
  lambda.free = [](void* detector) { delete static_cast<Detector*>(detector); };
  lambda.parameters = new Detector(settings, b.shape(b.input(2))[0]);
  return node.finish(lambda, inputs);
}

}  // namespace trefoil::tflite
