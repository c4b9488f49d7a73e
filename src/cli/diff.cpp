#include <algorithm>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/random_data.h"
#include "cli/terminal.h"
#include "core/types.h"
#include "graph/made_up_inputs.h"

namespace trefoil::cli {
namespace {

using Layers = std::vector<LayerDifference>;

/// Two models share the CPU, and one is held to the reference.
std::pair<Backend, Backend> choose_backends(const DiffArguments& arguments) {
  const std::vector<Backend>& named = arguments.backends;
  const Backend second = named.empty() ? Backend::Cpu : named.back();
  return {named.size() == 2 ? named[0] : arguments.other ? second : Backend::Reference, second};
}

bool take_the_same_types(const Model& first, const Model& second) {
  const auto is_like = [](const Model::Port& a, const Model::Port& b) {
    return a.info == TensorInfo(a.info.shape(), b.info.data_type(), b.info.quantization());
  };
  return std::equal(first.inputs().begin(), first.inputs().end(), second.inputs().begin(), second.inputs().end(),
                    is_like);
}

std::vector<Shape> declared_shapes(const Model& model) {
  std::vector<Shape> shapes;
  for (const Model::Port& port : model.inputs()) shapes.push_back(port.info.shape());
  return shapes;
}

bool has_open_size(const Model& model) {
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    if (DeclaredShape(model, i).has_open_size()) return true;
  }
  return false;
}

bool admits_all(const Model& model, const std::vector<Shape>& shapes) {
  if (shapes.size() != model.inputs().size()) return false;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (!DeclaredShape(model, i).admits(shapes[i])) return false;
  }
  return true;
}

struct Findings {
  explicit Findings(const Layers& layers) {
    for (const LayerDifference& layer : layers) {
      if (layer.largest_error == 0) continue;
      if (first == nullptr) first = &layer;
      if (worst == nullptr || layer.sqnr_db < worst->sqnr_db) worst = &layer;
    }
  }

  const LayerDifference* first = nullptr;
  const LayerDifference* worst = nullptr;
};

void print_differences_json(const Layers& layers, std::size_t samples) {
  std::vector<Json> entries;
  for (const LayerDifference& layer : layers) {
    entries.push_back(Json::object({{"name", layer.name},
                                    {"op", layer.op},
                                    {"is_output", layer.is_output},
                                    {"largest_error", layer.largest_error},
                                    {"sqnr_db", layer.sqnr_db},
                                    {"cosine", layer.cosine}}));
  }
  const Findings findings(layers);
  const auto name = [](const LayerDifference* layer) { return layer != nullptr ? Json(layer->name) : Json::null(); };
  Json::object({{"samples", samples},
                {"identical", findings.first == nullptr},
                {"first", name(findings.first)},
                {"worst", name(findings.worst)},
                {"layers", Json::array(entries)}})
      .print();
}

void print_differences(const Layers& layers, std::size_t samples) {
  Table table{{"op", "largest error", "SQNR dB", "cosine", "name"}};
  for (const LayerDifference& layer : layers) {
    table.push_back({layer.op, join({layer.largest_error}), with_decimals(layer.sqnr_db, 1),
                     with_decimals(layer.cosine, 6), layer.name + (layer.is_output ? " (output)" : "")});
  }
  print_table(table);
  print({});
  const Findings findings(layers);
  if (findings.first == nullptr) {
    return print({"all ", layers.size(), " layers are identical on ", samples, " samples"});
  }
  print({"first to differ: ", findings.first->op, " '", findings.first->name, "'"});
  print({"worst: ", findings.worst->op, " '", findings.worst->name, "', at ", with_decimals(findings.worst->sqnr_db, 1),
         " dB"});
}

}  // namespace

Status diff(const DiffArguments& arguments) {
  const Target& target = arguments.target;
  const auto [first_backend, second_backend] = choose_backends(arguments);
  TREFOIL_LET(first, Model::load(arguments.model, arguments.limits));
  TREFOIL_LET(second, arguments.other ? Model::load(*arguments.other, arguments.limits) : first);
  TREFOIL_LET(first_context, open_context(first_backend, target));
  TREFOIL_LET(second_context, open_context(second_backend, target));

  const bool are_alike = take_the_same_types(first, second);
  Data data = arguments.data;
  data.preprocessing.is_always_real = !are_alike;
  const bool has_data = !data.paths.empty();
  // A model that leaves sizes open takes those of the other, as a float model does from its quantised form.
  std::vector<ShapeOption> asked = arguments.shapes;
  if (asked.empty() && !has_open_size(second) && admits_all(first, declared_shapes(second))) {
    for (const Shape& shape : declared_shapes(second)) asked.push_back({"", shape});
  }
  TREFOIL_LET(datasets, has_data ? open_datasets("--data", data, first, asked) : std::vector<Dataset>());
  TREFOIL_LET(shapes, has_data ? shapes_of(datasets) : require_shapes(first, asked));
  const bool second_follows = !arguments.shapes.empty() || admits_all(second, shapes);
  if (!has_data && !(are_alike && second_follows)) {
    return invalid("the models' inputs differ, so random ones would too", "give --data");
  }
  TREFOIL_LET(second_shapes, second_follows ? shapes : require_shapes(second, {}));
  Samples samples = has_data ? as_samples(datasets, data.limit) : Samples{1};

  ProgressBar bar("comparing");
  samples.progress = [&bar](double fraction) { bar.show(fraction); };
  Layers layers;
  const auto compare = [&](std::size_t attempt) -> Status {
    if (!has_data)
      samples.fill = [attempt](std::size_t, LambdaOutputs inputs) { return make_up_inputs(attempt, inputs); };
    TREFOIL_LET(compared, compare_layers({first_context, first, shapes},
                                         {second_context, second, second_shapes, target.half_precision}, samples));
    layers = std::move(compared);
    return {};
  };
  TREFOIL_TRY(has_data ? compare(0) : graph::until_indices_fit(first.inputs().size(), compare));
  bar.clear();
  (arguments.json ? print_differences_json : print_differences)(layers, samples.count);
  return {};
}

}  // namespace trefoil::cli
