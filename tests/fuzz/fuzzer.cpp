// libFuzzer on each reader of files, through to configure and run. `scripts/test fuzz` runs it as
//
//   fuzzer --reader=tflite|onnx|npy|tuning|cache CORPUS...
//
// OpenCL is the stub driver, so that all of the host's side is covered at the speed of a fuzzer.
#include <sys/mman.h>
#include <trefoil/trefoil.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "driver/stub_driver.h"
#include "formats/npy/reader.h"
#include "graph/control_flow.h"
#include "graph/prepare.h"
#include "graph/work.h"
#include "ops/general.h"

namespace trefoil::test {
namespace {

namespace fs = std::filesystem;

// Small, so that what is slow or large is the library's fault and not what the model asked for.
constexpr Limits kLimits{/*tensor_bytes=*/1 << 18, /*total_bytes=*/32 << 20, /*nodes=*/2000, /*nesting=*/8,
                         /*iterations=*/16};
constexpr double kMostSteps = 2e6;

void require(bool holds, const char* finding, const char* details = "") {
  if (holds) return;
  std::fprintf(stderr, "%s: %s\n", finding, details);
  std::abort();
}

void require_ok(const Status& status) { require(status.ok(), "an unexpected failure", status.message()); }

const Context& context_for(std::size_t choice) {
  static const Context kContexts[] = {*Context::create_cpu({1}), *Context::create_reference(),
                                      *Context::create_cpu({2}), *Context::create_opencl({1})};
  return kContexts[choice % std::size(kContexts)];
}

// The graphs inside a call are imported as a trial does, and a loop is taken to run for as long as it may.
double steps_of(const graph::Graph& graph, int depth) {
  double steps = 0;
  for (const graph::Node& node : graph.nodes) {
    const auto* call = node.operation.as<graph::Call>();
    if (call == nullptr) {
      steps += graph::work_of(graph, node).steps;
      continue;
    }
    // All that a layer can do is bounded by its tensors.
    if (call->kind == graph::Call::Kind::Layer) {
      for (const graph::ValueId id : node.outputs) steps += static_cast<double>(graph.values[id].info.byte_size());
      continue;
    }
    const bool is_loop = call->kind == graph::Call::Kind::Loop;
    const NetworkOptions options;
    graph::Request request{{}, options, graph::Budget(kLimits), nullptr, depth + 1};
    if (is_loop) request.inputs.push_back({TensorInfo(Shape{}, DataType::S64)});
    for (std::size_t i = is_loop ? 2 : 1; i < node.inputs.size(); ++i) {
      request.inputs.push_back(graph.example_of(node.inputs[i]));
    }
    for (const graph::Subgraph& subgraph : call->graphs) {
      const Result<graph::Graph> inner = subgraph(request);
      if (inner.ok()) steps += steps_of(*inner, depth + 1) * (is_loop ? kLimits.iterations : 1);
    }
  }
  return steps;
}

bool is_quick(const graph::Graph& graph) { return steps_of(graph, 0) < kMostSteps; }

// Random bits are NaNs, infinities and wild indices too. Every other seed keeps integers small instead, so that those
// which are shapes and counts get past their checks.
Status run_on_noise(Network& network, std::size_t seed) {
  std::minstd_rand random(static_cast<std::minstd_rand::result_type>(seed));
  for (std::size_t i = 0; i < network.input_count(); ++i) {
    const TensorInfo& info = network.input(i).info();
    std::vector<std::uint8_t> bytes(info.byte_size());
    for (std::uint8_t& byte : bytes) byte = random() >> 8 & (info.data_type() == DataType::Bool ? 1 : 255);
    if ((seed & 4) != 0 && (info.data_type() == DataType::S32 || info.data_type() == DataType::S64)) {
      for (std::size_t at = 0; at < info.element_count(); ++at) {
        graph::store_element(info.data_type(), bytes.data(), at, static_cast<std::int64_t>(random() % 6) - 1);
      }
    }
    require_ok(network.input(i).write(bytes.data(), bytes.size()));
  }
  TREFOIL_TRY(network.run());
  for (std::size_t i = 0; i < network.output_count(); ++i) {
    std::vector<std::uint8_t> bytes(network.output(i).info().byte_size());
    require_ok(network.output(i).read(bytes.data(), bytes.size()));
  }
  return {};
}

// Values may be refused only as indices, by a host node that checks them, or by a model whose shapes or steps depend on
// them. Only such a model may reach a limit as it runs.
void try_to_run(Network& network, const Model& model, const NetworkOptions& options, std::size_t seed) {
  const Result<graph::Graph> graph = graph::prepare_graph(Backend::Reference, model, options);
  if (!graph.ok() || !is_quick(*graph)) return;
  const Status outcome = run_on_noise(network, seed);
  const auto is_on_host = [](const graph::Node& node) { return node.operation.as<op::Lambda>() != nullptr; };
  if (outcome.code() == StatusCode::InvalidArgument &&
      std::any_of(graph->nodes.begin(), graph->nodes.end(), is_on_host))
    return;
  if (graph::check_is_static(*graph).ok() && !ops::is_bad_index(outcome)) require_ok(outcome);
}

// Changes one extent wherever it occurs, which keeps inputs that must agree in step.
std::vector<Shape> other_shapes(const Model& model, std::size_t seed) {
  std::minstd_rand random(static_cast<std::minstd_rand::result_type>(seed));
  const std::size_t axis = random() % 4;
  const auto extent = static_cast<std::int32_t>(random() % 6);
  std::vector<Shape> shapes;
  std::optional<std::int32_t> replaced;
  for (const Model::Port& port : model.inputs()) {
    Shape& shape = shapes.emplace_back(port.info.shape());
    if (shape.rank() == 0) continue;
    std::int32_t& own = shape[static_cast<int>(axis % shape.rank())];
    if (!replaced) replaced = own;
    if (own == *replaced) own = extent;
  }
  return shapes;
}

// Noise has no meaningful results, so only the descriptors are compared.
void try_to_resize(Network& network, const Model& model, std::size_t seed) {
  NetworkOptions options;
  options.input_shapes = other_shapes(model, seed);
  const Status outcome = network.resize(options.input_shapes);
  Network fresh;
  if (!fresh.configure(context_for(seed), model, options).ok() || outcome.code() == StatusCode::OutOfMemory) return;
  require(outcome.ok(), "resize refuses what configure accepts", outcome.message());
  // The stub driver computes no conditions or counts either, so what a run there has shown of the shapes is wrong.
  for (std::size_t i = 0; i < fresh.output_count() && context_for(seed).backend() != Backend::OpenCL; ++i) {
    const TensorInfo& got = network.output(i).info();
    const TensorInfo& expected = fresh.output(i).info();
    require(!got.has_shape() || !expected.has_shape() || got.shape() == expected.shape(),
            "resize and configure give different shapes");
  }
  try_to_run(network, model, options, seed);
}

// The file decides on the backend too, so that a finding repeats.
void try_model(std::string_view file) {
  const Result<Model> model = Model::from_memory(file.data(), file.size(), kLimits);
  if (!model.ok()) return;
  const std::size_t seed = std::hash<std::string_view>()(file);
  const Status validated = Network::validate(*model);
  Network network;
  const Status outcome = network.configure(context_for(seed), *model);
  if (validated.ok() && outcome.code() == StatusCode::OutOfMemory) return;
  require(outcome.code() == validated.code(), "validate and configure disagree", outcome.message());
  if (!outcome.ok()) return;
  try_to_run(network, *model, {}, seed);
  try_to_resize(network, *model, seed);
}

bool is_tflite(std::string_view file) { return file.size() >= 8 && file.substr(4, 4) == "TFL3"; }

void read_tflite(std::string_view file) {
  if (is_tflite(file)) try_model(file);
}

void read_onnx(std::string_view file) {
  if (!is_tflite(file)) try_model(file);
}

void read_rows(std::string_view file) {
  static const int kDescriptor = memfd_create("array", 0);
  const std::string path = join({"/proc/self/fd/", kDescriptor});
  std::ofstream(path, std::ios::binary) << file;
  Result<npy::Reader> reader = npy::Reader::open(path);
  if (!reader.ok()) return;
  const Shape& shape = reader->shape();
  const std::size_t rows = shape.rank() > 0 ? shape[0] : 0;
  if (rows == 0) return;
  for (const std::size_t row : {std::size_t{0}, rows / 2, rows - 1}) {
    require_ok(reader->row(row, product(shape, 1, shape.rank())).status());
  }
  require_ok(reader->row(0, product(shape)).status());
}

void read_npy(std::string_view file) {
  read_rows(file);
  for (const DataType type : {DataType::F32, DataType::F16, DataType::U8, DataType::S8, DataType::S16, DataType::S32,
                              DataType::S64, DataType::Bool}) {
    const Result<npy::Array> array = npy::decode(file, type);
    if (!array.ok()) continue;
    require(npy::decode(*npy::encode(*array), type)->elements == array->elements, "an array changed on the way back");

    Graph graph;
    graph.output("y", graph.add(op::Cast{}, {graph.input("x", {array->shape, type})}));
    const Result<Model> model = graph.model();
    Network network;
    if (!model.ok() || !network.configure(context_for(0), *model).ok()) continue;
    require_ok(network.input(0).write(array->elements.data(), array->elements.size()));
    require_ok(network.run());
  }
}

Status classify(const ContextOptions& options) {
  static const Model kModel = *Model::load(TREFOIL_SOURCE_DIR "/examples/fashion_mnist/fashion_int8.tflite");
  stub().all_options.clear();
  TREFOIL_LET(context, Context::create_opencl(options));
  Network network;
  require_ok(network.configure(context, kModel));
  require_ok(run_on_noise(network, 0));
  return {};
}

void read_tuning(std::string_view file) {
  ContextOptions options;
  options.tuning = file;
  const Status status = classify(options);
  require(status.ok() || status.code() == StatusCode::BadFile, "the wrong kind of failure", status.message());
}

// The file takes the place of one program that the cache has written, or of all but its first line.
void read_cache(std::string_view file) {
  static const struct Cache {
    Cache() {
      options.cache_directory = fs::temp_directory_path() / join({"trefoil-fuzzer-", getpid()});
      require_ok(classify(options));
      program = fs::directory_iterator(options.cache_directory)->path();
      std::getline(std::ifstream(program), heading);
    }
    ~Cache() { fs::remove_all(options.cache_directory); }

    ContextOptions options;
    fs::path program;
    std::string heading;
  } kCache;

  // A fuzzer that sees comparisons can forge the checksum, which guards only against accidents.
  stub().survives_foreign_binaries = true;
  std::ofstream(kCache.program, std::ios::binary) << (file.size() % 2 == 0 ? kCache.heading : "") << file;
  require_ok(classify(kCache.options));
}

void (*chosen_reader)(std::string_view) = nullptr;

}  // namespace
}  // namespace trefoil::test

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's declarations
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  using namespace trefoil::test;
  const std::map<std::string, void (*)(std::string_view)> readers{{"--reader=tflite", read_tflite},
                                                                  {"--reader=onnx", read_onnx},
                                                                  {"--reader=npy", read_npy},
                                                                  {"--reader=tuning", read_tuning},
                                                                  {"--reader=cache", read_cache}};
  require(*count > 1 && readers.count((*arguments)[1]) > 0, "usage", "fuzzer --reader=NAME [OPTION | CORPUS]...");
  chosen_reader = readers.at((*arguments)[1]);
  stub().extensions = "cl_khr_fp16 cl_arm_integer_dot_product_int8";
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  trefoil::test::chosen_reader({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
