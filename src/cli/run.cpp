#include <algorithm>

#include "cli/commands.h"
#include "cli/elements.h"
#include "cli/files.h"
#include "cli/input_files.h"
#include "cli/json.h"
#include "cli/labels.h"
#include "cli/terminal.h"
#include "formats/npy/npy.h"

namespace trefoil::cli {
namespace {

using Arrays = std::vector<npy::Array>;

constexpr std::size_t kPreviewElements = 8;

Result<std::size_t> find_scores(Network& network, const Labels& labels) {
  std::string shapes;
  for (std::size_t i = 0; i < network.output_count(); ++i) {
    if (holds_scores_for(labels, network.output(i).info())) return i;
    shapes += join({i > 0 ? ", " : "", network.output(i).info().shape()});
  }
  return invalid("no output has one score per label", labels.size(), " labels for ", shapes);
}

Result<Arrays> evaluate(Network& network, const InputFiles& inputs) {
  TREFOIL_TRY(write_inputs(inputs, network));
  TREFOIL_TRY(network.run());
  Arrays outputs;
  for (std::size_t i = 0; i < network.output_count(); ++i) {
    const TensorInfo& info = network.output(i).info();
    std::vector<std::byte> elements(info.byte_size());
    TREFOIL_TRY(network.output(i).read(elements.data(), elements.size()));
    outputs.push_back({info.shape(), info.data_type(), std::move(elements)});
  }
  return outputs;
}

Status write_outputs(const RunArguments& arguments, const Model& model, Paths inputs, const Arrays& outputs) {
  std::vector<NamedContents> files;
  for (const npy::Array& output : outputs) {
    TREFOIL_LET(contents, npy::encode(output));
    files.push_back({join({files.size(), ".npy"}), std::move(contents)});
  }
  for (const std::string& path : files_of(model, arguments.model)) inputs.push_back(path);
  inputs.insert(inputs.end(), {arguments.labels.value_or(""), arguments.target.tuning_file()});
  return write_files(arguments.output_dir.value_or(""), files, inputs);
}

void print_preview(std::size_t index, const std::string& name, const TensorInfo& info, Span<const std::byte> elements) {
  std::string values;
  for (std::size_t i = 0; i < std::min(info.element_count(), kPreviewElements); ++i) {
    values += join({" ", stored_value(elements, info.data_type(), i)});
  }
  print({"output ", index, " '", name, "': ", info});
  print({" ", values, info.element_count() > kPreviewElements ? " ..." : ""});
}

Json describe_output(const std::string& name, const TensorInfo& info, Span<const std::byte> elements) {
  std::vector<Json> values;
  for (std::size_t i = 0; i < info.element_count(); ++i) {
    values.emplace_back(stored_value(elements, info.data_type(), i));
  }
  Json::Members members = describe_tensor(name, info);
  members.emplace_back("values", Json::array(values));
  return Json::object(members);
}

}  // namespace

Status run(const RunArguments& arguments) {
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  TREFOIL_LET(inputs, read_inputs(arguments, model));
  TREFOIL_LET(labels, arguments.labels ? read_labels(*arguments.labels) : Labels());
  NetworkOptions options = arguments.target.network_options();
  options.taps = arguments.taps;
  options.seed = arguments.seed;
  fit_options(inputs, options);
  TREFOIL_LET(ready, configure_for_inputs(arguments.target, model, options, inputs));
  Network& network = ready.network;
  TREFOIL_LET(outputs, evaluate(network, inputs));
  TREFOIL_LET(scores, arguments.labels ? find_scores(network, labels) : std::size_t{0});
  if (arguments.output_dir) TREFOIL_TRY(write_outputs(arguments, model, inputs.paths, outputs));

  const Span<const Model::Port> ports = model.outputs();
  std::vector<Json> entries;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = i < ports.size() ? ports[i].name : arguments.taps[i - ports.size()];
    const TensorInfo& info = network.output(i).info();
    if (arguments.json) {
      entries.push_back(describe_output(name, info, outputs[i].elements));
    } else if (!arguments.labels) {
      print_preview(i, name, info, outputs[i].elements);
    } else if (i == scores) {
      print_top_classes(labels, info, outputs[i].elements);
    }
  }
  if (!arguments.json) return {};
  Json::Members report{{"outputs", Json::array(entries)}};
  if (arguments.labels) {
    report.emplace_back("top", describe_top_classes(labels, network.output(scores).info(), outputs[scores].elements));
  }
  Json::object(report).print();
  return {};
}

}  // namespace trefoil::cli
