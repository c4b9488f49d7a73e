// What only the library offers for ONNX models. tests/onnx has the operators and the files.
#include <trefoil/network.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

// Other files of this unit have a function of that name, which would hide it.
using test::constant;

Values run(Network& network, const Values& values) {
  store(network.input(0), values);
  EXPECT_OK(network.run());
  return load(network.output(0));
}

ON_EACH_BACKEND(Onnx);

TEST_P(Onnx, ResizingTakesTheWeightsThatTheNewShapeChooses) {
  const Message branches = branch("then_branch", node("Identity", {"small"}, "chosen") + output("chosen")) +
                           branch("else_branch", node("Identity", {"large"}, "chosen") + output("chosen"));
  const Result<Model> model =
      model_of(input("x", {-1, 2}) + constant("two", {}, kInt64, {2}) +
               constant("small", {2, 2}, kFloat, {1, 2, 3, 4}) + constant("large", {2, 2}, kFloat, {10, 20, 30, 40}) +
               node("Size", {"x"}, "size") + node("Equal", {"size", "two"}, "is_one_row") +
               node("If", {"is_one_row"}, "weights", branches) + node("MatMul", {"x", "weights"}, "y") + output("y"));
  ASSERT_OK(model.status());
  EXPECT_EQ(model->inputs()[0].info, f32({1, 2}));
  Network network;
  ASSERT_OK(network.configure(context(), *model));
  EXPECT_EQ(run(network, {1, 1}), (Values{4, 6}));
  ASSERT_OK(network.resize({{2, 2}}));
  EXPECT_EQ(run(network, {1, 1, 0, 1}), (Values{40, 60, 30, 40}));
  ASSERT_OK(network.resize({{1, 2}}));
  EXPECT_EQ(run(network, {1, 0}), (Values{1, 2}));
}

TEST_P(Onnx, ResizingComputesAgainWhatComesFromAShape) {
  const Result<Model> model =
      model_of(input("x", {1, 1, -1}) + constant("filter", {1, 1, 2}, kFloat, {1, 2}) + node("Size", {"x"}, "size") +
               node("CastLike", {"size", "x"}, "factor") + node("Conv", {"x", "filter"}, "sums") +
               node("Mul", {"sums", "factor"}, "y") + output("y"));
  ASSERT_OK(model.status());
  NetworkOptions options;
  options.input_shapes = {{1, 1, 3}};
  Network network;
  ASSERT_OK(network.configure(context(), *model, options));
  EXPECT_EQ(run(network, {1, 2, 3}), (Values{15, 24}));
  ASSERT_OK(network.resize({{1, 1, 4}}));
  EXPECT_EQ(run(network, {1, 2, 3, 4}), (Values{20, 32, 44}));
}

TEST(OnnxResizing, KeepsOneCopyOfThePackedWeights) {
  constexpr int kDepth = 512;
  constexpr std::size_t kWeights = std::size_t{kDepth} * kDepth;
  for (const char* last : {"Add", "Mul", "Max"}) {
    const Result<Model> model =
        model_of(input("x", {-1, kDepth}) + constant("w", {kDepth, kDepth}, kFloat, Values(kWeights, 1)) +
                 constant("b", {kDepth}, kFloat, Values(kDepth, 1)) + node("MatMul", {"x", "w"}, "product") +
                 node(last, {"product", "b"}, "y") + output("y"));
    ASSERT_OK(model.status());
    NetworkOptions options;
    options.input_shapes = {{64, kDepth}};
    Network network;
    ASSERT_OK(network.configure(cpu_context(1), *model, options));
    const std::size_t with_one_copy = heap_bytes();
    for (const int length : {1, 2, 3, 64}) {
      ASSERT_OK(network.resize({{length, kDepth}}));
      EXPECT_LT(heap_bytes(), with_one_copy + kWeights * sizeof(float) / 2) << last << " at length " << length;
      const std::size_t count = static_cast<std::size_t>(length) * kDepth;
      EXPECT_EQ(run(network, Values(count, 2)), Values(count, 2 * kDepth + (last == std::string("Add") ? 1 : 0)));
    }
  }
}

TEST_P(Onnx, NothingDependsOnTheFilesOnceTheyAreLoaded) {
  const std::string stem = "trefoil_" + std::to_string(getpid());
  const std::string path = testing::TempDir() + stem + ".onnx", data_path = testing::TempDir() + stem + ".data";
  const Message external = field(5, field(1, 2) + field(2, kFloat) + field(8, "factors") + field(14, 1) +
                                        field(13, field(1, "location") + field(2, stem + ".data")));
  const Message graph = input("x", {-1, 2}) + external + constant("addends", {2}, kFloat, {10, 20}) +
                        node("Mul", {"x", "factors"}, "scaled") + node("Add", {"scaled", "addends"}, "y") + output("y");
  const Bytes factors = encode(DataType::F32, {2, 3});
  std::ofstream(path) << file_of(graph);
  std::ofstream(data_path) << std::string(factors.begin(), factors.end());
  const Result<Model> model = Model::load(path);
  ASSERT_OK(model.status());
  Network network, later;
  ASSERT_OK(network.configure(context(), *model));

  for (const std::string& name : {path, data_path}) {
    std::filesystem::resize_file(name, 0);
    std::filesystem::remove(name);
  }
  EXPECT_EQ(run(network, {1, 1}), (Values{12, 23}));
  Result<Network> twin = network.clone();
  ASSERT_OK(twin.status());
  ASSERT_OK(twin->resize({{2, 2}}));
  EXPECT_EQ(run(*twin, {1, 1, 2, 2}), (Values{12, 23, 14, 26}));
  ASSERT_OK(later.configure(context(), *model));
  EXPECT_EQ(run(later, {0, 1}), (Values{10, 23}));
}

TEST_P(Onnx, AnInputCanBeBoundAsAConstant) {
  const Result<Model> model =
      model_of(input("x", {6}) + input("shape", {2}, kInt64) + node("Reshape", {"x", "shape"}, "y") + output("y"));
  ASSERT_OK(model.status());
  NetworkOptions options;
  EXPECT_OK(Network::validate(*model, options));
  options.constant_inputs["other"] = {};
  EXPECT_REFUSED(Network::validate(*model, options), "no input named 'other'");
  options.constant_inputs = {{"shape", std::vector<std::byte>(8)}};
  EXPECT_REFUSED(Network::validate(*model, options), "takes 16 bytes; got 8");

  const std::int64_t shape[] = {3, -1};
  options.constant_inputs["shape"].resize(sizeof shape);
  std::memcpy(options.constant_inputs["shape"].data(), shape, sizeof shape);
  Network network;
  ASSERT_OK(network.configure(context(), *model, options));
  EXPECT_EQ(network.input_count(), 2U);
  EXPECT_EQ(network.output(0).info(), f32({3, 2}));
  EXPECT_EQ(run(network, counting(6)), counting(6));
}

}  // namespace
}  // namespace trefoil::test
