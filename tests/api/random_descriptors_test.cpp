// Whatever validate accepts has to configure and run, and whatever it refuses configure refuses in the same words.
#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/random.h"
#include "support/backend_test.h"
#include "support/reshaped_layers.h"

namespace trefoil::test {
namespace {

using Infos = std::vector<const TensorInfo*>;

// Draws what suits the operator, then now and then spoils it.
class Draws : public Random {
 public:
  explicit Draws(std::uint32_t seed)
      : Random(seed),
        type_(pick({DataType::F32, DataType::F16, DataType::BF16, DataType::QASYMM8, DataType::QASYMM8_SIGNED,
                    DataType::QSYMM16})) {}

  bool is_spoilt() { return one_in(40); }
  std::int32_t spoil(std::int32_t value) {
    return is_spoilt() ? pick({0, 0, 0, -1, value + 1, 1 << 28, INT32_MAX, INT32_MIN}) : value;
  }
  std::int32_t small(std::int32_t least, std::int32_t most) { return spoil(between(least, most)); }
  float scale() { return is_spoilt() ? pick({0.0F, -1.0F, 1e-44F, 3e38F, INFINITY, NAN}) : power(-12, 4); }
  Size2D size(std::int32_t most) { return {small(1, most), small(1, most)}; }
  Padding2D padding() {
    return one_in(2) ? Padding2D::same() : Padding2D{small(0, 1), small(0, 1), small(0, 1), small(0, 1)};
  }
  Activation activation() {
    return is_spoilt() ? Activation::clamp(1, pick({0.0F, NAN})) : pick({Activation{}, Activation::relu6()});
  }
  Dims dims(int rank, std::int32_t least, std::int32_t most) {
    Dims drawn;
    for (int axis = is_spoilt() ? between(0, 7) : rank; axis > 0; --axis) drawn.push_back(small(least, most));
    return drawn;
  }
  Shape shape(int rank) {
    Shape drawn;
    for (int axis = 0; axis < rank; ++axis) drawn.push_back(between(1, 4));
    return drawn;
  }
  Shape any_shape() { return shape(between(0, 6)); }
  Shape broadcasting_to(const Shape& shape) {
    Shape drawn;
    for (int axis = between(0, shape.rank()); axis < shape.rank(); ++axis) drawn.push_back(one_in(3) ? 1 : shape[axis]);
    return drawn;
  }

  TensorInfo tensor(const Shape& shape) { return tensor(shape, type_); }
  TensorInfo weights(const Shape& shape) {
    return tensor(shape, type_ == DataType::QSYMM16 ? DataType::QASYMM8_SIGNED : type_);
  }
  TensorInfo bias(std::int32_t channels) { return tensor({channels}, is_float() ? type_ : DataType::S32); }
  TensorInfo output(bool has_own_scale) {
    if (is_spoilt()) return tensor(any_shape());
    return has_own_scale ? TensorInfo(type_, quantization()) : TensorInfo();
  }

 private:
  bool is_float() const { return type_ == DataType::F32 || type_ == DataType::F16 || type_ == DataType::BF16; }
  QuantizationInfo quantization() {
    if (is_float() && !is_spoilt()) return {};
    return {scale(), spoil(type_ == DataType::QSYMM16 ? 0 : between(0, 100))};
  }
  TensorInfo tensor(Shape shape, DataType type) {
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = spoil(shape[axis]);
    if (is_spoilt()) shape.push_back(1);
    if (is_spoilt()) type = static_cast<DataType>(between(0, 15));
    const TensorInfo info = TensorInfo(shape, type, quantization()).as_constant(bits() % 2 == 0);
    return one_in(8) ? info.with_strides(dims(shape.rank(), 0, 30)) : info;
  }

  DataType type_;
};

// Huge tensors are valid too, but slow to run.
bool is_small(const TensorInfo& info) {
  std::int64_t reach = 1;
  for (int axis = 0; axis < info.shape().rank(); ++axis) {
    reach += std::int64_t{info.strides()[axis]} * info.shape()[axis];
  }
  return info.element_count() < 100000 && reach < 1000000;
}

template <class Op>
struct Case {
  std::vector<TensorInfo> inputs;
  TensorInfo output;
  Op op{};
};

template <class Op, class Argument, class Call>
Status with_inputs(const std::vector<Argument>& inputs, Call call) {
  using Signature = typename Op::Signature;
  if constexpr (std::is_same_v<Signature, op::Softmax::Signature>) {
    return call(inputs[0]);
  } else if constexpr (std::is_same_v<Signature, op::Add::Signature>) {
    return call(inputs[0], inputs[1]);
  } else if constexpr (std::is_same_v<Signature, op::Convolution::Signature>) {
    return call(inputs[0], inputs[1], inputs.size() > 2 ? inputs[2] : nullptr);
  } else {
    return call(inputs);
  }
}

// A Case without its type, so that the checks are compiled once.
struct Trial {
  template <class Op>
  Trial(const Case<Op>& drawn) : inputs(drawn.inputs), output(drawn.output) {
    using Layer = Function<Op, Backend::Cpu>;
    validate = [op = drawn.op](const Infos& infos, const TensorInfo* result) {
      return with_inputs<Op>(infos, [&](auto... each) { return Layer::validate(each..., result, op); });
    };
    configure = [op = drawn.op](const std::vector<const Tensor*>& tensors, Tensor* result, detail::FunctionBase& made) {
      Layer layer;
      Status status = with_inputs<Op>(tensors, [&](auto... each) { return layer.configure(each..., result, op); });
      made = std::move(layer);
      return status;
    };
  }

  std::vector<TensorInfo> inputs;
  TensorInfo output;
  std::function<Status(const Infos&, const TensorInfo*)> validate;
  std::function<Status(const std::vector<const Tensor*>&, Tensor*, detail::FunctionBase&)> configure;
};

template <class Op>
Trial binary(Draws& draw, const Op& op) {
  const Shape shape = draw.any_shape();
  return Case<Op>{{draw.tensor(shape), draw.tensor(draw.broadcasting_to(shape))}, draw.output(true), op};
}

template <class Op>
Trial unary(Draws& draw, const Shape& shape, bool has_own_scale, const Op& op) {
  return Case<Op>{{draw.tensor(shape)}, draw.output(has_own_scale), op};
}

template <class Op>
Trial weighted(Draws& draw, const Shape& input, const Shape& weights, std::int32_t channels, const Op& op) {
  Case<Op> drawn{{draw.tensor(input), draw.weights(weights), draw.bias(channels)}, draw.output(true), op};
  if (draw.one_in(3)) drawn.inputs.pop_back();
  return drawn;
}

constexpr int kKinds = 19;

Trial draw_trial(int kind, Draws& draw) {
  const Shape any = draw.any_shape(), image = draw.shape(4), filter = draw.shape(3);
  const Shape weights{filter[0], filter[1], filter[2], image[3]};
  const int rank = any.rank();
  switch (kind) {
    case 0:
      return binary(draw, op::PRelu{});
    case 1:
      return binary(draw, op::Subtract{draw.activation()});
    case 2:
      return binary(draw, op::Multiply{draw.activation()});
    case 3:
      return Case<op::Add2D>{{draw.tensor(any), draw.tensor(any), draw.tensor(draw.broadcasting_to(any))},
                             draw.output(true),
                             {draw.one_in(2) ? std::optional(draw.small(-9, 3)) : std::nullopt}};
    case 4:
      return weighted(draw, image, weights, filter[0],
                      op::Convolution{draw.size(2), draw.padding(), draw.size(2), draw.activation()});
    case 5:
      return weighted(draw, image, {1, filter[1], filter[2], image[3]}, image[3],
                      op::DepthwiseConvolution{draw.size(2), draw.padding(), draw.size(2)});
    case 6:
      return weighted(draw, image, weights, filter[0], op::Deconvolution{draw.size(3), draw.padding()});
    case 7:
      return weighted(draw, image, {filter[0], image[3]}, filter[0], op::FullyConnected{{}, draw.one_in(2)});
    case 8:
      return Case<op::MatMul>{{draw.tensor(image), draw.weights({image[3], filter[0]})},
                              draw.output(true),
                              {draw.one_in(4), draw.one_in(4)}};
    case 9:
      return unary(
          draw, image, false,
          op::Pooling{static_cast<op::Pooling::Kind>(draw.small(0, 1)), draw.size(3), draw.size(2), draw.padding()});
    case 10:
      return unary(draw, any, true, op::ReduceMean{draw.dims(rank / 2, -rank, rank), draw.one_in(2)});
    case 11:
      return unary(draw, any, true, op::Softmax{draw.scale()});
    case 12:
      return unary(draw, image, false,
                   op::Scale{{draw.between(0, 9), draw.between(0, 9)},
                             static_cast<op::Scale::Interpolation>(draw.small(0, 1)),
                             static_cast<op::Scale::Sampling>(draw.small(0, 2))});
    case 13:
      return Case<op::Concatenate>{{draw.tensor(any), draw.tensor(any)}, draw.output(true), {draw.small(-rank, rank)}};
    case 14:
      return unary(draw, any, false,
                   op::StridedSlice{draw.dims(rank, -5, 2), draw.dims(rank, -2, 5), draw.dims(rank, -2, 4)});
    case 15:
      return unary(draw, any, false, op::Pad{draw.dims(rank, 0, 1), draw.dims(rank, 0, 1), draw.scale()});
    case 16:
      return unary(draw, filter, false, op::Permute{{draw.spoil(2), draw.spoil(0), draw.spoil(-2)}});
    case 17:
      return unary(draw, any, false, op::Reshape{{draw.small(1, 2), draw.spoil(-1)}});
    default:
      return unary(draw, any, true, Activation{static_cast<Activation::Kind>(draw.small(0, 4)), -1, 1, draw.scale()});
  }
}

void fill_and_run(std::vector<Tensor>& tensors, detail::FunctionBase& layer, Random& random) {
  for (Tensor& tensor : tensors) {
    ASSERT_OK(tensor.allocate());
    Bytes bytes(tensor.info().byte_size());
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.bits());
    ASSERT_OK(tensor.write(bytes.data(), bytes.size()));
  }
  ASSERT_OK(layer.run());
}

void expect_agreement(const Context& context, const Trial& trial, Draws& draw, int& accepted) {
  const bool in_place = draw.one_in(6);
  std::vector<Tensor> tensors;
  tensors.reserve(trial.inputs.size() + 1);
  Infos infos;
  std::vector<const Tensor*> inputs;
  for (const TensorInfo& info : trial.inputs) {
    infos.push_back(&info);
    inputs.push_back(&tensors.emplace_back(context, info));
  }
  const Status validated = trial.validate(infos, in_place ? nullptr : &trial.output);
  if (validated.ok() && !std::all_of(trial.inputs.begin(), trial.inputs.end(), is_small)) return;
  detail::FunctionBase layer;
  const Status outcome =
      trial.configure(inputs, in_place ? nullptr : &tensors.emplace_back(context, trial.output), layer);
  if (validated.ok() && outcome.code() == StatusCode::OutOfMemory) return;
  ASSERT_EQ(outcome.code(), validated.code()) << outcome.message();
  ASSERT_STREQ(outcome.message(), validated.message());
  if (!validated.ok() || !is_small(layer.output().info())) return;
  ++accepted;
  fill_and_run(tensors, layer, draw);
}

class RandomDescriptors : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, RandomDescriptors, testing::Range(0, kKinds));

TEST_P(RandomDescriptors, ValidateAndConfigureAgree) {
  constexpr int kTrials = 400;
  const Context contexts[] = {*Context::create_reference(), cpu_context(1)};
  int accepted = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Draws draw(seed * kKinds + GetParam());
    ASSERT_NO_FATAL_FAILURE(expect_agreement(contexts[seed % 4 != 0], draw_trial(GetParam(), draw), draw, accepted));
  }
  EXPECT_GT(accepted, kTrials / 10);
  EXPECT_LT(accepted, kTrials * 9 / 10);
}

// The driver's tests do this for OpenCL, where a real driver would compile for minutes.
TEST(ReshapedLayers, AgreeOnTheReference) { expect_reshaped_layers_to_agree(*Context::create_reference(), 4); }
TEST(ReshapedLayers, AgreeOnTheCpu) { expect_reshaped_layers_to_agree(cpu_context(2), 12); }

}  // namespace
}  // namespace trefoil::test
