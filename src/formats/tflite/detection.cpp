// TFLite_Detection_PostProcess, which turns an SSD's predictions for each anchor into a short list. It runs on the
// host.
#include <cmath>

#include "formats/tflite/composition.h"
#include "formats/tflite/flex_map.h"

namespace trefoil::tflite {
namespace {

Result<op::DetectionPostProcess> read_settings(Span<const std::byte> options) {
  TREFOIL_LET(numbers, read_flex_numbers(options));
  numbers.emplace("detections_per_class", 100);
  Status status;
  const auto real = [&](const char* key, double least, double most) {
    const auto found = numbers.find(key);
    if (found != numbers.end() && found->second >= least && found->second <= most) return found->second;
    status = invalid("an option is missing or out of range", key, "; accepted: ", least, " to ", most);
    return least;
  };
  const auto count = [&](const char* key) { return static_cast<std::int32_t>(real(key, 1, INT32_MAX)); };
  const auto scale = [&](const char* key) { return static_cast<float>(real(key, 1e-30, 1e30)); };
  const op::DetectionPostProcess settings{count("num_classes"),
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
  return settings;
}

}  // namespace

Status detect_objects(NodeImport& node) {
  TREFOIL_LET(settings, read_settings(node.stored().custom_options));
  Composition b(node);
  return b.finish_all(decompositions::detect_objects(b, settings, b.input(0), b.input(1), b.input(2)));
}

}  // namespace trefoil::tflite
