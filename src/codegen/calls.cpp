#include "codegen/calls.h"

#include "backend/tables.h"
#include "codegen/hooks.h"
#include "codegen/packing.h"
#include "codegen/row_kernels.h"
#include "core/error.h"
#include "micro/kernels/scalar.h"

namespace trefoil::codegen {
namespace {

const char* ending_of(DataType type, const OutputStage& stage, bool only_shifts, std::int32_t top_exponent = 1) {
  const std::int32_t steps = 1 << 8 * element_size(type);
  const bool is_clamped = stage.max - stage.min != steps - 1;
  if (only_shifts) return is_clamped ? "Ending::ShiftedAndClamped" : "Ending::Shifted";
  if (is_clamped) return "Ending::Clamped";
  if (stage.zero_point != stage.min || top_exponent > 0) return "Ending::Saturated";
  return top_exponent <= -2 ? "Ending::RectifiedAndSmall" : "Ending::Rectified";
}

const char* ending_of(const ConvolutionPlan& plan) {
  if (plan.input.type == DataType::F32) return "Ending::Clamped";
  if (plan.wide_sums()) return "Ending::RoundedOnce";
  const std::vector<Multiplier> factors = make_table(plan);
  const auto is_shift = [](Multiplier each) { return each.is_power_of_two() && each.exponent < 0; };
  return ending_of(plan.input.type, plan.stage, std::all_of(factors.begin(), factors.end(), is_shift),
                   largest_exponent(plan));
}

std::string comma_separated(const std::vector<std::string>& items, const char* separator = ", ") {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : separator) + item;
  return text;
}

class Writer {
 public:
  Writer(const LayerList& list, std::size_t index, const Target& target, const Surroundings& surroundings, Needs& needs)
      : list_(list),
        layer_(list.layers[index]),
        suffix_(std::to_string(index)),
        target_(target),
        surroundings_(surroundings),
        needs_(needs),
        method_(surroundings.is_frugal && layer_.may_go_without_scratch ? Method::Plain : layer_.method) {}

  Result<LayerText> write(const std::vector<Plan>& plans) && {
    for (const ValueId id : layer_.node->inputs) {
      TREFOIL_LET(memory,
                  id != kNoValue && list_.is_constant(id) ? list_.graph->values[list_.roots[id]].contents() : Memory{});
      contents_.push_back(memory);
    }
    if (layer_.method == Method::Hook) write_hook();
    for (std::size_t i = 0; i < plans.size(); ++i) {
      part_ = plans.size() > 1 ? join({suffix_, "_", i}) : suffix_;
      plan_ = "kPlan" + part_;
      const auto* binary = std::get_if<BinaryPlan>(&plans[i]);
      const std::optional<BinaryPlan> addition = binary != nullptr ? tuned_addition(*binary) : std::nullopt;
      text_.definitions += define(plan_, addition ? *addition : plans[i]) + "\n";
      std::visit([&](const auto& plan) { write(plan); }, plans[i]);
    }
    return std::move(text_);
  }

 private:
  DataType type_of(ValueId id) const { return list_.info(id).data_type(); }

  std::string input(std::size_t index, std::string type = "") {
    const ValueId id = index < layer_.node->inputs.size() ? layer_.node->inputs[index] : kNoValue;
    if (id == kNoValue) return "nullptr";
    if (type.empty()) type = element_type(type_of(id));
    if (list_.is_in_arena(id)) return surroundings_.pointer(id, type);
    const std::optional<std::size_t> state = list_.state(id);
    const std::string array = state ? state_name(*state)
                                    : needs_.constants.add(join({"kInput", suffix_, "_", index}), type_of(id),
                                                           contents_[index].base.get(), list_.info(id).element_count());
    const bool is_of_type = type == c_type(type_of(id)) || array == "nullptr";
    return is_of_type ? array : join({"reinterpret_cast<const ", type, "*>(", array, ")"});
  }

  std::string output(std::size_t index = 0, const std::string& type = "") const {
    const ValueId id = layer_.node->outputs[index];
    return surroundings_.pointer(id, type.empty() ? element_type(type_of(id)) : type);
  }

  template <class T>
  std::string table(DataType type, const std::vector<T>& entries) {
    return needs_.constants.add("kTable" + part_, type, entries.data(), entries.size());
  }

  std::string factors(const ConvolutionPlan& plan) {
    std::vector<std::string> items;
    for (const Multiplier factor : make_table(plan)) items.push_back(literal(factor));
    return needs_.constants.add("kFactors" + part_, "Multiplier", items, sizeof(Multiplier));
  }

  void call(const std::string& function, const std::vector<std::string>& arguments) {
    constexpr std::size_t kWidth = 116;
    const bool fits = function.size() + comma_separated(arguments).size() <= kWidth;
    text_.statements +=
        join({"  ", function, fits ? "(" : "(\n      ", comma_separated(arguments, fits ? ", " : ",\n      "), ");\n"});
  }

  /// `types` are the template's arguments.
  void call_reference(const char* header, const char* function, const std::string& types,
                      const std::vector<std::string>& arguments) {
    needs_.headers.insert(join({"reference/", header, ".h"}));
    if (types.find("Half") != std::string::npos) needs_.headers.insert("core/half.h");
    if (types.find("BFloat16") != std::string::npos) needs_.headers.insert("core/bfloat16.h");
    text_.kernel = "reference";
    call(join({"typed::", function, "<", types, ">"}), arguments);
  }

  void call_tuned(const char* kernel, const std::string& function, const std::vector<std::string>& arguments) {
    text_.kernel = join({target_.header, "_", kernel});
    call(function, arguments);
  }

  void call_row_kernel(const char* kernel, const std::string& function, const std::vector<std::string>& arguments) {
    needs_.headers.insert("micro/kernels/rows.h");
    call_tuned(kernel, function, arguments);
  }

  std::string constants(const Packed& packed) {
    return needs_.constants.add("kPacked" + part_, packed.weight_bits == 32 ? DataType::F32 : DataType::S32,
                                packed.words.data(), packed.words.size());
  }

  std::string scratch() const { return surroundings_.pointer(kNoValue, "int32_t"); }

  void write_tuned(const ConvolutionPlan& plan) {
    const micro::Layout& layout = layout_of(target_, plan);
    const Weights weights{contents_[1].base.get(), contents_[2].base.get()};
    const auto arguments = [&](const Packed& packed) {
      return std::vector<std::string>{surroundings_.windowed(plan_), input(0), constants(packed), scratch(), output()};
    };
    if (method_ == Method::TunedWideConvolution) {
      return call_tuned("convolution_wide", "wide_convolution<Isa>",
                        arguments(pack_wide_convolution(layout, plan, weights)));
    }
    if (method_ == Method::TunedDepthwise) {
      // Only the commonest window is worth the flash that unrolling takes.
      const int taps = plan.taps() == 9 ? 9 : 0;
      return call_tuned("depthwise", join({"depthwise<Isa, ", taps, ", ", ending_of(plan), ">"}),
                        arguments(pack_depthwise(layout, plan, weights)));
    }
    const Packed packed = pack_convolution(layout, plan, weights);
    call_tuned(packed.weight_bits == 4 ? "convolution_int4" : "convolution",
               join({"convolution<Isa, ", ending_of(plan), ", ", packed.weight_bits, ">"}), arguments(packed));
  }

  void write(const ConvolutionPlan& plan) {
    if (method_ != Method::Plain) return write_tuned(plan);
    call_reference(
        "convolution", "convolution", element_type(plan.input.type),
        {surroundings_.windowed(plan_), input(0), input(1), join({"{", factors(plan), ", ", input(2), "}"}), output()});
  }

  void write(const MatMulPlan& plan) {
    call_reference("convolution", "matmul", element_type(plan.product.input.type),
                   {plan_, factors(plan.product), input(0), input(1), output()});
  }

  /// Returns whether a tuned kernel suits the plan.
  bool write_tuned(const BinaryPlan& plan) {
    const bool is_prelu = plan.kind == BinaryPlan::Kind::PRelu;
    const bool has_constant_slopes = is_prelu && list_.is_constant(layer_.node->inputs[1]);
    if (tuned_addition(plan)) {
      call_row_kernel("add", join({"add<Isa, ", ending_of(plan.type, plan.stage, micro::adds_by_shifts(plan)), ">"}),
                      {plan_, input(0), input(1), output()});
    } else if (suits_tuned_multiply(plan)) {
      call_row_kernel("multiply",
                      join({"multiply<Isa, ", ending_of(plan.type, plan.stage, /*only_shifts=*/false), ">"}),
                      {plan_, input(0), input(1), output()});
    } else if (const auto tables =
                   has_constant_slopes ? make_prelu_tables(plan, contents_[1].base.get()) : std::nullopt) {
      const std::vector<std::int16_t>& slopes = tables->slopes;
      call_row_kernel("prelu", "prelu<Isa>",
                      {plan_, table(DataType::U8, tables->positives), input(0),
                       needs_.constants.add("kSlopes" + part_, DataType::S16, slopes.data(), slopes.size()),
                       std::to_string(slopes.size()), output()});
    } else if (plan.type == DataType::F32 && plan.negatives == BinaryPlan::Negatives::Keep) {
      constexpr const char* kKinds[][2] = {
          {"add", "Add"}, {"subtract", "Subtract"}, {"multiply", "Multiply"}, {"prelu", "PRelu"}};
      const auto& [kernel, kind] = kKinds[static_cast<int>(plan.kind)];
      call_row_kernel(kernel, join({"float_binary<BinaryPlan::Kind::", kind, ">"}),
                      {plan_, input(0), input(1), output()});
    } else {
      return false;
    }
    return true;
  }

  void write(const BinaryPlan& plan) {
    if (write_tuned(plan)) return;
    const std::string type = plan.type == DataType::S32 ? "uint32_t" : element_type(plan.type);
    call_reference("binary", "binary", type, {plan_, input(0, type), input(1, type), input(2, type), output(0, type)});
  }

  void write(const MapPlan& plan) {
    if (plan.method == MapPlan::Method::Copy || plan.method == MapPlan::Method::Fill) {
      const std::string bits = join({"uint", 8 * element_size(plan.output.type), "_t"});
      return call_reference(
          "map", "move", bits,
          {plan_, plan.method == MapPlan::Method::Copy ? input(plan.source, bits) : "nullptr", output(0, bits)});
    }
    call_reference("map", "map", join({element_type(plan.input.type), ", ", element_type(plan.output.type)}),
                   {plan_, table(DataType::S16, make_table(plan)), input(plan.source), output()});
  }

  void write(const PoolPlan& plan) {
    const std::vector<std::string> arguments{surroundings_.windowed(plan_), input(0), output()};
    const bool is_tuned = plan.kind == op::Pooling::Kind::Max || plan.kind == op::Pooling::Kind::Average;
    if (!is_tuned || !is_quantized(plan.type))
      return call_reference("pool", "pool", element_type(plan.type), arguments);
    call_tuned("pool",
               join({"pool<Isa, op::Pooling::Kind::", plan.kind == op::Pooling::Kind::Max ? "Max>" : "Average>"}),
               arguments);
  }

  void write(const MeanPlan& plan) {
    if (suits_tuned_mean(plan)) return call_tuned("mean", "mean<Isa>", {plan_, input(0), output()});
    call_reference("mean", "mean", element_type(plan.input.type), {plan_, input(0), output()});
  }

  void write(const SoftmaxPlan& plan) {
    std::vector<std::int32_t> exponentials = make_table(plan);
    // Bytes never reach the second half.
    const bool has_bytes = element_size(plan.input.type) == 1;
    if (has_bytes) exponentials.resize(exponentials.size() / 2);
    const std::vector<std::string> arguments{plan_, table(DataType::S32, exponentials), input(0), output()};
    if (has_bytes) return call_row_kernel("softmax", "softmax<Isa>", arguments);
    call_reference("softmax", "softmax", element_type(plan.input.type), arguments);
  }

  void write(const ResizePlan& plan) {
    std::vector<std::string> items;
    for (const ResizeSample& sample : make_table(plan)) {
      items.push_back(
          join({"{", sample.low, ", ", sample.high, ", ", literal(sample.fraction), ", ", sample.fixed_fraction, "}"}));
    }
    const std::vector<std::string> arguments{
        plan_, needs_.constants.add("kSamples" + part_, "ResizeSample", items, sizeof(ResizeSample)), input(0),
        output()};
    const bool is_nearest = plan.interpolation == op::Scale::Interpolation::Nearest;
    const bool is_bilinear = plan.interpolation == op::Scale::Interpolation::Bilinear;
    if ((is_nearest && plan.type == DataType::F32) || ((is_nearest || is_bilinear) && is_quantized(plan.type))) {
      return call_row_kernel(
          "resize", join({"resize<Isa, op::Scale::Interpolation::", is_nearest ? "Nearest>" : "Bilinear>"}), arguments);
    }
    call_reference("resize", "resize", element_type(plan.type), arguments);
  }

  /// The plan, then all inputs and outputs.
  std::vector<std::string> all_arguments() {
    std::vector<std::string> arguments{plan_};
    for (std::size_t i = 0; i < layer_.node->inputs.size(); ++i) arguments.push_back(input(i));
    for (std::size_t i = 0; i < layer_.node->outputs.size(); ++i) arguments.push_back(output(i));
    return arguments;
  }

  void write(const FormulaPlan& plan) {
    const std::string type = element_type(plan.type);
    if (plan.formula == Formula::Convert) {
      call_reference("formula", "convert", join({type, ", ", element_type(plan.result_type)}), all_arguments());
    } else if (plan.formula == Formula::Select || is_comparison(plan.formula)) {
      call_reference("formula", plan.formula == Formula::Select ? "select" : "compare", type, all_arguments());
    } else {
      call_reference("formula", "evaluate", type, {plan_, input(0), input(1), output()});
    }
  }

  void write(const ReducePlan& plan) { call_reference("reduce", "reduce", element_type(plan.type), all_arguments()); }
  void write(const TopKPlan& plan) { call_reference("reduce", "top_k", element_type(plan.type), all_arguments()); }

  void write(const CumulativeSumPlan& plan) {
    call_reference("reduce", "cumulative_sum", element_type(plan.type), all_arguments());
  }

  void write(const NormalizePlan& plan) {
    call_reference("normalize", "normalize", element_type(plan.type), all_arguments());
  }

  void write(const AttentionPlan& /*plan*/) { call_reference("transformer", "attention", "float", all_arguments()); }
  void write(const RotaryPlan& /*plan*/) { call_reference("transformer", "rotary", "float", all_arguments()); }
  void write(const LinearAttentionPlan& /*plan*/) {
    call_reference("linear_attention", "linear_attention", "float", all_arguments());
  }
  void write(const LowBitDensePlan& /*plan*/) {
    call_reference("transformer", "low_bit_dense", "float", all_arguments());
  }

  void write(const GatherPlan& plan) {
    const std::vector<std::string> arguments = all_arguments();
    const bool checks = checks_indices(layer_);
    if (checks) {
      const graph::Node& node = *layer_.node;
      text_.statements +=
          join({"  if (const auto* bad = typed::find_bad_index(", plan_, ", ", arguments[2], ")) {\n",
                "    const trefoil_index_error error = {\"", node.operation.name(), " '",
                quotable(list_.graph->values[node.outputs[0]].name), "'\", *bad};\n",
                "    std::memcpy(arena, &error, sizeof error);\n    return TREFOIL_INDEX_OUT_OF_RANGE;\n  }\n"});
    }
    call_reference("indexing", "gather", element_type(plan.index_type), arguments);
    if (checks) text_.statements += "  return TREFOIL_OK;\n";
  }

  void write(const ScatterPlan& plan) {
    call_reference("indexing", "scatter", element_type(plan.type), all_arguments());
  }

  void write(const RecurrentPlan& plan) {
    const char* cell = plan.kind == RecurrentPlan::Kind::Lstm  ? "lstm"
                       : plan.kind == RecurrentPlan::Kind::Gru ? "gru"
                                                               : "rnn";
    if (method_ == Method::Plain) return call_reference("recurrent", cell, element_type(plan.type), all_arguments());
    const Packed packed = pack_recurrent(target_.layout, plan, {contents_[1].base.get(), contents_[3].base.get()},
                                         contents_[2].address().as<std::int8_t>());
    const bool is_lstm = plan.kind == RecurrentPlan::Kind::Lstm;
    needs_.headers.insert("micro/kernels/recurrent.h");
    call_tuned(cell, join({"recurrent<Isa, ", plan_, ".kind>"}),
               {plan_, input(0), constants(packed), scratch(), input(4), input(5), output(0), output(1),
                is_lstm ? output(2) : "nullptr"});
  }

  void write(const ExtendedLstmPlan& plan) {
    const std::string weights = comma_separated({input(1), input(2), input(3), input(6), input(7), input(8), input(9)});
    call_reference(
        "extended_lstm", "extended_lstm", element_type(plan.lstm.type),
        {plan_, input(0), "{" + weights + "}", input(4), input(5), output(0), output(1), output(2), output(3)});
  }

  void write(const SvdfPlan& plan) {
    if (method_ == Method::Plain) return call_reference("svdf", "svdf", element_type(plan.type), all_arguments());
    const Packed packed = pack_features(target_.layout, plan, contents_[1].address().as<std::int8_t>());
    needs_.headers.insert("micro/kernels/recurrent.h");
    call_tuned("svdf", "svdf<Isa>",
               {plan_, input(0), constants(packed), scratch(), input(2), input(3), input(4), output(0), output(1)});
  }

  void write(const RequantizePlan& plan) {
    call_reference("requantize", "requantize",
                   join({element_type(plan.input_type), ", ", element_type(plan.output_type)}), all_arguments());
  }

  std::string hook_tensor(ValueId id, const std::string& name, const std::string& data) {
    const TensorInfo& info = list_.info(id);
    const std::string shape = needs_.constants.add(name, DataType::S32, info.shape().begin(), info.shape().rank());
    return join({"\n      {", data, ", ", info.byte_size(), ", ", shape, ", ", info.shape().rank(), ", ",
                 literal(info.quantization().scale()), ", ", info.quantization().zero_point(), "}"});
  }

  void write_hook() {
    const graph::Node& node = *layer_.node;
    const auto& hook = *static_cast<const Hook*>(node.operation.as<op::Lambda>()->parameters);
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      inputs.push_back(hook_tensor(node.inputs[i], join({"kInputShape", suffix_, "_", i}),
                                   join({"const_cast<void*>(static_cast<const void*>(", input(i), "))"})));
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      outputs.push_back(hook_tensor(node.outputs[i], join({"kOutputShape", suffix_, "_", i}), output(i)));
    }
    text_.statements += join({"  const trefoil_hook_tensor inputs[] = {", comma_separated(inputs, ","), "};\n",
                              "  const trefoil_hook_tensor outputs[] = {", comma_separated(outputs, ","), "};\n"});
    text_.kernel = hook.function;
    call("return " + hook.function,
         {"inputs", std::to_string(inputs.size()), "outputs", std::to_string(outputs.size()),
          needs_.constants.add("kOptions" + suffix_, DataType::U8, hook.options.data(), hook.options.size()),
          std::to_string(hook.options.size())});
  }

  const LayerList& list_;
  const Layer& layer_;
  std::string suffix_;
  const Target& target_;
  const Surroundings& surroundings_;
  Needs& needs_;
  Method method_;
  std::vector<Memory> contents_;  ///< of the inputs that are constant
  std::string part_;              ///< the suffix, and which of the layer's plans
  std::string plan_;
  LayerText text_;
};

}  // namespace

Result<LayerText> write_calls(const LayerList& list, std::size_t index, const std::vector<Plan>& plans,
                              const Target& target, const Surroundings& surroundings, Needs& needs) {
  return Writer(list, index, target, surroundings, needs).write(plans);
}

bool checks_indices(const Layer& layer) {
  const auto* gather = layer.plans.empty() ? nullptr : std::get_if<GatherPlan>(layer.plans.data());
  return gather != nullptr && gather->range != IndexRange::Unchecked;
}

bool checks_indices(const LayerList& list) {
  return std::any_of(list.layers.begin(), list.layers.end(), [](const Layer& layer) { return checks_indices(layer); });
}

std::string state_name(std::size_t index) { return join({"state_", index}); }

}  // namespace trefoil::codegen
