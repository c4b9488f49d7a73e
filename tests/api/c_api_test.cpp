#include <gmock/gmock.h>
#include <trefoil/c_api.h>

#include <cstdio>
#include <memory>

#include "api/c_handles.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Bytes doubling_model() {
  ModelBuilder builder;
  const TensorInfo info = int8({1, 3}, 0.5F, 1);
  const int x = builder.input(info);
  return builder.file({builder.node(Opcode::Add, {x, x}, info, Options::add(Fused::None))});
}

class CApi : public BackendTest {
 protected:
  void TearDown() override { trefoil_network_free(network); }

  /// Frees the model and the context before the network runs.
  void adopt(trefoil_model* model) {
    trefoil_context* context = nullptr;
    EXPECT_EQ(outcome(create_c_context(GetParam(), &context)), "0");
    EXPECT_STRNE(trefoil_context_description(context), "");
    EXPECT_EQ(outcome(trefoil_network_create(context, model, &network)), "0");
    trefoil_context_free(context);
    trefoil_model_free(model);
    EXPECT_EQ(outcome(trefoil_network_input(network, 0, &input)), "0");
    EXPECT_EQ(outcome(trefoil_network_output(network, 0, &output)), "0");
  }

  void adopt_from_memory() {
    const Bytes file = doubling_model();
    trefoil_model* model = nullptr;
    EXPECT_EQ(outcome(trefoil_model_from_memory(file.data(), file.size(), &model)), "0");
    adopt(model);
  }

  void expect_doubling() {
    std::int8_t values[] = {1, 4, -9};
    EXPECT_EQ(outcome(trefoil_tensor_write(input, values, sizeof values)), "0");
    EXPECT_EQ(outcome(trefoil_network_run(network)), "0");
    EXPECT_EQ(outcome(trefoil_tensor_read(output, values, sizeof values)), "0");
    EXPECT_THAT(values, ElementsAre(1, 7, -19));
  }

  trefoil_network* network = nullptr;
  trefoil_tensor* input = nullptr;
  trefoil_tensor* output = nullptr;
};

INSTANTIATE_TEST_SUITE_P(, CApi, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(CApi, DescribesAndRunsAModelFromMemory) {
  adopt_from_memory();
  EXPECT_EQ(trefoil_network_input_count(network), 1U);
  EXPECT_EQ(trefoil_network_output_count(network), 1U);
  EXPECT_STREQ(trefoil_tensor_name(input), "t0");
  EXPECT_EQ(trefoil_tensor_type(input), TREFOIL_TYPE_S8);
  ASSERT_EQ(trefoil_tensor_rank(input), 2U);
  EXPECT_EQ(trefoil_tensor_shape(input)[1], 3);
  EXPECT_EQ(trefoil_tensor_scale(input), 0.5F);
  EXPECT_EQ(trefoil_tensor_zero_point(input), 1);
  EXPECT_EQ(trefoil_tensor_byte_size(input), 3U);
  EXPECT_EQ(outcome(trefoil_network_reset(network)), "0");
  expect_doubling();
}

TEST_P(CApi, LoadsFromAnywhereInAFileThatIsThenClosed) {
  const Bytes model_file = doubling_model();
  for (const std::size_t offset : {0, 4, 4099, 16388}) {
    Bytes archive(offset, 0xEE);
    archive.insert(archive.end(), model_file.begin(), model_file.end());
    std::FILE* file = std::tmpfile();
    std::fwrite(archive.data(), 1, archive.size(), file);
    std::fflush(file);

    trefoil_model* model = nullptr;
    EXPECT_NE(outcome(trefoil_model_load_descriptor(fileno(file), offset + 1, model_file.size(), &model)), "0");
    EXPECT_NE(outcome(trefoil_model_load_descriptor(fileno(file), UINT64_MAX, 2, &model)), "0");
    EXPECT_EQ(outcome(trefoil_model_load_descriptor(fileno(file), offset, model_file.size(), &model)), "0");
    std::fclose(file);
    trefoil_network_free(network);
    adopt(model);
    expect_doubling();
  }
}

TEST_P(CApi, NamesMistakes) {
  adopt_from_memory();
  trefoil_tensor* tensor = input;
  EXPECT_EQ(outcome(trefoil_network_output(network, 1, &tensor)),
            "1no such tensor: output 1 was asked for; there are 1");
  EXPECT_EQ(tensor, nullptr);
  char four[4] = {};
  EXPECT_THAT(outcome(trefoil_tensor_write(input, four, sizeof four)), testing::StartsWith("1"));
  EXPECT_THAT(outcome(trefoil_tensor_read(output, nullptr, 3)), testing::StartsWith("1"));
}

TEST(CApiFiles, AreRefusedByName) {
  trefoil_model* model = nullptr;
  EXPECT_THAT(outcome(trefoil_model_load("no-such.tflite", &model)),
              testing::AllOf(testing::StartsWith("4"), HasSubstr("no-such.tflite")));
  EXPECT_NE(outcome(trefoil_model_load_descriptor(-1, 0, 8, &model)), "0");
  EXPECT_THAT(outcome(trefoil_model_from_memory("not a model", 11, &model)), testing::StartsWith("4"));
  EXPECT_EQ(model, nullptr);
}

TEST(CApiNulls, AreErrorsAndNeverCrashes) {
  trefoil_model* model = nullptr;
  trefoil_network* network = nullptr;
  trefoil_tensor* tensor = nullptr;
  for (trefoil_error* error :
       {trefoil_context_create_cpu(1, nullptr), trefoil_model_load(nullptr, &model),
        trefoil_model_from_memory(nullptr, 8, &model), trefoil_network_create(nullptr, nullptr, &network),
        trefoil_network_input(nullptr, 0, &tensor), trefoil_network_run(nullptr), trefoil_network_reset(nullptr),
        trefoil_tensor_write(nullptr, "", 1), trefoil_tensor_read(nullptr, nullptr, 0)}) {
    EXPECT_THAT(outcome(error), testing::AllOf(testing::StartsWith("1"), HasSubstr("null")));
  }
  trefoil_mapping* mapping = nullptr;
  trefoil_camera* camera = nullptr;
  const trefoil_tensor* declared = nullptr;
  const double* times = nullptr;
  std::size_t count = 0;
  trefoil_node node;
  for (trefoil_error* error : {trefoil_context_finish(nullptr),
                               trefoil_options_create(nullptr),
                               trefoil_options_set(nullptr, TREFOIL_OPTION_SEED, 1),
                               trefoil_options_set_input_shape(nullptr, "x", nullptr, 0),
                               trefoil_options_set_constant_input(nullptr, "x", nullptr, 0),
                               trefoil_options_tie(nullptr, "x", "y"),
                               trefoil_options_add_tap(nullptr, "x"),
                               trefoil_options_set_cpu_shares(nullptr, nullptr, 0),
                               trefoil_model_input(nullptr, 0, &declared),
                               trefoil_model_validate(nullptr, nullptr),
                               trefoil_network_clone(nullptr, &network),
                               trefoil_network_find_input(nullptr, "x", &tensor),
                               trefoil_network_resize(nullptr, nullptr, 0),
                               trefoil_network_start(nullptr),
                               trefoil_network_wait(nullptr),
                               trefoil_network_profile(nullptr, &times, &count),
                               trefoil_network_node(nullptr, 0, &node),
                               trefoil_tensor_import_memory(nullptr, &count, 1),
                               trefoil_tensor_allocate(nullptr),
                               trefoil_tensor_map(nullptr, &mapping),
                               trefoil_camera_create(nullptr, nullptr, nullptr, &camera),
                               trefoil_camera_convert(nullptr, nullptr, 0, nullptr),
                               trefoil_camera_convert_to_memory(nullptr, nullptr, 0, nullptr, 0)}) {
    EXPECT_THAT(outcome(error), testing::AllOf(testing::StartsWith("1"), HasSubstr("null")));
  }
  trefoil_network_cancel(nullptr);
  EXPECT_EQ(trefoil_tensor_axis_is_open(nullptr, 0), 0);
  EXPECT_EQ(trefoil_tensor_stride(nullptr, 0), 0);
  EXPECT_EQ(trefoil_mapping_data(nullptr), nullptr);
  EXPECT_EQ(trefoil_network_input_count(nullptr), 0U);
  EXPECT_STREQ(trefoil_tensor_name(nullptr), "");
}

}  // namespace
}  // namespace trefoil::test
