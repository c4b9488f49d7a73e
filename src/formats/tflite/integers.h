#pragma once

#include "formats/tflite/composition.h"

namespace trefoil::tflite {

using decompositions::Builder;

/// The same stored integers, wrapped if need be, under the type and quantisation of `like`.
ValueId relabelled(Builder& b, ValueId id, const TensorInfo& like);
/// The quantised type in which integers of 8 or 16 bits stand for themselves. Empty for any other type.
TensorInfo with_unit_scale(DataType plain);

/// Input 0 or 1 of an ADD or SUB that has pot_scale_int16 set. If the scales are powers of two, TFLite shifts the finer
/// input to the output's scale before it adds, and so does this. Otherwise the input is left as it is.
ValueId summand_at_output_scale(Composition& b, std::size_t index);

/// left * right + bias as the node's QSYMM16 output, for factors of any quantised type. `bias` may be kNoValue.
ValueId int16_product(Composition& b, const op::MatMul& op, ValueId left, ValueId right, ValueId bias);

/// BATCH_MATMUL of int8 to int32. TFLite multiplies the stored values, whatever their scales and zero points.
ValueId int32_product(Composition& b, const op::MatMul& op);

/// MEAN of plain integers: their 64-bit sum over the count, rounded towards zero.
ValueId integer_mean(Composition& b);

}  // namespace trefoil::tflite
