// What Trefoil 0.2 added to the C++ API of whole models. Run it in this folder.
#include "tensors.h"

using namespace trefoil;

namespace {

using Integers = std::vector<std::int64_t>;

Floats total_after(Network& decoder, const Integers& ids) {
  CHECK(decoder.resize_inputs({{"ids", {1, static_cast<std::int32_t>(ids.size())}}}).ok());
  write_values(decoder.input(0), ids);
  CHECK(decoder.start().ok() && !decoder.run().ok() && decoder.wait().ok());
  return values_in(decoder.output(0));
}

void use_tied_state(const Context& context) {
  const Model model = value_of(Model::load("decoder.onnx"));
  CHECK(model.open_axes(0) == Dims{1});
  NetworkOptions options;
  options.input_shapes = {{1, 3}, {1, 0, 2}};
  options.tied_inputs = {{"past", "present"}};
  options.cache_capacity = 4;
  Network decoder;
  CHECK(decoder.configure(context, model, options).ok());
  CHECK(total_after(decoder, {1, 2, 3}) == Floats{6, 60} && total_after(decoder, {4}) == Floats{10, 100});
  CHECK(total_after(decoder, {5}) == Floats{15, 150} && decoder.input(1).info().shape() == Shape{1, 5, 2});
  CHECK(values_in(decoder.input(1)) == Floats{1, 10, 2, 20, 3, 30, 4, 40, 5, 50});

  Network clone = value_of(decoder.clone());
  CHECK(total_after(clone, {7}) == Floats{7, 70});
  CHECK(decoder.reset().ok() && total_after(decoder, {2}) == Floats{2, 20});
  write_values(decoder.input(0), Integers{8});
  CHECK(decoder.start().ok() && !decoder.wait().ok());  // The table has eight rows.
}

void use_control_flow(const Context& context) {
  Limits limits;
  limits.iterations = 10;
  NetworkOptions options;
  options.seed = 7;
  Network network;
  CHECK(network.configure(context, value_of(Model::load("control.onnx", limits)), options).ok());
  const auto run = [&](const Floats& x, std::int64_t count) {
    write_values(network.input(0), x);
    write_values(network.input(1), Integers{count});
    return network.run().ok();
  };
  CHECK(run({0, 1, 0, 2}, 3) && values_in<std::int64_t>(network.output(0)) == Integers{1, 3});
  CHECK(values_in(network.output(1)) == Floats{0, 8, 0, 16});
  const Floats noise = values_in(network.output(2));
  CHECK(!run({0, 1, 0, 2}, 11));
  CHECK(run({5, 0, 0, 0}, 1) && network.output(0).info().shape() == Shape{1, 1} &&
        values_in(network.output(2)) != noise);
  CHECK(network.reset().ok() && run({5, 0, 0, 0}, 1) && values_in(network.output(2)) == noise);
}

void use_own_memory_on_both_processors(const Context& opencl) {
  NetworkOptions options;
  options.cpu_share = [](std::size_t /*index*/, const std::string& /*name*/, const std::string& op) {
    return op == "Convolution" ? 0.5F : 0;
  };
  std::vector<std::int8_t> pixels(192);
  for (int i = 0; i < 192; ++i) pixels[i] = static_cast<std::int8_t>(input_value(i));
  Network network;
  CHECK(network.configure(opencl, value_of(Model::load("quantized.tflite")), options).ok());
  CHECK(network.input(0).import_memory(pixels.data(), pixels.size()).ok() && network.run().ok());
  CHECK(values_in<std::int8_t>(network.output(0)) == std::vector<std::int8_t> EXPECTED_SCORES);
  float shares = 0;
  for (const Network::Node& node : network.nodes()) shares += node.cpu_share;
  CHECK(shares == 0.5F);
}

void quantize_without_samples(const Context& cpu, QuantizeOptions::Scheme scheme, int bits) {
  QuantizeOptions options;
  options.scheme = scheme;
  const QuantizedModel result = value_of(quantize_model(cpu, value_of(Model::load("model.onnx")), {}, options));
  int narrow_layers = 0;
  for (const QuantizedModel::Layer& layer : result.layers) narrow_layers += layer.weight_bits == bits ? 1 : 0;
  CHECK(!needs_calibration(scheme) && narrow_layers == 1 && result.widened_layers == 0);
}

void tune_one_layer(const Context& opencl) {
  const TensorInfo x({1, 8}, DataType::F32);
  const TensorInfo weights = TensorInfo({4, 8}, DataType::F32).as_constant();
  TuneOptions options;
  options.progress = [](const TuneProgress& progress) { return progress.trials < 2; };
  const std::string text = value_of(tune(opencl, op::FullyConnected{}, {&x, &weights, nullptr}, {}, options));
  CHECK(text.find("\nlayer F32,") != std::string::npos);
}

}  // namespace

int main() {
  const Context cpu = value_of(Context::create_cpu());
  const Context opencl = value_of(Context::create_opencl());
  for (const Context& context : {cpu, opencl}) {
    use_tied_state(context);
    use_control_flow(context);
  }
  use_own_memory_on_both_processors(opencl);
  quantize_without_samples(cpu, QuantizeOptions::Scheme::DynamicInt8, 8);
  quantize_without_samples(cpu, QuantizeOptions::Scheme::Int4, 4);
  tune_one_layer(opencl);
}
