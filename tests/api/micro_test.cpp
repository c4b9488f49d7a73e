// Models built by hand, against the host's reference.
#include <trefoil/micro_builder.h>

#include <algorithm>
#include <deque>

#include "core/types.h"
#include "kernels/random.h"
#include "support/backend_test.h"
#include "support/heap_counter.h"

namespace trefoil::test {
namespace {

// Exactly as large as asked for, so that a sanitizer sees any overrun, and not zeroed.
Bytes allocate(micro::Model& model) {
  Bytes arena(model.arena_size(), 0xA5);
  EXPECT_OK(model.allocate(arena.data(), arena.size()));
  return arena;
}

Bytes bytes_of(const micro::Tensor& tensor) {
  const auto* first = tensor.data<std::uint8_t>();
  return {first, first + tensor.info().byte_size()};
}

Bytes floats(const Values& values) { return encode(DataType::F32, values); }

void write(const micro::Tensor& tensor, const Values& values) {
  const Bytes bytes = encode(tensor.info().data_type(), values);
  std::copy(bytes.begin(), bytes.end(), tensor.data<std::uint8_t>());
}

// Builds one model twice: by hand, and from functions on the reference backend, which share no memory.
class Twins {
 public:
  struct Value {
    Value(const Context& context, const TensorInfo& info) : host(context, info), firmware(info) {}
    Value(const Context& context, const TensorInfo& info, Bytes constant)
        : bytes(std::move(constant)), host(context, info), firmware(info, bytes.data()) {}

    Bytes bytes;
    Tensor host;
    micro::Tensor firmware;
    Values input;
    bool is_checked = false;
  };

  explicit Twins(std::uint32_t seed = 1) : random(seed) {}

  Value* input(const TensorInfo& info) {
    Value& value = values_.emplace_back(context_, info);
    value.input = draw(info);
    return fill(value, value.input);
  }

  Value* constant(const TensorInfo& info) {
    const Values values = draw(info);
    return fill(values_.emplace_back(context_, info, encode(info.data_type(), values)), values);
  }

  template <class Op, class... Inputs>
  Value* add(const Op& op, const TensorInfo& info, Inputs... inputs) {
    Value& output = values_.emplace_back(context_, info);
    const auto layer = std::make_shared<micro::Layer<Op>>();
    layers_.push_back(layer);
    Function<Op, Backend::Cpu> function;
    if constexpr (std::is_same_v<Op, op::Concatenate>) {
      EXPECT_OK(layer->configure(model, {firmware(inputs)...}, &output.firmware, op));
      EXPECT_OK(function.configure({host(inputs)...}, &output.host, op));
    } else {
      EXPECT_OK(layer->configure(model, firmware(inputs)..., &output.firmware, op));
      EXPECT_OK(function.configure(host(inputs)..., &output.host, op));
    }
    EXPECT_OK(output.host.allocate());
    EXPECT_OK(function.run());
    output.is_checked = true;
    return &output;
  }

  void expect_equal() {
    const Bytes arena = allocate(model);
    for (int run = 0; run < 2; ++run) {
      for (const Value& value : values_) {
        if (value.firmware.data() != nullptr) write(value.firmware, value.input);
      }
      const std::int64_t allocations = heap_counts().allocations;
      const Status status = model.run();
      EXPECT_EQ(heap_counts().allocations, allocations);
      ASSERT_OK(status);
      for (std::size_t i = 0; i < values_.size(); ++i) {
        const Value& value = values_[i];
        if (!value.is_checked) continue;
        EXPECT_EQ(value.firmware.info(), value.host.info());
        EXPECT_EQ(bytes_of(value.firmware), encode(value.host.info().data_type(), load(value.host))) << "tensor " << i;
      }
    }
  }

  Random random;
  micro::Model model;

 private:
  static const Tensor* host(Value* value) { return value != nullptr ? &value->host : nullptr; }
  // Once read, it is no longer an output.
  static const micro::Tensor* firmware(Value* value) {
    if (value == nullptr) return nullptr;
    value->is_checked = false;
    return &value->firmware;
  }

  Values draw(const TensorInfo& info) {
    const int offset = info.data_type() == DataType::QASYMM8 ? 128 : 0;
    Values values(info.element_count());
    for (double& value : values) {
      value = is_float(info.data_type()) ? double{random.real(-2, 2)} : random.between(-127, 127) + offset;
    }
    return values;
  }

  static Value* fill(Value& value, const Values& values) {
    EXPECT_OK(value.host.allocate());
    store(value.host, values);
    return &value;
  }

  Context context_ = *Context::create(Backend::Reference);
  std::deque<Value> values_;
  std::vector<std::shared_ptr<void>> layers_;
};

class MicroOperators : public testing::TestWithParam<DataType> {
 protected:
  static QuantizationInfo scaled(float scale) {
    if (is_float(GetParam())) return {};
    return {scale, GetParam() == DataType::QASYMM8 ? 120 : GetParam() == DataType::QSYMM16 ? 0 : -3};
  }
  static TensorInfo result(float scale) { return TensorInfo(GetParam(), scaled(scale)); }

  Twins::Value* input(const Shape& shape, float scale = 0.02F) {
    return twins.input({shape, GetParam(), scaled(scale)});
  }

  Twins::Value* weights(const Shape& shape, std::size_t channels) {
    if (is_float(GetParam()) || GetParam() == DataType::QASYMM8) {
      return twins.constant({shape, GetParam(), scaled(0.01F)});
    }
    std::vector<float> scales(channels);
    for (float& scale : scales) scale = twins.random.real(0.005F, 0.02F);
    return twins.constant({shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)});
  }

  Twins::Value* bias(int channels) {
    return twins.constant({{channels}, is_float(GetParam()) ? GetParam() : DataType::S32});
  }

  Twins twins;
  const Shape image{1, 5, 4, 3};
  Twins::Value* const none = nullptr;
};

INSTANTIATE_TEST_SUITE_P(, MicroOperators,
                         testing::Values(DataType::F32, DataType::F16, DataType::BF16, DataType::QASYMM8,
                                         DataType::QASYMM8_SIGNED, DataType::QSYMM16),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(MicroOperators, WithWeightsEqualTheReference) {
  Twins::Value* x = input(image);
  twins.add(op::Convolution{{2, 1}, Padding2D::same(), {}, Activation::relu()}, result(0.1F), x,
            weights({4, 3, 3, 3}, 4), bias(4));
  twins.add(op::DepthwiseConvolution{}, result(0.1F), x, weights({1, 2, 2, 6}, 6), none);
  twins.add(op::Deconvolution{{2, 2}}, result(0.1F), x, weights({2, 3, 3, 3}, 2), bias(2));
  twins.add(op::FullyConnected{}, result(0.1F), x, weights({5, 12}, 5), bias(5));
  twins.add(op::MatMul{}, result(0.1F), x,
            GetParam() == DataType::QSYMM16 ? twins.input(int8({3, 2}, 0.02F)) : input({3, 2}));
  twins.expect_equal();
}

TEST_P(MicroOperators, ElementwiseEqualTheReference) {
  twins.add(op::PRelu{}, result(0.03F), input(image), input({3}));
  twins.add(op::Add{}, result(0.05F), input({3}), input(image, 0.03F));
  twins.add(op::Subtract{}, result(0.05F), input(image), input({4, 1}));
  twins.add(op::Multiply{}, result(0.05F), input(image), input(image));
  const op::Add2D add{is_float(GetParam()) ? std::nullopt : std::optional(-4)};
  twins.add(add, {}, input(image, 0.03125F), input(image, 0.0078125F), input({3}, 0.0078125F));
  for (const Activation& activation : {Activation::relu6(), Activation::tanh(), Activation::hard_swish()}) {
    twins.add(activation, result(0.01F), input(image));
  }
  Twins::Value* bytes = twins.add(op::Quantize{}, int8(image, 0.04F, 2), input(image));
  Twins::Value* real = twins.add(op::Dequantize{}, TensorInfo(DataType::BF16), bytes);
  twins.add(op::Cast{DataType::F16}, {}, real);
  twins.expect_equal();
}

TEST_P(MicroOperators, WindowsAndReductionsEqualTheReference) {
  Twins::Value* x = input(image);
  for (const auto kind : {op::Pooling::Kind::Max, op::Pooling::Kind::Average}) {
    twins.add(op::Pooling{kind, {3, 2}, {2, 2}, Padding2D::same()}, {}, x);
  }
  twins.add(op::ReduceMean{{1, 2}}, result(0.01F), x);
  twins.add(op::Softmax{}, result(0.004F), x);
  twins.add(op::Scale{{7, 9}}, {}, x);
  twins.add(op::Scale{{7, 9}, op::Scale::Interpolation::Nearest}, {}, x);
  twins.expect_equal();
}

TEST_P(MicroOperators, MovementEqualsTheReference) {
  Twins::Value* x = input(image);
  twins.add(op::Concatenate{-2}, result(0.02F), x, input({1, 5, 0, 3}), input({1, 5, 2, 3}, 0.05F));
  twins.add(op::Pad{{0, 1, 0, 0}, {0, 2, 1, 0}, 0.3}, {}, x);
  twins.add(op::Permute{{3, 1, 0, 2}}, {}, x);
  twins.add(op::StridedSlice{{0, 4}, {1, 0}, {1, -2}}, {}, x);
  twins.add(op::StridedSlice{{0}, {0}}, {}, x);
  twins.add(op::Reshape{{-1, 6}}, {}, x);
  twins.add(op::ExpandDims{-1}, {}, twins.constant({{2, 2}, GetParam(), scaled(1)}));
  twins.expect_equal();
}

TEST(Micro, RandomBranchesNeverLoseATensor) {
  for (std::uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Twins twins(seed);
    std::vector<Twins::Value*> values{twins.input(f32({2, 4})), twins.input(f32({2, 4})), twins.constant(f32({2, 4}))};
    const auto any = [&] {
      return values[values.size() - 1 - twins.random.bits() % std::min<std::size_t>(values.size(), 5)];
    };
    const auto layer = [&]() -> Twins::Value* {
      Twins::Value* const a = any();
      Twins::Value* const b = any();
      switch (twins.random.between(0, 4)) {
        case 0:
          return twins.add(op::Subtract{}, {}, a, b);
        case 1:
          return twins.add(Activation::tanh(), {}, a);
        case 2:
          return twins.add(op::Reshape{{2, 4}}, {}, a);
        case 3:
          return twins.add(op::Cast{}, {}, twins.add(op::Cast{DataType::BF16}, {}, a));
        default:
          return twins.add(op::StridedSlice{{0, 1}, {2, 8}, {1, 2}}, {}, twins.add(op::Concatenate{1}, {}, a, b));
      }
    };
    for (int i = 0; i < 12; ++i) values.push_back(layer());
    Twins::Value* kept = values[twins.random.between(3, 14)];
    kept->firmware.keep();
    kept->is_checked = true;
    twins.expect_equal();
  }
}

// x -> dense -> ReLU -> ExpandDims -> y
struct Chain {
  Chain() {
    EXPECT_OK(dense.configure(model, &x, &weights, nullptr, &sums));
    EXPECT_OK(relu.configure(model, &sums, &positive, Activation::relu()));
    EXPECT_OK(expand.configure(model, &positive, &y));
  }

  static constexpr float kWeights[] = {1, 2, 3, -1, -1, -1};
  const micro::Tensor weights{f32({2, 3}), kWeights};
  micro::Tensor x{f32({1, 3})}, sums, positive, y;
  micro::Layer<op::FullyConnected> dense{"dense"};
  micro::Layer<Activation> relu;
  micro::Layer<op::ExpandDims> expand;
  micro::Model model;
};

TEST(Micro, TakesExactlyTheArenaThatItReports) {
  Chain chain;
  const std::size_t size = chain.model.arena_size();
  Bytes arena(size + 16, 0x5A);
  EXPECT_REFUSED(chain.model.allocate(arena.data(), size - 1), std::to_string(size).c_str());
  EXPECT_REFUSED(chain.model.allocate(arena.data() + 1, size), "aligned to 8");
  EXPECT_REFUSED(chain.model.allocate(nullptr, size), "null");
  EXPECT_EQ(chain.model.run().code(), StatusCode::NotReady);
  EXPECT_EQ(chain.dense.run().code(), StatusCode::NotReady);

  ASSERT_OK(chain.model.allocate(arena.data() + 8, size));
  write(chain.x, {1, 1, 2});
  ASSERT_OK(chain.model.run());
  EXPECT_EQ(bytes_of(chain.y), floats({9, 0}));
  EXPECT_EQ(Bytes(arena.begin(), arena.begin() + 8), Bytes(8, 0x5A));
  EXPECT_EQ(Bytes(arena.end() - 8, arena.end()), Bytes(8, 0x5A));
}

TEST(Micro, Int8LayersWorkInPlace) {
  Twins twins;
  const TensorInfo result(DataType::QASYMM8_SIGNED, {0.5F, -128});
  Twins::Value* x = twins.input(int8({1, 30, 7, 22}, 0.02F, 5));
  for (int block = 0; block < 2; ++block) {
    x = twins.add(op::DepthwiseConvolution{{}, Padding2D::same()}, result, x,
                  twins.constant(int8({1, 3, 3, 22}, 0.01F)), twins.constant({{22}, DataType::S32}));
    x = twins.add(op::Convolution{}, result, x, twins.constant(int8({22, 1, 1, 22}, 0.002F)),
                  twins.constant({{22}, DataType::S32}));
  }
  EXPECT_LT(twins.model.arena_size(), 3 * x->firmware.info().byte_size() / 2);
  twins.expect_equal();
}

TEST(MicroBuilder, BuildsALayerALine) {
  using micro::With;
  alignas(8) std::uint8_t arena[8192];
  const std::int8_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1}, signs[] = {1, -1}, mixing[] = {1, 0, 1, 1};
  const std::int32_t bias[] = {0, 2};
  const float scales[] = {1, 0.5F};
  micro::Builder net(arena, sizeof arena);
  micro::Tensor* image = net.input(int8({1, 2, 4, 1}));
  micro::Tensor* x =
      net.convolution(image, With().filters(2).window(2, 2).stride(2, 2).weights(ones, scales).bias(bias).output(1));
  x = net.depthwise(x, With().weights(signs, 1.0F).output(1));
  x = net.max_pool(x, With().window(1, 2));
  micro::Tensor* sums = net.dense(x, With().filters(2).weights(mixing, 1.0F).relu().output(1));
  sums->keep();
  const micro::Tensor* scores = net.softmax(sums);
  ASSERT_OK(net.finish());
  write(*image, {1, 2, 3, 4, 5, 6, 7, 8});
  ASSERT_OK(net.run());
  // The windows add up to 14 and 22, so the channels are 14, 22 and -8, -12.
  EXPECT_EQ(bytes_of(*sums), Bytes({22, 14}));
  EXPECT_EQ(bytes_of(*scores), Bytes({127, 128}));
  EXPECT_LT(net.arena_size(), sizeof arena);
}

TEST(MicroBuilder, KeepsTheFirstMistake) {
  alignas(8) std::uint8_t arena[4096];
  const float weights[6] = {};
  const auto build = [&](std::size_t bytes, std::int32_t filters) {
    micro::Builder net(arena, bytes);
    net.softmax(net.dense(net.softmax(net.input(f32({1, 3}))), micro::With().filters(filters).weights(weights)));
    return std::pair(net.finish(), net.layers());
  };
  EXPECT_OK(build(sizeof arena, 2).first);
  EXPECT_REFUSED(build(sizeof arena, 3).first, "number of weights", "got 6");
  EXPECT_EQ(build(sizeof arena, 3).second, 1);
  EXPECT_REFUSED(build(300, 2).first, "too small");
}

TEST(Micro, ModelsTakeTurnsInOneArena) {
  Chain first, second;
  Bytes arena = allocate(first.model);
  for (Chain* chain : {&second, &first}) {
    std::fill(arena.begin(), arena.end(), 0xFF);
    ASSERT_OK(chain->model.allocate(arena.data(), arena.size()));
    write(chain->x, {-1, 0, 0});
    ASSERT_OK(chain->dense.run());
    EXPECT_EQ(bytes_of(chain->sums), floats({-1, 1}));
  }
}

TEST(Micro, ALongChainNeedsTwoBuffers) {
  micro::Model model;
  std::deque<micro::Tensor> tensors;
  micro::Layer<op::Softmax> layers[9];
  tensors.emplace_back(f32({1000}));
  for (auto& layer : layers) {
    const micro::Tensor* input = &tensors.back();
    ASSERT_OK(layer.configure(model, input, &tensors.emplace_back()));
  }
  EXPECT_LT(model.arena_size(), 2 * 4000 + 1000);
}

TEST(Micro, ReportsEachLayer) {
  struct Log {
    std::uint32_t time = UINT32_MAX - 10;
    std::vector<micro::LayerReport> reports;
  } log;
  const micro::Observer observer{[](const micro::LayerReport& report, void* user) {
                                   static_cast<Log*>(user)->reports.push_back(report);
                                   return Status();
                                 },
                                 [](void* user) { return static_cast<Log*>(user)->time += 7; }, &log};
  Chain chain;
  const Bytes arena = allocate(chain.model);
  ASSERT_OK(chain.model.run(observer));
  ASSERT_EQ(log.reports.size(), 3U);
  const micro::LayerReport &dense = log.reports[0], &relu = log.reports[1], &expand = log.reports[2];
  EXPECT_STREQ(dense.name, "dense");
  EXPECT_STREQ(expand.name, "ExpandDims");
  EXPECT_EQ(dense.ticks, 7U);
  EXPECT_EQ(dense.macs, 6U);
  EXPECT_EQ(dense.borrowed_bytes, 24U);
  EXPECT_EQ(dense.output_bytes, 8U);
  EXPECT_EQ(dense.outputs[0], &chain.sums);
  EXPECT_EQ(relu.output_bytes + expand.output_bytes + expand.table_bytes, 0U);
  EXPECT_EQ(arena.size(), dense.table_bytes + relu.table_bytes + 12 + 8);

  const auto stop = [](const micro::LayerReport&, void*) { return Status(StatusCode::Cancelled, "enough"); };
  EXPECT_REFUSED(chain.model.run({stop}), "enough");
}

TEST(Micro, Add2DWorksInPlaceWithANewExponent) {
  const std::int8_t b_values[] = {-1, 3};
  const micro::Tensor b(int8({2}, 0.0625F), b_values);
  micro::Tensor a(int8({2})), sum;
  micro::Model model;
  micro::Layer<op::Add2D> add;
  EXPECT_REFUSED(add.configure(model, &a, &b, nullptr, nullptr, {-4}), "a tensor of its own");
  ASSERT_OK(add.configure(model, &a, &b, nullptr, &sum, {-4, {}, "join"}));
  const Bytes arena = allocate(model);
  write(a, {0, 2});
  ASSERT_OK(model.run());
  EXPECT_STREQ(add.name(), "join");
  EXPECT_EQ(sum.data(), a.data());
  EXPECT_EQ(sum.info(), b.info());
  EXPECT_EQ(bytes_of(sum), encode(DataType::S8, {-1, 35}));
}

TEST(Micro, OverwritesAnInputWhenAsked) {
  const float slope = 0.5F;
  const micro::Tensor alpha(f32({}), &slope);
  micro::Tensor x(f32({2}));
  micro::Model model;
  micro::Layer<op::PRelu> first, second;
  ASSERT_OK(first.configure(model, &x, &alpha, nullptr));
  ASSERT_OK(second.configure(model, &x, &alpha, &x));
  const Bytes arena = allocate(model);
  write(x, {-8, 3});
  ASSERT_OK(model.run());
  EXPECT_EQ(bytes_of(x), floats({-2, 3}));
}

TEST(Micro, LambdaHasSeveralOutputsAndIsFreedOnce) {
  int frees = 0;
  op::Lambda lambda;
  lambda.free = [](void* count) { ++*static_cast<int*>(count); };
  lambda.parameters = &frees;
  {
    micro::Tensor a(f32({2})), b(f32({1})), c, d;
    micro::Model model;
    micro::Layer<op::Lambda> copy;
    EXPECT_OK(copy.validate({&a.info()}, {&c.info()}, lambda));
    EXPECT_EQ(frees, 0);
    EXPECT_REFUSED(copy.configure(model, {&a, &a}, {&c, &c}, lambda), "already in use");
    EXPECT_EQ(frees, 1);
    ASSERT_OK(copy.configure(model, {&a, &b}, {&c, &d}, lambda));
    const Bytes arena = allocate(model);
    write(a, {1, 2});
    write(b, {3});
    ASSERT_OK(model.run());
    EXPECT_EQ(bytes_of(c), floats({1, 2}));
    EXPECT_EQ(bytes_of(d), floats({3}));
    EXPECT_EQ(frees, 1);
  }
  EXPECT_EQ(frees, 2);
}

TEST(Micro, RefusesBadWiring) {
  Chain chain;
  const std::size_t size = chain.model.arena_size();
  micro::Tensor out, flash(f32({2}), Chain::kWeights);
  const micro::Tensor missing(f32({2}), nullptr), strided(f32({2}).with_strides({2}));
  const micro::Tensor odd(f32({2}), reinterpret_cast<const char*>(Chain::kWeights) + 1);
  micro::Model other;
  micro::Layer<Activation> layer;
  EXPECT_REFUSED(chain.relu.configure(chain.model, &chain.y, &out), "already part of a model");
  EXPECT_REFUSED(layer.configure(other, &chain.y, &out), "another model");
  EXPECT_REFUSED(layer.configure(chain.model, &chain.positive, &chain.sums), "already in use");
  EXPECT_REFUSED(layer.configure(chain.model, &flash, &flash), "borrowed");
  EXPECT_REFUSED(layer.configure(chain.model, nullptr, nullptr), "missing");
  EXPECT_REFUSED(layer.configure(chain.model, &missing, &out), "null");
  EXPECT_REFUSED(layer.configure(chain.model, &odd, &out), "aligned");
  EXPECT_REFUSED(layer.configure(chain.model, &strided, &out), "dense");
  EXPECT_REFUSED(micro::Layer<op::Softmax>::validate(&flash.info(), nullptr), "in place");
  const std::vector<const TensorInfo*> many(17, &flash.info());
  EXPECT_REFUSED(micro::Layer<op::Concatenate>::validate(many, &out.info()), "at most 16");
  EXPECT_FALSE(out.info().has_shape());
  EXPECT_EQ(chain.model.arena_size(), size);
}

}  // namespace
}  // namespace trefoil::test
