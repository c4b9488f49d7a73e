// Layers defined in terms of simpler operators. Axes may be negative, and images are NHWC.
// A decomposition checks its arguments, and leaves any failure in the builder.
#pragma once

#include <trefoil/compound_ops.h>

#include <functional>

#include "graph/decompositions/builder.h"

namespace trefoil::decompositions {

// ---- rearrange.cpp, in any type ----

enum class Border { Edge, Reflect, Symmetric, Wrap };
/// With one entry per axis, none of them negative.
ValueId pad(Builder& b, ValueId input, const Dims& before, const Dims& after, Border border);
/// The same as a gather along each axis, for amounts that have been checked.
ValueId pad_by_gathers(Builder& b, ValueId input, const Dims& before, const Dims& after, Border border);
/// Pads with a scalar that op::Pad's double cannot hold, or that is known only at run time, by concatenation. `like` is
/// as in Builder::add.
ValueId pad_with(Builder& b, ValueId input, const Dims& before, const Dims& after, ValueId value,
                 const TensorInfo& like = {});
ValueId tile(Builder& b, ValueId input, const SymbolicShape& repeats);
ValueId reverse(Builder& b, ValueId input, const Dims& axes);

/// Whether the channels are {row, column, channel}, as in TFLite, or {channel, row, column}.
enum class BlockOrder { ChannelsInside, ChannelsOutside };
ValueId depth_to_space(Builder& b, ValueId image, std::int32_t block, BlockOrder order);
ValueId space_to_depth(Builder& b, ValueId image, std::int32_t block);

ValueId batch_to_space(Builder& b, ValueId image, const op::BatchToSpace& op);
ValueId space_to_batch(Builder& b, ValueId image, const op::SpaceToBatch& op);

// ---- indexing.cpp, in any type, with S32 or S64 indices, of which one outside `range` is an error ----

/// The constant first, first + step, ... of rank 1.
ValueId sequence(Builder& b, DataType type, double count, double first = 0, double step = 1);
/// The same in S32 or S64, from `start` up to and without `limit`, either of which may be open. The step is not 0.
ValueId range(Builder& b, DataType type, Dim start, Dim limit, std::int64_t step);
/// The first `batch_axes` are common to the input and the indices.
ValueId gather(Builder& b, ValueId input, ValueId indices, int axis, int batch_axes = 0,
               IndexRange range = IndexRange::Signed);
/// The last axis of the indices holds a coordinate for each of the input's leading axes after the batch.
ValueId gather_nd(Builder& b, ValueId input, ValueId indices, int batch_axes = 0,
                  IndexRange range = IndexRange::Signed);
/// NumPy's take_along_axis. The indices have the input's rank, and may be shorter on other axes.
ValueId gather_elements(Builder& b, ValueId input, ValueId indices, int axis, IndexRange range = IndexRange::Signed);
ValueId scatter_nd(Builder& b, ValueId input, ValueId indices, ValueId updates, const ops::Scatter& how,
                   IndexRange range = IndexRange::Signed);
ValueId scatter_elements(Builder& b, ValueId input, ValueId indices, ValueId updates, int axis,
                         const ops::Scatter& how);
/// Negative indices count from the end of their axis. `extents` broadcasts against them.
ValueId from_start(Builder& b, ValueId indices, ValueId extents);
/// `on` and `off` are scalars, and `axis` is the new one. An index outside 0 to depth - 1 gives only `off`.
ValueId one_hot(Builder& b, ValueId indices, std::int32_t depth, int axis, ValueId on, ValueId off);

// ---- numeric.cpp, in floats ----

/// Fails unless the input is a float, and says whether all is still well.
bool check_float(Builder& b, ValueId input);
ValueId log_softmax(Builder& b, ValueId input, int axis);
/// Keeps the values made since `first`, but for the result, out of half precision.
ValueId with_float_steps(Builder& b, ValueId first, ValueId result);
/// input / (bias + alpha * sum of squares)^beta, the sum being over neighbours along the last axis.
struct Neighbourhood {
  std::int32_t before;
  std::int32_t after;
  float bias;
  float alpha;
  float beta;
};
ValueId local_response(Builder& b, ValueId input, const Neighbourhood& around);
/// Of plain integers, as S64: their sum over the count, rounded towards zero.
ValueId integer_mean(Builder& b, ValueId input, const Dims& axes, bool keep_dims);
/// Also in plain integers.
ValueId cumulative_sum(Builder& b, ValueId input, int axis, bool exclusive, bool backwards);

// ---- fourier.cpp, in floats. The last axis holds the real part and, if its extent is 2, the imaginary one. ----

/// The discrete Fourier transform along `axis`, with both parts. Only the first `bins` are kept. The inverse divides by
/// the length. Up to `longest_product` it is a product with a matrix, which a GPU and firmware can run too. A longer
/// one is an FFT on the host.
ValueId fourier(Builder& b, ValueId input, int axis, std::int32_t bins, bool inverse,
                std::int32_t longest_product = 1024);

// ---- sampling.cpp: floats, read between their pixels. They are computed on the host. ----

struct GridSampling {
  enum class Interpolation { Nearest, Linear, Cubic };
  enum class Outside { Zeros, Border, Reflection };
  enum class Coordinates {
    Pixels,
    BetweenCentres,  ///< -1 and 1 are the centres of the outer pixels.
    BetweenEdges,    ///< -1 and 1 are their outer edges.
  };
  Interpolation interpolation = Interpolation::Linear;
  Outside outside = Outside::Zeros;
  Coordinates coordinates = Coordinates::Pixels;
};
/// (images {batch, extents..., channels}, grid {batch, points..., axes}) -> {batch, points..., channels}.
/// A point's coordinates start with the innermost axis, as in (x, y).
ValueId grid_sample(Builder& b, const GridSampling& how, ValueId images, ValueId grid);

/// ONNX's RoiAlign.
struct RegionSampling {
  Size2D bins;
  std::int32_t samples;  ///< along each side of a bin, or 0 for about one to a pixel
  float scale;           ///< from the boxes' coordinates to pixels
  bool has_half_pixels;  ///< Pixel 0 has its centre at 0.5. Otherwise it is at 0, and a box is at least 1 x 1.
  bool takes_maximum;
};
/// (images, boxes {count, 4} as left, top, right, bottom, the image of each box) -> {count, height, width, channels}.
/// An image outside the batch fails the run.
ValueId sample_regions(Builder& b, const RegionSampling& how, ValueId images, ValueId boxes, ValueId image_numbers);

// ---- determinant.cpp ----

/// Of the square float matrices in the last two axes. It is computed on the host.
ValueId determinant(Builder& b, ValueId matrices);

// ---- norms.cpp, in floats ----

/// Layer norm or RMS norm over `axes`. The scale and the shift broadcast against x, and either may be kNoValue. Every
/// importer and layer makes its norms here. Where the axes are the last ones, it is ops::Normalize.
ValueId normalize(Builder& b, const ops::Normalize& op, ValueId x, const Dims& axes, ValueId scale = kNoValue,
                  ValueId shift = kNoValue);
/// The same in means and element-wise steps, whatever the axes.
ValueId normalize_in_parts(Builder& b, const ops::Normalize& op, ValueId x, const Dims& axes, ValueId scale,
                           ValueId shift);
/// The mean over `axes`, which keep an extent of 1, and input - mean. That is exactly 0 where the elements are equal.
struct Centred {
  ValueId mean;
  ValueId deviations;
};
Centred centre(Builder& b, ValueId input, const Dims& axes);
/// 1 / sqrt(mean of squares + epsilon) over `axes`, which keep an extent of 1.
ValueId inverse_root_mean_square(Builder& b, ValueId input, const Dims& axes, float epsilon);

// ---- exact_sums.cpp ----

/// A quantised tensor's stored integers less their zero point, held in F32.
struct Levels {
  ValueId id;
  std::int32_t reach = 256;  ///< a power of two that no magnitude exceeds
};
/// A tensor with a scale for each channel must be constant.
Levels levels_of(Builder& b, ValueId quantized);
/// What a convolution or matrix product makes of two tensors of levels, exactly, as S32 or S64. `multiply` adds that
/// layer in floats, with no bias, and each of its sums has `depth` products.
ValueId exact_sums(Builder& b, const Levels& input, const Levels& weights, std::int32_t depth,
                   const std::function<ValueId(ValueId input, ValueId weights)>& multiply);

// ---- levels.cpp: over the last axis of 8-bit input, in integers, to an F32 that is the same on every backend ----

ValueId quantized_unit_length(Builder& b, ValueId input);
ValueId quantized_log_softmax(Builder& b, ValueId input);

// ---- volume.cpp ----

ValueId padded_along(Builder& b, ValueId input, int axis, std::int32_t before, std::int32_t after, double value);
/// Puts zeros between and around the elements along one axis, so that a convolution with the mirrored window gives the
/// transposed one. A negative crop adds outputs that no input reaches.
ValueId spread_out(Builder& b, ValueId input, int axis, std::int32_t reach, const op::Depth& crop);

/// For each tap of a window along the depth, the planes that it meets, as a batch of images.
std::vector<ValueId> planes_under(Builder& b, ValueId volume, std::int32_t size, std::int32_t dilation,
                                  const op::Depth& depth);
/// Joins those as channels, so that each group has its own channels of every plane in turn.
ValueId stack_planes(Builder& b, std::vector<ValueId> planes, std::int32_t groups);
ValueId as_volume(Builder& b, ValueId images, Dim batch, Dim depth);

/// The weights of both are {out, depth, height, width, in}. `like` is as in Builder::add.
ValueId convolution_3d(Builder& b, const op::Convolution3D& op, ValueId volume, ValueId weights, ValueId bias,
                       const TensorInfo& like = {});
ValueId deconvolution_3d(Builder& b, const op::Deconvolution& plane, const op::Depth& crop, ValueId volume,
                         ValueId weights, ValueId bias);

// ---- selection.cpp: results whose length depends on the values. They are computed on the host. ----

/// S64 {rank, count}: the coordinates of the elements that are not zero, in order.
ValueId nonzero(Builder& b, ValueId input);

/// All but `values` are S64.
struct Unique {
  ValueId values;   ///< the different slices along the first axis
  ValueId first;    ///< where each of them first is
  ValueId inverse;  ///< for each slice of the input, which of them it is
  ValueId counts;
};
/// In ascending order, or else in the order in which they first appear.
Unique unique(Builder& b, ValueId input, bool sorts);

/// Greedy non-maximum suppression within each class. The three limits are single numbers, and the last may be left out.
struct Suppression {
  ValueId boxes;   ///< {batch, count, 4}
  ValueId scores;  ///< {batch, classes, count}
  ValueId most_per_class;
  ValueId most_overlap;
  ValueId score_to_beat;
  bool has_centres;                 ///< Boxes are (x, y, width, height), and not two opposite corners.
  bool allows_most_overlap = true;  ///< or else a box must overlap less, as in TFLite
};
/// S64 {selected, 3}: the image, the class and the box.
ValueId select_boxes(Builder& b, const Suppression& suppression);

// ---- random.cpp ----

enum class Distribution { Uniform, Normal };
/// F32 numbers from 0 up to 1, or with mean 0 and deviation 1. They follow from the seed, the name of the stream, and
/// the number of the run.
ValueId random_numbers(Builder& b, Distribution distribution, const SymbolicShape& shape, std::uint64_t seed,
                       const std::string& stream);

// ---- host.cpp ----

/// A node that calls `run` on the host, perhaps from several threads at once.
std::vector<ValueId> on_host(Builder& b, std::vector<ValueId> inputs, const std::vector<TensorInfo>& outputs,
                             std::function<void(LambdaInputs, LambdaOutputs)> run);
/// The same for a function that can fail the run.
std::vector<ValueId> try_on_host(Builder& b, std::vector<ValueId> inputs, const std::vector<TensorInfo>& outputs,
                                 std::function<Status(LambdaInputs, LambdaOutputs)> run);
/// The same for a function that takes any shapes, and reads them from its tensors.
std::vector<ValueId> on_host_for_any_shapes(Builder& b, std::vector<ValueId> inputs,
                                            const std::vector<Builder::HostOutput>& outputs,
                                            std::function<void(LambdaInputs, LambdaOutputs)> run);

// ---- detection.cpp ----

/// Of F32 boxes and scores.
std::vector<ValueId> suppress_overlaps(Builder& b, const op::NonMaximumSuppression& op, ValueId boxes, ValueId scores);
std::vector<ValueId> detect_objects(Builder& b, const op::DetectionPostProcess& op, ValueId codes, ValueId scores,
                                    ValueId anchors);

}  // namespace trefoil::decompositions
