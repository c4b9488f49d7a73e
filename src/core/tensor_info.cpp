#include <trefoil/tensor_info.h>

#include <algorithm>
#include <cmath>
#ifndef TREFOIL_FREESTANDING
#include <vector>
#endif

#include "core/types.h"

namespace trefoil {

bool Dims::operator==(const Dims& other) const {
  return overflowed_ == other.overflowed_ && std::equal(begin(), end(), other.begin(), other.end());
}

QuantizationInfo QuantizationInfo::power_of_two(int exponent) { return {std::ldexp(1.0F, exponent)}; }

QuantizationInfo QuantizationInfo::per_channel(Span<const float> scales) {
  QuantizationInfo quantization;
#ifdef TREFOIL_FREESTANDING
  quantization.channel_scales_ = scales;
#else
  const auto copy = std::make_shared<const std::vector<float> >(scales.begin(), scales.end());
  quantization.channel_scales_ = *copy;
  quantization.scales_owner_ = copy;
#endif
  return quantization;
}

bool QuantizationInfo::operator==(const QuantizationInfo& other) const {
  const Span<const float> ours = channel_scales_;
  const Span<const float> theirs = other.channel_scales_;
  // A bias may carry any scale, since it is never read, and must still equal itself.
  const auto same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  return same(scale_, other.scale_) && zero_point_ == other.zero_point_ && ours.size() == theirs.size() &&
         (ours.data() == theirs.data() || std::equal(ours.begin(), ours.end(), theirs.begin(), same));
}

TensorInfo::TensorInfo(DataType type, QuantizationInfo quantization)
    : quantization_(std::move(quantization)), type_(type) {}

TensorInfo::TensorInfo(const Shape& shape, DataType type, QuantizationInfo quantization)
    : shape_(shape), quantization_(std::move(quantization)), type_(type), has_shape_(true) {}

TensorInfo TensorInfo::as_constant(bool constant) const {
  TensorInfo info = *this;
  info.constant_ = constant;
  return info;
}

TensorInfo TensorInfo::with_strides(const Dims& strides) const {
  TensorInfo info = *this;
  info.strides_ = strides;
  return info;
}

Dims TensorInfo::strides() const { return strides_.rank() > 0 ? strides_ : dense_strides(shape_); }

bool TensorInfo::is_dense() const {
  if (strides_.rank() == 0 || element_count() == 0) return true;
  const Dims dense = dense_strides(shape_);
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    if (shape_[axis] > 1 && strides_[axis] != dense[axis]) return false;
  }
  return true;
}

std::size_t TensorInfo::element_count() const { return has_shape_ ? static_cast<std::uint32_t>(product(shape_)) : 0; }

bool TensorInfo::operator==(const TensorInfo& other) const {
  return has_shape_ == other.has_shape_ && shape_ == other.shape_ && type_ == other.type_ &&
         quantization_ == other.quantization_ && (strides_ == other.strides_ || (is_dense() && other.is_dense()));
}

}  // namespace trefoil
