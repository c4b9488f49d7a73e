// Files that are missing, damaged, or beyond what Trefoil runs.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "kernels/random.h"
#include "support/backend_test.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

Bytes small_classifier() {
  ModelBuilder builder;
  const TensorInfo image = int8({1, 4, 4, 2}, 0.5F, 3);
  const int x = builder.input(image);
  const TensorInfo filter({2, 3, 3, 2}, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel({0.1F, 0.2F}));
  int y = builder.pad(x, {0, 1, 1, 0}, {0, 1, 1, 0});
  y = builder.node(Opcode::Conv, {y, builder.constant(filter, counting(36)), builder.integers({1, 2})}, image,
                   Options::conv({true}));
  y = builder.node(Opcode::Add, {x, y}, image, Options::add(Fused::Relu));
  y = builder.node(Opcode::Concatenation, {x, y}, int8({1, 8, 4, 2}, 0.5F, 3), Options::concatenation(1));
  y = builder.node(Opcode::MaxPool, {y}, int8({1, 4, 2, 2}, 0.5F, 3), Options::pool({true, {2, 2}}, {2, 2}));
  y = builder.node(Opcode::Reshape, {y, builder.integers({1, -1})}, int8({1, 16}, 0.5F, 3));
  return builder.file(
      {builder.node(Opcode::FullyConnected, {y, builder.constant(int8({2, 16}), counting(32))}, int8({1, 2}))});
}

// Takes a file as far as it will go. Once validate has accepted it, only memory may run out.
Status try_out(const Context& context, const Bytes& file, std::size_t bytes) {
  const Result<Model> model = Model::from_memory(file.data(), bytes);
  if (!model.ok()) return model.status();
  if (Status validated = Network::validate(*model); !validated.ok()) return validated;
  Network network;
  Status status = network.configure(context, *model);
  if (status.ok() && network.arena_bytes() < 1 << 20) {
    for (std::size_t i = 0; i < network.input_count(); ++i) {
      const Bytes ones(network.input(i).info().byte_size(), 1);
      EXPECT_OK(network.input(i).write(ones.data(), ones.size()));
    }
    status = network.run();
  }
  EXPECT_TRUE(status.ok() || status.code() == StatusCode::OutOfMemory) << status.message();
  return status;
}

TEST(ModelFiles, DescribeTheirPorts) {
  Bytes file = small_classifier();
  const Model model = *Model::from_memory(file.data(), file.size());
  file.assign(file.size(), 0);
  ASSERT_EQ(model.inputs().size(), 1U);
  EXPECT_EQ(model.inputs()[0].name, "t0");
  EXPECT_EQ(model.inputs()[0].info, int8({1, 4, 4, 2}, 0.5F, 3));
  ASSERT_EQ(model.outputs().size(), 1U);
  EXPECT_EQ(model.outputs()[0].info, int8({1, 2}));
  EXPECT_OK(Network::validate(model));
}

TEST(ModelFiles, MayBeCutShortOnceTheyAreLoaded) {
  const Bytes file = small_classifier();
  std::FILE* package = std::tmpfile();
  ASSERT_NE(package, nullptr);
  const int descriptor = fileno(package);
  ASSERT_EQ(pwrite(descriptor, file.data(), file.size(), /*offset=*/4096), static_cast<ssize_t>(file.size()));
  const Result<Model> loaded = Model::load(descriptor, 4096, file.size());
  ASSERT_EQ(ftruncate(descriptor, 0), 0);
  ASSERT_EQ(std::fclose(package), 0);
  ASSERT_OK(loaded.status());

  std::vector<Values> answers;
  for (const Model& model : {*loaded, *Model::from_memory(file.data(), file.size())}) {
    Network network;
    ASSERT_OK(network.configure(cpu_context(1), model));
    store(network.input(0), counting(32, -16));
    ASSERT_OK(network.run());
    answers.push_back(load(network.output(0)));
  }
  EXPECT_EQ(answers[0], answers[1]);
}

// A file of 5 MiB, which is large enough for its weights to stay in it.
class LargeModelFile : public testing::Test {
 protected:
  static constexpr int kRows = 1280, kColumns = 1024;

  void SetUp() override { save(path, 1); }
  void TearDown() override { std::filesystem::remove(path); }

  // A dense layer, all of whose weights are `weight`.
  static void save(const std::string& to, double weight) {
    ModelBuilder builder;
    const int x = builder.input(f32({1, kColumns}));
    const int weights = builder.constant(f32({kRows, kColumns}), Values(std::size_t{kRows} * kColumns, weight));
    const Bytes file = builder.file({builder.node(Opcode::FullyConnected, {x, weights}, f32({1, kRows}))});
    std::ofstream(to, std::ios::binary) << std::string(file.begin(), file.end());
  }

  static void expect_weight(Network& network, double weight) {
    store(network.input(0), Values(kColumns, 1));
    ASSERT_OK(network.run());
    EXPECT_EQ(load(network.output(0)), Values(kRows, kColumns * weight));
  }

  const std::string path = testing::TempDir() + "large" + std::to_string(getpid()) + ".tflite";
  const Context context = cpu_context(1);
  Network network;
};

TEST_F(LargeModelFile, MayBeRenamedOverAndRemoved) {
  const Model model = *Model::load(path);
  save(path + ".new", 2);
  std::filesystem::rename(path + ".new", path);
  const Model newer = *Model::load(path);
  std::filesystem::remove(path);
  ASSERT_OK(network.configure(context, model));
  expect_weight(network, 1);
  Network second;
  ASSERT_OK(second.configure(context, newer));
  expect_weight(second, 2);
}

TEST_F(LargeModelFile, MayLieInAPackageWhoseDescriptorIsClosed) {
  const std::string model_bytes(std::istreambuf_iterator<char>(std::ifstream(path, std::ios::binary).rdbuf()), {});
  std::ofstream(path, std::ios::binary) << "odd" << model_bytes << "and more";
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const Result<Model> model = Model::load(descriptor, 3, model_bytes.size());
  ASSERT_EQ(close(descriptor), 0);
  ASSERT_OK(model.status());
  ASSERT_OK(network.configure(context, *model));
  expect_weight(network, 1);
}

TEST_F(LargeModelFile, ThatIsCutShortFailsOnlyNewNetworks) {
  const Model model = *Model::load(path);
  ASSERT_OK(network.configure(context, model));
  std::filesystem::resize_file(path, 100);
  expect_weight(network, 1);
  const Status status = Network().configure(context, model);
  EXPECT_EQ(status.code(), StatusCode::BadFile);
  EXPECT_REFUSED(status, "has changed", "load it again");
}

TEST_F(LargeModelFile, ThatIsRewrittenIsRefusedEvenWithItsOldTime) {
  const Model model = *Model::load(path);
  const auto time = std::filesystem::last_write_time(path);
  save(path, 2);
  EXPECT_REFUSED(network.configure(context, model), "load it again");
  std::filesystem::last_write_time(path, time);
  EXPECT_REFUSED(network.configure(context, model), "load it again");
}

TEST_F(LargeModelFile, ThatIsCutShortLeavesANarrowedTableToOtherShapes) {
  ModelBuilder builder;
  const int rows = builder.input({{1}, DataType::S32});
  const int table = builder.constant(f32({kRows, kColumns}), Values(std::size_t{kRows} * kColumns, 1.5));
  constexpr auto kGather = static_cast<Opcode>(36);
  const Bytes file = builder.file({builder.node(kGather, {table, rows}, f32({1, kColumns}))});
  std::ofstream(path, std::ios::binary) << std::string(file.begin(), file.end());
  ASSERT_OK(network.configure(context, *Model::load(path)));
  EXPECT_EQ(network.nodes().size(), 2U) << "a gather and a cast";
  std::filesystem::resize_file(path, 100);
  ASSERT_OK(network.resize({{2}}));
  store(network.input(0), {0, kRows - 1});
  ASSERT_OK(network.run());
  EXPECT_EQ(load(network.output(0)), Values(std::size_t{2} * kColumns, 1.5));
}

TEST(ModelFiles, MayHaveAnArchiveAfterThem) {
  Bytes file = small_classifier();
  file.insert(file.end(), {'P', 'K', 3, 4, 0});
  EXPECT_OK(try_out(cpu_context(1), file, file.size()));
}

TEST(ModelFiles, ThatCannotBeReadAreNamed) {
  EXPECT_REFUSED(Model::load(TREFOIL_SOURCE_DIR "/missing.tflite").status(), "missing.tflite", "No such file");
  EXPECT_REFUSED(Model::load(TREFOIL_SOURCE_DIR).status(), "not a regular file");
  EXPECT_REFUSED(Model::load(TREFOIL_SOURCE_DIR "/LICENSE").status(), "LICENSE", "not a .tflite model");
  EXPECT_REFUSED(Model::from_memory(nullptr, 100).status(), "null");
}

TEST(ModelFiles, CutShortAnywhereAreRefused) {
  const Bytes file = small_classifier();
  const Context context = cpu_context(1);
  ASSERT_OK(try_out(context, file, file.size()));
  for (std::size_t bytes = 0; bytes < file.size(); ++bytes) {
    const Status status = try_out(context, file, bytes);
    ASSERT_EQ(status.code(), StatusCode::BadFile) << bytes << " of " << file.size() << ": " << status.message();
    EXPECT_REFUSED(status, "truncated");
  }
}

TEST(ModelFiles, WithAnyByteChangedAreRefusedOrRun) {
  const Bytes sound = small_classifier();
  const Context context = cpu_context(1);
  Random random(3);
  int refused = 0;
  int run = 0;
  for (std::size_t position = 0; position < sound.size(); ++position) {
    for (const std::uint32_t value : {sound[position] + 1U, sound[position] - 1U, random.bits()}) {
      SCOPED_TRACE("byte " + std::to_string(position) + " set to " + std::to_string(value % 256));
      Bytes file = sound;
      file[position] = static_cast<std::uint8_t>(value);
      ++(try_out(context, file, file.size()).ok() ? run : refused);
    }
  }
  EXPECT_GT(refused, 500);
  EXPECT_GT(run, 500);
}

TEST(ModelFiles, HaveAllTheirBadNodesListedAtOnce) {
  ModelBuilder builder;
  int y = builder.node(Opcode::LshProjection, {builder.input(f32({2}))}, f32({2}));
  y = builder.node(Opcode::Relu, {y}, f32({2}));
  y = builder.custom("Mystery", {y}, f32({2}));
  y = builder.node(Opcode::Add, {y, builder.constant(f32({3}), {1, 2, 3})}, f32({2}));
  const Model model = builder.model({builder.node(Opcode::SkipGram, {y}, f32({2}))});
  const Status validated = Network::validate(model);
  EXPECT_EQ(validated.code(), StatusCode::Unsupported);
  EXPECT_REFUSED(validated, "4 of 5 nodes", "node 0 LSH_PROJECTION 't1'", "Mystery", "node 3 ADD", "do not broadcast",
                 "because an earlier node", "node 4 SKIP_GRAM");
  EXPECT_EQ(std::strstr(validated.message(), "RELU"), nullptr);
  EXPECT_STREQ(Network().configure(cpu_context(1), model).message(), validated.message());
}

TEST(ModelFiles, WithACycleAreRefused) {
  ModelBuilder builder;
  const int x = builder.input(f32({2}));
  const int y = builder.node(Opcode::Add, {x, x + 1}, f32({2}));
  EXPECT_REFUSED(Network::validate(builder.model({y})), "used before anything writes it");
}

}  // namespace
}  // namespace trefoil::test
