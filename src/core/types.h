// Facts about data types and shapes that the public headers have no need to offer.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstdint>

namespace trefoil {

/// Keeps every offset within 32 bits, on microcontrollers and GPUs too.
inline constexpr std::int64_t kMaxTensorBytes = INT32_MAX;

/// Stored in 16 bits, and computed as float wherever a backend has nothing better.
constexpr bool is_narrow_float(DataType type) { return type == DataType::F16 || type == DataType::BF16; }
constexpr bool is_float(DataType type) { return type == DataType::F32 || is_narrow_float(type); }

/// Quantised with one scale, as activations are.
constexpr bool is_quantized(DataType type) {
  return type == DataType::QASYMM8 || type == DataType::QASYMM8_SIGNED || type == DataType::QSYMM16;
}

/// An integer with no scale, or Bool.
constexpr bool is_plain(DataType type) { return type >= DataType::U8 && type <= DataType::Bool; }

/// The float or plain integer type that has the same bits.
constexpr DataType stored_as(DataType type) {
  if (type == DataType::QASYMM8 || type == DataType::Bool) return DataType::U8;
  if (type == DataType::QASYMM8_SIGNED || type == DataType::QSYMM8_PER_CHANNEL) return DataType::S8;
  return type == DataType::QSYMM16 ? DataType::S16 : type;
}

struct IntegerRange {
  std::int32_t min;
  std::int32_t max;
};

/// The values that an integer type can store, as far as int32 reaches.
IntegerRange stored_range(DataType type);

/// The product of the extents from axis `first` up to, and without, `last`.
std::int32_t product(const Shape& shape, int first, int last);
inline std::int32_t product(const Shape& shape) { return product(shape, 0, shape.rank()); }

Shape without_axis(const Shape& shape, int axis);

Dims dense_strides(const Shape& shape);

/// From a tensor's first byte to just past its last, gaps included.
std::size_t span_bytes(const TensorInfo& info);

/// Whether a descriptor is complete and consistent. Sizes may be computed from it only once it is.
Status check_descriptor(const char* name, const TensorInfo& info);

template <class T>
constexpr T divide_up(T value, T divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace trefoil
