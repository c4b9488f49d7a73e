// The candidates for the layers with state against the reference, on random layers with several outputs.
#include "cpu/stateful.h"

#include <gtest/gtest.h>

#include <map>

#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "kernels/case.h"
#include "kernels/draws.h"
#include "kernels/fenced_memory.h"
#include "kernels/with_opencl.h"
#include "ops/recurrent_checks.h"
#include "reference/recurrent.h"
#include "reference/stateful.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

constexpr DataType kInt8 = DataType::QASYMM8_SIGNED;

template <class Plan>
struct StatefulCase {
  Plan plan;
  Layer layer;
  std::vector<TensorInfo> outputs;  ///< the result, and then each next state
};

// ---- Draws ----

TensorInfo info_near(Random& random, const Shape& shape, DataType type, double scale) {
  return {shape, type, draw_quantization(random, type, scale)};
}

// Floats are small enough that a step does not magnify the rounding errors of the one before.
Operand draw_values(Random& random, const TensorInfo& info, float reach = 1) {
  if (!is_float(info.data_type())) return draw_operand(random, info);
  Operand operand(info);
  for (std::size_t i = 0; i < operand.size(); ++i) operand.set(i, random.real(-reach, reach));
  return operand;
}

// Integer sums usually land where the gates are steep, and now and then far off either way.
Operand draw_gate_weights(Random& random, DataType type, std::int32_t gates, std::int32_t units, std::int32_t depth) {
  const Shape shape{gates * units, depth};
  const float reach = 1 / std::sqrt(static_cast<float>(depth));
  if (is_float(type)) return draw_values(random, {shape, type}, reach);
  const auto scale = [&] { return draw_scale(random, reach / 64 * (random.one_in(10) ? random.power(-20, 20) : 1)); };
  if (gates == 1 || random.one_in(2)) return draw_operand(random, TensorInfo(shape, type, scale()));
  std::vector<float> scales;
  for (std::int32_t gate = 0; gate < gates; ++gate) scales.insert(scales.end(), units, scale());
  return draw_operand(random, TensorInfo(shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)));
}

Operand draw_sum_bias(Random& random, DataType type, const Shape& shape) {
  if (is_float(type)) return draw_values(random, {shape, type});
  Operand bias(TensorInfo(shape, DataType::S32));
  const std::int32_t reach = random.one_in(10) ? INT32_MAX : 4000;
  for (std::size_t i = 0; i < bias.size(); ++i) bias.set(i, random.between(-reach, reach));
  return bias;
}

template <class Op>
auto stateful_case(Random& random, const Op& op, std::vector<Operand> inputs, std::vector<TensorInfo> outputs) {
  const bool has_constants = !random.one_in(4);
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (i == ops::kState || i == ops::kCell || !inputs[i].is_given()) continue;
    inputs[i].info = inputs[i].info.as_constant(has_constants || random.one_in(2));
  }
  if (is_float(inputs[0].info.data_type()) && random.one_in(6)) {
    inputs[0].set(random.bits() % inputs[0].size(), random.pick({NAN, INFINITY, -INFINITY}));
  }
  Layer layer{ops::traits_of<Op>().name, std::move(inputs), {}};
  EXPECT_OK(ops::infer_outputs(op, layer.descriptors(), {outputs.data(), outputs.size()}));
  auto plan = ops::lower(op, layer.descriptors(), outputs[0]);
  return StatefulCase<decltype(plan)>{plan, std::move(layer), std::move(outputs)};
}

// Input, weights, recurrent weights, bias and state. Some are large enough for threads to share a step.
std::vector<Operand> draw_sequence(Random& random, DataType type, std::int32_t gates, bool time_major,
                                   std::int32_t cells, std::int32_t units) {
  const std::int32_t batch = random.pick({1, 1, 1, 2, 3, 4, 5, 7, 14});
  const std::int32_t steps = cells < 40 && random.one_in(4) ? random.between(1, 100 / batch) : random.between(1, 3);
  const std::int32_t depth = draw_channels(random);
  const Shape shape = time_major ? Shape{steps, batch, depth} : Shape{batch, steps, depth};
  return {draw_values(random, info_near(random, shape, type, 0.02), random.pick({1.0F, 8.0F})),
          draw_gate_weights(random, type, gates, cells, depth), draw_gate_weights(random, type, gates, cells, units),
          draw_sum_bias(random, type, {gates * cells}),
          draw_values(random, info_near(random, {batch, units}, type, 0.008 * random.pick({1.0, 1.0, 1.0, 1e-4})))};
}

std::int32_t draw_cell_count(Random& random) {
  return random.one_in(12) ? random.between(150, 260) : draw_channels(random);
}

op::LSTM draw_lstm(Random& random) {
  return {random.one_in(2), random.pick({0.0F, 0.0F, 0.4F, 10.0F}), random.one_in(3)};
}

Operand draw_cell(Random& random, DataType type, const Shape& shape) {
  if (is_float(type)) return draw_values(random, {shape, type}, 3);
  return draw_operand(random, TensorInfo(shape, DataType::QSYMM16, std::ldexp(1.0F, -random.between(9, 15))));
}

StatefulCase<RecurrentPlan> draw_recurrent(Random& random, DataType type) {
  const std::int32_t units = draw_cell_count(random);
  const op::LSTM lstm = draw_lstm(random);
  const std::int32_t kind = random.between(0, 3);
  const std::int32_t gates = kind == 0 ? 1 : kind == 1 || lstm.coupled_gates ? 3 : 4;
  std::vector<Operand> inputs = draw_sequence(random, type, gates, lstm.time_major, units, units);
  if (kind == 1) inputs[ops::kBias] = draw_sum_bias(random, type, {2, gates * units});
  if (random.one_in(5)) inputs[ops::kBias] = {};
  if (kind == 0) {
    const bool clamps = is_float(type) && random.one_in(2);
    const Activation activation = clamps ? random.pick({Activation::relu(), Activation::relu6()}) : Activation::tanh();
    return stateful_case(random, op::RNN{activation, lstm.time_major}, inputs, {{}, {}});
  }
  if (kind == 1) return stateful_case(random, op::GRU{lstm.time_major}, inputs, {{}, {}});
  inputs.push_back(draw_cell(random, type, inputs[ops::kState].info.shape()));
  return stateful_case(random, lstm, inputs, {{}, {}, {}});
}

StatefulCase<ExtendedLstmPlan> draw_extended(Random& random, DataType type) {
  ops::ExtendedLstm op{draw_lstm(random), random.pick({0.0F, 0.3F})};
  const std::int32_t gates = op.lstm.coupled_gates ? 3 : 4;
  const bool projects = random.one_in(2);
  const std::int32_t cells = draw_cell_count(random);
  const std::int32_t units = projects ? draw_cell_count(random) : cells;
  std::vector<Operand> inputs = draw_sequence(random, type, gates, op.lstm.time_major, cells, units);
  inputs.push_back(draw_cell(random, type, {inputs[ops::kState].info.shape()[0], cells}));
  inputs.resize(ops::kProjectionBias + 1);
  const auto by_cell = [&](std::int32_t rows) {
    return draw_values(random, info_near(random, {rows * cells}, is_float(type) ? type : DataType::QSYMM16, 1), 0.5F);
  };
  if (random.one_in(2)) inputs[ops::kPeepholes] = by_cell(gates - 1);
  // The norm of a few floats that are nearly alike would magnify their rounding errors.
  if (random.one_in(2) && (cells > 7 || !is_float(type))) inputs[ops::kNorms] = by_cell(gates);
  if (projects) inputs[ops::kProjection] = draw_gate_weights(random, type, 1, units, cells);
  if (projects && random.one_in(2)) inputs[ops::kProjectionBias] = draw_sum_bias(random, type, {units});
  for (auto& gate : op.gates) gate = {draw_scale(random, 0x1p-12), draw_scale(random, 1e-5), draw_scale(random, 3e-5)};
  op.hidden = ops::encoding(info_near(random, {}, kInt8, 0.008));
  return stateful_case(random, op, inputs, {{}, {}, {}, {}});
}

StatefulCase<SvdfPlan> draw_svdf(Random& random, DataType type) {
  const std::int32_t batch = random.pick({1, 1, 2, 3, 9});
  const std::int32_t rank = random.between(1, 3);
  const std::int32_t units = draw_cell_count(random);
  const std::int32_t depth = draw_channels(random);
  const std::int32_t memory = random.pick({1, 2, 5, 8, 11, 32});
  const DataType wide = is_float(type) ? type : DataType::QSYMM16;
  const TensorInfo output(type, draw_quantization(random, type, 0.05));
  return stateful_case(random, op::SVDF{rank, draw_clamp(random, output)},
                       {draw_values(random, info_near(random, {batch, depth}, type, 0.02)),
                        draw_gate_weights(random, type, 1, units * rank, depth),
                        draw_values(random, info_near(random, {units * rank, memory}, wide, 1e-5)),
                        random.one_in(4) ? Operand() : draw_sum_bias(random, type, {units}),
                        draw_values(random, info_near(random, {batch, units * rank * memory}, wide, 2e-4))},
                       {output, {}});
}

StatefulCase<LinearAttentionPlan> draw_linear_attention(Random& random, DataType /*type*/) {
  const std::int32_t batch = random.between(1, 2), tokens = random.pick({1, 1, 2, 9});
  const std::int32_t heads = random.pick({2, 4}), depth = random.pick({1, 5, 32}),
                     width = random.pick({1, 16, 37, 64, 130});
  const auto by_heads = [&](std::int32_t count, std::int32_t length, float reach) {
    return draw_values(random, {{batch, tokens, count, length}, DataType::F32}, reach);
  };
  // With keys no longer than 1, the delta rule does not magnify the errors in the state.
  const float reach = 1 / std::sqrt(static_cast<float>(depth));
  Layer layer{
      "LinearAttention",
      {by_heads(random.pick({1, heads, 3 * heads}), depth, reach), by_heads(random.pick({2, heads}), depth, reach),
       by_heads(heads, width, 1), random.one_in(3) ? Operand() : by_heads(heads, random.pick({1, depth}), 1),
       draw_values(random, {{batch, heads, depth, width}, DataType::F32}),
       random.one_in(3) ? Operand() : by_heads(heads, 1, 1)},
      {}};
  const ops::LinearAttention op{random.real(0.1F, 2)};
  std::vector<TensorInfo> outputs(2);
  EXPECT_OK(ops::infer(op, layer.descriptors(), {outputs.data(), outputs.size()}));
  const LinearAttentionPlan plan = ops::lower(op, layer.descriptors(), outputs[0]);
  return {plan, std::move(layer), std::move(outputs)};
}

StatefulCase<RequantizePlan> draw_requantize(Random& random, DataType /*type*/) {
  const auto draw_info = [&](const Shape& shape, bool is_input) {
    const DataType type = random.pick({DataType::QASYMM8, kInt8, DataType::QSYMM16, DataType::S16, DataType::S32});
    const IntegerRange range = stored_range(type);
    const bool is_symmetric = type == DataType::QSYMM16 || (type == DataType::S32 && is_input);
    const double steps = static_cast<double>(range.max) - range.min;
    return TensorInfo(shape, type,
                      {draw_scale(random, (random.one_in(4) ? random.power(-12, 12) : 1) / steps),
                       is_symmetric ? 0 : random.between(range.min / 2, range.max)});
  };
  const Shape shape{random.one_in(10) ? random.between(10000, 20000) : draw_channels(random)};
  return stateful_case(random, ops::Requantize{}, {draw_operand(random, draw_info(shape, true))},
                       {draw_info(shape, false)});
}

// ---- Runs ----

template <class Plan>
std::vector<Operand> reference_outputs(const StatefulCase<Plan>& subject) {
  std::vector<Operand> results(subject.outputs.begin(), subject.outputs.end());
  std::vector<LambdaTensor<const void>> inputs;
  std::vector<LambdaTensor<void>> outputs;
  inputs.reserve(subject.layer.inputs.size());
  outputs.reserve(results.size());
  for (const Operand& input : subject.layer.inputs) {
    inputs.push_back({&input.info, input.is_given() ? input.bytes.data() : nullptr});
  }
  for (Operand& result : results) outputs.push_back({&result.info, result.bytes.data()});
  reference::run(subject.plan, {inputs.data(), inputs.size()}, {outputs.data(), outputs.size()});
  // An extended LSTM's fourth output is only scratch memory.
  if (results.size() > 3) results.pop_back();
  return results;
}

// As `execute` does for one output. With `in_place`, each next state overwrites the current one.
Result<std::vector<Operand>> fenced_outputs(Device& device, const Kernel& kernel, const Layer& layer,
                                            const std::vector<TensorInfo>& outputs, Placement placement,
                                            bool in_place) {
  const auto place = [&](const TensorInfo& info) {
    return FencedMemory::make(device, info.byte_size(), element_size(info.data_type()), placement);
  };
  FixedArguments arguments;
  std::map<std::size_t, FencedMemory> inputs;
  arguments.inputs.resize(layer.inputs.size());
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    if (!layer.inputs[i].is_given()) continue;
    TREFOIL_LET(memory, place(layer.inputs[i].info));
    if (layer.inputs[i].info.is_constant()) TREFOIL_TRY(memory.write(layer.inputs[i].bytes));
    arguments.inputs[i] = inputs.emplace(i, memory).first->second.address();
  }
  std::vector<FencedMemory> written;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    TREFOIL_LET(memory, in_place && (i == 1 || i == 2) ? inputs.at(ops::kState + i - 1) : place(outputs[i]));
    arguments.outputs.push_back(written.emplace_back(memory).address());
  }
  TREFOIL_LET(persistent, FencedMemory::make(device, kernel.workspace().persistent, kAlignment, placement));
  TREFOIL_LET(temporary, FencedMemory::make(device, kernel.workspace().temporary, kAlignment, placement));
  arguments.persistent = persistent.address();
  TREFOIL_TRY(kernel.prepare(arguments));
  for (const auto& [i, memory] : inputs) {
    TREFOIL_TRY(kernel.packs(i) ? memory.scramble() : memory.write(layer.inputs[i].bytes));
  }
  arguments.temporary = temporary.address();
  TREFOIL_TRY(kernel.run(arguments));

  TREFOIL_TRY(within("the persistent workspace", persistent.read().status()));
  TREFOIL_TRY(within("the temporary workspace", temporary.read().status()));
  std::vector<Operand> results(outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < results.size(); ++i) {
    TREFOIL_LET(bytes, written[i].read());
    results[i].bytes = bytes;
  }
  return results;
}

Status check_matches(const Operand& actual, const Operand& expected) {
  const double tolerance = is_float(expected.info.data_type()) ? 2e-5 : 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double got = actual.get(i);
    const double wanted = expected.get(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (std::isfinite(wanted) && std::fabs(got - wanted) <= tolerance * (1 + std::fabs(wanted))) continue;
    return invalid("a wrong value", "element ", i, " is ", got, "; expected ", wanted);
  }
  return {};
}

class StatefulCandidates : public testing::Test {
 protected:
  void SetUp() override {
    for (const int threads : {1, 2, 3}) {
      const Result<std::shared_ptr<Device>> device = cpu::open_device({threads, nullptr});
      ASSERT_OK(device.status());
      devices_.push_back(*device);
    }
    if (!processor().has_vectors) GTEST_SKIP() << "this processor has no vector kernels";
  }

  const cpu::Processor& processor() const { return cpu::CpuDevice::of(*devices_[0]).processor(); }

  template <class Plan>
  void check(StatefulCase<Plan> (*draw)(Random&, DataType), int layers) {
    Random random(GTEST_FLAG_GET(random_seed));
    std::map<std::string, int> runs;
    for (int layer = 0; layer < layers && !HasFailure(); ++layer) {
      const StatefulCase<Plan> subject = draw(random, layer % 2 == 0 ? DataType::F32 : kInt8);
      const std::vector<const TensorInfo*> descriptors = subject.layer.descriptors();
      const std::vector<Operand> expected = reference_outputs(subject);
      for (const std::shared_ptr<Device>& device : devices_) {
        for (const auto& candidate : cached_table(*device, cpu::stateful_table<Plan>)) {
          if (!candidate.accepts({subject.plan, descriptors})) continue;
          SCOPED_TRACE(join({candidate.name, " on ", device->description(), ": ", subject.layer.description, " of ",
                             *descriptors[0], " to ", subject.outputs[0], ", layer ", layer}));
          ++runs[candidate.name];
          const Result<KernelPointer> kernel = make_candidate(candidate, {subject.plan, descriptors});
          ASSERT_OK(kernel.status());
          const auto actual = fenced_outputs(*device, **kernel, subject.layer, subject.outputs,
                                             static_cast<Placement>(random.between(0, 2)), random.one_in(2));
          ASSERT_OK(actual.status());
          for (std::size_t i = 0; i < expected.size(); ++i) {
            EXPECT_OK(check_matches((*actual)[i], expected[i])) << "in output " << i;
          }
        }
      }
    }
    const auto table = cpu::stateful_table<Plan>(*devices_[0]);
    EXPECT_FALSE(table.empty());
    EXPECT_EQ(runs.size(), table.size()) << "a candidate accepted none of the layers";
  }

 private:
  std::vector<std::shared_ptr<Device>> devices_;
};

TEST_F(StatefulCandidates, RecurrentPlan) { check(draw_recurrent, 300); }
TEST_F(StatefulCandidates, ExtendedLstmPlan) { check(draw_extended, 150); }
TEST_F(StatefulCandidates, SvdfPlan) { check(draw_svdf, 120); }
TEST_F(StatefulCandidates, LinearAttentionPlan) { check(draw_linear_attention, 80); }
TEST_F(StatefulCandidates, RequantizePlan) { check(draw_requantize, 400); }

class StatefulOpenCLCandidates : public testing::Test {
 protected:
  void SetUp() override { open_opencl_or_skip(device); }

  template <class Plan>
  void check(StatefulCase<Plan> (*draw)(Random&, DataType)) {
    Random random(GTEST_FLAG_GET(random_seed));
    for (int layer = 0; layer < (is_simulated() ? 4 : 60) && !HasFailure(); ++layer) {
      const DataType type = layer % 2 == 0 ? DataType::F32 : kInt8;
      StatefulCase<Plan> subject = draw(random, type);
      while (is_simulated() && subject.outputs[0].element_count() > 60) subject = draw(random, type);
      const std::vector<Operand> expected = reference_outputs(subject);
      for (const auto& candidate : opencl::kernel_table<Plan>(*device)) {
        SCOPED_TRACE(
            join({candidate.name, ": ", subject.layer.description, " to ", subject.outputs[0], ", layer ", layer}));
        const Result<KernelPointer> kernel = make_candidate(candidate, subject.plan);
        ASSERT_OK(kernel.status());
        const auto actual =
            fenced_outputs(*device, **kernel, subject.layer, subject.outputs, Placement::AtEnd, /*in_place=*/false);
        ASSERT_OK(actual.status());
        for (std::size_t i = 0; i < expected.size(); ++i)
          EXPECT_OK(check_matches((*actual)[i], expected[i])) << "in output " << i;
      }
    }
  }

  std::shared_ptr<Device> device;
};

TEST_F(StatefulOpenCLCandidates, RecurrentPlan) { check(draw_recurrent); }
TEST_F(StatefulOpenCLCandidates, LinearAttentionPlan) { check(draw_linear_attention); }

// With the other operands at 0 or at an end, the new cell is a gate's function with all its bits.
TEST_F(StatefulCandidates, IntegerGatesMatchForEveryValue) {
  using Shorts = std::vector<std::int16_t>;
  constexpr std::size_t kCount = 1 << 16;
  Shorts every(kCount);
  for (std::size_t i = 0; i < kCount; ++i) every[i] = static_cast<std::int16_t>(i);
  const Shorts zeros(kCount);
  const Shorts least(kCount, INT16_MIN);
  const Shorts most(kCount, INT16_MAX);
  RecurrentPlan plan;
  plan.gates = 4;
  plan.stage = {0, 0, 0, INT8_MIN, INT8_MAX};
  plan.factor = Multiplier::from(0x1p-23);

  for (const simd::CellKernels* kernels : processor().cells()) {
    if (kernels->type != kInt8) continue;
    const auto check_step = [&](const Shorts& forget, const Shorts& candidate, const Shorts& cell) {
      Shorts gates = most;
      for (const Shorts* gate : {&forget, &candidate, &most}) gates.insert(gates.end(), gate->begin(), gate->end());
      Shorts next = cell;
      std::vector<std::int8_t> hidden(kCount);
      const auto bytes = [](auto& vector) { return reinterpret_cast<std::byte*>(vector.data()); };
      const simd::CellParameters parameters{4, false, 0, nullptr, nullptr, plan.cell_fraction_bits, 0, plan.factor};
      const simd::CellTask task{&parameters,
                                nullptr,
                                nullptr,
                                bytes(gates),
                                kCount * sizeof(std::int16_t),
                                bytes(next),
                                bytes(hidden),
                                kCount / kernels->block,
                                plan.stage};
      kernels->emit(task);
      kernels->update_cell(task);
      for (std::size_t i = 0; i < kCount; ++i) {
        using namespace reference::typed;
        ASSERT_EQ(next[i], lstm_cell(plan, INT16_MAX, forget[i], candidate[i], cell[i])) << "at " << every[i];
        ASSERT_EQ(hidden[i], plan.stage.finish(lstm_result(plan, INT16_MAX, cell[i]))) << "at " << every[i];
      }
    };
    plan.cell_fraction_bits = 15;
    check_step(every, zeros, least);
    check_step(zeros, every, zeros);
    for (; plan.cell_fraction_bits >= 9; --plan.cell_fraction_bits) check_step(every, every, every);
  }
}

}  // namespace
}  // namespace trefoil::test
