#include "formats/tflite/dynamic_range.h"

#include "formats/tflite/composition.h"
#include "graph/decompositions/decompositions.h"
#include "graph/decompositions/transformer.h"
#include "ops/checks.h"

namespace trefoil::tflite {

bool keeps_integer_weights(NodeImport& node) {
  // In a smaller layer, quantising the input costs more than the integer products save.
  constexpr std::int32_t kLeastDepth = 128, kLeastOutputs = 32;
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
         depth >= kLeastDepth && shape[0] >= kLeastOutputs && product(shape, 1, shape.rank()) == depth &&
         !input.empty() && input.back() == depth;
}

Status finish_with_integer_weights(NodeImport& node, ValueId input, ValueId bias, schema::Byte activation) {
  Composition b(node);
  graph::Value matrix = b.graph().values[b.input(1)];
  const QuantizationInfo quantization = matrix.info.quantization();
  const std::int32_t outputs = matrix.info.shape()[0];
  matrix.info = {{outputs, ops::last_extent(matrix.info.shape())}, DataType::S8};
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

}  // namespace trefoil::tflite
