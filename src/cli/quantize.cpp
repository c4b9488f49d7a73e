#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/json.h"
#include "cli/random_data.h"
#include "cli/terminal.h"
#include "graph/made_up_inputs.h"

namespace trefoil::cli {
namespace {

/// Enough for an impression. `trefoil diff` takes any number, and others than the calibration's.
constexpr std::size_t kSamplesCompared = 16;
/// A model that is further from its original gets a warning.
constexpr double kPoorCosine = 0.98;

using Differences = std::vector<LayerDifference>;

struct Report {
  std::string path;
  std::size_t samples;
  bool is_calibrated;
  const QuantizedModel& quantized;
  const Model& model;
  std::map<std::string, double> sqnr_db{};
  Differences outputs{};
};

const LayerDifference* worst_output(const Report& report) {
  const auto is_further = [](const LayerDifference& a, const LayerDifference& b) { return a.cosine < b.cosine; };
  return report.outputs.empty() ? nullptr
                                : &*std::min_element(report.outputs.begin(), report.outputs.end(), is_further);
}

Json describe_error(const LayerDifference* output) {
  if (output == nullptr) return Json::null();
  return Json::object({{"output", output->name},
                       {"cosine", output->cosine},
                       {"sqnr_db", output->sqnr_db},
                       {"largest_error", output->largest_error}});
}

void print_quantized_json(const Report& report) {
  std::vector<Json> layers;
  for (const QuantizedModel::Layer& layer : report.quantized.layers) {
    Json::Members members = describe_tensor(layer.name, layer.output);
    members.emplace_back("op", layer.op);
    if (layer.weight_bits > 0) members.emplace_back("weight_bits", layer.weight_bits);
    if (!layer.note.empty()) members.emplace_back("note", layer.note);
    if (report.sqnr_db.count(layer.name) > 0) members.emplace_back("sqnr_db", report.sqnr_db.at(layer.name));
    layers.push_back(Json::object(members));
  }
  Json::object({{"path", report.path},
                {"bytes", report.quantized.file.size()},
                {"samples", report.samples},
                {"inputs", describe_ports(report.model.inputs())},
                {"outputs", describe_ports(report.model.outputs())},
                {"layers", Json::array(layers)},
                {"widened_layers", report.quantized.widened_layers},
                {"overall_error", describe_error(worst_output(report))}})
      .print();
}

void print_quantized(const Report& report) {
  Table table{{"op", "type", "SQNR dB", "name"}};
  for (const QuantizedModel::Layer& layer : report.quantized.layers) {
    const auto measured = report.sqnr_db.find(layer.name);
    const bool is_dynamic =
        layer.output.data_type() == DataType::F32 && layer.weight_bits > 0 && layer.weight_bits <= 8;
    const std::string weights = is_dynamic ? join({" x int", layer.weight_bits}) : "";
    table.push_back({layer.op, join({layer.output.data_type(), weights, layer.note.empty() ? "" : ": ", layer.note}),
                     measured != report.sqnr_db.end() ? with_decimals(measured->second, 1) : "-", layer.name});
  }
  print_table(table);
  print({});
  for (const Model::Port& port : report.model.inputs()) print({"input '", port.name, "': ", port.info});
  for (const Model::Port& port : report.model.outputs()) print({"output '", port.name, "': ", port.info});
  if (const std::size_t count = report.quantized.widened_layers; count > 0) {
    print({count, " layers have float activations for accuracy; --min-cosine 0 would keep them integer"});
  }
  const std::string basis = report.is_calibrated ? join({", calibrated on ", report.samples, " samples"}) : "";
  print({"wrote ", report.quantized.file.size(), " bytes to ", report.path, basis});
  const LayerDifference* worst = worst_output(report);
  if (worst == nullptr) return print({"overall error: not measured"});
  const std::string data = report.samples > 0 ? join({std::min(report.samples, kSamplesCompared), " samples"})
                                              : "a made-up input (--calibration gives the real one)";
  const std::string which = report.outputs.size() > 1 ? join({", in the worst output, '", worst->name, "'"}) : "";
  print({"overall error on ", data, ": cosine ", with_decimals(worst->cosine, 4), ", SQNR ",
         with_decimals(worst->sqnr_db, 1), " dB, largest error ", worst->largest_error, which});
}

// These are the samples on which the quantiser measures too.
Result<Differences> compare_on_few(const Contender& original, const Contender& result, const Samples& samples) {
  const std::size_t count = std::min(samples.count, kSamplesCompared);
  const auto fill = [&](std::size_t index, LambdaOutputs inputs) {
    return samples.fill(spread(index, count, samples.count), inputs);
  };
  return compare_layers(original, result, {count, fill});
}

// A model that takes no made-up input is quantised all the same, and has no differences to show.
Result<Differences> compare_on_made_up_input(const Contender& original, const Contender& result) {
  Differences differences;
  const Status status = graph::until_indices_fit(original.model.inputs().size(), [&](std::size_t attempt) -> Status {
    const auto fill = [attempt](std::size_t, LambdaOutputs inputs) { return make_up_inputs(attempt, inputs); };
    TREFOIL_LET(compared, compare_layers(original, result, {1, fill}));
    differences = std::move(compared);
    return {};
  });
  if (!status.ok()) diagnose({"the error was not measured: ", status.message()});
  return differences;
}

void warn_if_poor(const Report& report, const QuantizeOptions& options) {
  const LayerDifference* worst = worst_output(report);
  if (report.samples == 0 || options.min_cosine || worst == nullptr || worst->cosine >= kPoorCosine) return;
  diagnose({"warning: output '", worst->name, "' has a cosine of only ", with_decimals(worst->cosine, 4),
            " with the float model's, and is off by up to ", worst->largest_error,
            "; if that matters, widen the scheme or the layers where the SQNR falls"});
}

}  // namespace

Status quantize(const QuantizeArguments& arguments) {
  Data data = arguments.data;
  // The result is compared with the float model on the same real values.
  data.preprocessing.is_always_real = true;
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  TREFOIL_LET(context, open_context(Backend::Cpu, arguments.target));
  const bool has_data = !data.paths.empty();
  TREFOIL_LET(datasets,
              has_data ? open_datasets("--calibration", data, model, arguments.shapes) : std::vector<Dataset>());
  TREFOIL_LET(shapes, has_data ? shapes_of(datasets) : require_shapes(model, arguments.shapes));
  QuantizeOptions options = arguments.options;
  options.input_shapes = shapes;

  Paths inputs = files_of(model, arguments.model);
  for (const Dataset& dataset : datasets) {
    inputs.push_back(dataset.path());
    inputs.insert(inputs.end(), dataset.files().begin(), dataset.files().end());
  }
  TREFOIL_TRY(check_writable(arguments.output, inputs));

  ProgressBar bar("calibrating");
  Samples samples = has_data ? as_samples(datasets, data.limit) : Samples{};
  samples.progress = [&bar](double fraction) { bar.show(fraction); };
  TREFOIL_LET(quantized, quantize_model(context, model, samples, options));
  TREFOIL_LET(result, Model::from_memory(quantized.file.data(), quantized.file.size(), arguments.limits));
  const Contender original{context, model, shapes};
  if (!has_data) bar.clear();
  TREFOIL_LET(differences, has_data ? compare_on_few(original, {context, result}, samples)
                                    : compare_on_made_up_input(original, {context, result}));
  bar.clear();
  TREFOIL_TRY(write_file(arguments.output,
                         {reinterpret_cast<const char*>(quantized.file.data()), quantized.file.size()}, inputs));

  Report report{arguments.output, samples.count, needs_calibration(options.scheme), quantized, result};
  for (const LayerDifference& layer : differences) {
    report.sqnr_db[layer.name] = layer.sqnr_db;
    if (layer.is_output) report.outputs.push_back(layer);
  }
  (arguments.json ? print_quantized_json : print_quantized)(report);
  warn_if_poor(report, options);
  return {};
}

}  // namespace trefoil::cli
