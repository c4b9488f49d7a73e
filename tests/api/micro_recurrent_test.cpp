// Recurrent layers built by hand, against the host's functions.
#include <trefoil/micro.h>

#include <algorithm>
#include <deque>

#include "kernels/random.h"
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

constexpr int kMicroBatch = 2, kMicroSteps = 3, kMicroDepth = 5, kMicroUnits = 4;

class MicroRecurrent : public testing::TestWithParam<DataType> {
 protected:
  struct Twin {
    Twin(const Context& context, const TensorInfo& info) : host(context, info), firmware(info) {}
    Twin(const Context& context, const TensorInfo& info, Bytes constant)
        : bytes(std::move(constant)), host(context, info), firmware(info, bytes.data()) {}

    Bytes bytes;
    Tensor host;
    micro::Tensor firmware;
  };

  static TensorInfo like(const Shape& shape, DataType quantized, const QuantizationInfo& quantization) {
    return GetParam() == kInt8 ? TensorInfo(shape, quantized, quantization) : TensorInfo(shape, GetParam());
  }

  Values draw(const TensorInfo& info) {
    Values values(info.element_count());
    for (double& value : values) value = random.between(-127, 127) / (GetParam() == kInt8 ? 1.0 : 128.0);
    return values;
  }

  Twin& variable(const TensorInfo& info) {
    Twin& twin = twins.emplace_back(context, info);
    EXPECT_OK(twin.host.allocate());
    return twin;
  }

  Twin& constant(const Shape& shape, DataType quantized = kInt8, float scale = 0x1p-7F) {
    const TensorInfo info = like(shape, quantized, scale);
    const Values values = draw(info);
    Twin& twin = twins.emplace_back(context, info, encode(info.data_type(), values));
    EXPECT_OK(twin.host.allocate());
    store(twin.host, values);
    return twin;
  }

  Twin& sequence(std::int32_t depth) { return variable(like({kMicroBatch, kMicroSteps, depth}, kInt8, {0x1p-7F, -9})); }
  Twin& state() { return variable(like({kMicroBatch, kMicroUnits}, kInt8, {0x1p-7F, -9})); }

  /// Two sequences of three runs, with a later layer that would take over the states' memory if it could.
  template <class Op, class... States>
  void expect_same(const Op& op, Twin& x, Twin& w, Twin& r, Twin* b, Twin& y, States&... states) {
    Function<Op, Backend::Cpu> function;
    ASSERT_OK(function.configure(&x.host, &w.host, &r.host, b != nullptr ? &b->host : nullptr, &states.host...,
                                 {&y.host, &states.host...}, op));
    micro::Model model;
    micro::Layer<Op> layer;
    micro::Layer<op::Concatenate> later;
    micro::Tensor twice;
    ASSERT_OK(layer.configure(model, &x.firmware, &w.firmware, &r.firmware, b != nullptr ? &b->firmware : nullptr,
                              &states.firmware..., {&y.firmware, &states.firmware...}, op));
    ASSERT_OK(later.configure(model, {&y.firmware, &y.firmware}, &twice, {0}));
    EXPECT_REFUSED(model.reset(), "allocate");
    Bytes arena(model.arena_size(), 0xA5);
    ASSERT_OK(model.allocate(arena.data(), arena.size()));

    for (int run = 0; run < 6; ++run) {
      for (Tensor* each : {&states.host...}) {
        if (run % 3 == 0) store(*each, Values(each->info().element_count(), each->info().quantization().zero_point()));
      }
      ASSERT_OK(run == 3 ? model.reset() : Status());
      const Values input = draw(x.host.info());
      store(x.host, input);
      const Bytes bytes = encode(GetParam(), input);
      std::copy(bytes.begin(), bytes.end(), x.firmware.data<std::uint8_t>());
      ASSERT_OK(function.run());
      ASSERT_OK(model.run());
      const auto* first = twice.data<std::uint8_t>();
      EXPECT_EQ(Bytes(first, first + y.host.info().byte_size()), encode(GetParam(), load(y.host))) << "run " << run;
    }
  }

  Random random{1};
  Context context = *Context::create(Backend::Reference);
  std::deque<Twin> twins;
};

INSTANTIATE_TEST_SUITE_P(, MicroRecurrent, testing::Values(DataType::F32, kInt8));

TEST_P(MicroRecurrent, Rnn) {
  expect_same(op::RNN{}, sequence(kMicroDepth), constant({kMicroUnits, kMicroDepth}),
              constant({kMicroUnits, kMicroUnits}), nullptr, sequence(kMicroUnits), state());
}

TEST_P(MicroRecurrent, Gru) {
  expect_same(op::GRU{}, sequence(kMicroDepth), constant({3 * kMicroUnits, kMicroDepth}),
              constant({3 * kMicroUnits, kMicroUnits}), &constant({2, 3 * kMicroUnits}, DataType::S32, 0x1p-14F),
              sequence(kMicroUnits), state());
}

TEST_P(MicroRecurrent, Lstm) {
  expect_same(op::LSTM{}, sequence(kMicroDepth), constant({4 * kMicroUnits, kMicroDepth}),
              constant({4 * kMicroUnits, kMicroUnits}), &constant({4 * kMicroUnits}, DataType::S32, 0x1p-14F),
              sequence(kMicroUnits), state(), variable(like({kMicroBatch, kMicroUnits}, DataType::QSYMM16, 0x1p-12F)));
}

TEST_P(MicroRecurrent, Svdf) {
  constexpr int kRank = 2, kMemory = 3;
  expect_same(op::SVDF{kRank}, variable(like({kMicroBatch, kMicroDepth}, kInt8, {0x1p-7F, 3})),
              constant({kRank * kMicroUnits, kMicroDepth}), constant({kRank * kMicroUnits, kMemory}, DataType::QSYMM16),
              &constant({kMicroUnits}, DataType::S32, 0x1p-17F),
              variable(like({kMicroBatch, kMicroUnits}, kInt8, {0x1p-5F, 5})),
              variable(like({kMicroBatch, kRank * kMicroUnits * kMemory}, DataType::QSYMM16, 0x1p-10F)));
}

TEST(MicroState, NeedsATensorOfItsOwn) {
  static constexpr float kWeights[4] = {};
  const micro::Tensor w(f32({2, 2}), kWeights);
  micro::Tensor x(f32({1, 2})), h(f32({1, 2})), fixed(f32({1, 2}).as_constant()), flash(f32({1, 2}), kWeights);
  micro::Tensor computed, y, next;
  micro::Model model;
  micro::Layer<Activation> relu;
  ASSERT_OK(relu.configure(model, &x, &computed, Activation::relu()));
  micro::Layer<op::RNN> rnn;
  EXPECT_REFUSED(rnn.configure(model, &x, &w, &w, nullptr, &computed, {&y, &computed}), "of its own");
  EXPECT_REFUSED(rnn.configure(model, &h, &w, &w, nullptr, &h, {&y, &h}), "of its own");
  EXPECT_REFUSED(rnn.configure(model, &x, &w, &w, nullptr, &h, {&h, &next}), "already in use");
  EXPECT_REFUSED(rnn.configure(model, &x, &w, &w, nullptr, &flash, {&y, &flash}), "borrowed");
  EXPECT_REFUSED(rnn.configure(model, &x, &w, &w, nullptr, &fixed, {&y, &fixed}), "constant");
  EXPECT_OK(rnn.configure(model, &x, &w, &w, nullptr, &computed, {&y, &next}));

  const TensorInfo row({1, 2}, DataType::F16), square({2, 2}, DataType::F16);
  EXPECT_REFUSED(micro::Layer<op::RNN>::validate(&row, &square, &square, nullptr, &row, {&row, &row}), "F32");
}

}  // namespace
}  // namespace trefoil::test
