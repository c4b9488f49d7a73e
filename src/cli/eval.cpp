#include <trefoil/evaluation.h>

#include <algorithm>
#include <numeric>

#include "cli/commands.h"
#include "cli/elements.h"
#include "cli/ground_truth.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "formats/npy/reader.h"

namespace trefoil::cli {
namespace {

constexpr std::size_t kMostClassesInMatrix = 4096;
constexpr std::size_t kMostClassesPrinted = 20;
constexpr std::size_t kMistakesPrinted = 10;

struct Outcome {
  std::size_t k;
  Labels names;
  std::vector<std::uint32_t> confusion{};
  Evaluation counts{};

  double share(std::uint32_t hits) const { return static_cast<double>(hits) / counts.samples(); }
  std::string title(std::size_t number) const {
    return join({number, names[number].empty() ? "" : " ", names[number]});
  }
};

/// The two files that --labels may name.
struct LabelFiles {
  std::optional<std::string> classes;
  Labels names;
};

Result<LabelFiles> sort_label_files(const std::vector<std::string>& paths) {
  LabelFiles files;
  for (const std::string& path : paths) {
    const bool is_array = npy::file_has_signature(path);
    if (is_array ? files.classes.has_value() : !files.names.empty()) {
      return invalid("--labels", "give at most one text file and one .npy file");
    }
    TREFOIL_LET(names, is_array ? files.names : read_labels(path));
    files.names = std::move(names);
    if (is_array) files.classes = path;
  }
  return files;
}

bool has_output_shapes(Network& network) {
  for (std::size_t i = 0; i < network.output_count(); ++i) {
    if (!network.output(i).info().has_shape()) return false;
  }
  return true;
}

Result<std::size_t> find_row_of_scores(Network& network, const Labels& names) {
  std::string shapes;
  for (std::size_t i = 0; i < network.output_count(); ++i) {
    const Shape& shape = network.output(i).info().shape();
    const std::size_t count = network.output(i).info().element_count();
    const bool is_a_row = std::count(shape.begin(), shape.end(), 1) == shape.rank() - 1;
    if (is_a_row && count > 1 && (names.empty() || names.size() == count)) return i;
    shapes += join({i > 0 ? ", " : "", shape});
  }
  if (names.empty()) return invalid("no output is one row of two or more scores", "the model has ", shapes);
  return invalid("no output has one score per label", names.size(), " labels for ", shapes);
}

Status classify(Network& network, std::vector<Dataset>& datasets, std::size_t sample) {
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    std::vector<std::byte> elements(network.input(i).info().byte_size());
    TREFOIL_TRY(datasets[i].read(sample, network.input(i).info(), elements));
    TREFOIL_TRY(network.input(i).write(elements.data(), elements.size()));
  }
  TREFOIL_TRY(network.reset());
  return network.run();
}

Status count_answer(const Tensor& output, std::size_t true_class, Evaluation& counts) {
  std::vector<std::byte> elements(output.info().byte_size());
  TREFOIL_TRY(output.read(elements.data(), elements.size()));
  std::vector<double> scores(output.info().element_count());
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = stored_value(elements, output.info().data_type(), i);
  return counts.add(scores.data(), true_class);
}

void print_outcome_json(const Outcome& outcome) {
  const auto classes = static_cast<std::ptrdiff_t>(outcome.names.size());
  std::vector<Json> rows;
  for (auto row = outcome.confusion.begin(); row != outcome.confusion.end(); row += classes) {
    rows.push_back(Json::array(std::vector<Json>(row, row + classes)));
  }
  Json::object({{"samples", outcome.counts.samples()},
                {"top_1", outcome.share(outcome.counts.top_1())},
                {"k", outcome.k},
                {"top_k", outcome.share(outcome.counts.top_k())},
                {"classes", Json::array(std::vector<Json>(outcome.names.begin(), outcome.names.end()))},
                {"confusion", rows.empty() ? Json::null() : Json::array(rows)}})
      .print();
}

void print_matrix(const Outcome& outcome) {
  const std::size_t classes = outcome.names.size();
  Table table(classes + 1);
  for (std::size_t actual = 0; actual < classes; ++actual) {
    table[0].push_back(std::to_string(actual));
    for (std::size_t answer = 0; answer < classes; ++answer) {
      table[actual + 1].push_back(std::to_string(outcome.confusion[actual * classes + answer]));
    }
    table[actual + 1].push_back(outcome.title(actual));
  }
  table[0].emplace_back("answered / true class");
  print_table(table);
}

void print_commonest_mistakes(const Outcome& outcome) {
  const std::size_t classes = outcome.names.size();
  const std::vector<std::uint32_t>& confusion = outcome.confusion;
  std::vector<std::size_t> cells;
  for (std::size_t cell = 0; cell < confusion.size(); ++cell) {
    if (confusion[cell] > 0 && cell / classes != cell % classes) cells.push_back(cell);
  }
  std::stable_sort(cells.begin(), cells.end(),
                   [&](std::size_t a, std::size_t b) { return confusion[a] > confusion[b]; });
  cells.resize(std::min(cells.size(), kMistakesPrinted));
  for (const std::size_t cell : cells) {
    print({confusion[cell], " of class ", outcome.title(cell / classes), " taken for ", outcome.title(cell % classes)});
  }
}

void print_outcome(const Outcome& outcome) {
  const auto row = [&](std::size_t k, std::uint32_t hits) -> std::vector<std::string> {
    return {join({"top-", k}), with_decimals(100 * outcome.share(hits), 2) + "%",
            join({hits, " of ", outcome.counts.samples()})};
  };
  print_table({row(1, outcome.counts.top_1()), row(outcome.k, outcome.counts.top_k())});
  print({});
  (outcome.names.size() <= kMostClassesPrinted ? print_matrix : print_commonest_mistakes)(outcome);
}

}  // namespace

Status eval(const EvalArguments& arguments) {
  const Data& data = arguments.data;
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  TREFOIL_LET(labels, sort_label_files(arguments.labels));
  TREFOIL_LET(datasets, open_datasets("--data", data, model, arguments.shapes));
  TREFOIL_LET(ready, configure_for(arguments.target, model, arguments.target.network_options(shapes_of(datasets))));
  // Where shapes depend on values, only a run shows which output has the scores.
  if (!has_output_shapes(ready.network)) TREFOIL_TRY(classify(ready.network, datasets, 0));
  TREFOIL_LET(place, find_row_of_scores(ready.network, labels.names));
  const Tensor& scores = ready.network.output(place);
  const std::size_t classes = scores.info().element_count();
  const std::size_t size = datasets[0].size();
  TREFOIL_LET(ground_truth, labels.classes
                                ? GroundTruth::from_array(*labels.classes, size, classes)
                                : GroundTruth::from_folders(datasets[0].path(), datasets[0], classes, labels.names));

  labels.names.resize(classes);
  Outcome outcome{arguments.k, labels.names};
  outcome.confusion.resize(classes <= kMostClassesInMatrix ? classes * classes : 0);
  TREFOIL_TRY(outcome.counts.configure(classes, outcome.k, outcome.confusion));
  const std::size_t count = std::min(size, data.limit);
  ProgressBar bar("evaluating");
  for (std::size_t i = 0; i < count; ++i) {
    bar.show(static_cast<double>(i) / static_cast<double>(count));
    TREFOIL_LET(true_class, ground_truth.of(spread(i, count, size)));
    if (!true_class) continue;
    TREFOIL_TRY(classify(ready.network, datasets, spread(i, count, size)));
    if (scores.info().element_count() != classes) {
      return invalid("the number of scores depends on the sample", "sample ", spread(i, count, size), " gives ",
                     scores.info().shape(), ", and the first gave ", classes);
    }
    TREFOIL_TRY(count_answer(scores, *true_class, outcome.counts));
  }
  bar.clear();
  if (outcome.counts.samples() == 0) return invalid("none of the samples within --limit has a class");
  (arguments.json ? print_outcome_json : print_outcome)(outcome);
  return {};
}

}  // namespace trefoil::cli
