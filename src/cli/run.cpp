#include <algorithm>

#include "cli/commands.h"
#include "cli/elements.h"
#include "cli/files.h"
#include "cli/image.h"
#include "cli/json.h"
#include "cli/labels.h"
#include "cli/terminal.h"
#include "core/types.h"
#include "formats/npy.h"
#include "graph/budget.h"
#include "graph/model_source.h"

namespace trefoil::cli {
namespace {

using Arrays = std::vector<npy::Array>;

constexpr std::size_t kPreviewElements = 8;

Result<npy::Array> decode_array(std::string_view file, const TensorInfo& declared, bool takes_reals) {
  Result<npy::Array> stored = npy::decode(file, declared.data_type());
  if (stored.ok() || !takes_reals || !is_quantized(declared.data_type())) return stored;
  TREFOIL_LET(reals, npy::decode(file, DataType::F32));
  const TensorInfo input(reals.shape, declared.data_type(), declared.quantization());
  const auto* first = reinterpret_cast<const float*>(reals.elements.data());
  npy::Array array{reals.shape, input.data_type(), std::vector<std::byte>(input.byte_size())};
  TREFOIL_TRY(
      store_values(std::vector<double>(first, first + input.element_count()), false, {}, input, array.elements));
  return array;
}

Result<npy::Array> decode_input(std::string_view file, const TensorInfo& declared, const Preprocessing& preprocessing,
                                const Limits& limits) {
  if (has_image_signature(file)) {
    TREFOIL_TRY(check_descriptor("the input", declared));
    TREFOIL_TRY(graph::Budget(limits).admit(declared));
    npy::Array image{declared.shape(), declared.data_type(), std::vector<std::byte>(declared.byte_size())};
    TREFOIL_TRY(decode_image(file, preprocessing, declared, image.elements));
    return image;
  }
  if (!npy::has_signature(file)) return failure(StatusCode::BadFile, "not a .npy, PNG, JPEG or BMP file");
  TREFOIL_LET(array, decode_array(file, declared, preprocessing.is_always_real));
  if (array.shape.rank() != declared.shape().rank()) {
    return invalid("wrong shape", "the file holds ", array.shape, " and the model declares ", declared.shape());
  }
  return std::move(array);
}

Result<Arrays> read_inputs(const RunArguments& arguments, const Model& model) {
  const Span<const Model::Port> ports = model.inputs();
  const Preprocessing preprocessing = arguments.preprocessing.for_model(model);
  if (arguments.inputs.size() != ports.size()) {
    std::string list;
    for (const Model::Port& port : ports) list += join({"\n  '", printable(port.name), "': ", port.info});
    return invalid("one --input is needed for each of the model's inputs", "got ", arguments.inputs.size(), " for ",
                   ports.size(), list);
  }
  Arrays inputs;
  bool has_image = false;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    TREFOIL_LET(file, read_file(arguments.inputs[i]));
    Result<npy::Array> input = decode_input(file, ports[i].info, preprocessing, arguments.limits);
    TREFOIL_TRY(within(join({arguments.inputs[i], ", for input '", printable(ports[i].name), "'"}), input.status()));
    inputs.push_back(std::move(*input));
    has_image |= has_image_signature(file);
  }
  if (!has_image && (preprocessing.normalizes() || preprocessing.is_bgr)) {
    return invalid("--channels, --mean and --scale apply only to images");
  }
  return inputs;
}

bool shapes_are_the_cause(const Model& model, NetworkOptions options, const Status& refusal) {
  if (refusal.code() != StatusCode::OutOfMemory && Network::validate(model, options).ok()) return false;
  options.input_shapes.clear();
  return Network::validate(model, options).ok();
}

/// Any failure is left for `configure` to report.
void bind_wanted_constants(const Model& model, const Arrays& inputs, NetworkOptions& options) {
  for (bool has_grown = true; has_grown;) {
    const Result<std::vector<std::size_t>> wanted = inputs_wanted_as_constants(model, options);
    if (!wanted.ok()) return;
    has_grown = false;
    for (const std::size_t i : *wanted) {
      has_grown |= options.constant_inputs.emplace(model.inputs()[i].name, inputs[i].elements).second;
    }
  }
}

/// A wrong shape surfaces at some node deep in the model, so such a failure first names the files that changed a shape.
Result<ReadyNetwork> configure_for_inputs(const RunArguments& arguments, const Model& model, const Arrays& inputs) {
  NetworkOptions options = arguments.target.network_options();
  options.taps = arguments.taps;
  std::string changes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& declared = model.inputs()[i].info.shape();
    options.input_shapes.push_back(inputs[i].shape);
    if (inputs[i].shape == declared) continue;
    changes +=
        join({arguments.inputs[i], " has the shape ", inputs[i].shape, " and the model declares ", declared, "\n"});
  }
  bind_wanted_constants(model, inputs, options);
  Result<ReadyNetwork> ready = configure_for(arguments.target, model, options);
  if (ready.ok() || changes.empty() || !shapes_are_the_cause(model, options, ready.status())) return ready;
  return Status(ready.status().code(), changes + ready.status().message());
}

Result<std::size_t> find_scores(Network& network, const Labels& labels) {
  std::string shapes;
  for (std::size_t i = 0; i < network.output_count(); ++i) {
    if (holds_scores_for(labels, network.output(i).info())) return i;
    shapes += join({i > 0 ? ", " : "", network.output(i).info().shape()});
  }
  return invalid("no output has one score per label", labels.size(), " labels for ", shapes);
}

Result<Arrays> evaluate(Network& network, const Arrays& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    TREFOIL_TRY(network.input(i).write(inputs[i].elements.data(), inputs[i].elements.size()));
  }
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

Status write_outputs(const RunArguments& arguments, const Model& model, const Arrays& outputs) {
  std::vector<NamedContents> files;
  for (const npy::Array& output : outputs) {
    TREFOIL_LET(contents, npy::encode(output));
    files.push_back({join({files.size(), ".npy"}), std::move(contents)});
  }
  Paths inputs = files_of(model, arguments.model);
  inputs.insert(inputs.end(), arguments.inputs.begin(), arguments.inputs.end());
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
  TREFOIL_LET(ready, configure_for_inputs(arguments, model, inputs));
  Network& network = ready.network;
  TREFOIL_LET(scores, arguments.labels ? find_scores(network, labels) : std::size_t{0});

  TREFOIL_LET(outputs, evaluate(network, inputs));
  if (arguments.output_dir) TREFOIL_TRY(write_outputs(arguments, model, outputs));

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
