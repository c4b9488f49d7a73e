#pragma once

#include <trefoil/shape.h>
#include <trefoil/span.h>

#include <cstddef>
#include <cstdint>
#ifndef TREFOIL_FREESTANDING
#include <memory>
#endif

namespace trefoil {

enum class DataType : std::uint8_t {
  Unknown,
  F32,
  F16,
  BF16,
  QASYMM8,             ///< uint8; real = scale * (stored - zero point)
  QASYMM8_SIGNED,      ///< int8; real = scale * (stored - zero point)
  QSYMM8_PER_CHANNEL,  ///< int8 weights with a scale per output channel and zero point 0
  QSYMM16,             ///< int16 with zero point 0
  U8,
  S8,
  S16,
  S32,
  S64,
  Bool,
};

TREFOIL_API std::size_t element_size(DataType type);
TREFOIL_API const char* to_string(DataType type);

/// How stored integers map to real numbers. The default is empty, which is what float tensors have.
class TREFOIL_API QuantizationInfo {
 public:
  QuantizationInfo() = default;
  constexpr QuantizationInfo(float scale, std::int32_t zero_point = 0) : scale_(scale), zero_point_(zero_point) {}

  /// real = stored * 2^exponent
  static QuantizationInfo power_of_two(int exponent);
  /// One scale for each output channel. The scales are copied, except in firmware, where they must stay alive.
  static QuantizationInfo per_channel(Span<const float> scales);

  bool empty() const { return scale_ == 0 && zero_point_ == 0 && channel_scales_.empty(); }
  float scale() const { return scale_; }
  std::int32_t zero_point() const { return zero_point_; }
  Span<const float> channel_scales() const { return channel_scales_; }

  bool operator==(const QuantizationInfo& other) const;
  bool operator!=(const QuantizationInfo& other) const { return !(*this == other); }

 private:
  float scale_ = 0;
  std::int32_t zero_point_ = 0;
  Span<const float> channel_scales_;
#ifndef TREFOIL_FREESTANDING
  std::shared_ptr<const void> scales_owner_;
#endif
};

/// A tensor's descriptor: its shape, type, quantisation and strides. It is a plain value and holds no elements. A
/// tensor spans at most 2^31 - 1 bytes.
class TREFOIL_API TensorInfo {
 public:
  /// An empty descriptor for an output, which `configure` fills in.
  TensorInfo() = default;
  /// A descriptor for an output, whose shape `configure` fills in. A quantised output needs this, because Trefoil never
  /// guesses a scale.
  explicit TensorInfo(DataType type, QuantizationInfo quantization = {});
  TensorInfo(const Shape& shape, DataType type, QuantizationInfo quantization = {});

  /// Promises that the elements never change after the first run, so that weights are packed only once.
  TensorInfo as_constant(bool constant = true) const;
  /// Sets the strides of a view or of imported memory. They are counted in elements, not bytes.
  TensorInfo with_strides(const Dims& strides) const;

  bool has_shape() const { return has_shape_; }
  const Shape& shape() const { return shape_; }
  DataType data_type() const { return type_; }
  const QuantizationInfo& quantization() const { return quantization_; }
  bool is_constant() const { return constant_; }
  Dims strides() const;
  bool is_dense() const;

  std::size_t element_count() const;
  /// The size of the elements without gaps between them, which is what `Tensor::read` and `write` transfer.
  std::size_t byte_size() const { return element_count() * element_size(type_); }

  /// Compares shape, type, quantisation and strides.
  bool operator==(const TensorInfo& other) const;
  bool operator!=(const TensorInfo& other) const { return !(*this == other); }

 private:
  Shape shape_;
  Dims strides_;
  QuantizationInfo quantization_;
  DataType type_ = DataType::Unknown;
  // This leaves no padding at the end. Compilers would skip it in a copy, and newlib's memcpy ends a length of 4n + 3
  // with an unaligned access, which faults in some microcontrollers' RAM.
  alignas(2) bool has_shape_ = false;
  bool constant_ = false;
};

}  // namespace trefoil
