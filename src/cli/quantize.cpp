#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/json.h"
#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

/// Enough for an impression. `trefoil diff` takes any number, and others than the calibration's.
constexpr std::size_t kSamplesCompared = 16;

struct Report {
  std::string path;
  std::size_t samples;
  const QuantizedModel& quantized;
  const Model& model;
  std::map<std::string, double> sqnr_db{};
};

void print_quantized_json(const Report& report) {
  std::vector<Json> layers;
  for (const QuantizedModel::Layer& layer : report.quantized.layers) {
    Json::Members members = describe_tensor(layer.name, layer.output);
    members.emplace_back("op", layer.op);
    if (!layer.note.empty()) members.emplace_back("note", layer.note);
    if (report.sqnr_db.count(layer.name) > 0) members.emplace_back("sqnr_db", report.sqnr_db.at(layer.name));
    layers.push_back(Json::object(members));
  }
  Json::object({{"path", report.path},
                {"bytes", report.quantized.file.size()},
                {"samples", report.samples},
                {"inputs", describe_ports(report.model.inputs())},
                {"outputs", describe_ports(report.model.outputs())},
                {"layers", Json::array(layers)}})
      .print();
}

void print_quantized(const Report& report) {
  Table table{{"op", "type", "SQNR dB", "name"}};
  for (const QuantizedModel::Layer& layer : report.quantized.layers) {
    const auto measured = report.sqnr_db.find(layer.name);
    table.push_back({layer.op, join({layer.output.data_type(), layer.note.empty() ? "" : ": ", layer.note}),
                     measured != report.sqnr_db.end() ? with_decimals(measured->second, 1) : "-", layer.name});
  }
  print_table(table);
  print({});
  for (const Model::Port& port : report.model.inputs()) print({"input '", port.name, "': ", port.info});
  for (const Model::Port& port : report.model.outputs()) print({"output '", port.name, "': ", port.info});
  print({"wrote ", report.quantized.file.size(), " bytes to ", report.path, ", calibrated on ", report.samples,
         " samples"});
}

}  // namespace

Status quantize(const QuantizeArguments& arguments) {
  Data data = arguments.data;
  // The result is compared with the float model on the same real values.
  data.preprocessing.is_always_real = true;
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  TREFOIL_LET(context, open_context(Backend::Cpu, arguments.target));
  TREFOIL_LET(datasets, open_datasets("--calibration", data, model, arguments.shapes));
  QuantizeOptions options = arguments.options;
  options.input_shapes = shapes_of(datasets);

  Paths inputs = files_of(model, arguments.model);
  for (const Dataset& dataset : datasets) {
    inputs.push_back(dataset.path());
    inputs.insert(inputs.end(), dataset.files().begin(), dataset.files().end());
  }
  TREFOIL_TRY(check_writable(arguments.output, inputs));

  ProgressBar bar("calibrating");
  Samples samples = as_samples(datasets, data.limit);
  samples.progress = [&bar](double fraction) { bar.show(fraction); };
  TREFOIL_LET(quantized, quantize_model(context, model, samples, options));
  TREFOIL_LET(result, Model::from_memory(quantized.file.data(), quantized.file.size(), arguments.limits));
  const Samples few = as_samples(datasets, std::min(data.limit, kSamplesCompared));
  TREFOIL_LET(differences, compare_layers({context, model, options.input_shapes}, {context, result}, few));
  bar.clear();
  TREFOIL_TRY(write_file(arguments.output,
                         {reinterpret_cast<const char*>(quantized.file.data()), quantized.file.size()}, inputs));

  Report report{arguments.output, samples.count, quantized, result};
  for (const LayerDifference& layer : differences) report.sqnr_db[layer.name] = layer.sqnr_db;
  (arguments.json ? print_quantized_json : print_quantized)(report);
  return {};
}

}  // namespace trefoil::cli
