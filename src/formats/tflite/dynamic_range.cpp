#include "formats/tflite/dynamic_range.h"

#include <algorithm>

#include "formats/tflite/composition.h"
#include "graph/decompositions/decompositions.h"
#include "graph/decompositions/transformer.h"
#include "ops/checks.h"
#include "ops/window.h"

namespace trefoil::tflite {
namespace {

// The node's input 1 as ops::LowBitFullyConnected takes it, but with the scales in the file's type.
struct BlockWeights {
  std::int32_t bits;
  std::int32_t block_size;
  ValueId levels;
  ValueId scales;
  ValueId zero_points = kNoValue;
};

BlockWeights block_weights(Composition& b) {
  const FileTensor& stored = b.node().tensor(b.input(1));
  const auto constant = [&](const graph::Constant& list) {
    return b.graph().add_value({b.name(), list.info, list.contents});
  };
  const std::int32_t bits = stored.is_int4 ? 4 : 8;
  BlockWeights weights{bits, stored.blocks->size,
                       decompositions::low_bit_weights(b, constant({stored.info, stored.contents}), bits, false),
                       constant(stored.blocks->scales)};
  if (!stored.blocks->zero_points.contents) return weights;
  // The levels have been raised by half their range. Zero points that are all 0 are the default, which is quicker.
  const std::int32_t raise = 1 << (bits - 1);
  std::vector<double> zeros = b.values(constant(stored.blocks->zero_points), "the zero points");
  if (std::all_of(zeros.begin(), zeros.end(), [](double zero) { return zero == 0; })) return weights;
  for (double& zero : zeros) {
    if (zero < -raise || zero >= raise) {
      b.fail(invalid("a zero point is out of range", "got ", zero, "; accepted: ", -raise, " to ", raise - 1));
      break;
    }
    zero += raise;
  }
  weights.zero_points = b.constant({b.shape(weights.scales), DataType::U8}, zeros);
  return weights;
}

// Whether its patches are just the image's pixels.
bool is_pointwise(const op::Convolution& op, const Shape& filter) {
  return filter[1] * filter[2] == 1 && op.stride.height == 1 && op.stride.width == 1;
}

// The pixels under each window of the node's image, end to end (im2col). Only its batch may be open.
ValueId patches(Composition& b, const ops::Window& window) {
  const Shape image = b.dims(b.input(0)).example();
  if (!b.check(window.check(image))) return kNoValue;
  const WindowAxis y = window.y(image), x = window.x(image);
  const auto end = [](const WindowAxis& axis, std::int32_t tap) {
    return axis.source(axis.output - 1, tap) + axis.padding + 1;
  };
  const auto after = [&](const WindowAxis& axis) {
    return std::max(end(axis, axis.size - 1) - axis.padding - axis.input, 0);
  };
  const ValueId padded = b.pad(b.input(0), {0, y.padding, x.padding, 0}, {0, after(y), after(x), 0}, 0);
  std::vector<ValueId> taps;
  for (std::int32_t tap = 0; tap < y.size * x.size; ++tap) {
    const std::int32_t row = tap / x.size, column = tap % x.size;
    taps.push_back(b.slice(padded, {0, row * y.dilation, column * x.dilation}, {INT32_MAX, end(y, row), end(x, column)},
                           {1, y.stride, x.stride}));
  }
  return taps.size() == 1 ? taps[0] : b.add(op::Concatenate{3}, taps);
}

}  // namespace

bool keeps_integer_weights(NodeImport& node, const op::Convolution& op) {
  const SymbolicShape image = node.dims(node.input(0));
  const Shape filter = node.dims(node.input(1)).example();
  if (image.rank() != 4 || filter.rank() != 4 || !keeps_integer_weights(node)) return false;
  if (is_pointwise(op, filter)) return true;
  // Each patch is copied and rounded, which only many outputs repay, and only while the copies stay in the cache. On an
  // image of middling size Winograd's floats are faster still.
  constexpr std::int32_t kLeastOutputs = 128, kMostTaps = 25, kMostDilation = 4;
  const bool suits_winograd = filter[1] == 3 && filter[2] == 3 && op.stride.height == 1 && op.dilation.height == 1;
  const std::int64_t pixels = (image[1] * image[2]).example();
  return filter[0] >= kLeastOutputs && product(filter, 1, 3) <= kMostTaps && image.product(1, 4).is_fixed() &&
         std::max(op.dilation.height, op.dilation.width) <= kMostDilation && pixels > 0 &&
         pixels <= (suits_winograd ? 256 : 1024);
}

Status finish_with_integer_weights(NodeImport& node, const op::Convolution& op, ValueId bias) {
  Composition b(node);
  const Shape filter = b.shape(b.input(1));
  const ValueId rows =
      is_pointwise(op, filter) ? b.input(0) : patches(b, {{filter[1], filter[2]}, op.stride, op.dilation, op.padding});
  TREFOIL_TRY(b.status());
  return finish_with_integer_weights(node, rows, bias, schema::conv::kActivation);
}

bool keeps_integer_weights(NodeImport& node) {
  // In a smaller layer, quantising the input costs more than the integer products save.
  constexpr std::int32_t kLeastDepth = 64, kLeastOutputs = 32;
  const ValueId weights = node.input(1);
  const graph::Value& stored = node.graph().values[weights];
  const Shape& shape = stored.info.shape();
  const bool has_scales =
      stored.info.data_type() == DataType::QSYMM8_PER_CHANNEL
          ? node.tensor(weights).channel_axis == 0
          : stored.info.data_type() == DataType::QASYMM8_SIGNED && stored.info.quantization().zero_point() == 0;
  const SymbolicShape input = node.dims(node.input(0));
  const std::int32_t depth = ops::last_extent(shape);
  return node.workspace().request.is_for_cpu && node.type(node.input(0)) == DataType::F32 &&
         node.type(node.output()) == DataType::F32 && stored.contents && has_scales && shape.rank() >= 2 &&
         depth >= kLeastDepth && shape[0] >= kLeastOutputs && product(shape) > 0 && !input.empty() &&
         input.back() == depth;
}

Status finish_with_integer_weights(NodeImport& node, ValueId input, ValueId bias, schema::Byte activation) {
  Composition b(node);
  graph::Value matrix = b.graph().values[b.input(1)];
  const QuantizationInfo quantization = matrix.info.quantization();
  const std::int32_t outputs = matrix.info.shape()[0];
  matrix.info = {{outputs, product(matrix.info.shape()) / outputs}, DataType::S8};
  std::vector<double> scales(quantization.channel_scales().begin(), quantization.channel_scales().end());
  if (scales.empty()) scales.assign(outputs, quantization.scale());

  const ops::LowBitFullyConnected op{node.tensor(b.input(1)).is_int4 ? 4 : 8, /*block_size=*/0,
                                     /*may_quantize_input=*/true};
  const ValueId weights = decompositions::low_bit_weights(b, b.graph().add_value(std::move(matrix)), op.bits, false);
  const ValueId sums = b.add(op, {input, weights, b.constant({{outputs, 1}, DataType::F32}, scales), kNoValue, bias});
  return b.finish_all({b.activated(sums, activation)});
}

Status finish_with_integer_rows(NodeImport& node) {
  Composition b(node);
  graph::Value table = b.graph().values[b.input(1)];
  const QuantizationInfo quantization = table.info.quantization();
  Shape column = table.info.shape();
  for (int axis = 1; axis < column.rank(); ++axis) column[axis] = 1;
  const ValueId scales =
      b.constant({column, DataType::F32}, {quantization.channel_scales().begin(), quantization.channel_scales().end()});
  table.info = TensorInfo(table.info.shape(), DataType::S8).as_constant();
  const auto rows_of = [&](ValueId id) {
    return decompositions::gather(b, id, b.input(0), 0, 0, IndexRange::NonNegative);
  };
  const ValueId levels = b.convert(rows_of(b.graph().add_value(std::move(table))), DataType::F32);
  return b.finish_all({b.times(levels, rows_of(scales))});
}

Status finish_with_block_weights(NodeImport& node, ValueId bias) {
  Composition b(node);
  const std::int32_t depth = node.declared(b.input(1)).shape()[1];
  ValueId input = b.input(0);
  if (!b.flag(schema::dense::kKeepDims)) input = b.reshape(input, {-1, depth});
  if (b.ok() && (b.rank(input) == 0 || b.extent(input, -1) != depth)) {
    return invalid("the weights do not fit the input", "input is ", b.shape(input), " and weights are ",
                   b.shape(b.input(1)));
  }
  const BlockWeights weights = block_weights(b);
  const ValueId sums =
      b.add(ops::LowBitFullyConnected{weights.bits, weights.block_size, /*may_quantize_input=*/true},
            {input, weights.levels, b.convert(weights.scales, DataType::F32), weights.zero_points, bias});
  return b.finish_all({b.activated(sums, schema::dense::kActivation)});
}

Status finish_with_block_rows(NodeImport& node) {
  Composition b(node);
  const BlockWeights table = block_weights(b);
  const std::int32_t depth = node.declared(b.input(1)).shape()[1];
  const auto rows_of = [&](ValueId id) {
    return decompositions::gather(b, id, b.input(0), 0, 0, IndexRange::NonNegative);
  };
  SymbolicShape shape = b.dims(b.input(0));
  const auto by_block = [&, count = shape.product() * (depth / table.block_size)](ValueId rows, std::int32_t length) {
    return b.reshape(b.convert(rows, DataType::F32), {count, length});
  };
  const ValueId unpacked = decompositions::split_bytes(b, rows_of(table.levels), table.bits);
  const ValueId levels = by_block(b.slice(unpacked, -1, 0, depth), table.block_size);
  const ValueId zero_points =
      table.zero_points != kNoValue ? by_block(rows_of(table.zero_points), 1) : b.scalar(1 << (table.bits - 1), levels);
  shape.push_back(depth);
  return b.finish_all({b.reshape(b.times(b.minus(levels, zero_points), by_block(rows_of(table.scales), 1)), shape)});
}

}  // namespace trefoil::tflite
