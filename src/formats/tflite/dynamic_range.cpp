#include "formats/tflite/dynamic_range.h"

#include <algorithm>

#include "formats/tflite/composition.h"
#include "graph/decompositions/decompositions.h"
#include "graph/decompositions/transformer.h"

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

// Whether the node's input 1 is a constant of signed integers that are scaled for each output, or all alike.
bool has_integer_weights(NodeImport& node) {
  const ValueId weights = node.input(1);
  const graph::Value& stored = node.graph().values[weights];
  const bool has_scales =
      stored.info.data_type() == DataType::QSYMM8_PER_CHANNEL
          ? node.tensor(weights).channel_axis == 0
          : stored.info.data_type() == DataType::QASYMM8_SIGNED && stored.info.quantization().zero_point() == 0;
  return node.workspace().request.is_for_cpu && node.type(node.output()) == DataType::F32 && stored.contents &&
         has_scales && stored.info.shape().rank() > 0;
}

std::vector<double> scale_of_each_output(const TensorInfo& weights) {
  const Span<const float> scales = weights.quantization().channel_scales();
  if (scales.empty()) return std::vector<double>(weights.shape()[0], weights.quantization().scale());
  return {scales.begin(), scales.end()};
}

}  // namespace

void allow_rounding(NodeImport& node, ValueId weights) {
  if (node.type(weights) != DataType::F32 || !has_integer_weights(node)) return;
  const graph::Value& stored = node.graph().values[node.input(1)];
  node.graph().values[weights].integers = std::make_shared<graph::IntegerWeights>(
      graph::IntegerWeights{stored.contents, 0, scale_of_each_output(stored.info)});
}

bool has_many_rows(NodeImport& node) {
  constexpr double kLeastRows = 16;
  const Shape matrix = node.dims(node.input(1)).example();
  double elements = 1;
  for (const Dim extent : node.dims(node.input(0)))
    elements *= extent.is_fixed() ? static_cast<double>(extent.example()) : 1;
  return matrix.rank() == 2 && !node.tensor(node.input(1)).is_int4 && elements >= kLeastRows * matrix[1];
}

bool keeps_integer_weights(NodeImport& node) {
  // In a smaller layer, quantising the input costs more than the integer products save.
  constexpr std::int32_t kLeastDepth = 64, kLeastOutputs = 32;
  const Shape matrix = node.dims(node.input(1)).example();
  const SymbolicShape input = node.dims(node.input(0));
  return node.type(node.input(0)) == DataType::F32 && has_integer_weights(node) && !has_many_rows(node) &&
         matrix.rank() == 2 && matrix[1] >= kLeastDepth && matrix[0] >= kLeastOutputs && !input.empty() &&
         input.back() == matrix[1];
}

Status finish_with_integer_weights(NodeImport& node, ValueId input, ValueId bias) {
  Composition b(node);
  graph::Value matrix = b.graph().values[b.input(1)];
  const std::vector<double> scales = scale_of_each_output(matrix.info);
  const std::int32_t outputs = matrix.info.shape()[0];
  matrix.info = {matrix.info.shape(), DataType::S8};

  const ops::LowBitFullyConnected op{node.tensor(b.input(1)).is_int4 ? 4 : 8, /*block_size=*/0, InputPrecision::Int8};
  const ValueId weights = decompositions::low_bit_weights(b, b.graph().add_value(std::move(matrix)), op.bits, false);
  const ValueId sums = b.add(op, {input, weights, b.constant({{outputs, 1}, DataType::F32}, scales), kNoValue, bias});
  return b.finish_all({b.activated(sums, schema::dense::kActivation)});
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
      b.add(ops::LowBitFullyConnected{weights.bits, weights.block_size, InputPrecision::Int8},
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
