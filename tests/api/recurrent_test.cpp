// The recurrent layers against their equations in double.
#include <algorithm>
#include <cmath>
#include <random>

#include "reference/gate_functions.h"
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

constexpr int kBatch = 2, kSteps = 4, kDepth = 5, kUnits = 3;
constexpr float kInputScale = 1.0F / 64, kStateScale = 1.0F / 120, kWeightScale = 1.0F / 128;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double scale_at(const TensorInfo& info, std::size_t index) {
  const Span<const float> scales = info.quantization().channel_scales();
  if (!scales.empty()) return scales[index / info.shape()[1]];
  return info.quantization().empty() ? 1 : info.quantization().scale();
}

Values reals(const Tensor& tensor) {
  Values values = load(tensor);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = (values[i] - tensor.info().quantization().zero_point()) * scale_at(tensor.info(), i);
  }
  return values;
}

void expect_near(const Values& got, const Values& expected, double tolerance) {
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], expected[i], tolerance) << i;
}

double row_times(const Values& matrix, int row, const double* vector, int length) {
  double sum = 0;
  for (int i = 0; i < length; ++i) sum += matrix[row * length + i] * vector[i];
  return sum;
}

class Recurrent : public BackendTest {
 protected:
  /// Reals within -1 and 1.
  Tensor random(const TensorInfo& info) {
    Values values(info.element_count());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double real = (static_cast<double>(engine() % 241) - 120) / 128;
      values[i] =
          info.quantization().empty() ? real : std::round(real / scale_at(info, i)) + info.quantization().zero_point();
    }
    return tensor(info, values);
  }

  TensorInfo like(const Shape& shape, DataType quantized, const QuantizationInfo& quantization) const {
    return type == kInt8 ? TensorInfo(shape, quantized, quantization) : TensorInfo(shape, type);
  }

  // Each gate's recurrent weights have their own scale, but for a GRU, whose two biases here share one.
  void draw(int gates, bool two_biases, bool time_major) {
    const int rows = gates * kUnits;
    std::vector<float> scales(rows, kWeightScale * kInputScale / kStateScale);
    for (int row = 0; row < rows && !two_biases; ++row) scales[row] *= static_cast<float>(1 << row / kUnits);
    x = random(
        like(time_major ? Shape{kSteps, kBatch, kDepth} : Shape{kBatch, kSteps, kDepth}, kInt8, {kInputScale, 9}));
    w = random(like({rows, kDepth}, kInt8, kWeightScale).as_constant());
    r = random(like({rows, kUnits}, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)));
    b = random(like(two_biases ? Shape{2, rows} : Shape{rows}, DataType::S32, kInputScale * kWeightScale));
    h = random(like({kBatch, kUnits}, kInt8, {kStateScale, -4}));
    c = random(like({kBatch, kUnits}, DataType::QSYMM16, 0x1p-12F));
    y = Tensor(context());
  }

  /// Runs the layer twice. cell(W x + b, R h + b', h, c) gives a unit's next h from the sums of its gates.
  template <class Cell>
  void expect_follows(int gates, bool time_major, Cell cell) {
    const Values input = reals(x), weights = reals(w), recurrent = reals(r);
    Values bias = reals(b), state = reals(h), memory = reals(c), output(std::size_t{kBatch} * kSteps * kUnits);
    bias.resize(std::size_t{2} * gates * kUnits);
    for (int run = 0; run < 2; ++run) {
      for (int i = 0; i < kSteps * kBatch; ++i) {
        const int sequence = time_major ? i % kBatch : i / kSteps;
        const Values before = state;
        for (int unit = 0; unit < kUnits; ++unit) {
          Values wx, rh;
          for (int row = unit; row < gates * kUnits; row += kUnits) {
            wx.push_back(row_times(weights, row, &input[i * kDepth], kDepth) + bias[row]);
            rh.push_back(row_times(recurrent, row, &before[sequence * kUnits], kUnits) + bias[gates * kUnits + row]);
          }
          const int at = sequence * kUnits + unit;
          output[i * kUnits + unit] = state[at] = cell(wx, rh, before[at], memory[at]);
        }
      }
      run_into(y);
      expect_near(reals(y), output, tolerance());
      expect_near(reals(h), state, tolerance());
      expect_near(reals(c), memory, tolerance());
    }
  }

  double tolerance() const { return type == kInt8 ? 2.5 * kStateScale : type == DataType::F16 ? 4e-3 : 1e-4; }

  template <class Check>
  void for_each_form(Check check) {
    for (const DataType each : {DataType::F32, DataType::F16, kInt8}) {
      for (const bool time_major : {false, true}) {
        SCOPED_TRACE(std::string(to_string(each)) + (time_major ? ", time major" : ""));
        type = each;
        check(time_major);
      }
    }
  }

  std::mt19937 engine{1};
  DataType type = DataType::F32;
  Tensor x, w, r, b, h, c, y;
};

INSTANTIATE_TEST_SUITE_P(, Recurrent, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

using Outputs = std::vector<Tensor*>;

TEST_P(Recurrent, Rnn) {
  for_each_form([&](bool time_major) {
    draw(1, false, time_major);
    ASSERT_OK(configure<op::RNN>(&x, &w, &r, &b, &h, Outputs{&y, &h}, Activation::tanh(), time_major));
    expect_follows(1, time_major, [](auto& wx, auto& rh, double, double&) { return std::tanh(wx[0] + rh[0]); });
  });
}

TEST_P(Recurrent, Gru) {
  for_each_form([&](bool time_major) {
    draw(3, true, time_major);
    ASSERT_OK(configure<op::GRU>(&x, &w, &r, &b, &h, Outputs{&y, &h}, time_major));
    expect_follows(3, time_major, [](auto& wx, auto& rh, double state, double&) {
      const double z = logistic(wx[0] + rh[0]);
      return z * state + (1 - z) * std::tanh(wx[2] + logistic(wx[1] + rh[1]) * rh[2]);
    });
  });
}

TEST_P(Recurrent, Lstm) {
  for_each_form([&](bool time_major) {
    draw(4, false, time_major);
    ASSERT_OK(configure<op::LSTM>(&x, &w, &r, &b, &h, &c, Outputs{&y, &h, &c}, time_major));
    expect_follows(4, time_major, [](auto& wx, auto& rh, double, double& cell) {
      cell = logistic(wx[1] + rh[1]) * cell + logistic(wx[0] + rh[0]) * std::tanh(wx[2] + rh[2]);
      return logistic(wx[3] + rh[3]) * std::tanh(cell);
    });
  });
}

TEST_P(Recurrent, LstmWithCoupledGatesAndAClip) {
  for_each_form([&](bool time_major) {
    draw(3, false, time_major);
    ASSERT_OK(configure<op::LSTM>(&x, &w, &r, &b, &h, &c, Outputs{&y, &h, &c}, time_major, 0.25F, true));
    expect_follows(3, time_major, [](auto& wx, auto& rh, double, double& cell) {
      const double forget = logistic(wx[0] + rh[0]);
      cell = std::clamp(forget * cell + (1 - forget) * std::tanh(wx[1] + rh[1]), -0.25, 0.25);
      return logistic(wx[2] + rh[2]) * std::tanh(cell);
    });
  });
}

TEST_P(Recurrent, Svdf) {
  constexpr int kRank = 2, kFilters = kRank * kUnits, kMemory = 3;
  for (const DataType each : {DataType::F32, kInt8}) {
    type = each;
    x = random(like({kBatch, kDepth}, kInt8, {kInputScale, 9}));
    w = random(like({kFilters, kDepth}, kInt8, kWeightScale));
    r = random(like({kFilters, kMemory}, DataType::QSYMM16, 0x1p-10F));
    b = random(like({kUnits}, DataType::S32, 0x1p-22F));
    h = random(like({kBatch, kFilters * kMemory}, DataType::QSYMM16, 0x1p-12F));
    y = Tensor(context(), like({kBatch, kUnits}, kInt8, {0.0625F, -20}));
    ASSERT_OK(configure<op::SVDF>(&x, &w, &r, &b, &h, Outputs{&y, &h}, kRank, Activation::relu()));
    const Values input = reals(x), features = reals(w), time = reals(r), bias = reals(b);
    Values state = reals(h);
    for (int run = 0; run < 2; ++run) {
      Values output(std::size_t{kBatch} * kUnits);
      for (int i = 0; i < kBatch * kFilters; ++i) {
        double* memory = &state[i * kMemory];
        std::rotate(memory, memory + 1, memory + kMemory);
        memory[kMemory - 1] = row_times(features, i % kFilters, &input[i / kFilters * kDepth], kDepth);
        output[i / kRank] += row_times(time, i % kFilters, memory, kMemory);
      }
      for (std::size_t i = 0; i < output.size(); ++i) output[i] = std::max(output[i] + bias[i % kUnits], 0.0);
      run_into(y);
      expect_near(reals(y), output, type == kInt8 ? 0.033 : 1e-5);
      expect_near(reals(h), state, 2e-4);
    }
  }
}

// TFLite's arithmetic is itself a dozen steps off in places.
TEST(GateFunctions, StayCloseToTheRealOnes) {
  for (int x = INT16_MIN; x <= INT16_MAX; ++x) {
    ASSERT_NEAR(reference::typed::gate_logistic(x), 32768 * logistic(x / 4096.0), 8) << x;
    for (int bits = 9; bits <= 15; ++bits) {
      ASSERT_NEAR(reference::typed::gate_tanh(x, bits), 32768 * std::tanh(std::ldexp(x, -bits)), 16) << x;
    }
  }
}

TEST(RecurrentDescriptors, AreRefusedByName) {
  const TensorInfo x = int8({1, 2, 5}), w = int8({12, 5}), r = int8({12, 3}), h = int8({1, 3}), none;
  const TensorInfo c({1, 3}, DataType::QSYMM16, 0x1p-12F);
  const auto lstm = [&](const TensorInfo& input, const TensorInfo& weights, const TensorInfo& cell, op::LSTM op = {}) {
    return NELSTMLayer::validate(&input, &weights, &r, nullptr, &h, &cell, {&none, &none, &none}, op);
  };
  EXPECT_OK(lstm(x, w, c));
  EXPECT_REFUSED(lstm({x.shape(), DataType::QASYMM8, 1}, w, c), "input is QASYMM8", "accepted");
  EXPECT_REFUSED(lstm(int8({1, 0, 5}), w, c), "empty");
  EXPECT_REFUSED(lstm(int8({5}), w, c), "rank");
  EXPECT_REFUSED(lstm(x, w, c, {/*time_major=*/true}), "wrong shape", "state");
  EXPECT_REFUSED(lstm(x, w, c, {false, -1}), "clip");
  EXPECT_REFUSED(lstm(x, int8({9, 5}), c), "wrong shape", "weights");
  EXPECT_REFUSED(lstm(x, int8({12, 5}, 1, 1), c), "zero point", "weights");
  EXPECT_REFUSED(lstm(x, w, {c.shape(), DataType::QSYMM16, 0.001F}), "power of two");
  std::vector<float> scales(12, 1);
  scales[4] = 2;
  EXPECT_REFUSED(lstm(x, {w.shape(), DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)}, c),
                 "only between gates");
  EXPECT_REFUSED(NELSTMLayer::validate(&x, &w, &r, nullptr, &h, nullptr, {&none, &none, &none}), "cell is null");
  EXPECT_REFUSED(NEGRULayer::validate(&x, &w, &r, nullptr, &h, &none), "number of outputs");

  const TensorInfo row = int8({1, 3}), square = int8({3, 3}), time({3, 1}, DataType::QSYMM16, 1);
  EXPECT_REFUSED(NERNNLayer::validate(&row, &square, &square, nullptr, &h, {&none, &none}, Activation::relu()), "tanh");
  EXPECT_OK(NESVDF::validate(&row, &square, &time, nullptr, &c, {&row, &none}));
  EXPECT_REFUSED(NESVDF::validate(&row, &square, &time, nullptr, &c, {&row, &none}, 2), "rank must divide");
  EXPECT_REFUSED(NESVDF::validate(&row, &square, &time, nullptr, &c, {&none, &none}), "needs its scale");
}

}  // namespace
}  // namespace trefoil::test
