#include "support/reshaped_layers.h"

#include <map>

#include "kernels/random.h"
#include "ops/general.h"
#include "support/backend_test.h"
#include "support/layer_samples.h"

namespace trefoil::test {
namespace {

// Extents that were equal mostly stay so, or few layers would be valid.
void reshape(std::vector<TensorInfo>& inputs, Random& random) {
  const auto any = [&](std::int32_t extent) {
    return random.one_in(8) ? random.pick({0, 0, -1, 1 << 16, 1 << 28, INT32_MAX})
                            : random.pick({extent, extent, 1, 3, 17});
  };
  std::map<std::int32_t, std::int32_t> extents;
  for (TensorInfo& input : inputs) {
    if (!input.has_shape()) continue;
    Shape shape;
    for (const std::int32_t extent : input.shape()) {
      if (random.one_in(60)) continue;
      shape.push_back(random.one_in(30) ? any(extent) : extents.emplace(extent, any(extent)).first->second);
    }
    if (random.one_in(30)) shape.push_back(any(2));
    input = TensorInfo(shape, input.data_type(), input.quantization()).as_constant(random.one_in(3));
  }
}

bool is_modest(const TensorInfo& info) {
  double elements = 1;
  for (const std::int32_t extent : info.shape()) elements *= std::max(extent, 1);
  return elements < 20000;
}

void try_layer(const Context& context, const LayerSample& sample, Random& random, int& runs) {
  struct : detail::FunctionBase {
    using FunctionBase::configure;
  } function;
  std::vector<Tensor> tensors;
  tensors.reserve(sample.inputs.size() + sample.outputs.size());
  std::vector<const Tensor*> inputs;
  std::vector<Tensor*> outputs;
  std::vector<const TensorInfo*> output_infos;
  for (const TensorInfo& info : sample.inputs) {
    inputs.push_back(info.has_shape() ? &tensors.emplace_back(context, info) : nullptr);
  }
  for (const TensorInfo& info : sample.outputs) {
    outputs.push_back(&tensors.emplace_back(context, info));
    output_infos.push_back(&info);
  }

  const Binding& binding = sample.operation.binding(context.backend());
  const Status validated =
      detail::validate(binding, sample.operation.parameters(), pointers_to(sample.inputs), output_infos);
  if (validated.ok() && !std::all_of(sample.inputs.begin(), sample.inputs.end(), is_modest)) return;
  ASSERT_STREQ(function.configure(binding, sample.operation.parameters(), &context, inputs, outputs).message(),
               validated.message());
  if (!validated.ok() || !is_modest(outputs[0]->info())) return;

  for (Tensor& tensor : tensors) {
    ASSERT_OK(tensor.allocate());
    Bytes bytes(tensor.info().byte_size());
    for (std::uint8_t& byte : bytes) byte = random.bits() & (tensor.info().data_type() == DataType::Bool ? 1 : 255);
    ASSERT_OK(tensor.write(bytes.data(), bytes.size()));
  }
  const Status ran = function.run();
  ASSERT_TRUE(ran.ok() || ops::is_bad_index(ran)) << ran.message();
  ++runs;
}

}  // namespace

void expect_reshaped_layers_to_agree(const Context& context, int rounds) {
  Random random(static_cast<std::uint32_t>(context.backend()));
  int trials = 0;
  int runs = 0;
  for (const DataType type : kSampleTypes) {
    for (const LayerSample& sound : layer_samples(type)) {
      for (int round = 0; sound.is_accepted && round < rounds; ++round, ++trials) {
        LayerSample sample = sound;
        reshape(sample.inputs, random);
        std::string trace = sample.names;
        for (const TensorInfo& input : sample.inputs) trace += join({"; ", input});
        SCOPED_TRACE(trace);
        ASSERT_NO_FATAL_FAILURE(try_layer(context, sample, random, runs));
      }
    }
  }
  EXPECT_GT(runs, trials / 4);
  EXPECT_LT(runs, trials * 9 / 10);
}

}  // namespace trefoil::test
