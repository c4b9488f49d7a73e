#include "core/types.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace trefoil {
namespace {

struct TypeFacts {
  const char* name;
  std::size_t size;
  IntegerRange range;
};

constexpr IntegerRange kWide{INT32_MIN, INT32_MAX};

// In the order of DataType.
constexpr TypeFacts kTypes[] = {
    {"Unknown", 0, kWide},
    {"F32", 4, kWide},
    {"F16", 2, kWide},
    {"BF16", 2, kWide},
    {"QASYMM8", 1, {0, 255}},
    {"QASYMM8_SIGNED", 1, {-128, 127}},
    {"QSYMM8_PER_CHANNEL", 1, {-128, 127}},
    {"QSYMM16", 2, {-32768, 32767}},
    {"U8", 1, {0, 255}},
    {"S8", 1, {-128, 127}},
    {"S16", 2, {-32768, 32767}},
    {"S32", 4, kWide},
    {"S64", 8, kWide},
    {"Bool", 1, {0, 1}},
};

const TypeFacts& facts(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  return kTypes[index < std::size(kTypes) ? index : 0];
}

Status check_size(const char* name, const TensorInfo& info) {
  const Shape& shape = info.shape();
  if (shape.overflowed()) return invalid("too many axes", name, " is ", shape, "; the limit is ", kMaxRank);
  // Empty axes count as 1, so that no partial product of an empty tensor overflows either.
  auto bytes = static_cast<std::int64_t>(element_size(info.data_type()));
  for (const std::int32_t extent : shape) {
    if (extent < 0) return invalid("negative extent", name, " is ", shape);
    bytes *= std::max<std::int32_t>(extent, 1);
    if (bytes > kMaxTensorBytes) {
      return invalid("tensor too large", name, " is ", shape, "; the limit is ", kMaxTensorBytes, " bytes");
    }
  }
  return {};
}

Status check_strides(const char* name, const TensorInfo& info) {
  const Dims strides = info.strides();
  if (strides.rank() != info.shape().rank() || strides.overflowed()) {
    return invalid("one stride per axis is needed", name, " is ", info.shape(), " with strides ", strides);
  }
  const std::int64_t limit = kMaxTensorBytes / static_cast<std::int64_t>(element_size(info.data_type()));
  std::int64_t last = 0;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    last += std::int64_t{strides[axis]} * std::max<std::int32_t>(info.shape()[axis] - 1, 0);
    if (strides[axis] < 0 || last >= limit) {
      return invalid("strides are negative or reach too far", name, " is ", info.shape(), " with strides ", strides);
    }
  }
  return {};
}

Status check_scale(const char* name, float scale) {
  if (std::isfinite(scale) && scale > 0) return {};
  return invalid("a scale must be positive and finite", name, " has ", scale);
}

Status check_quantization(const char* name, const TensorInfo& info) {
  const QuantizationInfo& quantization = info.quantization();
  const DataType type = info.data_type();
  if (type == DataType::QSYMM8_PER_CHANNEL) {
    if (quantization.channel_scales().empty()) return invalid("per-channel scales are missing", name, " is ", info);
    for (const float scale : quantization.channel_scales()) {
      // A model has thousands of these, and making a Status for each would slow its start.
      if (!std::isfinite(scale) || scale <= 0) return check_scale(name, scale);
    }
  } else if (is_quantized(type)) {
    if (!quantization.channel_scales().empty()) {
      return invalid("per-channel scales need QSYMM8_PER_CHANNEL", name, " is ", info);
    }
    TREFOIL_TRY(check_scale(name, quantization.scale()));
    const IntegerRange allowed = type == DataType::QSYMM16 ? IntegerRange{0, 0} : stored_range(type);
    if (quantization.zero_point() < allowed.min || quantization.zero_point() > allowed.max) {
      return invalid("zero point out of range", name, " is ", info, "; accepted: ", allowed.min, " to ", allowed.max);
    }
  }
  return {};
}

}  // namespace

std::size_t element_size(DataType type) { return facts(type).size; }
const char* to_string(DataType type) { return facts(type).name; }
IntegerRange stored_range(DataType type) { return facts(type).range; }

std::int32_t product(const Shape& shape, int first, int last) {
  // Unsigned, because messages describe shapes that have not passed check_descriptor.
  std::uint32_t count = 1;
  for (int axis = first; axis < last; ++axis) count *= static_cast<std::uint32_t>(shape[axis]);
  return static_cast<std::int32_t>(count);
}

Shape without_axis(const Shape& shape, int axis) {
  Shape others;
  for (int other = 0; other < shape.rank(); ++other) {
    if (other != axis) others.push_back(shape[other]);
  }
  return others;
}

Dims dense_strides(const Shape& shape) {
  Dims strides;
  for (int axis = 0; axis < shape.rank(); ++axis) strides.push_back(product(shape, axis + 1, shape.rank()));
  return strides;
}

std::size_t span_bytes(const TensorInfo& info) {
  if (info.element_count() == 0) return 0;
  const Dims strides = info.strides();
  std::size_t last = 0;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    last += static_cast<std::size_t>(strides[axis]) * static_cast<std::size_t>(info.shape()[axis] - 1);
  }
  return (last + 1) * element_size(info.data_type());
}

Status check_descriptor(const char* name, const TensorInfo& info) {
  if (element_size(info.data_type()) == 0 || !info.has_shape()) {
    return invalid("a shape and a data type are needed", name, " is ", info);
  }
  TREFOIL_TRY(check_size(name, info));
  TREFOIL_TRY(check_strides(name, info));
  return check_quantization(name, info);
}

}  // namespace trefoil
