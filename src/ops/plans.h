// The primitives. Every operator lowers onto these, and they are all that a backend implements.
// A plan is complete and already validated. Its tensors are dense unless it has strides for them. Those count elements.
// The kernels in src/reference say exactly what each one computes.
#pragma once

#include <trefoil/ops.h>

#include "core/fixed_point.h"
#include "core/formula.h"
#include "core/loop.h"

/// Ends the definition of a plan by listing its fields, for the code that writes plans into firmware. It defines
/// `visit_fields`, which calls visit("a, b, c", a, b, c). The structured binding in it is only a check: it does not
/// compile unless the list has as many different names as the plan has fields.
#ifdef TREFOIL_FREESTANDING
#define TREFOIL_FIELDS(...)
#else
#define TREFOIL_FIELDS(...)                             \
  template <class Visit>                                \
  void visit_fields(Visit visit) const {                \
    visit(#__VA_ARGS__, __VA_ARGS__);                   \
    [[maybe_unused]] const auto& [__VA_ARGS__] = *this; \
  }
#endif

namespace trefoil {

/// How the elements of one tensor stand for real numbers.
struct Encoding {
  DataType type = DataType::Unknown;
  float scale = 0;
  std::int32_t zero_point = 0;
};

/// One spatial axis of a sliding window.
struct WindowAxis {
  std::int32_t input = 1;
  std::int32_t output = 1;
  std::int32_t size = 1;
  std::int32_t stride = 1;
  std::int32_t dilation = 1;
  std::int32_t padding = 0;  ///< before the first pixel

  /// The input pixel under a tap, which is padding unless `contains` it.
  constexpr std::int32_t source(std::int32_t position, std::int32_t tap) const {
    return position * stride + tap * dilation - padding;
  }
  /// For a transposed convolution: the input pixel that reaches `position` through a tap, or a negative number.
  constexpr std::int32_t transposed_source(std::int32_t position, std::int32_t tap) const {
    const std::int32_t spread = position + padding - tap;
    return spread % stride == 0 ? spread / stride : -1;
  }
  constexpr bool contains(std::int32_t pixel) const { return pixel >= 0 && pixel < input; }
  /// Whether each output pixel needs only the input pixel in the same place.
  constexpr bool is_pointwise() const { return size == 1 && stride == 1 && padding == 0 && input == output; }
};

/// Ordinary, grouped, depthwise and transposed convolution, and dense layers as a 1x1 window over a row of pixels.
/// Inputs: image, weights, bias.
struct ConvolutionPlan {
  struct WeightStrides {
    std::int32_t output = 0;  ///< between output channels, counted over all groups
    std::int32_t tap = 0;     ///< between taps, counted row by row
    std::int32_t input = 0;   ///< between the input channels of a group
  };

  std::int32_t batch = 1;
  WindowAxis y;
  WindowAxis x;
  bool transposed = false;
  op::Convolution::Method method = op::Convolution::Method::Cheapest;
  std::int32_t groups = 1;
  std::int32_t group_inputs = 0;
  std::int32_t group_outputs = 0;
  WeightStrides weight_strides;

  Encoding input;
  DataType weight_type = DataType::Unknown;
  QuantizationInfo weight_quantization;
  DataType bias_type = DataType::Unknown;  ///< Unknown when there is no bias
  float output_scale = 0;
  bool float_scale_product = false;  ///< TFLite rounds input scale * weight scale to float for some operators
  OutputStage stage;
  bool constant_weights = false;  ///< and bias
  bool keeps_sums = false;        ///< An 8-bit layer stores its sums as S32, wrapping, and does not requantise them.

  /// The post-operations that host kernels have absorbed (backend/host_epilogue.h). Before the clamp, an image is
  /// added to the first channels, and then PReLU applies a slope per channel. Each names its input.
  bool has_slopes = false;
  std::uint8_t addend_input = 0;
  std::uint8_t slopes_input = 0;
  /// A word comes last. Clang copies no padding, and newlib's memcpy reads a tail of three bytes unaligned.
  std::int32_t addend_channels = 0;

  constexpr std::int32_t input_channels() const { return groups * group_inputs; }
  constexpr std::int32_t output_channels() const { return groups * group_outputs; }
  constexpr std::int32_t taps() const { return y.size * x.size; }
  constexpr bool is_pointwise() const { return y.is_pointwise() && x.is_pointwise(); }
  DataType output_type() const { return keeps_sums ? DataType::S32 : input.type; }
  bool is_fused() const { return addend_channels > 0 || has_slopes; }
  /// Whether sums are finished by rescale_wide.
  bool wide_sums() const { return input.type == DataType::QSYMM16 && bias_type != DataType::S32; }
  /// How far an 8-bit input or weight can be from its zero point.
  constexpr std::int32_t reach(std::int32_t zero_point) const {
    const std::int32_t above_least = input.type == DataType::QASYMM8 ? zero_point : zero_point + 128;
    return std::max<std::int32_t>(above_least, 255 - above_least);
  }
  /// Whether a sum of 8-bit products could outgrow 32 bits. Half of their range is left for an S32 bias.
  bool is_deep() const {
    if (keeps_sums || (input.type != DataType::QASYMM8 && input.type != DataType::QASYMM8_SIGNED)) return false;
    const std::int32_t largest_product = reach(input.zero_point) * reach(weight_quantization.zero_point());
    return bias_type == DataType::S64 || taps() * group_inputs > (1 << 30) / largest_product;
  }
  Multiplier multiplier(std::int32_t output_channel) const;

  TREFOIL_FIELDS(batch, y, x, transposed, method, groups, group_inputs, group_outputs, weight_strides, input,
                 weight_type, weight_quantization, bias_type, output_scale, float_scale_product, stage,
                 constant_weights, keeps_sums, has_slopes, addend_input, slopes_input, addend_channels)
};

/// A dense layer without bias or activation for each pair of matrices. Inputs: a, b.
struct MatMulPlan {
  Loop batches;             ///< over a and b, whose matrices may lie apart unless b is constant; the output is dense
  ConvolutionPlan product;  ///< of one pair, with b as the weights
  bool transpose_a = false;

  TREFOIL_FIELDS(batches, product, transpose_a)
};

/// Element-wise arithmetic with broadcasting. Inputs: a, b and, with Negatives::Slopes, the slopes.
struct BinaryPlan {
  enum class Kind : std::uint8_t { Add, Subtract, Multiply, PRelu };
  /// What happens to a negative result of Add.
  enum class Negatives : std::uint8_t { Keep, Leak, Slopes };

  Kind kind = Kind::Add;
  Negatives negatives = Negatives::Keep;
  Loop loop;  ///< over the inputs; the output follows densely
  DataType type = DataType::Unknown;
  float leak = 1;
  OutputStage stage;

  std::int32_t zero_points[3] = {};
  std::int32_t headroom = 0;    ///< Add and Subtract shift their inputs left by this
  Multiplier input_factors[2];  ///< and then bring them to one scale
  Multiplier factor;            ///< to the output's scale
  Multiplier negative_factor;   ///< instead of it, for PReLU's negatives
  WeightedSum sum;              ///< takes the place of those four unless negatives are kept
  WeightedSum negative_sum;     ///< where `sum` is negative, of the inputs times any stored slope

  TREFOIL_FIELDS(kind, negatives, loop, type, leak, stage, zero_points, headroom, input_factors, factor,
                 negative_factor, sum, negative_sum)
};

/// A function of one element, between two strided layouts. It is also every kind of copy.
struct MapPlan {
  enum class Method : std::uint8_t {
    Copy,         ///< any type
    Fill,         ///< any type; reads no input
    Real,         ///< float to float, through `function`
    Quantize,     ///< float to quantised
    Dequantize,   ///< quantised to float
    Lookup,       ///< 8 bits to quantised, through a table of 256
    Rescale,      ///< QSYMM16 to quantised, by `factor` or `negative_factor`
    HardSwish,    ///< QSYMM16; `negative_factor` makes the gate
    Interpolate,  ///< QSYMM16, through a table with entries 2^table_shift apart around zero
  };

  Method method = Method::Copy;
  Loop loop;                ///< over the input and the output
  std::int32_t source = 0;  ///< which of the operator's inputs
  std::int32_t input_offset = 0;
  std::int32_t output_offset = 0;
  Encoding input;
  Encoding output;

  Activation::Kind function = Activation::Kind::Clamp;
  float slope = 1;
  float intercept = 0;
  OutputStage stage;
  Multiplier factor;
  Multiplier negative_factor;
  std::int32_t table_shift = 0;
  bool ties_to_even = false;  ///< for Quantize, and for a Lookup that only changes the scale
  bool tabulates = false;     ///< `formula` takes the place of `function`
  Formula formula = Formula::Abs;
  std::uint64_t fill = 0;  ///< an element, in the low bytes

  TREFOIL_FIELDS(method, loop, source, input_offset, output_offset, input, output, function, slope, intercept, stage,
                 factor, negative_factor, table_shift, ties_to_even, tabulates, formula, fill)
};

/// Receives the maps of an operator that takes several. They write different parts of the output.
class MapSink {
 public:
  virtual void add(const MapPlan& plan) = 0;

 protected:
  ~MapSink() = default;
};

/// Every window holds at least one pixel of the image.
struct PoolPlan {
  op::Pooling::Kind kind = op::Pooling::Kind::Max;
  DataType type = DataType::Unknown;
  std::int32_t batch = 1;
  WindowAxis y;
  WindowAxis x;
  std::int32_t channels = 0;
  OutputStage stage;  ///< its zero point is 0: pooling works on stored values

  TREFOIL_FIELDS(kind, type, batch, y, x, channels, stage)
};

struct MeanPlan {
  Loop kept;     ///< over the input; the output follows densely
  Loop reduced;  ///< over the input; never empty
  Encoding input;
  bool is_sum = false;
  std::int32_t sum_shift = 0;  ///< brings the 64-bit sum into 32 bits
  Multiplier factor;
  OutputStage stage;

  TREFOIL_FIELDS(kept, reduced, input, is_sum, sum_shift, factor, stage)
};

struct SoftmaxPlan {
  std::int32_t rows = 0;
  std::int32_t length = 0;
  Encoding input;
  float beta = 1;
  Multiplier factor;  ///< from a probability with 30 fraction bits
  OutputStage stage;

  TREFOIL_FIELDS(rows, length, input, beta, factor, stage)
};

struct ResizePlan {
  struct Axis {
    std::int32_t input = 1;
    std::int32_t output = 1;
  };

  op::Scale::Interpolation interpolation = op::Scale::Interpolation::Nearest;
  op::Scale::Sampling sampling = op::Scale::Sampling::TopLeft;
  DataType type = DataType::Unknown;
  std::int32_t batch = 1;
  Axis y;
  Axis x;
  std::int32_t channels = 0;

  TREFOIL_FIELDS(interpolation, sampling, type, batch, y, x, channels)
};

}  // namespace trefoil
