// The basic operators. Each is a struct of parameters, which `configure` copies. compound_ops.h has the others.
//
// A comment such as "(a, b) -> a + b" lists the input tensors in the order in which a layer takes them, and then the
// result. Shapes are in braces, outermost axis first. Unless its comment says otherwise, an operator takes F32, F16,
// BF16, QASYMM8, QASYMM8_SIGNED or QSYMM16, and its output has the type of its input.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <limits>
#include <optional>

namespace trefoil {

struct Size2D {
  std::int32_t height = 1;
  std::int32_t width = 1;
};

struct Padding2D {
  std::int32_t top = 0;
  std::int32_t bottom = 0;
  std::int32_t left = 0;
  std::int32_t right = 0;
  bool is_same = false;

  /// TensorFlow's SAME padding: just enough for ceil(input / stride) outputs. An odd pixel goes at the bottom or right.
  static constexpr Padding2D same() { return {0, 0, 0, 0, true}; }
};

namespace detail {
// The tensor arguments of an operator: its outputs, then each of its inputs.
struct One;
struct Many;
template <class Outputs, class... Inputs>
struct Signature;
using Unary = Signature<One, One>;
using Binary = Signature<One, One, One>;
using Ternary = Signature<One, One, One, One>;
}  // namespace detail

/// (input) -> output. Other operators have a field of this type for a fused activation, which must be a clamp.
struct Activation {
  using Signature = detail::Unary;
  enum class Kind : std::uint8_t {
    Clamp,
    LeakyRelu,
    Logistic,
    Tanh,
    HardSwish,
    Swish,
    Gelu,  ///< with the error function
    Softplus,
    // These do not take QSYMM16.
    Elu,          ///< slope * (e^x - 1) below 0
    Linear,       ///< slope * x + intercept
    HardSigmoid,  ///< slope * x + intercept, clamped to between 0 and 1
    Square,
    Sqrt,
  };

  Kind kind = Kind::Clamp;
  float lower = -std::numeric_limits<float>::infinity();  ///< for Clamp
  float upper = std::numeric_limits<float>::infinity();   ///< for Clamp
  float slope = 1;                                        ///< for LeakyRelu, Elu, Linear and HardSigmoid
  float intercept = 0;

  static constexpr Activation clamp(float lower, float upper) { return {Kind::Clamp, lower, upper}; }
  static constexpr Activation relu() { return {Kind::Clamp, 0}; }
  static constexpr Activation relu6() { return clamp(0, 6); }
  static constexpr Activation logistic() { return {Kind::Logistic}; }
  static constexpr Activation tanh() { return {Kind::Tanh}; }
  static constexpr Activation hard_swish() { return {Kind::HardSwish}; }
  static constexpr Activation leaky_relu(float slope) { return sloped(Kind::LeakyRelu, slope, 0); }
  static constexpr Activation elu(float slope = 1) { return sloped(Kind::Elu, slope, 0); }
  static constexpr Activation linear(float slope, float intercept) { return sloped(Kind::Linear, slope, intercept); }
  static constexpr Activation hard_sigmoid(float slope, float intercept) {
    return sloped(Kind::HardSigmoid, slope, intercept);
  }

 private:
  static constexpr Activation sloped(Kind kind, float slope, float intercept) {
    Activation activation{kind};
    activation.slope = slope;
    activation.intercept = intercept;
    return activation;
  }
};

/// A dense tensor in host memory, lent to a Lambda for the length of one call.
template <class Data>
struct LambdaTensor {
  const TensorInfo* info = nullptr;
  Data* data = nullptr;
};
using LambdaInputs = Span<const LambdaTensor<const void>>;
using LambdaOutputs = Span<const LambdaTensor<void>>;

namespace op {

// ---- Element-wise. Inputs broadcast against each other as in NumPy. ----

/// (input, alpha) -> input > 0 ? input : alpha * input
struct PRelu {
  using Signature = detail::Binary;
};

/// (a, b) -> activation(a + b). Add, Subtract and Multiply also take S32, which wraps on overflow. For saturation and
/// for narrower plain integers, see ConvertPolicy in compound_ops.h.
struct Add {
  using Signature = detail::Binary;
  Activation activation{};
};

struct Subtract {
  using Signature = detail::Binary;
  Activation activation{};
};

struct Multiply {
  using Signature = detail::Binary;
  Activation activation{};
};

/// (a, b, alpha or null) -> activation(a + b) in one pass. If `alpha` is given, the activation is PReLU.
///
/// With power-of-two scales the result is the exact real value, rounded once, ties away from zero, and saturated. That
/// holds while the exponents of a and b differ by at most 29 (21 with leaky ReLU), and each plus alpha's exceeds the
/// output's by at most 27. Other scales may round a near tie the other way. All backends agree in every case.
struct Add2D {
  using Signature = detail::Ternary;
  /// Gives the scale 2^exponent to an output that is null or has no quantisation, and refuses one with another scale.
  /// The zero point is then 0, or for QASYMM8 that of `a`.
  std::optional<int> output_exponent{};
  Activation activation{};     ///< a clamp or leaky ReLU
  const char* name = nullptr;  ///< copied; the layer's `name()`, and the start of its errors
};

// ---- Convolution and matrices. Images are NHWC. ----
// The bias may be null. A QASYMM8 input takes QASYMM8 weights, and a QASYMM8_SIGNED or QSYMM16 input takes
// QASYMM8_SIGNED or QSYMM8_PER_CHANNEL weights. A quantised layer's bias is S32 or S64, and its scale is the input's
// times the weights'. With an 8-bit input, a bias beyond +-2^30 must be S64, which leaves room for the sum.

/// (input, weights {out, height, width, in / groups}, bias) -> output. The shapes give the number of groups.
struct Convolution {
  using Signature = detail::Ternary;
  enum class Method : std::uint8_t {
    Cheapest,
    Direct,    ///< plain sums of products, as a GEMM that reads the image where it lies
    Winograd,  ///< used where the backend has it: 3x3, stride 1, enough channels, and F32 or on the CPU 8 bits
  };
  Size2D stride{};
  Padding2D padding{};
  Size2D dilation{};
  Activation activation{};
  Method method = Method::Cheapest;
};

/// (input, weights {1, height, width, in * multiplier}, bias) -> output
struct DepthwiseConvolution {
  using Signature = detail::Ternary;
  Size2D stride{};
  Padding2D padding{};
  Size2D dilation{};
  Activation activation{};
};

/// (input, weights {out, height, width, in}, bias) -> the transposed convolution. Padding is cropped from the output.
struct Deconvolution {
  using Signature = detail::Ternary;
  Size2D stride{};
  Padding2D padding{};
  std::optional<Size2D> output_size{};  ///< chooses among the sizes that a stride above 1 makes possible
  Activation activation{};
};

/// (input, weights {out, in}, bias) -> {rows, out}. The input is flattened into rows of `in` elements.
struct FullyConnected {
  using Signature = detail::Ternary;
  Activation activation{};
  bool keep_dims = false;  ///< keeps the input's leading axes instead of flattening them
};

/// (a, b) -> a @ b over the last two axes; the others broadcast.
struct MatMul {
  using Signature = detail::Binary;
  bool transpose_a = false;
  bool transpose_b = false;
};

// ---- Recurrent, in floats or QASYMM8_SIGNED ----
// State is a tensor like any other. To carry it from run to run, give one tensor as both the state and the next state.
//
// RNN, GRU and LSTM take an input {batch, steps, in}, or {batch, in} for one step, and a state {batch, units}. Their
// output is the state after each step, quantised like it. Weights {gates * units, in}, recurrent weights
// {gates * units, units} and the bias {gates * units}, which may be null, hold one gate after another. Quantised
// weights have zero point 0, and one scale or else per-channel scales that differ only between gates. Their bias is
// S32, at the scale input scale * weight scale. The sums that enter quantised gates saturate at -8 and 8.

/// (input, weights, recurrent weights, bias, state) -> {output, next state}, with h' = activation(W x + R h + b).
struct RNN {
  using Signature = detail::Signature<detail::Many, detail::One, detail::One, detail::One, detail::One, detail::One>;
  Activation activation = Activation::tanh();  ///< or for floats a clamp
  bool time_major = false;                     ///< input and output are {steps, batch, ...}
};

/// (input, weights, recurrent weights, bias, state) -> {output, next state}. The gates are update z, reset r and
/// candidate n = tanh(W x + b + r (R h + b')), and h' = z h + (1 - z) n, as in Keras with `reset_after`.
/// The bias is {2, 3 * units}: b, then b', whose scale is state scale * recurrent weight scale.
struct GRU {
  using Signature = RNN::Signature;
  bool time_major = false;
};

/// (input, weights, recurrent weights, bias, state, cell) -> {output, next state, next cell}. The gates are input,
/// forget, candidate and output. A quantised cell is QSYMM16 with a power-of-two scale from 2^-15 to 2^-9.
struct LSTM {
  using Signature =
      detail::Signature<detail::Many, detail::One, detail::One, detail::One, detail::One, detail::One, detail::One>;
  bool time_major = false;
  float cell_clip = 0;         ///< the largest magnitude of the cell, or 0 for any
  bool coupled_gates = false;  ///< the weights have no input gate, and 1 - forget takes its place
};

/// (input {batch, in}, feature weights {filters, in}, time weights {filters, memory}, bias,
/// state {batch, filters * memory}) -> {output {batch, filters / rank}, next state}.
/// Each filter remembers its last features, oldest first, and each output sums `rank` filters over time.
/// Quantised, the time weights and state are QSYMM16, and the bias is S32 at the product of their scales.
struct SVDF {
  using Signature = RNN::Signature;
  std::int32_t rank = 1;
  Activation activation{};
};

// ---- Windows and reductions ----

/// (image) -> image with the same quantisation. Padding is left out of each window, so an average at the edge is over
/// fewer pixels. PaddedPooling in compound_ops.h counts the padding.
struct Pooling {
  using Signature = detail::Unary;
  enum class Kind : std::uint8_t {
    Max,
    Average,
    Sum,  ///< only for floats
    L2,   ///< the root of the mean square; only for floats
  };
  Kind kind = Kind::Max;
  Size2D window{};
  Size2D stride{};
  Padding2D padding{};
  Activation activation{};
  bool is_global = false;  ///< the window is the whole image
};

struct ReduceMean {
  using Signature = detail::Unary;
  Dims axes{};
  bool keep_dims = false;
};

/// (input) -> softmax(beta * input) over the last axis.
struct Softmax {
  using Signature = detail::Unary;
  float beta = 1;
};

/// (image) -> image of another size with the same quantisation. It also takes U8. Edge pixels are repeated outwards.
struct Scale {
  using Signature = detail::Unary;
  enum class Interpolation : std::uint8_t {
    Nearest,
    Bilinear,
    Area,  ///< the mean of the pixels that an output pixel touches, whatever the sampling
  };
  enum class Sampling : std::uint8_t { TopLeft, HalfPixel, AlignCorners };
  Size2D size{};
  Interpolation interpolation = Interpolation::Bilinear;
  Sampling sampling = Sampling::HalfPixel;
};

// ---- Movement, in any type but QSYMM8_PER_CHANNEL. Negative axes count from the end. ----

/// (inputs...) -> output. An input whose quantisation differs from the output's is requantised.
struct Concatenate {
  using Signature = detail::Signature<detail::One, detail::Many>;
  int axis = 0;
};

/// Inserts an axis of length 1. To run it or Reshape in place, pass a null output, because the shape changes.
struct ExpandDims {
  using Signature = detail::Unary;
  int axis = 0;
};

struct Reshape {
  using Signature = detail::Unary;
  Shape shape{};  ///< one extent may be -1
};

/// Output axis i is input axis `order[i]`.
struct Permute {
  using Signature = detail::Unary;
  Dims order{};
};

/// input[begin:end:step] on each leading axis, as in NumPy. If `step` is empty, every step is 1.
struct StridedSlice {
  using Signature = detail::Unary;
  Dims begin{};
  Dims end{};
  Dims step{};
};

struct Pad {
  using Signature = detail::Unary;
  enum class Border : std::uint8_t {
    Constant,
    Edge,       ///< a a | a b c
    Reflect,    ///< c b | a b c, for padding shorter than the axis
    Symmetric,  ///< b a | a b c, for padding no longer than it
  };
  Dims before{};
  Dims after{};
  double value = 0;  ///< for Constant: a real number, quantised like the tensor
  Border border = Border::Constant;
};

// ---- Types ----

/// (float or quantised) -> the output's quantised type and scale.
struct Quantize {
  using Signature = detail::Unary;
  /// Rounds as ONNX does, from floats or between 8-bit types. By default ties go away from zero, as in TFLite.
  bool ties_to_even = false;
};

/// (quantised) -> F32, or F16 or BF16 if the output says so.
struct Dequantize {
  using Signature = detail::Unary;
};

/// Converts among F32, F16 and BF16, rounding to nearest with ties to even. Except in firmware that is built by hand,
/// it also converts to and from plain integers and Bool. Floats are then truncated and saturate, NaN gives 0, and
/// integers wrap. DepthConvert in compound_ops.h can saturate integers instead.
struct Cast {
  using Signature = detail::Unary;
  DataType to = DataType::F32;
};

// ---- The user's own ----

/// (inputs...) -> outputs..., at most 16 of each, computed on the host by callbacks that must not throw.
/// No two outputs may share memory.
struct Lambda {
  using Signature = detail::Signature<detail::Many, detail::Many>;
  /// Called by the thread that runs the layer or network; on OpenCL, after waiting for the work enqueued before it.
  /// Threads that run one operator at once call it at once, with the same `parameters`.
  /// Without it, each input is copied to the output in the same position.
  Status (*run)(LambdaInputs inputs, LambdaOutputs outputs, void* parameters) = nullptr;
  /// Describes the outputs, and may be called several times. Without it, an output that has no shape is described like
  /// the first input. If `run` is null too, it is described like the input in the same position.
  Status (*build)(Span<const TensorInfo* const> inputs, Span<TensorInfo> outputs, void* parameters) = nullptr;
  /// Runs exactly once for each `configure`: at once if that fails, else when the layer goes. A layer's `validate`
  /// never calls it. `Network::validate` does, as it makes Lambdas of its own from `NetworkOptions::custom_operators`.
  void (*free)(void* parameters) = nullptr;
  void* parameters = nullptr;
};

}  // namespace op
}  // namespace trefoil
