// ONNX Runtime's operators on weights of 2, 4 and 8 bits.
#include "formats/onnx/low_bit.h"

#include <algorithm>
#include <array>

#include "backend/host_device.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/widened.h"
#include "graph/decompositions/decompositions.h"
#include "graph/decompositions/transformer.h"

namespace trefoil::onnx {
namespace {

// `operands` are the dense layer's after its input. Every second one is real: the scales and the bias, or only the
// bias.
template <class Op>
Operand multiply_rows(NodeImport& n, const Op& op, const Operand& x, std::vector<ValueId> operands) {
  if (!n.require(is_float(n.type(x.id)) && x.order.rank() > 0, "the input must be floats, and not a scalar")) return {};
  const Dims order = with_last_axis_last(x);
  operands.insert(operands.begin(), n.arrange(x, order));
  for (std::size_t real = 0; real < operands.size(); real += 2) {
    if (operands[real] != kNoValue) operands[real] = n.convert(operands[real], DataType::F32);
  }
  return {n.convert(n.add(op, operands), n.type(x.id)), order};
}

// The F32 weights of a MatMulNBits that no kernel takes as it is stored. They are made in one step, as those of a large
// model would exceed the budget for folding, and so be made again in each run.
ValueId float_weights(NodeImport& n, const ops::LowBitFullyConnected& op, std::int32_t depth, ValueId levels,
                      ValueId scales, ValueId zero_points) {
  const Shape stored = n.shape(levels);
  const Shape per_block{stored[0], divide_up(depth, op.block_size)};
  const TensorInfo info({stored[0], depth}, DataType::F32);
  const auto real = [&](ValueId id) { return n.reshape(n.convert(id, DataType::F32), per_block); };
  scales = real(scales);
  zero_points = zero_points != kNoValue ? real(zero_points) : n.scalar(1 << (op.bits - 1), scales);
  const Integers order = n.has_input(4) ? n.integers(n.input(4), "g_idx") : Integers();
  const auto is_block = [&](std::int32_t block) { return block >= 0 && block < per_block[1]; };
  if (!n.require(n.is_constant(scales) && n.is_constant(zero_points) && stored[1] >= divide_up(depth, 8 / op.bits),
                 "the scales and zero points must be constant, and a row needs K weights") ||
      !n.require(!n.has_input(4) || (order.size() >= static_cast<std::size_t>(depth) &&
                                     std::all_of(order.begin(), order.begin() + depth, is_block)),
                 "g_idx must name a block for each of the K inputs") ||
      !n.check(check_descriptor("the dequantised weights", info))) {
    return kNoValue;
  }
  const std::vector<graph::Value>& values = n.graph().values;
  const std::array sources{values[levels].contents, values[scales].contents, values[zero_points].contents};
  const auto read = [=, has_zero_points = n.rank(zero_points) > 0]() -> Result<Memory> {
    TREFOIL_LET(bytes, sources[0]());
    TREFOIL_LET(factors, sources[1]());
    TREFOIL_LET(zeros, sources[2]());
    TREFOIL_LET(reals, HostDevice::allocate_host(info.byte_size()));
    auto* to = reals.address().as<float>();
    const int per_byte = 8 / op.bits;
    for (std::int32_t row = 0; row < stored[0]; ++row) {
      for (std::int32_t i = 0; i < depth; ++i) {
        const int byte = bytes.address().as<std::uint8_t>()[row * stored[1] + i / per_byte];
        const auto level = static_cast<float>(byte >> (i % per_byte * op.bits) & ((1 << op.bits) - 1));
        const std::int32_t block = row * per_block[1] + (order.empty() ? i / op.block_size : order[i]);
        *to++ =
            (level - zeros.address().as<float>()[has_zero_points ? block : 0]) * factors.address().as<float>()[block];
      }
    }
    return reals;
  };
  return n.graph().add_value({n.name(), info, read});
}

// Levels of 2 bits are raised by this as they become nibbles, which takes their default zero point to that of 4 bits.
constexpr int kRaiseOfTwoBits = 6;

// From a constant matrix of U8. A look-up in a table would do the same, but the graph would hold its result.
ValueId as_nibbles(NodeImport& n, ValueId packed) {
  if (!n.ok()) return kNoValue;
  const TensorInfo narrow = n.info(packed);
  const TensorInfo wide({narrow.shape()[0], saturate(std::int64_t{narrow.shape()[1]} * 2)}, DataType::U8);
  if (!n.check(check_descriptor("the widened weights", wide))) return kNoValue;
  const graph::Contents source = n.graph().values[packed].contents;
  const auto read = [source, count = wide.byte_size()]() -> Result<Memory> {
    TREFOIL_LET(from, source());
    TREFOIL_LET(to, HostDevice::allocate_host(count));
    for (std::size_t i = 0; i < count; ++i) {
      const int pair = from.address().as<std::uint8_t>()[i / 2] >> (i % 2 * 4);
      to.address().as<std::uint8_t>()[i] =
          static_cast<std::uint8_t>((pair & 3) + (pair & 12) * 4 + kRaiseOfTwoBits * 0x11);
    }
    return to;
  };
  const auto identify = [source](std::string& key) {
    key += 'n';
    source.identify(key);
  };
  return n.graph().add_value({n.name(), wide, graph::Contents(read, identify)});
}

// (input, weights, scales, zero points, the block of each input, bias)
void low_bit_matmul(NodeImport& n) {
  // The levels 2 and 3 allow float16 and bfloat16.
  const std::int32_t level = n.integer("accuracy_level", 0);
  const bool allows_halves = level == 2 || level == 3 || (level == 0 && is_narrow_float(n.type(n.operand(0).id)));
  ops::LowBitFullyConnected op{n.integer("bits", 4), n.integer("block_size", 0),
                               level == 4      ? InputPrecision::Int8
                               : allows_halves ? InputPrecision::Half
                                               : InputPrecision::Float};
  const std::int32_t depth = n.integer("K", 0);
  const std::int32_t outputs = n.integer("N", 0);
  const Operand x = n.operand(0);
  if (op.bits != 2 && op.bits != 4 && op.bits != 8) return n.refuse_attribute("bits", op.bits, "2, 4, 8");
  if (n.flag("weight_prepacked")) return n.refuse_attribute("weight_prepacked", n.integer("weight_prepacked", 0), "0");
  if (!n.require(depth > 0 && outputs > 0 && op.block_size > 0 && x.order.rank() > 0 &&
                     n.graph().assume(equal(n.file_dims(x).back(), depth)),
                 "K, N and block_size must be positive, and K the input's last extent")) {
    return;
  }
  const SymbolicShape stored = n.file_dims(n.operand(1));
  if (!n.require(!stored.empty() && stored[0] == outputs, "the weights need a row for each of the N outputs")) return;
  const auto by_output = [&](std::size_t index) {
    return n.has_input(index) ? n.reshape(n.input(index), {outputs, -1}) : kNoValue;
  };
  ValueId levels = by_output(1);
  const ValueId scales = by_output(2);
  ValueId zero_points = by_output(3);
  const ValueId bias = n.has_input(5) ? n.input(5) : kNoValue;
  const bool has_real_zeros = is_float(n.type(zero_points));
  if (!n.require(n.type(levels) == DataType::U8 &&
                     (zero_points == kNoValue || has_real_zeros || n.type(zero_points) == DataType::U8),
                 "the weights must be uint8, and the zero points that or floats")) {
    return;
  }
  const std::int32_t blocks = divide_up(depth, op.block_size);
  if (zero_points != kNoValue && !has_real_zeros) {
    zero_points = n.slice(decompositions::split_bytes(n, zero_points, op.bits), 1, 0, blocks);
  }
  const bool needs_floats = has_real_zeros || n.has_input(4);
  if ((needs_floats || op.bits == 2) &&
      !n.require(n.is_constant(levels), "with 2 bits, g_idx or float zero points the weights must be constant"))
    return;
  if (needs_floats) {
    const ValueId weights = float_weights(n, op, depth, levels, scales, zero_points);
    return n.set_output(multiply_rows(n, op::FullyConnected{{}, /*keep_dims=*/true}, x, {weights, bias}));
  }
  if (op.bits == 2) {
    op.bits = 4;
    levels = as_nibbles(n, levels);
    if (zero_points != kNoValue) zero_points = n.plus(zero_points, n.scalar(kRaiseOfTwoBits, zero_points));
  }
  n.set_output(multiply_rows(n, op, x, {levels, scales, zero_points, bias}));
}

// (input, weights, scales). The weights {N, K} are one run of 4-bit codes, the first in a byte's high bits. Each names
// a number in one of the two tables of bitsandbytes, which are not evenly spaced, and so they become floats.
void table_matmul(NodeImport& n) {
  static constexpr float kFp4[] = {0, 1.F / 192,  2.F / 3,  1,  1.F / 3,  0.5F,  1.F / 6,  0.25F,
                                   0, -1.F / 192, -2.F / 3, -1, -1.F / 3, -0.5F, -1.F / 6, -0.25F};
  static constexpr float kNormalFloat4[] = {
      -1,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
      0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,   1};
  const std::int32_t kind = n.integer("quant_type", 0), block = n.integer("block_size", 0);
  const TensorInfo info({n.integer("N", 0), n.integer("K", 0)}, DataType::F32);
  const ValueId codes = n.input(1), scales = n.real_input(2);
  if (kind != 0 && kind != 1) return n.refuse_attribute("quant_type", kind, "0, 1");
  if (n.integer("transB", 1) != 1) return n.refuse_attribute("transB", n.integer("transB", 1), "1");
  n.flag("training_mode");  // It changes no result.
  if (!n.check(check_descriptor("the dequantised weights", info)) ||
      !n.require(block > 0 && n.type(codes) == DataType::U8 && n.is_constant(codes) && n.is_constant(scales) &&
                     product(n.shape(codes)) >= divide_up(product(info.shape()), 2) &&
                     product(n.shape(scales)) >= divide_up(product(info.shape()), block),
                 "constant weights of N * K nibbles are needed, and a constant scale for each block")) {
    return;
  }
  const std::array sources{n.graph().values[codes].contents, n.graph().values[scales].contents};
  const auto read = [=, count = info.element_count()]() -> Result<Memory> {
    TREFOIL_LET(bytes, sources[0]());
    TREFOIL_LET(factors, sources[1]());
    TREFOIL_LET(reals, HostDevice::allocate_host(count * sizeof(float)));
    for (std::size_t i = 0; i < count; ++i) {
      const int code = bytes.address().as<std::uint8_t>()[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15;
      reals.address().as<float>()[i] =
          (kind == 0 ? kFp4 : kNormalFloat4)[code] * factors.address().as<float>()[i / block];
    }
    return reals;
  };
  const ValueId weights = n.graph().add_value({n.name(), info, read});
  n.set_output(multiply_rows(n, op::FullyConnected{{}, /*keep_dims=*/true}, n.operand(0), {weights, kNoValue}));
}

// (input, weights, scales, zero points, bias)
void dynamic_matmul(NodeImport& n) {
  const Operand x = n.operand(0);
  const IntegerMatrix weights{n.operand(1), n.operand(2), n.has_input(3) ? n.operand(3) : Operand{}};
  const ValueId bias = n.has_input(4) ? n.input(4) : kNoValue;
  n.set_output(low_bit_product(n, kDynamicInt8, x, weights, bias));
}

// (input, weights, the scale of each, the zero point of each, bias)
void matmul_to_floats(NodeImport& n) {
  n.set_output(scaled_integer_product(n, 2, 4, n.has_input(6) ? n.input(6) : kNoValue));
}

// (table, indices, scales, zero points). Only the rows that are looked up become floats.
void block_quantized_gather(NodeImport& n) {
  const Operand table = n.operand(0);
  const int axis = n.axis(table.id, n.integer("gather_axis", 0));
  const int blocked = n.axis(table.id, n.integer("quantize_axis", 1));
  const std::int32_t block = n.integer("block_size", 128);
  const std::int32_t bits = n.integer("bits", 4);
  const ValueId indices = n.input(1);
  // A table of bytes is packed along its last axis. One of 4-bit numbers has been widened.
  const bool is_packed = table.widened == nullptr && bits == 4;
  if (bits != 4 && bits != 8) return n.refuse_attribute("bits", bits, "4, 8");
  if (axis == blocked || (is_packed && blocked != table.order.rank() - 1)) {
    return n.refuse_attribute("quantize_axis", blocked, "any but the one that is gathered, and for uint8 the last");
  }
  if (!n.require(block > 0 && (table.widened != nullptr || n.type(table.id) == DataType::U8) &&
                     n.operand(2).order.rank() == table.order.rank(),
                 "a table of 4-bit numbers or uint8, a block size, and scales of its rank are needed")) {
    return;
  }
  const auto rows_of = [&](std::size_t index, bool has_nibbles) {
    const ValueId rows = decompositions::gather(n, n.input(index), indices, axis);
    return n.convert(has_nibbles ? decompositions::split_bytes(n, rows, 4) : rows, DataType::F32);
  };
  const ValueId levels = rows_of(0, is_packed);
  const int along = blocked < axis ? blocked : blocked + n.rank(indices) - 1;
  const std::int32_t extent = n.extent(levels, along);
  if (!n.check_table("the blocks", extent)) return;
  Integers blocks(extent);
  for (std::int32_t i = 0; i < extent; ++i) blocks[i] = i / block;
  const auto for_each_level = [&](ValueId by_block) {
    return decompositions::gather(n, by_block, n.indices(blocks), along);
  };
  const ValueId zero_points = n.has_input(3) ? for_each_level(rows_of(3, is_packed))
                                             : n.scalar(table.widened != nullptr ? 0 : 1 << (bits - 1), levels);
  const ValueId reals = n.times(n.minus(levels, zero_points), for_each_level(rows_of(2, false)));
  n.set_output(n.convert(reals, n.type(n.operand(2).id)));
}

constexpr OperatorImport kLowBitOperators[] = {
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
    {"com.microsoft.GatherBlockQuantized", block_quantized_gather},
    {"com.microsoft.MatMulBnb4", table_matmul},
    {"com.microsoft.MatMulIntegerToFloat", matmul_to_floats},
    {"com.microsoft.MatMulNBits", low_bit_matmul},
};

}  // namespace

Operand low_bit_product(NodeImport& n, const ops::LowBitFullyConnected& op, const Operand& x,
                        const IntegerMatrix& weights, ValueId bias) {
  const Operand& levels = weights.levels;
  const DataType type = n.type(levels.id);
  if (n.ok() &&
      !(n.is_constant(levels.id) && levels.order.rank() == 2 && (type == DataType::S8 || type == DataType::U8))) {
    n.fail(unsupported("the weights must be a constant matrix of int8 or uint8"));
  }
  if (!n.ok()) return {};
  const Shape shape = n.file_shape(levels);
  if (!n.require(x.order.rank() > 0 && shape[0] > 0 && n.graph().assume(equal(n.file_dims(x).back(), shape[0])),
                 "the weights need a row for each column of the input")) {
    return {};
  }
  const Dim blocks = op.block_size > 0 ? divide_up(shape[0], op.block_size) : 1;
  const auto by_output = [&](const Operand& given) {
    const ValueId matrix = given.order.rank() == 2 ? n.arrange(given, {1, 0}) : n.reshape(given.id, {-1, 1});
    return n.broadcast(matrix, {shape[1], blocks});
  };
  // Signed levels are raised by half their range, and so must their zero points be. If those are all 0, that is the
  // default, which is quicker.
  const std::int32_t raise = type == DataType::S8 ? 1 << (op.bits - 1) : 0;
  ValueId zero_points = kNoValue;
  if (weights.zero_points.id != kNoValue) {
    const ValueId given = n.convert(by_output(weights.zero_points), DataType::S32);
    const std::vector<double> numbers = n.values(given, "the zero points");
    const auto is_default = [&](double number) { return number + raise == 1 << (op.bits - 1); };
    if (!std::all_of(numbers.begin(), numbers.end(), is_default)) {
      zero_points = n.convert(n.plus(given, n.scalar(raise, given)), DataType::U8);
    }
  } else if (raise == 0) {
    zero_points = n.broadcast(n.scalar(0, levels.id), {shape[1], blocks});
  }
  const ValueId packed = decompositions::low_bit_weights(n, levels.id, op.bits, levels.position(0) == 0);
  return multiply_rows(n, op, x, {packed, by_output(weights.scales), zero_points, bias});
}

Operand scaled_integer_product(NodeImport& n, std::size_t scales, std::size_t zero_points, ValueId bias) {
  const auto number = [&](std::size_t index) { return n.reshape(n.real_input(index), {}); };
  const Operand levels = n.operand(0);
  ValueId x = n.convert(levels.id, DataType::F32);
  if (n.has_input(zero_points)) x = n.minus(x, number(zero_points));
  const IntegerMatrix weights{n.operand(1), n.operand(scales + 1),
                              n.has_input(zero_points + 1) ? n.operand(zero_points + 1) : Operand{}};
  const Operand reals{n.times(x, number(scales)), levels.order};
  return low_bit_product(n, kDynamicInt8, reals, weights, bias);
}

OperatorTable low_bit_operators() { return kLowBitOperators; }

}  // namespace trefoil::onnx
