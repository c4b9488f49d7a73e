#pragma once

#include "core/error.h"
#include "driver/stub_driver.h"
#include "support/backend_test.h"

namespace trefoil::test {

inline Model demo_model(const char* type = "int8") {
  return *Model::load(join({TREFOIL_SOURCE_DIR "/examples/fashion_mnist/fashion_", type, ".tflite"}).c_str());
}

inline Result<Network> configured_on(const Context& context, const Model& model, NetworkOptions options = {}) {
  // Enough work that no tile is passed over for leaving the device idle.
  options.input_shapes = {{16, 28, 28, 1}};
  Network network;
  TREFOIL_TRY(network.configure(context, model, options));
  return network;
}

inline Result<Network> configured(const ContextOptions& context_options = {}, const Model& model = demo_model()) {
  TREFOIL_LET(context, Context::create_opencl(context_options));
  return configured_on(context, model);
}

class Driver : public testing::Test {
 protected:
  void SetUp() override { stub() = {}; }
  void TearDown() override { EXPECT_EQ(stub().live_objects, 0); }
};

}  // namespace trefoil::test
