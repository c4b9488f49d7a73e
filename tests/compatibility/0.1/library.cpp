// The C++ API of Trefoil 0.1 but for its layers, as an app uses it. Run it in this folder.
#include <fcntl.h>
#include <trefoil/trefoil.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <iterator>

#include "check.h"

using namespace trefoil;

namespace {

constexpr DataType kReal = DataType::F32;

std::vector<float> floats_in(const Tensor& tensor) {
  std::vector<float> values(tensor.info().element_count());
  CHECK(tensor.read(values.data(), tensor.info().byte_size()).ok());
  return values;
}

Tensor tensor_of(const Context& context, const TensorInfo& info, const std::vector<float>& values) {
  Tensor tensor(context, info);
  CHECK(tensor.allocate().ok() && tensor.write(values.data(), info.byte_size()).ok());
  return tensor;
}

void use_values() {
  const Status failure(StatusCode::Cancelled, "why");
  CHECK(Status().ok() && Status().code() == StatusCode::Ok && !failure.ok() &&
        std::strcmp(failure.message(), "why") == 0);
  Result<Dims> good = Dims{2, 3};
  CHECK(good.ok() && good.status().ok() && good->rank() == 2 && (*good)[1] == 3 && !Result<int>(failure).ok());

  Shape shape;
  for (int axis = 0; axis < kMaxRank; ++axis) shape.push_back(1);
  shape[0] = 2;
  CHECK(!shape.overflowed() && shape.end() - shape.begin() == shape.rank() && shape != *good);

  const float scales[] = {1, 2};
  const Span<const float> span(scales);
  CHECK(span.data() == span.begin() && span.end() == scales + span.size() && !span.empty() && span[1] == 2);
  const QuantizationInfo plain(0.5F, 3);
  CHECK(plain.scale() == 0.5F && plain.zero_point() == 3 && QuantizationInfo().empty());
  CHECK(QuantizationInfo::power_of_two(-1) == QuantizationInfo(0.5F) &&
        QuantizationInfo::per_channel(span).channel_scales()[1] == 2);

  std::size_t bytes = 0;
  for (const DataType type : {DataType::Unknown, DataType::F32, DataType::F16, DataType::BF16, DataType::QASYMM8,
                              DataType::QASYMM8_SIGNED, DataType::QSYMM8_PER_CHANNEL, DataType::QSYMM16, DataType::U8,
                              DataType::S8, DataType::S16, DataType::S32, DataType::S64, DataType::Bool}) {
    bytes += element_size(type);
  }
  CHECK(bytes == 30 && std::strcmp(to_string(kReal), "F32") == 0 &&
        std::strcmp(to_string(Backend::OpenCL), "opencl") == 0);

  const TensorInfo info({2, 3}, DataType::QASYMM8, plain);
  CHECK(info.has_shape() && info.shape() == *good && info.data_type() == DataType::QASYMM8 &&
        info.quantization() == plain);
  CHECK(info.strides() == Dims{3, 1} && info.is_dense() && info.element_count() == 6 && info.byte_size() == 6);
  CHECK(info.as_constant().is_constant() && info.with_strides({4, 1}) != info && !TensorInfo(kReal).has_shape());
  CHECK(as_nhwc({{1, 3, 4, 5}, kReal}).shape() == Shape{1, 4, 5, 3});
}

void use_tensors(const Context& context) {
  CHECK(Tensor().allocate().code() == StatusCode::NotReady);
  CLTensor tensor = tensor_of(context, {{4}, kReal}, {1, 2, 3, 4});
  const Result<Tensor> half = tensor.view({{2}, kReal}, 8);
  CHECK(tensor.has_memory() && half->buffer_offset() == 8 && floats_in(*half) == std::vector<float>{3, 4});
  {
    const Mapping mapping = *tensor.map();
    CHECK(static_cast<float*>(mapping.get())[1] == 2);
  }
  float own[4] = {5, 6, 7, 8};
  Tensor imported(context, tensor.info());
  CHECK(imported.import_memory(own, sizeof own).ok() && floats_in(imported)[3] == 8);
  CHECK(imported.import_buffer(tensor.buffer()).ok() == (context.backend() == Backend::OpenCL));
  CHECK(imported.import_dma_buf(-1, 16).code() == StatusCode::InvalidArgument &&
        !imported.import_hardware_buffer(nullptr).ok());
}

template <Backend kBackend>
void use_both_levels(const Context& context) {
  const TensorInfo row({1, 2}, kReal), matrix = TensorInfo({2, 2}, kReal).as_constant();
  Tensor x = tensor_of(context, row, {1, -1}), y(context);
  const Tensor weights = tensor_of(context, matrix, {1, 2, 4, 3});
  const WorkspacePool pool;
  Function<op::FullyConnected, kBackend> dense(pool);
  Function<Activation, kBackend> relu;
  CHECK(dense.configure(context, &x, &weights, nullptr, &y).ok() &&
        relu.configure(&y, nullptr, Activation::relu()).ok());
  CHECK(y.allocate().ok() && dense.run().ok() && relu.run().ok() &&
        floats_in(relu.output()) == std::vector<float>{0, 1});
  CHECK(*dense.name() != '\0' && *dense.kernel() != '\0' && pool.bytes() < 1 << 20);

  experimental::Operator<op::FullyConnected, kBackend> stateless;
  TensorInfo result;
  CHECK(stateless.configure(context, &row, &matrix, nullptr, &result).ok() && result == row);
  const experimental::WorkspaceSize size = stateless.workspace();
  Tensor temporary(context, {{static_cast<std::int32_t>(size.temporary)}, DataType::U8});
  Tensor persistent(context, {{static_cast<std::int32_t>(size.persistent)}, DataType::U8});
  experimental::Workspace workspace{&temporary};
  workspace.persistent = &persistent;
  CHECK(workspace.temporary->allocate().ok() && persistent.allocate().ok() &&
        stateless.prepare({nullptr, &weights}, workspace).ok());
  CHECK(stateless.run({&x, &weights}, {&y}, workspace).ok() && floats_in(y) == std::vector<float>{-1, 1});
  CHECK(*stateless.name() != '\0' && *stateless.kernel() != '\0');
}

void expect_recorded_integers(Network& network) {
  std::int8_t input[INPUT_COUNT], output[OUTPUT_COUNT];
  const std::int8_t expected[] = EXPECTED_INTEGERS;
  for (int i = 0; i < INPUT_COUNT; ++i) input[i] = static_cast<std::int8_t>(input_value(i));
  CHECK(network.input(0).write(input, sizeof input).ok() && network.run().ok());
  CHECK(network.output(0).read(output, sizeof output).ok() && std::memcmp(output, expected, sizeof output) == 0);
}

void use_models(const Context& context) {
  CHECK(Model::load("missing").status().code() == StatusCode::BadFile);
  std::ifstream stream("quantized.tflite", std::ios::binary);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  const int descriptor = open("quantized.tflite", O_RDONLY);
  Limits limits{1 << 20, 1 << 24, 100, 1};
  for (const Result<Model>& model : {Model::load("quantized.tflite", limits), Model::load(descriptor, 0, file.size()),
                                     Model::from_memory(file.data(), file.size())}) {
    const Model::Port& port = model->inputs()[0];
    CHECK(port.name == "image" && port.info.byte_size() == INPUT_COUNT && port.signature_name.size() < 100);
    Network network;
    CHECK(Network::validate(*model).ok() && network.configure(context, *model).ok());
    CHECK(network.input_count() == 1 && network.output_count() == model->outputs().size() && network.arena_bytes() > 0);
    expect_recorded_integers(network);
    Network twin = *network.clone();
    twin.cancel();
    CHECK(twin.reset().ok() && twin.resize({port.info.shape()}).ok());
    expect_recorded_integers(twin);
    CHECK(twin.profile()->size() == twin.nodes().size());
  }
  close(descriptor);
  limits.tensor_bytes = limits.total_bytes = 10;
  CHECK(Model::from_memory(file.data(), file.size(), limits).status().code() == StatusCode::OutOfMemory);
  limits = {};
  limits.nodes = limits.nesting = 0;
  CHECK(Model::load("model.onnx", limits).status().code() == StatusCode::Unsupported);
}

void use_network_options(const Context& context) {
  NetworkOptions options;
  options.input_shapes = {{1, 3, 8, 8}};
  options.constant_inputs = std::map<std::string, std::vector<std::byte>>();
  options.taps = {"features"};
  options.custom_operators["Unused"] = [](Span<const std::byte> /*options*/) { return op::Lambda{}; };
  options.half_precision = options.place_by_timing = false;
  options.runs_on_cpu = [](std::size_t index, const std::string& /*name*/, const std::string& /*op*/) {
    return index == 0;
  };
  options.limits = Limits{};
  Network network;
  CHECK(Network::validate(*Model::load("model.onnx"), options).ok() &&
        network.configure(context, *Model::load("model.onnx"), options).ok());
  const Network::Node& node = network.nodes()[0];
  CHECK(node.backend != Backend::OpenCL && !node.op.empty() && !node.kernel.empty() &&
        (node.name + node.reason).size() < 1000);

  float input[INPUT_COUNT];
  const float expected[] = EXPECTED_FLOATS;
  for (int i = 0; i < INPUT_COUNT; ++i) input[i] = static_cast<float>(input_value(i)) / 128;
  CHECK(network.input(0).write(input, sizeof input).ok() && network.run().ok() && network.output_count() == 2);
  for (int i = 0; i < OUTPUT_COUNT; ++i) CHECK(std::fabs(floats_in(network.output(0))[i] - expected[i]) < 1e-4F);
}

void use_graphs(const Context& context) {
  int freed = 0;
  op::Lambda negate;
  negate.run = [](LambdaInputs inputs, LambdaOutputs outputs, void* /*parameters*/) {
    const LambdaTensor<const void>& input = inputs[0];
    for (std::size_t i = 0; i < input.info->element_count(); ++i) {
      static_cast<float*>(outputs[0].data)[i] = -static_cast<const float*>(input.data)[i];
    }
    return Status();
  };
  negate.build = [](Span<const TensorInfo* const> inputs, Span<TensorInfo> outputs, void* /*parameters*/) {
    outputs[0] = *inputs[0];
    return Status();
  };
  negate.free = [](void* count) { ++*static_cast<int*>(count); };
  negate.parameters = &freed;
  {
    Graph graph;
    const float values[] = {10, 20};
    const Graph::Value x = graph.input("x", {{2}, kReal});
    const Graph::Value sum = graph.add(op::Add{}, {x, graph.constant(graph.info(x), values, sizeof values)});
    graph.output("y", graph.add_many(op::Split{}, {graph.add(negate, {sum})}, {{}, {}})[1]);
    Network network;
    CHECK(network.configure(context, *graph.model()).ok() && network.input(0).write(values, sizeof values).ok());
    CHECK(network.run().ok() && floats_in(network.output(0)) == std::vector<float>{-40});
  }
  CHECK(freed == 1);
}

void use_the_quantiser(const Context& context) {
  double progress = 0;
  Samples samples;
  samples.count = 3;
  samples.fill = [](std::size_t index, LambdaOutputs inputs) {
    for (int i = 0; i < INPUT_COUNT; ++i)
      static_cast<float*>(inputs[0].data)[i] = static_cast<float>(input_value(i + static_cast<int>(index))) / 128;
    return Status();
  };
  samples.progress = [&](double fraction) { progress = fraction; };
  using Scheme = QuantizeOptions::Scheme;
  using Calibration = QuantizeOptions::Calibration;
  const Model model = *Model::load("model.onnx");
  for (const auto& [scheme, calibration] : {std::pair{Scheme::Int8, Calibration::Percentile},
                                            {Scheme::Int16, Calibration::KullbackLeibler},
                                            {Scheme::PowerOfTwoInt8, Calibration::MinMax},
                                            {Scheme::PowerOfTwoInt16, Calibration::MinMax}}) {
    QuantizeOptions options;
    options.scheme = scheme;
    options.calibration = calibration;
    options.percentile = 99.9;
    options.correct_biases = options.float_ports = true;
    options.keep_int16 = {"features"};
    options.keep_float = {"Softmax"};
    options.input_shapes = {{1, 3, 8, 8}};
    const QuantizedModel quantized = *quantize_model(context, model, samples, options);
    const QuantizedModel::Layer& last = quantized.layers.back();
    CHECK(progress == 1 && last.name == "scores" && last.op == "Softmax" && last.output.data_type() == kReal &&
          !last.note.empty());

    Contender second{context, *Model::from_memory(quantized.file.data(), quantized.file.size()), {}, false};
    second.input_shapes = options.input_shapes;
    const LayerDifference difference =
        compare_layers({second.context, model, {}, second.half_precision}, second, samples)->back();
    CHECK(difference.name == last.name && difference.op == last.op && difference.is_output &&
          second.model.outputs().size() == 1);
    CHECK(difference.largest_error < 0.1 && difference.sqnr_db > 15 && difference.cosine > 0.9);
  }
}

void use_opencl(const CLCompileContext& context) {
  CHECK(context.backend() == Backend::OpenCL && context.completion_event().ok() && context.finish().ok());
  const Model model = *Model::load("quantized.tflite");
  TuneOptions search;
  search.seconds = 30;
  search.network = NetworkOptions();
  search.progress = [](const TuneProgress& progress) {
    CHECK(progress.fraction <= 1 && progress.after_ms <= progress.before_ms && progress.rejected <= progress.trials);
    return false;
  };
  ContextOptions options;
  options.tuning = *tune(context, model, search);
  options.queue = context.queue();
  Network network;
  CHECK(network.configure(*Context::create_opencl(options), model).ok());
  expect_recorded_integers(network);
}

class InTurn : public Scheduler {
 public:
  int workers() const override { return 2; }
  void run(std::size_t items, Task task, const void* closure) override {
    for (std::size_t item = 0; item < items; ++item) task(closure, item, static_cast<int>(item % 2));
  }
};

}  // namespace

// The argument is a cache folder.
int main(int /*argc*/, char** argv) {
  use_values();
  ContextOptions options;
  options.threads = 2;
  options.cache_directory = argv[1];
  const Result<Context> opencl = Context::create(Backend::OpenCL, options);
  CHECK(opencl.status().code() != StatusCode::DeviceError);
  options.scheduler = std::make_shared<InTurn>();
  const Context cpu = *Context::create_cpu(options), reference = *Context::create_reference();
  CHECK(reference.backend() == Backend::Reference && *cpu.description() != '\0');

  for (const Context& context : {reference, cpu, *opencl}) {
    use_tensors(context);
    use_models(context);
    use_network_options(context);
    use_graphs(context);
  }
  use_both_levels<Backend::Cpu>(cpu);
  use_both_levels<Backend::OpenCL>(*opencl);
  use_the_quantiser(cpu);
  use_opencl(*opencl);
}
