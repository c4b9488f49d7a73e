// Operators that are decomposed into simpler ones. Firmware that is built by hand cannot use them.
//
// The comments use the notation of ops.h: (inputs) -> outputs. "Plain integers" are U8, S8, S16, S32 and S64, which
// have no scale, and "numbers" are floats, quantised types and plain integers. Axes may be negative, and images are
// NHWC. You must give a quantised output its scale, unless the operator only moves elements.
#pragma once

#include <trefoil/ops.h>

#include <vector>

namespace trefoil {

namespace detail {
template <class Outputs>
using Quinary = Signature<Outputs, One, One, One, One, One>;
}

/// What becomes of a plain integer that does not fit its type. Quantised results always saturate.
enum class ConvertPolicy : std::uint8_t {
  WRAP,      ///< keeps the low bits
  SATURATE,  ///< gives the nearest value that fits
};

/// How PixelWiseMultiplication rounds a plain integer after scaling it.
enum class RoundingPolicy : std::uint8_t { TO_ZERO, TO_NEAREST_UP, TO_NEAREST_EVEN };

namespace op {

// ---- Arithmetic and conversion with a ConvertPolicy ----
// The three binary operators broadcast. Besides the types of Add they take any mix of U8, S8, S16 and S32. The result
// then has the output's type, or that of `a` if the output has none, and there can be no activation.

/// (a, b) -> activation(a + b)
struct ArithmeticAddition {
  using Signature = detail::Binary;
  ConvertPolicy policy = ConvertPolicy::WRAP;
  Activation activation{};
};

/// (a, b) -> activation(a - b)
struct ArithmeticSubtraction {
  using Signature = detail::Binary;
  ConvertPolicy policy = ConvertPolicy::WRAP;
  Activation activation{};
};

/// (a, b) -> activation(a * b * scale). For plain integers the scale is either 1/255, rounded to nearest, or a power of
/// two from 1 down to 2^-15, rounded TO_ZERO.
struct PixelWiseMultiplication {
  using Signature = detail::Binary;
  float scale = 1;
  ConvertPolicy policy = ConvertPolicy::WRAP;
  RoundingPolicy rounding = RoundingPolicy::TO_ZERO;
  Activation activation{};
};

/// (input) -> the same stored values in the output's type. Scales and zero points are ignored: use Quantize and
/// Dequantize to apply them. A float that becomes an integer is truncated and always saturates, and NaN gives 0.
struct DepthConvert {
  using Signature = detail::Unary;
  ConvertPolicy policy = ConvertPolicy::WRAP;
  std::uint32_t shift = 0;  ///< must be 0, as in Arm Compute Library
};

// ---- Element-wise. Inputs broadcast against each other, and have one type. ----

/// (a, b) -> a / b in numbers. For plain integers the quotient is truncated, and dividing by 0 gives 0.
struct Divide {
  using Signature = detail::Binary;
  bool floors = false;  ///< rounds the quotient down; quantised types do not take it
};

/// (a, b) -> the larger or the smaller, in numbers. If either is NaN, so is the result.
struct Maximum {
  using Signature = detail::Binary;
};
struct Minimum {
  using Signature = detail::Binary;
};

/// (base, exponent) in floats or plain integers.
struct Power {
  using Signature = detail::Binary;
};

/// (a, b) -> (a - b)^2 in numbers.
struct SquaredDifference {
  using Signature = detail::Binary;
};

/// (a, b) in any type -> Bool. If the output is described as U8, it gets 255 for true and 0 for false.
struct Compare {
  using Signature = detail::Binary;
  enum class Kind : std::uint8_t { Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual };
  Kind kind = Kind::Equal;
};

/// (condition, a, b) -> a where the condition is not zero and b elsewhere, in any type. The condition is Bool or U8.
struct Select {
  using Signature = detail::Ternary;
};

/// These four work on Bools, and on each bit of plain integers.
struct And {
  using Signature = detail::Binary;
};
struct Or {
  using Signature = detail::Binary;
};
struct Xor {
  using Signature = detail::Binary;
};
struct Not {
  using Signature = detail::Unary;
};

/// These four take Bools or plain integers, count any value but 0 as true, and give 1 or 0 in the input's type.
struct LogicalAnd {
  using Signature = detail::Binary;
};
struct LogicalOr {
  using Signature = detail::Binary;
};
struct LogicalXor {
  using Signature = detail::Binary;
};
struct LogicalNot {
  using Signature = detail::Unary;
};

/// In floats or quantised types. Negate and Abs also take plain integers.
struct ElementwiseUnary {
  using Signature = detail::Unary;
  enum class Kind : std::uint8_t { Negate, Abs, Round, Rsqrt, Exp, Log, Sin, Cos };
  Kind kind = Kind::Negate;  ///< Round takes ties to even
};

struct Floor {
  using Signature = detail::Unary;
};

/// (a, b, factor, addend) -> activation((a + b) * factor + addend) in floats.
struct AddMulAdd {
  using Signature = detail::Signature<detail::One, detail::One, detail::One, detail::One, detail::One>;
  Activation activation{};
};

// ---- Reductions ----

/// Reduces numbers over `axes`. Mean takes no plain integers, and Product and SumOfSquares take no quantised types.
struct Reduce {
  using Signature = detail::Unary;
  enum class Kind : std::uint8_t { Sum, Mean, Product, Minimum, Maximum, SumOfSquares };
  Kind kind = Kind::Sum;
  Dims axes{};
  bool keep_dims = false;
};

/// (numbers) -> the S32 position of the first extreme, without that axis. NaN counts as the extreme.
struct ArgMinMax {
  using Signature = detail::Unary;
  enum class Kind : std::uint8_t { Minimum, Maximum };
  Kind kind = Kind::Maximum;
  int axis = -1;
};

/// (scores {batch, classes}, S32 targets {batch}) -> Bool {batch}: whether fewer than k classes beat the target.
/// False where the target is no class, or its score is NaN.
struct InTopK {
  using Signature = detail::Binary;
  std::int32_t k = 1;
};

// ---- Normalisation, in floats. Gamma and beta have a value per channel, and may be null. ----

/// It also takes 8-bit quantised input, if the axis is the last and beta is 1. The result is then within 1/128.
struct LogSoftmax {
  using Signature = detail::Unary;
  float beta = 1;
  int axis = -1;
};

/// (input, mean, variance, beta, gamma) -> activation(gamma * (input - mean) / sqrt(variance + epsilon) + beta)
struct BatchNormalization {
  using Signature = detail::Quinary<detail::One>;
  float epsilon = 0.001F;
  Activation activation{};
};

/// (weights, bias or null, mean, variance, beta, gamma) -> {weights, bias} of one convolution that also normalises.
struct FuseBatchNormalization {
  using Signature =
      detail::Signature<detail::Many, detail::One, detail::One, detail::One, detail::One, detail::One, detail::One>;
  float epsilon = 0.001F;
  bool is_depthwise = false;
};

/// (image, beta, gamma), with the mean and variance of each channel of each image.
struct InstanceNormalization {
  using Signature = detail::Ternary;
  float epsilon = 1e-5F;
};

/// (input, beta, gamma), with the mean and variance along the last axis.
struct LayerNormalization {
  using Signature = detail::Ternary;
  float epsilon = 1e-5F;
  bool is_rms = false;  ///< takes the mean as 0
};

/// input / (bias + alpha * s)^beta, where s sums the squares of the channels up to `radius` away.
struct LocalResponseNormalization {
  using Signature = detail::Unary;
  std::int32_t radius = 2;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;
};

/// input / sqrt(max(sum of squares, epsilon)). It also takes 8-bit quantised input if the axis is the last, and
/// then computes in steps of 1/128.
struct L2Normalize {
  using Signature = detail::Unary;
  int axis = -1;
  float epsilon = 1e-12F;
};

// ---- Matrices, volumes and spectra ----

/// (a, b, c or null) -> alpha * a @ b + beta * c in floats.
struct GEMM {
  using Signature = detail::Ternary;
  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};

/// (a {..., rows, depth}, b {..., depth, columns}, bias {columns} or null) -> a @ b + bias, with the zero points
/// subtracted first. a is QASYMM8 or QASYMM8_SIGNED. b is either of those, or QSYMM8_PER_CHANNEL with a scale for each
/// column. The output's type chooses what becomes of the 32-bit sums:
///
///   S32, the default   They are stored as they are. The bias is S32.
///   F32                They are multiplied by the scales of a and b. The bias is F32, and is added after that.
///   8-bit quantised    They are requantised to the output's scale as they are computed. The bias is S32.
///
/// An S32 bias has the scale of a times that of b. S32 and F32 outputs need sums that fit 32 bits, as they always do up
/// to a depth of 33,025. A b with more than two axes must have one scale, and is multiplied exactly on float kernels.
struct GEMMLowp {
  using Signature = detail::Ternary;
  Activation activation{};  ///< a clamp, for an output that is not S32
};

/// (a, b) -> GEMMLowp without a bias.
struct GEMMLowpCore {
  using Signature = detail::Binary;
};

/// (S32 sums, S32 bias or null) -> activation((sums + bias) * scale), in the output's quantised type and scale.
struct GEMMLowpOutputStage {
  using Signature = detail::Binary;
  float scale = 1;  ///< the product of the scales of the two matrices
  Activation activation{};
};

/// (floats {..., depth}, U8 weights {outputs, bytes}, scales {outputs, blocks}, U8 zero points likewise or null, bias
/// {outputs} or null) -> input @ transpose((weights - zero points) * scales) + bias. Two weights of 4 bits share a
/// byte, the first in the low bits, and each row starts a byte. The zero point is 2^(bits - 1) unless it is given.
struct LowBitFullyConnected {
  using Signature = detail::Quinary<detail::One>;
  std::int32_t bits = 4;         ///< 4 or 8
  std::int32_t block_size = 32;  ///< weights along the depth with one scale: 16 or more, or 0 for a whole row
  /// Lets each 32 inputs be rounded to int8, which is up to three times as fast on the CPU.
  bool may_quantize_input = false;
};

/// (query {batch, heads, queries, depth}, key {batch, groups, keys, depth}, value {batch, groups, keys, value depth},
/// mask or null) -> softmax(scale * query @ transpose(key) + mask) @ value, in floats, without storing the scores.
/// Neighbouring heads share a group. The mask's last axis is the keys, and its others broadcast against {batch, heads,
/// queries}. A query that sees no key gives zeros.
struct Attention {
  using Signature = detail::Signature<detail::One, detail::One, detail::One, detail::One, detail::One>;
  float scale = 0;          ///< 0 for 1 / sqrt(depth)
  bool is_causal = false;   ///< The queries are the last of the keys, and none sees a later one.
  std::int32_t window = 0;  ///< if causal, the most keys that a query sees, its own included; 0 for all
  float soft_cap = 0;       ///< makes each score cap * tanh(score / cap), before the mask; 0 for none
};

/// (floats of four axes, cosines {..., pairs}, sines likewise) -> the input with the first pairs of its last axis
/// turned: (a, b) becomes (a cos - b sin, b cos + a sin). The tables' other axes broadcast against the input's.
struct RotaryEmbedding {
  using Signature = detail::Ternary;
  bool is_interleaved = false;  ///< A pair is two neighbours, and not elements i and i + pairs.
};

/// How a window moves through the depth of a volume {batch, depth, height, width, channels}.
struct Depth {
  std::int32_t stride = 1;
  std::int32_t front = 0;  ///< padding
  std::int32_t back = 0;
};

/// (volume, weights {out, depth, height, width, in}, bias) -> volume, in the types of Convolution with one scale.
struct Convolution3D {
  using Signature = detail::Ternary;
  Convolution plane{};
  Depth depth{};
  std::int32_t depth_dilation = 1;
};

/// (image) -> Pooling with the two conventions of Arm Compute Library that Pooling itself lacks.
struct PaddedPooling {
  using Signature = detail::Unary;
  Pooling pooling{};
  /// Average and L2 count the padding as pixels whose real value is 0, which draws the results at the edges towards 0.
  bool counts_padding = true;
  /// The output's size is rounded up, so the last window may overhang the padding. The overhang is never counted.
  bool rounds_up = false;
};

/// (volume) -> volume. A quantised average is rounded over the plane, and again over the depth.
struct Pooling3D {
  using Signature = detail::Unary;
  Pooling plane{};
  std::int32_t window_depth = 1;
  Depth depth{};
};

/// (image, S32 places of the same shape) -> an image of zeros with each element at its place, which counts elements
/// from the start of its own image, or if negative from its end. A place outside it is an error. In any type.
struct MaxUnpooling {
  using Signature = detail::Binary;
  Size2D size{};
};

// A complex tensor is floats with a last axis of 2: the real part, then the imaginary one. The transforms also take a
// last axis of 1 for real input. Up to a length of 1,024 they are products with a matrix, and then FFTs on the host.

/// Along the axis before the last. The inverse divides by the length.
struct FFT1D {
  using Signature = detail::Unary;
  bool is_inverse = false;
};

/// Along the two axes before the last.
struct FFT2D {
  using Signature = detail::Unary;
  bool is_inverse = false;
};

/// (complex) -> real, without the last axis.
struct ComplexMagnitude {
  using Signature = detail::Unary;
};

// ---- Detection, in floats. Boxes are {count, 4}: top, left, bottom, right. ----

/// (images, boxes, S32 image of each box) -> {count, height, width, channels}, interpolated.
/// Coordinates run from 0 at the first pixel to 1 at the last. An image outside the batch is an error.
struct CropResize {
  using Signature = detail::Ternary;
  Size2D size{};
  float outside = 0;  ///< the value beyond the image
};

/// Takes the tensors of CropResize, with coordinates that `scale` turns into pixels. Each bin is the mean of
/// samples x samples points.
struct ROIAlign {
  using Signature = detail::Ternary;
  Size2D size{};
  float scale = 1;
  std::int32_t samples = 2;
};

/// Like ROIAlign, with the corners rounded to pixels. Each bin is the maximum of its pixels, or 0 if it has none.
/// It runs on the host.
struct ROIPooling {
  using Signature = detail::Ternary;
  Size2D size{};
  float scale = 1;
};

/// (feature map) -> SSD's boxes from 0 to 1, for each of its pixels and then for each of `shapes`.
struct PriorBox {
  using Signature = detail::Unary;
  struct Extent {
    float height;
    float width;
  };
  std::vector<Extent> shapes{};  ///< as shares of the image
  float offset = 0.5F;           ///< of the centres within their pixels
  bool clips = false;
};

/// (boxes, deltas {count, 4}) -> the boxes with their centres moved by the first two deltas times their size, and their
/// sizes multiplied by the exponentials of the other two.
struct BoundingBoxTransform {
  using Signature = detail::Binary;
  std::optional<Size2D> image{};  ///< to clip to
};

// The next three run on the host. Overlap means intersection over union (IoU). Unused rows of an output are 0.

/// (boxes, scores {count}) -> {S32 positions {most} of the best boxes that no better one overlaps, S32 how many {1}}
struct NonMaximumSuppression {
  using Signature = detail::Signature<detail::Many, detail::One, detail::One>;
  std::int32_t most = 100;
  float most_overlap = 0.5F;
  float least_score = -std::numeric_limits<float>::infinity();
  std::int32_t most_candidates = INT32_MAX;  ///< only this many of the best boxes are considered
};

/// (scores {height, width, anchors}, deltas {height, width, anchors, 4}, anchors at the first pixel {anchors, 4})
/// -> {boxes {most, 4}, their scores, S32 how many {1}}: Faster R-CNN's proposals for one image.
struct GenerateProposals {
  using Signature = detail::Signature<detail::Many, detail::One, detail::One, detail::One>;
  Size2D image{};
  float stride = 16;     ///< image pixels per pixel of the scores
  float least_size = 0;  ///< of either side
  NonMaximumSuppression suppression{};
};

/// (codes {1, count, 4}, scores {1, count, classes or one more for a first background}, anchors {count, 4}) ->
/// F32 {boxes {1, rows, 4}, classes {1, rows}, scores {1, rows}, how many {1}}: TFLite's last step of an SSD, with
/// rows = detections * classes_per_detection. Codes and anchors are y, x, height, width, and may be quantised.
struct DetectionPostProcess {
  using Signature = GenerateProposals::Signature;
  std::int32_t classes = 1;
  std::int32_t detections = 10;
  std::int32_t classes_per_detection = 1;
  std::int32_t detections_per_class = 100;
  bool is_by_class = false;  ///< a box suppresses only those of its own class
  float least_score = 0;
  float most_overlap = 0.5F;
  float y_scale = 10;  ///< the codes are divided by these four
  float x_scale = 10;
  float height_scale = 5;
  float width_scale = 5;
};

// ---- Movement, in any type but QSYMM8_PER_CHANNEL ----

struct Copy {
  using Signature = detail::Unary;
};

/// (tensor) -> one like it that holds only `value`, a real number. A null output fills the tensor itself.
/// For plain integers the value must be whole, and fit both the type and 32 bits.
struct Fill {
  using Signature = detail::Unary;
  double value = 0;
};

/// Like Fill, with the values start, start + step and so on. For plain integers they are truncated.
struct Range {
  using Signature = detail::Unary;
  double start = 0;
  double step = 1;
};

struct Squeeze {
  using Signature = detail::Unary;
  Dims axes{};  ///< or if none is given, every axis of 1
};

/// Joins the axes from `axis` on into one.
struct Flatten {
  using Signature = detail::Unary;
  int axis = 1;
};

/// Swaps the last two axes.
struct Transpose {
  using Signature = detail::Unary;
};

/// (input) -> outputs..., cut along an axis. An output that has a shape gets that much of the axis, and the
/// others share the rest equally.
struct Split {
  using Signature = detail::Signature<detail::Many, detail::One>;
  int axis = 0;
};

/// (inputs...) -> output with a new axis.
struct Stack {
  using Signature = detail::Signature<detail::One, detail::Many>;
  int axis = 0;
};

/// (input) -> one output for each position along the axis.
struct Unstack {
  using Signature = Split::Signature;
  int axis = 0;
};

struct Tile {
  using Signature = detail::Unary;
  Dims repeats{};
};

struct Reverse {
  using Signature = detail::Unary;
  Dims axes{};
};

/// (input, S32 or S64 indices) -> NumPy's take. A negative index counts from the end, and one that is still
/// outside the axis is an error of the run, which OpenCL reports when it is next waited for.
struct Gather {
  using Signature = detail::Binary;
  int axis = 0;
};

/// (input, indices, updates) -> the input with the updates put, in order, where the indices' last axis says.
/// A negative index counts from the end, and one that is still outside its axis is an error, as in Gather.
struct Scatter {
  using Signature = detail::Ternary;
  enum class Kind : std::uint8_t { Replace, Add, Multiply, Minimum, Maximum };
  Kind kind = Kind::Replace;  ///< quantised types take neither Add nor Multiply
};

/// Reads the last axis as {groups, n}, and writes it as {n, groups}.
struct ChannelShuffle {
  using Signature = detail::Unary;
  std::int32_t groups = 2;
};

/// These two move each block x block square of pixels out of or into the channels, in the order {row, column, channel}.
struct DepthToSpace {
  using Signature = detail::Unary;
  std::int32_t block = 2;
};
struct SpaceToDepth {
  using Signature = detail::Unary;
  std::int32_t block = 2;
};

/// These two move the pixels of each block out of or into the batch axis, in the order {row, column, batch}.
struct BatchToSpace {
  using Signature = detail::Unary;
  Size2D block{};
  Padding2D crop{};
};
struct SpaceToBatch {
  using Signature = detail::Unary;
  Size2D block{};
  Padding2D padding{};  ///< with zeros
};

}  // namespace op
}  // namespace trefoil
