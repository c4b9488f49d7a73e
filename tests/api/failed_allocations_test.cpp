// Wherever memory runs out, the caller gets a Status and nothing leaks.
#include <trefoil/c_api.h>

#include "core/error.h"
#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/layer_samples.h"

namespace trefoil::test {
namespace {

void expect_a_network_to_survive(const std::string& path, Backend backend) {
  expect_to_survive_failed_allocations([&]() -> Status {
    TREFOIL_LET(context, Context::create(backend, {/*threads=*/backend == Backend::Cpu ? 2 : 1}));
    TREFOIL_LET(model, Model::load(path));
    Network network;
    TREFOIL_TRY(network.configure(context, model));
    TREFOIL_LET(twin, network.clone());
    TREFOIL_TRY(twin.input(0).map().status());
    // It has to stay as it was if this fails.
    Status resized = network.resize({});
    TREFOIL_TRY(network.run());
    return resized;
  });
}

TEST(FailedAllocations, InATfliteNetwork) {
  expect_a_network_to_survive(TREFOIL_SOURCE_DIR "/tests/compatibility/0.1/quantized.tflite", Backend::Cpu);
}

TEST(FailedAllocations, InAnOnnxNetwork) {
  expect_a_network_to_survive(TREFOIL_SOURCE_DIR "/tests/compatibility/0.1/model.onnx", Backend::Reference);
}

TEST(FailedAllocations, InEveryLayer) {
  const Context context = cpu_context(1);
  for (const LayerSample& sample : layer_samples(DataType::F32)) {
    if (!sample.is_accepted) continue;
    SCOPED_TRACE(sample.names);
    const std::vector<const TensorInfo*> inputs = pointers_to(sample.inputs);
    std::vector<TensorInfo> outputs = sample.outputs;
    std::vector<TensorInfo*> pointers;
    pointers.reserve(outputs.size());
    for (TensorInfo& output : outputs) pointers.push_back(&output);
    struct Operator : detail::OperatorBase {
      using OperatorBase::configure;
    };
    expect_to_survive_failed_allocations([&] {
      return Operator().configure(sample.operation.binding(), sample.operation.parameters(), context, inputs, pointers);
    });
    if (IsSkipped()) return;
  }
}

TEST(FailedAllocations, InAFunctionAndItsTensors) {
  const Context context = cpu_context(1);
  expect_to_survive_failed_allocations([&]() -> Status {
    Tensor x(context, f32({4, 4}));
    // A tensor that could not be made says so on every call.
    if (!x.info().has_shape()) {
      return x.allocate().ok() ? Status(StatusCode::NotReady, "") : Status(detail::OutOfMemory{});
    }
    TREFOIL_TRY(x.allocate());
    TREFOIL_LET(row, x.view(f32({4})));
    NEPReluLayer layer;
    TREFOIL_TRY(layer.configure(&x, &row, nullptr));
    return layer.run();
  });
}

TEST(FailedAllocations, InTheCApi) {
  expect_to_survive_failed_allocations([] {
    trefoil_context* context = nullptr;
    trefoil_model* model = nullptr;
    trefoil_network* network = nullptr;
    trefoil_error* error = trefoil_context_create_cpu(1, &context);
    if (error == nullptr) {
      error = trefoil_model_load(TREFOIL_SOURCE_DIR "/tests/compatibility/0.1/quantized.tflite", &model);
    }
    if (error == nullptr) error = trefoil_network_create(context, model, &network);
    const std::int32_t code = trefoil_error_code(error);
    trefoil_error_free(error);
    trefoil_network_free(network);
    trefoil_model_free(model);
    trefoil_context_free(context);
    if (code == TREFOIL_ERROR_OUT_OF_MEMORY) return Status(detail::OutOfMemory{});
    return code == 0 ? Status() : invalid("another error");
  });
}

}  // namespace
}  // namespace trefoil::test
