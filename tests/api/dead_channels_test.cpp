// Channels that cannot affect an output are dropped. The reference backend keeps them, and shows what must come out.
#include "graph/prepare.h"
#include "graph/work.h"
#include "kernels/random.h"
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

ON_EACH_BACKEND(DeadChannels);

// A network like MobileNet, in which many filters are zeros and many inputs of the others have only zeros for weights.
class SparseNetwork {
 public:
  explicit SparseNetwork(std::uint32_t seed)
      : random_(seed), is_unsigned_(seed % 4 == 0), x_(graph_.input("x", TensorInfo({1, 6, 5, 8}, type(), levels()))) {
    for (int block = 0; block < 3; ++block) {
      const std::int32_t window = random_.pick({1, 1, 3});
      add_layer(op::Convolution{{}, Padding2D::same(), {}, clamp()},
                {random_.between(20, 50), window, window, channels()});
      if (random_.between(0, 2) > 0) {
        add_layer(
            op::DepthwiseConvolution{
                {}, random_.between(0, 3) > 0 || block > 0 ? Padding2D::same() : Padding2D{}, {}, clamp()},
            {1, 3, 3, channels()});
      }
      if (random_.between(0, 3) == 0)
        x_ = graph_.add(op::Pooling{op::Pooling::Kind::Max, {2, 2}, {}, Padding2D::same(), clamp()}, {x_});
      if (random_.between(0, 5) == 0) x_ = graph_.add(Activation::leaky_relu(0.3F), {x_}, TensorInfo(type(), levels()));
      if (random_.between(0, 7) == 0) graph_.output("tap" + std::to_string(block), x_);
    }
    x_ = graph_.add(op::Pooling{op::Pooling::Kind::Average, {}, {}, {}, {}, /*is_global=*/true}, {x_});
    x_ = graph_.add(op::Reshape{{1, -1}}, {x_});
    add_layer(op::FullyConnected{}, {40, channels()});
    add_layer(op::FullyConnected{}, {10, channels()});
    graph_.output("y", x_);
  }

  Model model() const { return *graph_.model(); }
  Values input(std::size_t count) {
    Values values(count);
    for (double& value : values) value = random_.between(-128, 127) + offset();
    return values;
  }

 private:
  DataType type() const { return is_unsigned_ ? DataType::QASYMM8 : DataType::QASYMM8_SIGNED; }
  int offset() const { return is_unsigned_ ? 128 : 0; }
  QuantizationInfo levels() { return {1, random_.between(-60, 20) + offset()}; }
  Activation clamp() { return random_.between(0, 1) == 0 ? Activation::relu() : Activation(); }
  std::int32_t channels() const {
    const Shape shape = graph_.info(x_).shape();
    return shape[shape.rank() - 1];
  }
  Graph::Value constant(const TensorInfo& info, const Values& values) {
    const Bytes bytes = encode(info.data_type(), values);
    return graph_.constant(info, bytes.data(), bytes.size());
  }

  template <class Op>
  void add_layer(const Op& op, const Shape& shape) {
    constexpr bool kIsDepthwise = std::is_same_v<Op, op::DepthwiseConvolution>;
    const std::size_t inputs = channels(), outputs = kIsDepthwise ? inputs : shape[0];
    const auto some = [&](std::size_t count, int percent) {
      std::vector<bool> chosen(count);
      for (std::size_t i = 0; i < count; ++i) chosen[i] = random_.between(0, 99) < percent;
      return chosen;
    };
    const std::vector<bool> is_dead = some(outputs, kIsDepthwise ? 10 : 55),
                            is_unread = some(inputs, kIsDepthwise ? 0 : 15);
    Values weights(int8(shape).element_count()), bias(outputs);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const std::size_t output = kIsDepthwise ? i % inputs : i / (weights.size() / outputs);
      weights[i] =
          (is_dead[output] || is_unread[i % inputs] ? 0 : random_.between(-100, 100)) + (is_unsigned_ ? 120 : 0);
    }
    for (double& value : bias) value = random_.between(-20000, 20000);
    std::vector<float> scales(outputs);
    for (float& scale : scales) scale = random_.real(0.001F, 0.004F);
    const TensorInfo info =
        is_unsigned_ ? TensorInfo(shape, type(), {scales[0], 120})
                     : TensorInfo(shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
    const TensorInfo bias_info({static_cast<std::int32_t>(outputs)},
                               random_.between(0, 7) > 0 ? DataType::S32 : DataType::S64);
    const Graph::Value offsets = random_.between(0, 7) > 0 ? constant(bias_info, bias) : Graph::Value();
    x_ = graph_.add(op, {x_, constant(info, weights), offsets}, TensorInfo(type(), levels()));
  }

  Random random_;
  bool is_unsigned_;
  Graph graph_;
  Graph::Value x_;
};

double multiply_adds_on(Backend backend, const Model& model) {
  const graph::Graph graph = *graph::prepare_graph(backend, model, {});
  double total = 0;
  for (const graph::Node& node : graph.nodes) total += graph::work_of(graph, node).multiply_adds;
  return total;
}

TEST_P(DeadChannels, GoWithoutChangingAByte) {
  if (GetParam() == Backend::Reference) GTEST_SKIP() << "it keeps them";
  double before = 0, after = 0;
  for (std::uint32_t seed = 0; seed < (GetParam() == Backend::OpenCL ? 4U : 40U); ++seed) {
    SparseNetwork sparse(seed);
    const Model model = sparse.model();
    before += multiply_adds_on(Backend::Reference, model);
    after += multiply_adds_on(GetParam(), model);
    Network whole, pruned;
    ASSERT_OK(whole.configure(*Context::create_reference(), model));
    ASSERT_OK(pruned.configure(context(), model));
    // The other sizes leave the height and width open.
    for (const Shape& shape : {Shape{1, 6, 5, 8}, Shape{1, 3, 3, 8}, Shape{1, 4, 7, 8}}) {
      const Values input = sparse.input(int8(shape).element_count());
      for (Network* network : {&whole, &pruned}) {
        ASSERT_OK(network->resize({shape}));
        store(network->input(0), input);
        ASSERT_OK(network->run());
      }
      for (std::size_t i = 0; i < whole.output_count(); ++i) {
        ASSERT_EQ(load(pruned.output(i)), load(whole.output(i))) << "seed " << seed;
      }
    }
  }
  EXPECT_LT(after, 0.85 * before);
}

TEST_P(DeadChannels, StayInALayerThatAnotherShapeWouldGroup) {
  const TensorInfo result(DataType::QASYMM8_SIGNED, 1.0F);
  Graph graph;
  Graph::Value x = graph.input("x", int8({1, 1, 1, 16}));
  // Only the second group has weights, and the last layer adds up its 16 outputs.
  Bytes first(32 * 8, 1);
  std::fill_n(first.begin(), 16 * 8, 0);
  x = graph.add(op::Convolution{}, {x, graph.constant(int8({32, 1, 1, 8}), first.data(), first.size())}, result);
  const Bytes last(32, 1);
  graph.output(
      "y", graph.add(op::Convolution{}, {x, graph.constant(int8({1, 1, 1, 32}), last.data(), last.size())}, result));
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model()));
  ASSERT_OK(network.resize({{1, 1, 1, 8}}));
  ASSERT_OK(network.resize({{1, 1, 1, 16}}));
  store(network.input(0), {5, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0});
  ASSERT_OK(network.run());
  EXPECT_EQ(load(network.output(0)), Values{16});
}

}  // namespace
}  // namespace trefoil::test
