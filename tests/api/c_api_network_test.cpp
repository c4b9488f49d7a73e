// Shapes, options, state and memory through the C API.
#include <atomic>
#include <thread>

#include "api/c_handles.h"
#include "core/error.h"
#include "support/heap_counter.h"
#include "support/onnx_messages.h"

namespace trefoil::test::c_network {
namespace {

using Floats = std::vector<float>;
using testing::ElementsAre;

// y = |x + bias|, for any length of x.
std::string sum_file() {
  return file_of(input("x", {1, -1}) + input("bias", {1}) + node("Add", {"x", "bias"}, "sum") +
                 node("Abs", {"sum"}, "y") + output("y"));
}

std::string cache_file() {
  return file_of(input("token", {2, 1}) + input("past", {2, -1}) +
                 node("Concat", {"past", "token"}, "present", attribute("axis", 1)) + output("present"));
}

// Negates x as often as `count` says.
std::string loop_file() {
  const Message body = input("i", {}, kInt64) + input("go", {}, kBool) + untyped_input("before") +
                       node("Neg", {"before"}, "after") + untyped_output("go") + untyped_output("after");
  return file_of(input("x", {2}) + input("count", {}, kInt64) +
                 node("Loop", {"count", "", "x"}, "y", branch("body", body)) + output("y"));
}

void put(trefoil_tensor* tensor, const Floats& values) {
  EXPECT_EQ(outcome(trefoil_tensor_write(tensor, values.data(), values.size() * sizeof(float))), "0");
}

Floats get(const trefoil_tensor* tensor) {
  Floats values(trefoil_tensor_byte_size(tensor) / sizeof(float));
  EXPECT_EQ(outcome(trefoil_tensor_read(tensor, values.data(), values.size() * sizeof(float))), "0");
  return values;
}

std::vector<std::int32_t> extents_of(const trefoil_tensor* tensor) {
  return {trefoil_tensor_shape(tensor), trefoil_tensor_shape(tensor) + trefoil_tensor_rank(tensor)};
}

class CNetwork : public CHandles {
 protected:
  trefoil_error* resize_x(std::int32_t length, const char* name = "x") {
    const std::int32_t extents[] = {1, length};
    const trefoil_input_shape shape = {name, extents, 2};
    return trefoil_network_resize(network, &shape, 1);
  }

  Floats run_sum(const Floats& x) {
    put(in("x"), x);
    put(in("bias"), {1});
    EXPECT_EQ(outcome(trefoil_network_run(network)), "0");
    return get(out("y"));
  }

  void set_count(std::int64_t count) {
    put(in("x"), {1, 2});
    ASSERT_DONE(trefoil_tensor_write(in("count"), &count, sizeof count));
  }
};

INSTANTIATE_TEST_SUITE_P(, CNetwork, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(CNetwork, ARefusalSaysThatOpenAxesWereTakenAsOne) {
  const Message product =
      input("x", {1, -1}) + input("other", {3, 2}) + node("MatMul", {"x", "other"}, "y") + output("y");
  EXPECT_THAT(outcome(create(file_of(product))), testing::HasSubstr("input 'x', so its open axes were taken as 1"));
}

TEST_P(CNetwork, DescribesTheModelAndItsOpenAxes) {
  ASSERT_DONE(create(sum_file()));
  EXPECT_EQ(trefoil_model_input_count(model), 2U);
  EXPECT_EQ(trefoil_model_output_count(model), 1U);
  const trefoil_tensor* declared = nullptr;
  ASSERT_DONE(trefoil_model_output(model, 0, &declared));
  EXPECT_STREQ(trefoil_tensor_name(declared), "y");
  ASSERT_DONE(trefoil_model_input(model, 0, &declared));
  for (const trefoil_tensor* x : {declared, static_cast<const trefoil_tensor*>(in("x"))}) {
    EXPECT_THAT(extents_of(x), ElementsAre(1, 1));
    for (const std::size_t axis : {0, 1, 2, 33}) EXPECT_EQ(trefoil_tensor_axis_is_open(x, axis), axis == 1);
  }
  float value = 0;
  EXPECT_ERROR(trefoil_tensor_read(declared, &value, sizeof value), "a model's tensor has no elements");
  EXPECT_ERROR(trefoil_model_input(model, 2, &declared), "input 2 was asked for");
}

TEST_P(CNetwork, FindsATensorByItsSignatureName) {
  ASSERT_DONE(trefoil_model_load(TREFOIL_SOURCE_DIR "/examples/fashion_mnist/fashion_int8.tflite", &model));
  ASSERT_DONE(trefoil_network_create(c_context, model, &network));
  trefoil_tensor* scores = nullptr;
  ASSERT_DONE(trefoil_network_output(network, 0, &scores));
  EXPECT_STRNE(trefoil_tensor_signature_name(scores), trefoil_tensor_name(scores));
  EXPECT_EQ(out(trefoil_tensor_signature_name(scores)), scores);
}

TEST_P(CNetwork, StartsInTheGivenShapeAndIsResizedByNameOrPosition) {
  const std::int32_t first[] = {1, 2};
  ASSERT_DONE(trefoil_options_set_input_shape(options, "x", first, 2));
  ASSERT_DONE(create(sum_file()));
  trefoil_model_free(std::exchange(model, nullptr));
  const trefoil_tensor* y = out("y");
  EXPECT_THAT(run_sum({1, -4}), ElementsAre(2, 3));
  ASSERT_DONE(resize_x(3));
  EXPECT_THAT(extents_of(y), ElementsAre(1, 3));
  EXPECT_THAT(run_sum({1, -4, 7}), ElementsAre(2, 3, 8));
  ASSERT_DONE(resize_x(1, nullptr));
  EXPECT_THAT(run_sum({-9}), ElementsAre(8));
}

TEST_P(CNetwork, NamesWrongShapesAndNames) {
  ASSERT_DONE(create(sum_file()));
  EXPECT_ERROR(resize_x(2, "z"), "no input named 'z'");
  EXPECT_ERROR(resize_x(2, "bias"), "wrong rank");
  EXPECT_NE(outcome(resize_x(-2)), "0");
  const std::int32_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  const trefoil_input_shape shapes[] = {{nullptr, ones, 2}, {nullptr, ones, 1}, {nullptr, ones, 1}, {"x", ones, 9}};
  EXPECT_ERROR(trefoil_network_resize(network, shapes, 3), "too many shapes");
  EXPECT_ERROR(trefoil_network_resize(network, shapes + 3, 1), "too many axes");
  trefoil_tensor* tensor = in("x");
  EXPECT_ERROR(trefoil_network_find_output(network, "", &tensor), "no output named ''");
  EXPECT_EQ(tensor, nullptr);
  EXPECT_THAT(run_sum({2}), ElementsAre(3));

  EXPECT_ERROR(trefoil_options_set(options, 0, 1), "unknown option");
  EXPECT_ERROR(trefoil_options_set(options, TREFOIL_OPTION_CACHE_CAPACITY, 1ULL << 31), "out of range");
  ASSERT_DONE(trefoil_model_validate(model, options));
  ASSERT_DONE(trefoil_options_set_input_shape(options, "z", ones, 2));
  EXPECT_ERROR(trefoil_model_validate(model, options), "no input named 'z'");
  EXPECT_ERROR(create(sum_file()), "no input named 'z'");
  EXPECT_EQ(network, nullptr);
}

TEST_P(CNetwork, HalfPrecisionRoundsWhatItStores) {
  const std::string file = file_of(input("x", {1, 1}) + test::constant("two", {1, 1}, kFloat, {2}) +
                                   node("MatMul", {"x", "two"}, "y") + output("y"));
  for (const bool is_half : {false, true}) {
    ASSERT_DONE(trefoil_options_set(options, TREFOIL_OPTION_HALF_PRECISION, is_half));
    ASSERT_DONE(create(file));
    put(in("x"), {2049});
    ASSERT_DONE(trefoil_network_run(network));
    EXPECT_THAT(get(out("y")), ElementsAre(is_half ? 4096 : 4098));
  }
}

TEST_P(CNetwork, TheSeedChoosesTheRandomNumbers) {
  std::vector<Floats> drawn;
  for (const int seed : {1, 2, 1}) {
    ASSERT_DONE(trefoil_options_set(options, TREFOIL_OPTION_SEED, seed));
    ASSERT_DONE(create(file_of(node("RandomUniform", {}, "y", list_attribute("shape", {4})) + output("y"))));
    ASSERT_DONE(trefoil_network_run(network));
    drawn.push_back(get(out("y")));
  }
  EXPECT_NE(drawn[0], drawn[1]);
  EXPECT_EQ(drawn[0], drawn[2]);
}

TEST_P(CNetwork, AConstantInputIgnoresWhatIsWritten) {
  const float bias = 10;
  ASSERT_DONE(trefoil_options_set_constant_input(options, "bias", &bias, sizeof bias));
  ASSERT_DONE(create(sum_file()));
  EXPECT_THAT(run_sum({2}), ElementsAre(12));
}

TEST_P(CNetwork, ATiedCacheGrowsIsMappedByItsStridesAndResets) {
  const std::int32_t empty[] = {2, 0};
  ASSERT_DONE(trefoil_options_set_input_shape(options, "past", empty, 2));
  ASSERT_DONE(trefoil_options_tie(options, "past", "present"));
  ASSERT_DONE(trefoil_options_set(options, TREFOIL_OPTION_CACHE_CAPACITY, 16));
  ASSERT_DONE(create(cache_file()));
  for (const float token : {1.0F, 2.0F, 3.0F}) {
    // Resizing another input must leave the cache as long as it has become.
    const std::int32_t extents[] = {2, 1};
    const trefoil_input_shape shape = {"token", extents, 2};
    ASSERT_DONE(trefoil_network_resize(network, &shape, 1));
    put(in("token"), {token, -token});
    ASSERT_DONE(trefoil_network_run(network));
  }
  trefoil_tensor* past = in("past");
  EXPECT_THAT(get(past), ElementsAre(1, 2, 3, -1, -2, -3));
  trefoil_mapping* mapping = nullptr;
  ASSERT_DONE(trefoil_tensor_map(past, &mapping));
  EXPECT_GE(trefoil_tensor_stride(past, 0), 16);
  EXPECT_EQ(static_cast<float*>(trefoil_mapping_data(mapping))[trefoil_tensor_stride(past, 0) + 1], -2);
  trefoil_mapping_free(mapping);
  float memory[64];
  EXPECT_ERROR(trefoil_tensor_import_memory(past, memory, sizeof memory), "a tied tensor");
  ASSERT_DONE(trefoil_network_reset(network));
  EXPECT_THAT(extents_of(past), ElementsAre(2, 0));
}

TEST_P(CNetwork, ACloneKeepsItsTapsAfterTheOriginalIsFreed) {
  ASSERT_DONE(trefoil_options_add_tap(options, "sum"));
  ASSERT_DONE(create(sum_file()));
  trefoil_network* clone = nullptr;
  ASSERT_DONE(trefoil_network_clone(network, &clone));
  trefoil_network_free(std::exchange(network, clone));
  trefoil_model_free(std::exchange(model, nullptr));
  EXPECT_EQ(trefoil_network_output_count(network), 2U);
  EXPECT_THAT(run_sum({-4}), ElementsAre(3));
  EXPECT_THAT(get(out("sum")), ElementsAre(-3));
}

TEST_P(CNetwork, ProfilesEachNodeOnTheDeviceThatWasAskedFor) {
  const float shares[] = {1};
  ASSERT_DONE(trefoil_options_set_cpu_shares(options, shares, 1));
  ASSERT_DONE(create(sum_file()));
  run_sum({1});
  const double* milliseconds = nullptr;
  std::size_t count = 0;
  ASSERT_DONE(trefoil_network_profile(network, &milliseconds, &count));
  EXPECT_NE(milliseconds, nullptr);
  ASSERT_EQ(count, 2U);
  ASSERT_EQ(trefoil_network_node_count(network), 2U);
  trefoil_node first, second;
  ASSERT_DONE(trefoil_network_node(network, 0, &first));
  ASSERT_DONE(trefoil_network_node(network, 1, &second));
  EXPECT_STREQ(first.name, "sum");
  EXPECT_STREQ(first.op, "Add");
  EXPECT_STRNE(first.kernel, "");
  EXPECT_EQ(first.backend, GetParam() == Backend::Reference ? TREFOIL_BACKEND_REFERENCE : TREFOIL_BACKEND_CPU);
  EXPECT_EQ(second.backend == TREFOIL_BACKEND_OPENCL, GetParam() == Backend::OpenCL);
  EXPECT_ERROR(trefoil_network_node(network, 2, &first), "no such node");
  EXPECT_GT(trefoil_network_arena_bytes(network), 0U);
}

TEST_P(CNetwork, ImportedMemoryServesEveryShapeThatFits) {
  ASSERT_DONE(create(sum_file()));
  float memory[2] = {};
  ASSERT_DONE(trefoil_tensor_import_memory(out("y"), memory, sizeof memory));
  ASSERT_DONE(resize_x(2));
  run_sum({1, -4});
  trefoil_mapping* mapping = nullptr;
  ASSERT_DONE(trefoil_tensor_map(out("y"), &mapping));
  EXPECT_EQ(trefoil_mapping_data(mapping), memory);
  EXPECT_THAT(memory, ElementsAre(2, 3));
  trefoil_mapping_free(mapping);

  ASSERT_DONE(resize_x(3));
  EXPECT_ERROR(trefoil_network_run(network), "outgrown");
  ASSERT_DONE(trefoil_tensor_allocate(out("y")));
  EXPECT_THAT(run_sum({5, 6, 7}), ElementsAre(6, 7, 8));
  ASSERT_DONE(trefoil_context_finish(c_context));
  EXPECT_EQ(trefoil_context_queue(c_context) != nullptr, GetParam() == Backend::OpenCL);
  EXPECT_ERROR(trefoil_tensor_import_buffer(out("y"), nullptr), "cl_mem");
  EXPECT_ERROR(trefoil_tensor_import_dma_buf(out("y"), -1, 12), "not a file descriptor");
  EXPECT_ERROR(trefoil_tensor_import_hardware_buffer(out("y"), nullptr), "AHardwareBuffer");
}

TEST_P(CNetwork, RefusesOtherCallsBetweenStartAndWait) {
  ASSERT_DONE(create(sum_file()));
  run_sum({1});
  put(in("x"), {-5});
  ASSERT_DONE(trefoil_network_start(network));
  float value = 0;
  trefoil_mapping* mapping = nullptr;
  for (trefoil_error* error :
       {trefoil_network_start(network), trefoil_network_run(network), resize_x(2),
        trefoil_tensor_write(in("x"), &value, sizeof value), trefoil_tensor_read(out("y"), &value, sizeof value),
        trefoil_tensor_map(out("y"), &mapping)}) {
    EXPECT_ERROR(error, "call wait first");
  }
  ASSERT_DONE(trefoil_network_wait(network));
  EXPECT_THAT(get(out("y")), ElementsAre(4));
  EXPECT_ERROR(trefoil_network_wait(network), "no run has been started");
}

TEST_P(CNetwork, AnotherThreadCancelsAnEndlessLoop) {
  ASSERT_DONE(trefoil_options_set(options, TREFOIL_OPTION_MAX_ITERATIONS, UINT64_MAX));
  ASSERT_DONE(create(loop_file()));
  set_count(INT64_MAX);
  std::atomic<bool> has_ended{false};
  std::thread canceller([&] {
    for (; !has_ended; std::this_thread::yield()) trefoil_network_cancel(network);
  });
  const std::string result = outcome(trefoil_network_run(network));
  has_ended = true;
  canceller.join();
  EXPECT_THAT(result, testing::StartsWith(std::to_string(TREFOIL_ERROR_CANCELLED)));
  set_count(3);
  ASSERT_DONE(trefoil_network_run(network));
  EXPECT_THAT(get(out("y")), ElementsAre(-1, -2));
}

TEST_P(CNetwork, EachLimitIsNamedWhenItIsPassed) {
  const std::pair<int, const char*> limits[] = {{TREFOIL_OPTION_MAX_TENSOR_BYTES, "tensor bytes"},
                                                {TREFOIL_OPTION_MAX_TOTAL_BYTES, "total bytes"},
                                                {TREFOIL_OPTION_MAX_NODES, "nodes"},
                                                {TREFOIL_OPTION_MAX_NESTING, "nest"}};
  for (const auto& [option, name] : limits) {
    trefoil_options_free(options);
    ASSERT_DONE(trefoil_options_create(&options));
    ASSERT_DONE(trefoil_options_set(options, option, 0));
    EXPECT_ERROR(create(loop_file()), name);
  }
}

TEST_P(CNetwork, AModelsLimitsHoldUnlessTheNetworkReplacesThem) {
  const std::string file = loop_file();
  ASSERT_DONE(trefoil_options_set(options, TREFOIL_OPTION_MAX_ITERATIONS, 2));
  ASSERT_DONE(trefoil_model_from_memory_with(file.data(), file.size(), options, &model));
  ASSERT_DONE(trefoil_network_create_within(c_context, model, 1 << 30, &network));
  set_count(3);
  EXPECT_ERROR(trefoil_network_run(network), "the limit on iterations is 2");

  trefoil_network_free(network);
  ASSERT_DONE(trefoil_options_set(options, TREFOIL_OPTION_MAX_ITERATIONS, 3));
  ASSERT_DONE(trefoil_network_create_with(c_context, model, options, &network));
  set_count(3);
  ASSERT_DONE(trefoil_network_run(network));
}

TEST(FailedAllocations, InTheCApisOptionsClonesAndCameras) {
  const std::string file = sum_file();
  expect_to_survive_failed_allocations([&] {
    trefoil_context* context = nullptr;
    trefoil_options* options = nullptr;
    trefoil_model* model = nullptr;
    trefoil_network *network = nullptr, *clone = nullptr;
    trefoil_camera* camera = nullptr;
    const std::int32_t extents[] = {1, 2};
    const trefoil_input_shape shape = {"x", extents, 2};
    trefoil_camera_options frames = {};
    frames.format = TREFOIL_FRAME_RGBA;
    frames.frame_height = frames.frame_width = frames.height = frames.width = 1;
    const trefoil_plane plane = {"rgba", 4};
    float image[3];

    trefoil_error* error = trefoil_context_create_cpu(1, &context);
    if (error == nullptr) error = trefoil_options_create(&options);
    if (error == nullptr) error = trefoil_options_add_tap(options, "sum");
    if (error == nullptr) error = trefoil_options_set_input_shape(options, "x", extents, 2);
    if (error == nullptr) error = trefoil_model_from_memory_with(file.data(), file.size(), options, &model);
    if (error == nullptr) error = trefoil_network_create_with(context, model, options, &network);
    if (error == nullptr) error = trefoil_network_clone(network, &clone);
    if (error == nullptr) error = trefoil_network_resize(clone, &shape, 1);
    if (error == nullptr) error = trefoil_camera_create(context, &frames, nullptr, &camera);
    if (error == nullptr) error = trefoil_camera_convert_to_memory(camera, &plane, 1, image, sizeof image);
    const std::int32_t code = trefoil_error_code(error);
    trefoil_error_free(error);
    trefoil_camera_free(camera);
    trefoil_network_free(clone);
    trefoil_network_free(network);
    trefoil_model_free(model);
    trefoil_options_free(options);
    trefoil_context_free(context);
    if (code == TREFOIL_ERROR_OUT_OF_MEMORY) return Status(detail::OutOfMemory{});
    return code == 0 ? Status() : invalid("another error");
  });
}

}  // namespace
}  // namespace trefoil::test::c_network
