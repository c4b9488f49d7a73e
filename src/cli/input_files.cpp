#include "cli/input_files.h"

#include "cli/image.h"
#include "cli/input_names.h"
#include "cli/terminal.h"
#include "core/types.h"
#include "graph/budget.h"
#include "graph/model_source.h"

namespace trefoil::cli {
namespace {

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

Result<npy::Array> decode_input(std::string_view file, const ModelRunArguments& arguments, const Model& model,
                                std::size_t index, const std::optional<Shape>& asked) {
  const Model::Port& port = model.inputs()[index];
  const DeclaredShape declared(model, index);
  const Preprocessing preprocessing = arguments.preprocessing.for_input(model, index);
  if (has_image_signature(file)) {
    TREFOIL_LET(shape, asked ? *asked : shape_for_image(file, declared, preprocessing.resize));
    const TensorInfo input(shape, port.info.data_type(), port.info.quantization());
    TREFOIL_TRY(check_descriptor("the input", input));
    TREFOIL_TRY(graph::Budget(arguments.limits).admit(input));
    npy::Array image{shape, input.data_type(), std::vector<std::byte>(input.byte_size())};
    TREFOIL_TRY(decode_image(file, preprocessing, input, image.elements));
    preprocessing.announce_assumption(port);
    return image;
  }
  if (!npy::has_signature(file)) return failure(StatusCode::BadFile, "not a .npy, PNG, JPEG or BMP file");
  TREFOIL_LET(array, decode_array(file, port.info, preprocessing.is_always_real));
  if (asked && array.shape != *asked) {
    return invalid("wrong shape", "the file holds ", array.shape, " and --shape gives ", *asked);
  }
  if (!asked && !declared.admits(array.shape)) {
    const bool has_rank = array.shape.rank() == declared.extents().rank();
    return invalid("wrong shape", "the file holds ", array.shape, " and the model declares ", declared.text(),
                   has_rank ? "; only --shape changes an axis that the model fixes" : "");
  }
  return std::move(array);
}

bool shapes_are_the_cause(const Model& model, NetworkOptions options, const Status& refusal) {
  if (refusal.code() != StatusCode::OutOfMemory && Network::validate(model, options).ok()) return false;
  // Without a size of its own, the model gives nothing to compare with.
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    if (DeclaredShape(model, i).lacks_size()) return true;
  }
  options.input_shapes.clear();
  return Network::validate(model, options).ok();
}

}  // namespace

Result<InputFiles> read_inputs(const ModelRunArguments& arguments, const Model& model) {
  TREFOIL_LET(paths, paths_by_input("--input", model, arguments.inputs));
  TREFOIL_LET(asked, match_shapes(model, arguments.shapes));
  InputFiles inputs{paths, {}};
  bool has_image = false;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    TREFOIL_LET(file, read_file(paths[i]));
    Result<npy::Array> input = decode_input(file, arguments, model, i, asked[i]);
    TREFOIL_TRY(within(join({paths[i], ", for input '", printable(model.inputs()[i].name), "'"}), input.status()));
    inputs.arrays.push_back(std::move(*input));
    has_image |= has_image_signature(file);
  }
  if (!has_image && (arguments.preprocessing.normalizes() || arguments.preprocessing.is_bgr)) {
    return invalid("--channels, --mean and --scale apply only to images");
  }
  return inputs;
}

void fit_options(const InputFiles& inputs, NetworkOptions& options) {
  options.input_shapes.clear();
  for (const npy::Array& array : inputs.arrays) options.input_shapes.push_back(array.shape);
}

Result<ReadyNetwork> configure_for_inputs(const Target& target, const Model& model, const NetworkOptions& options,
                                          const InputFiles& inputs) {
  std::string changes;
  for (std::size_t i = 0; i < inputs.arrays.size(); ++i) {
    const DeclaredShape declared(model, i);
    const Shape& shape = inputs.arrays[i].shape;
    if (shape == declared.extents()) continue;
    changes += join({inputs.paths[i], " has the shape ", shape, " and the model declares ", declared.text(), "\n"});
  }
  Result<ReadyNetwork> ready = configure_for(target, model, options);
  if (ready.ok() || changes.empty() || !shapes_are_the_cause(model, options, ready.status())) return ready;
  return Status(ready.status().code(), changes + ready.status().message());
}

Status write_inputs(const InputFiles& inputs, Network& network) {
  for (std::size_t i = 0; i < inputs.arrays.size(); ++i) {
    const std::vector<std::byte>& elements = inputs.arrays[i].elements;
    TREFOIL_TRY(network.input(i).write(elements.data(), elements.size()));
  }
  return {};
}

}  // namespace trefoil::cli
