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
#include "graph/prepare.h"
#include "graph/work.h"

namespace trefoil::test {
namespace {

namespace fs = std::filesystem;

// Small, so that what is slow or large is the library's fault and not what the model asked for.
constexpr Limits kLimits{/*tensor_bytes=*/1 << 18, /*total_bytes=*/32 << 20, /*nodes=*/2000, /*nesting=*/8};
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

bool is_quick(const Model& model) {
  const graph::Graph graph = *graph::prepare_graph(Backend::Reference, model, {});
  double steps = 0;
  for (const graph::Node& node : graph.nodes) steps += graph::work_of(graph, node).steps;
  return steps < kMostSteps;
}

// Random bits are NaNs, infinities and wild indices too.
void run_on_noise(Network& network, std::size_t seed) {
  std::minstd_rand random(static_cast<std::minstd_rand::result_type>(seed));
  for (std::size_t i = 0; i < network.input_count(); ++i) {
    const TensorInfo& info = network.input(i).info();
    std::vector<std::uint8_t> bytes(info.byte_size());
    for (std::uint8_t& byte : bytes) byte = random() >> 8 & (info.data_type() == DataType::Bool ? 1 : 255);
    require_ok(network.input(i).write(bytes.data(), bytes.size()));
  }
  require_ok(network.run());
  for (std::size_t i = 0; i < network.output_count(); ++i) {
    std::vector<std::uint8_t> bytes(network.output(i).info().byte_size());
    require_ok(network.output(i).read(bytes.data(), bytes.size()));
  }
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
  if (outcome.ok() && is_quick(*model)) run_on_noise(network, seed);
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
  run_on_noise(network, 0);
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
