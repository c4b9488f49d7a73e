// What micro-kernels take and how they describe themselves. They never allocate or schedule, and touch no byte
// outside the ranges given. Strides count bytes.
#pragma once

#include <trefoil/span.h>
#include <trefoil/tensor_info.h>

#include <cstddef>
#include <cstdint>

#include "core/fixed_point.h"
#include "core/formula.h"
#include "core/resize_sample.h"

namespace trefoil::simd {

// ---- What follows a sum of products ----

/// How much of R(x, factor) a group of channels needs.
enum class Rounding : std::int32_t {
  Rectified,  ///< factors below 1/2, and the clamp is the type's whole range with its lower end at the zero point
  Unclamped,  ///< factors below 1/2, and the clamp is the whole range of int8
  Signed,     ///< factors below 1/2
  General,
};

/// The factors of a few channels, in the form that one instruction set wants them.
struct RequantizerFormat {
  std::size_t bytes = 0;
  void (*pack)(const Multiplier* factors, std::byte* packed) = nullptr;
  /// Whether all but Rounding::General assume that results fit 16 bits before they are clamped.
  bool needs_bounded_results = false;
  std::size_t channels = 8;
};

/// Eight output channels of int16 x int8.
struct WideOctet {
  double biases[8];
  double factors[8];
  std::int64_t integer_biases[8];
  Multiplier multipliers[8];
  bool suits_doubles;    ///< whether the first two arrays give exact results, as kernels/wide.h explains
  bool is_wide;          ///< rescale_wide, not rescale_any
  std::byte unused[62];  ///< so that the weights after a header begin a cache line
};

/// Clears `suits_doubles` if this channel does not.
void pack_wide_channel(std::int64_t bias, Multiplier factor, bool is_wide, std::size_t lane, WideOctet& octet);
/// For an octet that does not suit doubles.
void finish_one_by_one(const double* totals, const WideOctet& octet, const OutputStage& stage, std::byte* output);

// Each group of output channels has a header ahead of its weights:
//   floats   biases, then PReLU slopes
//   8 bits   int32 biases, then requantizers, then a Rounding padded to the size of one requantizer's biases
//   16 bits  WideOctets

struct Epilogue {
  OutputStage stage;
  bool is_signed = true;    ///< for 8 bits
  bool has_slopes = false;  ///< for floats
  bool has_bounds = true;   ///< for floats
};

// ---- GEMM ----

/// Of inputs that are quantised as the layer runs. Each stands for scale * (level + offset), where the level includes
/// the kernel's `input_offset`.
struct DynamicScale {
  float scale;
  float offset;  ///< a whole number
};

/// Rows of the left matrix come through pointers, one per tap of a convolution, so that nothing is copied.
struct GemmTask {
  /// [tile][tap][row of the tile]. The last tile is filled up by repeating a row, in the other tables too.
  const std::byte* const* inputs;
  std::byte* const* outputs;  ///< [row]
  std::size_t rows;
  std::size_t taps;
  std::size_t steps;  ///< per tap

  /// Panels of `columns` channels: a header, then [tap][depth / group][channel][group].
  const std::byte* weights;
  std::size_t panel_bytes;
  std::size_t columns;

  const std::int32_t* row_offsets;  ///< [row], or null; added to 8-bit sums
  const std::byte* const* addends;  ///< [row]; added to float sums
  std::size_t addend_columns;       ///< from the first on; 0 for none
  Epilogue epilogue;
  /// Where the panels end that this thread will take next, if they are too many to be in its cache already.
  const std::byte* fetch_until = nullptr;
  /// Only for a DynamicKernel: one for all the rows, or else a table of them.
  const DynamicScale* input_scales = nullptr;
  bool has_scale_per_row = false;
};

enum class Cores : std::uint8_t { Any, InOrder };

/// A float kernel's twin, for panels whose weights have been narrowed to 16 bits. Counts are multiples of 8.
struct NarrowGemm {
  bool (*holds)(const std::byte* floats, std::size_t count);  ///< without changing a bit
  /// `to` may overlap the floats if it does not come after them.
  void (*narrow)(const std::byte* floats, std::size_t count, std::byte* to);
  void (*run)(const GemmTask& task);
};

inline constexpr std::uint8_t kNarrowFormats = 2;

struct GemmKernel {
  const char* name;
  /// QASYMM8_SIGNED stands for QASYMM8 too.
  DataType type;
  DataType weight_type;  ///< as packed
  std::size_t rows;
  std::size_t columns;
  /// A task of no more than `few_rows` runs one row at a time, on `panels_at_once` panels.
  std::size_t few_rows;
  std::size_t panels_at_once;
  std::size_t group;         ///< consecutive depths that lie together for each channel
  std::size_t step;          ///< depths consumed at once
  std::size_t operand_size;  ///< of an element on the left: 2 where 8-bit inputs are widened first
  float macs_per_cycle;      ///< roughly, to rank kernels
  RequantizerFormat requantizer;
  void (*run)(const GemmTask& task);
  Cores cores = Cores::Any;
  /// Optional. Sees a packed panel's weights, and may leave itself a note in the byte before them.
  void (*inspect)(std::byte* weights, std::size_t bytes) = nullptr;
  std::int32_t input_offset = 0;        ///< what the kernel adds to each input before it multiplies
  std::size_t most_columns = SIZE_MAX;  ///< that it computes, of a panel
  bool masks_columns = false;           ///< whether a panel that the output ends inside costs no more than another
  const NarrowGemm* narrow = nullptr;   ///< null, or one for each of the kNarrowFormats
  bool needs_addends_fetched = false;   ///< whether the caller should prefetch them
  float finishing_cycles = 0;           ///< for each result, roughly
  /// Whether a tile of more than `few_rows` passes over a tap whose first pointer is null.
  bool skips_taps = false;
};

/// The ends of a range of floats that includes 0, as their bits. The highest float is the greatest when read as a
/// signed integer, and the lowest when read as an unsigned one, if any is negative. A NaN beats them all.
struct FloatRange {
  std::int32_t highest = 0;
  std::uint32_t lowest = 0;
};

/// A GEMM of 8-bit operands with float results, and what makes its left operand from floats.
struct DynamicKernel {
  GemmKernel gemm;
  FloatRange (*find_range)(const float* input, std::size_t count);
  /// Writes round(x * factor) + zero_point, which must fit int8.
  void (*quantize)(const float* input, std::size_t count, float factor, std::int32_t zero_point, std::byte* output);
  DataType type = DataType::F32;
};

/// How far past the last panel a kernel may load ahead.
inline constexpr std::size_t kPanelSlack = 64;

// ---- Winograd's F(4x4, 3x3) ----

/// In F32 the points are 0, these two with either sign, and infinity. They round less than the usual 1 and 2 do.
inline constexpr double kWinogradInnerPoint = 0.70710678118654752;
inline constexpr double kWinogradOuterPoint = 1.41421356237309505;

struct WinogradOutputTask {
  const std::byte* points;  ///< 36 of them
  std::size_t stride;
  std::byte* const* outputs;        ///< 16 pixels
  const std::byte* const* addends;  ///< as many, or null
  std::size_t channels;
  const std::byte* bias;  ///< for 8 bits, the whole header of each 8 channels
  const std::byte* slopes;
  Epilogue epilogue;
};

/// From the 36 pixels of a patch to as many points.
using WinogradInput = void (*)(const std::byte* const* pixels, std::size_t channels, std::byte* points,
                               std::size_t stride);

struct WinogradKernels {
  std::size_t lanes;  ///< the fewest channels that they take
  WinogradInput input;
  void (*output)(const WinogradOutputTask& task);
  /// The same for F(4, 3), which has 6 points and 4 outputs.
  WinogradInput row_input;
  void (*row_output)(const WinogradOutputTask& task);
};

struct IntegerWinogradKernel {
  GemmKernel gemm;  ///< int16 x int16
  std::size_t least_inputs;
  WinogradInput signed_input;
  WinogradInput unsigned_input;
  RequantizerFormat requantizer;
  std::size_t header_bytes;  ///< of 8 channels
  void (*output)(const WinogradOutputTask& task);
  DataType type = DataType::QASYMM8_SIGNED;
};

// ---- Depthwise convolution ----

/// A band of output rows, for all channels. The window slides along it, so each input is loaded once.
struct DepthwiseTask {
  /// Each input row under the band, at its first column that is inside the image.
  const std::byte* const* inputs;
  std::byte* const* outputs;
  std::size_t input_stride;  ///< between columns
  std::size_t output_stride;
  std::size_t leading_padding;  ///< columns
  std::size_t input_columns;    ///< the rest is padding too
  std::size_t output_columns;
  const std::byte* padding;  ///< one pixel of it

  /// At least one block. The last block ends at the last channel, and so may overlap the one before.
  std::size_t channels;
  /// Per block: a header, then [first row][column][channel][group] for each first row from 1 - group to height - 1.
  const std::byte* weights;
  std::size_t block_bytes;
  Epilogue epilogue;

  /// Kernels for one size of window know these already.
  std::size_t height;
  std::size_t width;
  std::size_t stride;
  std::size_t dilation;
};

struct DepthwiseKernel {
  const char* name;
  DataType type;
  std::size_t size;  ///< of a square window; 0 for any window and stride
  std::size_t stride;
  std::size_t rows;   ///< in a band
  std::size_t block;  ///< channels
  std::size_t group;  ///< input rows that one multiply-accumulate consumes
  std::size_t weight_size;
  float macs_per_cycle;
  RequantizerFormat requantizer;
  void (*run)(const DepthwiseTask& task);
  std::int32_t input_offset = 0;  ///< as in GemmKernel
};

// ---- Memory-bound kernels ----

/// Their fields mean what those of BinaryPlan and MapPlan do.
struct ElementParameters {
  OutputStage stage;
  std::int32_t zero_points[3];
  std::int32_t headroom;
  Multiplier input_factors[2];
  Multiplier factor;
  Multiplier negative_factor;
  std::int32_t shift;  ///< of a table
  float scale;
  float slope;
  const void* table;
  WeightedSum sum;
  WeightedSum negative_sum;
  bool ties_to_even;
  float intercept = 0;
  bool second_is_uniform = false;  ///< All elements of the second input are equal, which a kernel may use or ignore.
};

enum class Function : std::uint8_t {
  // Of two or three inputs.
  Add,
  AddLeaky,
  AddPRelu,
  Subtract,
  Multiply,
  PRelu,
  Formula,  ///< of one to three
  // Of one. The activations come first, in the order of Activation::Kind.
  Clamp,
  LeakyRelu,
  Logistic,
  Tanh,
  HardSwish,
  Swish,
  Gelu,
  Softplus,
  Elu,
  Linear,
  HardSigmoid,
  Square,
  Sqrt,
  Quantize,
  Dequantize,
  Rescale,
  Interpolate,  ///< through int32 entries, each holding one of the plan's and, above it, the next
  Lookup,       ///< bytes to bytes
  Offset,       ///< bytes to bytes, adding zero_points[0] modulo 256
};

/// On `count` contiguous elements of each operand. The output may be one of the inputs.
struct ElementKernel {
  const char* name;
  Function function;
  DataType input;
  DataType output;
  void (*run)(const ElementParameters& parameters, const std::byte* const* inputs, std::byte* output,
              std::size_t count);
  bool (*suits)(const ElementParameters& parameters) = nullptr;  ///< null for all
  Formula formula = Formula::Convert;
};

/// Windows of one size, all inside the image, along a row.
struct PoolTask {
  const std::byte* input;
  std::byte* output;
  std::size_t pixels;
  std::size_t input_step;  ///< between windows
  std::size_t height;
  std::size_t width;
  std::size_t row_stride;
  std::size_t pixel_stride;  ///< of the input and the output
  std::size_t channels;
  OutputStage stage;
};

inline constexpr std::size_t kUnpackedRows = 3;

/// Some columns, at least a vector of them, of a product of dense row-major matrices.
struct UnpackedTask {
  const float* left;
  const float* right;
  float* output;
  std::size_t rows;  ///< up to kUnpackedRows
  std::size_t depth;
  std::size_t columns;
  std::size_t first_column;
  std::size_t end_column;
  float lower;
  float upper;
};

/// One row of a NormalizePlan.
struct NormalizeTask {
  static constexpr std::size_t kMostRows = 8;

  const std::byte* input;
  const std::byte* scale;  ///< or null
  const std::byte* shift;  ///< or null
  std::byte* output;
  std::size_t rows;
  std::size_t length;
  float epsilon;
  bool centres;
};

/// clamp((x + offset) * scale + shift) on rows with no gaps between them. The output may be the input.
struct AffineTask {
  const float* input;
  float* output;
  std::size_t rows;
  std::size_t length;
  const float* offsets;
  const float* scales;
  const float* shifts;
  bool is_by_row;  ///< whether those three have an element for each row, and not for each column
  float lower;
  float upper;
};

/// The sum of x + offset, and of its square.
struct Moments {
  float sum;
  float squares;
};

struct ExponentialSum {
  float real;
  std::uint64_t fixed;
  float largest = 0;  ///< of the inputs, if they are F32
};

/// What reductions and resizing need of one type. `wide` elements are float or int32.
struct TypeKernels {
  const char* name;
  DataType type;
  std::size_t lanes;  ///< of a vector of wide elements

  void (*max_pool)(const PoolTask& task);
  void (*average_pool)(const PoolTask& task);

  /// Element-wise on wide arrays that have room for a further kWideSlack. The result may start where `a` does, even if
  /// `b` lies further on in the same array.
  void (*max_wide)(const void* a, const void* b, void* result, std::size_t count);
  void (*add_wide)(const void* a, const void* b, void* result, std::size_t count);
  /// Rounds and clamps as average pooling does.
  void (*divide_wide)(const void* wide, std::int32_t divisor, const OutputStage& stage, std::byte* output,
                      std::size_t count);

  /// A wide sum of `count` elements for each row.
  void (*sum_rows)(const std::byte* input, std::size_t rows, std::size_t stride, std::size_t count, void* wide);
  /// `count` wide sums, each down `rows` rows.
  void (*sum_columns)(const std::byte* input, std::size_t rows, std::size_t stride, std::size_t count, void* wide);
  /// Only for integers. Takes wide sums through `factor` and the stage.
  void (*rescale_sums)(const ElementParameters& parameters, const std::byte* const* wide, std::byte* output,
                       std::size_t count);

  /// Writes a wide exponential for each element, with room for a further kWideSlack. Returns their sum.
  ExponentialSum (*exponentials)(const std::byte* input, std::size_t count, float beta, const std::int32_t* table,
                                 void* wide);
  /// Multiplies by `scale` if they are floats, else by `factor`.
  void (*normalize)(const ElementParameters& parameters, const std::byte* const* wide, std::byte* output,
                    std::size_t count);

  /// Only for floats. The task is a copy, so the compiler knows that storing results cannot change it.
  void (*normalize_rows)(NormalizeTask task);

  /// Only for F32.
  void (*unpacked_product)(const UnpackedTask& task);
  void (*affine_rows)(AffineTask task);
  /// Divides by `scale`, rounds, adds the first zero point, keeps to the stage's integer range, subtracts the second,
  /// multiplies by `slope`, and keeps to the stage's real range.
  ElementKernel round_trip;
  Moments (*row_moments)(const float* input, std::size_t count, float offset);
  /// Adds each column's Moments to the two arrays.
  void (*column_moments)(const float* input, std::size_t rows, std::size_t length, const float* offsets, float* sums,
                         float* squares);

  /// Interpolates one image row along its width. Both wide buffers have room for a further kWideSlack.
  void (*blend_columns)(const std::byte* input, std::size_t input_width, std::size_t channels,
                        const ResizeSample* samples, std::size_t width, void* wide_input, void* wide_output);
  void (*blend_rows)(const void* low, const void* high, const ResizeSample& sample, std::byte* output,
                     std::size_t count);
};

inline constexpr std::size_t kWideSlack = 32;

/// Turns `count` bytes of either signedness into the left operands of a GEMM, centred on zero.
struct OperandKernel {
  DataType input;
  std::size_t operand_size;
  void (*run)(const ElementParameters& parameters, const std::byte* const* inputs, std::byte* output,
              std::size_t count);
};

}  // namespace trefoil::simd
