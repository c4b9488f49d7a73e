#include <trefoil/quantize.h>

#include "core/error.h"
#include "core/guarded.h"
#include "core/types.h"
#include "formats/tflite/writer.h"
#include "graph/passes/patterns.h"
#include "graph/passes/recognize.h"
#include "graph/passes/simplify.h"
#include "quantize/conversion.h"
#include "quantize/masks.h"
#include "quantize/norms.h"
#include "quantize/standard_form.h"
#include "quantize/unroll.h"
#include "quantize/weights.h"
#include "quantize/widening.h"
#include "runtime/access.h"

namespace trefoil {
namespace {

using namespace quantization;

Status check_is_plain_float(const graph::Graph& graph) {
  for (const graph::Node& node : graph.nodes) {
    std::vector<ValueId> ids = node.inputs;
    ids.push_back(node.outputs[0]);
    for (const ValueId id : ids) {
      const DataType type = id != kNoValue ? graph.values[id].info.data_type() : DataType::Unknown;
      if (!is_quantized(type) && type != DataType::QSYMM8_PER_CHANNEL) continue;
      const graph::Value& value = graph.values[id];
      // An importer gives plain bytes a scale of 1 to pool them, so the file itself may have no scales at all.
      if (is_quantized(type) && element_size(type) == 1 && value.info.quantization().scale() == 1) {
        return invalid("only float layers can be quantised", "'", value.name, "' is computed on 8-bit integers");
      }
      return invalid("the model is already quantised", "'", value.name, "' is ", value.info);
    }
  }
  return {};
}

Status widen_deep_layers(const graph::Graph& graph, Precisions& precisions) {
  for (const graph::Node& node : graph.nodes) {
    Precision& precision = precisions[node.outputs[0]];
    if (precision != Precision::Int8 || role_of(graph, node, precision) != Role::Weighted) continue;
    TREFOIL_LET(can_overflow, int8_sums_can_overflow(graph, node));
    if (can_overflow) precision = Precision::Int16;
  }
  return {};
}

// An integer addition keeps only a few bits below the step of its coarser input, and LiteRT aborts on a finer result.
bool has_scales_far_apart(const graph::Node& node, const std::vector<Observation>& seen) {
  constexpr float kMostRatio = 1 << 10;
  if (!adds_or_subtracts(node.operation)) return false;
  const float result = seen[node.outputs[0]].clipped.magnitude();
  const float inputs = std::max(seen[node.inputs[0]].whole.magnitude(), seen[node.inputs[1]].whole.magnitude());
  return inputs > kMostRatio * (result > 0 ? result : 1);
}

// An integer softmax has a fixed step. A row whose peak is below that rounds to nothing, and LiteRT may abort on it.
bool is_too_flat(const graph::Node& node, const std::vector<Observation>& seen, Precision precision) {
  const float step = precision == Precision::Int8 ? 0x1p-8F : 0x1p-15F;
  return node.operation.as<op::Softmax>() != nullptr && seen[node.outputs[0]].least_peak < step;
}

// TFLite's integer kernel rounds the distance between its samples to 10 bits, and the error adds up along an axis.
bool resize_would_drift(const graph::Graph& graph, const graph::Node& node) {
  constexpr double kMostPixels = 1.0 / 32;
  const auto* scale = node.operation.as<op::Scale>();
  if (scale == nullptr || scale->interpolation != op::Scale::Interpolation::Bilinear) return false;
  const int corners = scale->sampling == op::Scale::Sampling::AlignCorners ? 1 : 0;
  const auto drift = [&](int axis) {
    const double from = graph.values[node.inputs[0]].info.shape()[axis] - corners;
    const double to = graph.values[node.outputs[0]].info.shape()[axis] - corners;
    return to > 0 ? std::abs(std::round(from / to * 0x1p10) * 0x1p-10 * to - from) : 0;
  };
  return std::max(drift(1), drift(2)) > kMostPixels;
}

// Widens the layers that integer kernels would get wrong, whatever the rest of the model does.
Status widen_unsafe_layers(graph::Graph& floats, std::vector<Observation>& seen, Precisions& precisions) {
  saturate_masks(floats, seen, precisions);
  keep_other_masks_in_float(floats, seen, precisions);
  TREFOIL_TRY(keep_norms_in_float(floats, seen, precisions));
  TREFOIL_TRY(widen_deep_layers(floats, precisions));
  for (const graph::Node& node : floats.nodes) {
    Precision& precision = precisions[node.outputs[0]];
    if (has_scales_far_apart(node, seen) || is_too_flat(node, seen, precision) || resize_would_drift(floats, node)) {
      precision = Precision::Float;
    }
  }
  widen_where_needed(floats, precisions);
  return {};
}

/// The precisions after each step that widens them.
struct Decisions {
  Precision usual;
  Precisions chosen;
  Precisions safe{};
  Precisions measured{};
};

const char* reason_for_width(const graph::Graph& floats, const graph::Node& node, const Decisions& decisions,
                             const std::vector<Observation>& seen) {
  const ValueId id = node.outputs[0];
  const Precision chosen = decisions.chosen[id];
  const Role role = role_of(floats, node, chosen);
  return decisions.measured[id] == chosen               ? "as asked"
         : decisions.measured[id] != decisions.safe[id] ? "for accuracy"
         : seen[id].is_in_norm                          ? "is part of a norm"
         : role == Role::FloatOnly                      ? "has no integer form"
         : seen[id].makes_mask                          ? "makes a mask"
         : seen[id].reads_mask                          ? "keeps a mask"
         : is_too_flat(node, seen, chosen)              ? "would round to 0"
         : resize_would_drift(floats, node)             ? "would drift"
         : has_scales_far_apart(node, seen)             ? "has scales too far apart"
         : role == Role::Weighted                       ? "could overflow"
                                                        : "like its neighbours";
}

std::vector<QuantizedModel::Layer> describe(const graph::Graph& floats, const IntegerGraph& integers,
                                            const Decisions& decisions, const std::vector<Observation>& seen) {
  std::vector<QuantizedModel::Layer> layers;
  for (const graph::Node& node : floats.nodes) {
    const ValueId id = node.outputs[0];
    const char* note = seen[id].saturates && is_integer(decisions.measured[id]) ? "saturates its mask" : "";
    if (decisions.measured[id] != decisions.usual && floats.values[id].info.data_type() == DataType::F32) {
      note = reason_for_width(floats, node, decisions, seen);
    }
    const auto bits = integers.weight_bits.find(id);
    layers.push_back({floats.values[id].name, node.operation.name(), integers.graph.values[id].info, note,
                      bits != integers.weight_bits.end() ? bits->second : 0});
  }
  return layers;
}

Status check_request(const Samples& samples, const QuantizeOptions& options) {
  const bool is_calibrated = needs_calibration(options.scheme);
  const double min_cosine = options.min_cosine.value_or(0);
  if (!(options.percentile > 50 && options.percentile <= 100)) {
    return invalid("the percentile is out of range", "got ", options.percentile, "; accepted: above 50, up to 100");
  }
  if (!(min_cosine >= 0 && min_cosine <= 1)) {
    return invalid("the least cosine is out of range", "got ", min_cosine, "; accepted: 0 to 1");
  }
  if (!is_calibrated && !options.keep_int16.empty()) {
    return invalid("no layer can be kept in int16", "this scheme has float activations");
  }
  return is_calibrated || min_cosine > 0 ? check_samples(samples) : Status();
}

// TFLite has GELU but no error function, which is how ONNX wrote it before opset 20. Other models are left as they are,
// since their gates would only be taken apart again.
Status recognize_gelu(graph::Graph& graph) {
  const auto is_erf = [](const graph::Node& node) { return graph::formula_of(node) == Formula::Erf; };
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), is_erf) ? graph::recognize_gates(graph) : Status();
}

/// The same samples, for a part of the work that takes the progress from `from` to `to`.
Samples for_part_of_work(const Samples& samples, double from, double to) {
  return {samples.count, [&samples](std::size_t index, LambdaOutputs inputs) { return samples.fill(index, inputs); },
          [&samples, from, to](double fraction) {
            if (samples.progress) samples.progress(from + fraction * (to - from));
          }};
}

/// The latest one is remembered, as it is often the one that is wanted in the end.
struct Attempt {
  Precisions precisions;
  IntegerGraph integers;
  std::vector<std::byte> file;
};

}  // namespace

Result<QuantizedModel> quantize_model(const Context& context, const Model& model, const Samples& samples,
                                      const QuantizeOptions& options) {
  constexpr double kShareOfCalibration = 0.75;
  return guarded([&]() -> Result<QuantizedModel> {
    TREFOIL_TRY(check_request(samples, options));
    TREFOIL_LET(floats, import_with_shapes(model, options.input_shapes));
    TREFOIL_TRY(check_is_plain_float(floats));
    TREFOIL_TRY(recognize_gelu(floats));
    // In the order of compare_layers, so that its names are good here.
    const graph::Graph imported = floats;
    graph::simplify(floats);
    make_names_unique(floats);
    TREFOIL_LET(chosen, chosen_precisions({floats.values, imported.nodes, {}, {}, {}, {}}, options));
    TREFOIL_LET(alike, unroll_recurrent_layers(floats, chosen));
    TREFOIL_TRY(put_in_standard_form(floats, chosen));
    make_names_unique(floats);
    TREFOIL_TRY(tflite::check_writable(floats));

    Decisions decisions{precision_of(options.scheme), chosen, chosen};
    const bool is_calibrated = needs_calibration(options.scheme);
    TREFOIL_LET(seen, is_calibrated
                          ? calibrate(context, floats, for_part_of_work(samples, 0, kShareOfCalibration), options)
                          : std::vector<Observation>(floats.values.size()));
    pool_observations(alike, seen);
    if (is_calibrated) TREFOIL_TRY(widen_unsafe_layers(floats, seen, decisions.safe));

    Attempt latest;
    const Encoder encode = [&](const Precisions& precisions) -> Result<Model> {
      if (latest.file.empty() || latest.precisions != precisions) {
        latest = {};
        TREFOIL_LET(integers, convert_to_integers(context, floats, precisions, seen, options));
        make_names_unique(integers.graph);
        TREFOIL_LET(file, tflite::write(integers.graph, detail::Access::source(model), integers.four_bit_weights));
        latest = {precisions, std::move(integers), std::move(file)};
      }
      TREFOIL_LET(written, Model::from_memory(latest.file.data(), latest.file.size(), floats.budget.limits()));
      TREFOIL_TRY(within("the quantised model would not run", Network::validate(written)));
      return written;
    };
    TREFOIL_LET(measured, widen_until_close(context, floats, decisions.safe, seen,
                                            for_part_of_work(samples, kShareOfCalibration, 1), options, encode));
    decisions.measured = std::move(measured);
    TREFOIL_TRY(encode(decisions.measured).status());
    if (samples.progress) samples.progress(1);
    const auto is_widened = [&](const graph::Node& node) {
      const ValueId id = node.outputs[0];
      return is_activation(floats, id) && decisions.measured[id] != decisions.safe[id];
    };
    return QuantizedModel{
        std::move(latest.file), describe(floats, latest.integers, decisions, seen),
        static_cast<std::size_t>(std::count_if(floats.nodes.begin(), floats.nodes.end(), is_widened))};
  });
}

}  // namespace trefoil
