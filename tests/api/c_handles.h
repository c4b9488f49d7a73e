// For the tests of the C API.
#pragma once

#include <gmock/gmock.h>
#include <trefoil/c_api.h>

#include <string>
#include <utility>

#include "support/backend_test.h"

namespace trefoil::test {

/// "0" for success, else the code and the message.
inline std::string outcome(trefoil_error* error) {
  std::string text = std::to_string(trefoil_error_code(error)) + trefoil_error_message(error);
  trefoil_error_free(error);
  return text;
}

inline trefoil_error* create_c_context(Backend backend, trefoil_context** context) {
  if (backend == Backend::Reference) return trefoil_context_create_reference(context);
  if (backend == Backend::Cpu) return trefoil_context_create_cpu(2, context);
  return trefoil_context_create_opencl(1, nullptr, nullptr, context);
}

/// Has a context and options, makes a network from the bytes of a model, and frees them all.
class CHandles : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    ASSERT_EQ(outcome(create_c_context(GetParam(), &c_context)), "0");
    ASSERT_EQ(outcome(trefoil_options_create(&options)), "0");
  }

  void TearDown() override {
    trefoil_context_free(c_context);
    trefoil_options_free(options);
    trefoil_model_free(model);
    trefoil_network_free(network);
  }

  trefoil_error* create(const std::string& file) {
    trefoil_model_free(model);
    trefoil_network_free(std::exchange(network, nullptr));
    if (trefoil_error* error = trefoil_model_from_memory(file.data(), file.size(), &model)) return error;
    return trefoil_network_create_with(c_context, model, options, &network);
  }

  trefoil_tensor* in(const char* name) {
    trefoil_tensor* found = nullptr;
    EXPECT_EQ(outcome(trefoil_network_find_input(network, name, &found)), "0");
    return found;
  }

  trefoil_tensor* out(const char* name) {
    trefoil_tensor* found = nullptr;
    EXPECT_EQ(outcome(trefoil_network_find_output(network, name, &found)), "0");
    return found;
  }

  trefoil_context* c_context = nullptr;
  trefoil_options* options = nullptr;
  trefoil_model* model = nullptr;
  trefoil_network* network = nullptr;
};

}  // namespace trefoil::test

#define ASSERT_DONE(call) ASSERT_EQ(::trefoil::test::outcome(call), "0")
#define EXPECT_ERROR(call, text) EXPECT_THAT(::trefoil::test::outcome(call), testing::HasSubstr(text))
