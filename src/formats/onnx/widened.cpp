#include "formats/onnx/widened.h"

#include <algorithm>

#include "backend/host_device.h"
#include "formats/int4.h"
#include "formats/onnx/node.h"

namespace trefoil::onnx {
namespace {

constexpr WidenedType kWidenedTypes[] = {
    {4, "uint16", DataType::S32, 0, UINT16_MAX},
    {21, "uint4", DataType::U8, 0, 15},
    {22, "int4", DataType::S8, -8, 7},
};

graph::Contents widened_contents(const graph::Contents& packed, const TensorInfo& info) {
  return [packed, info]() -> Result<Memory> {
    TREFOIL_LET(from, packed());
    TREFOIL_LET(to, HostDevice::allocate_host(info.byte_size()));
    const std::size_t count = info.element_count();
    if (info.data_type() == DataType::S32) {
      std::copy_n(from.address().as<std::uint16_t>(), count, to.address().as<std::int32_t>());
    } else {
      const bool is_signed = info.data_type() == DataType::S8;
      unpack_int4(from.address().as<std::uint8_t>(), count, is_signed, to.address().as<std::uint8_t>());
    }
    return to;
  };
}

bool is_among(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), op) != names.end();
}

}  // namespace

const WidenedType* widened_type(std::int64_t code) {
  for (const WidenedType& type : kWidenedTypes) {
    if (type.code == code) return &type;
  }
  return nullptr;
}

Result<FileTensor> load_widened(StoredTensor stored, ModelFile& file, const OpenBeside& open_beside) {
  enum : std::int64_t { kUint8 = 2, kInt16 = 5 };
  const WidenedType* type = widened_type(stored.type);
  const bool has_halves = type->held_as != DataType::S32;
  stored.type = has_halves ? kUint8 : kInt16;
  const Result<TensorInfo> plain = describe(stored.type, stored.extents);
  const TensorInfo info = plain.ok() ? TensorInfo(plain->shape(), type->held_as) : TensorInfo();
  if (const Status problem = plain.ok() ? check_descriptor("the tensor", info) : plain.status(); !problem.ok()) {
    return FileTensor{{stored.name, {}}, within(join({"tensor '", stored.name, "'"}), problem)};
  }
  if (has_halves) stored.extents = {static_cast<std::int64_t>((info.element_count() + 1) / 2)};
  TREFOIL_LET(packed, load_tensor(stored, file, open_beside));
  FileTensor tensor{{stored.name, info, widened_contents(packed.value.contents, info)}, packed.problem};
  tensor.widened = type;
  return tensor;
}

Status follow_widened_types(const FileNode& node, const std::vector<Operand>& inputs, std::vector<Operand>& results) {
  // It marks its own result.
  if (is_among(node.op, {"QuantizeLinear", "com.microsoft.QuantizeLinear"})) return {};
  const WidenedType* type = nullptr;
  for (const Operand& x : inputs) type = x.widened != nullptr ? x.widened : type;
  const Attribute* value = node.attribute("value");
  if (value != nullptr && value->tensor != nullptr) {
    type = value->tensor->widened;
  } else if (is_among(node.op, {"Cast", "DequantizeLinear", "com.microsoft.DequantizeLinear",
                                "com.microsoft.GatherBlockQuantized", "Shape", "Size"})) {
    type = nullptr;
  } else if (type != nullptr && !is_among(node.op, {"Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape",
                                                    "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"})) {
    return unsupported("unsupported data type", type->name, " can only be moved, cast or dequantised");
  }
  for (Operand& result : results) result.widened = type;
  return {};
}

}  // namespace trefoil::onnx
