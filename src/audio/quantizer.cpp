#include <trefoil/audio.h>

#include <algorithm>
#include <limits>

#include "core/error.h"
#include "core/fixed_point.h"

namespace trefoil::audio {
namespace {

template <class T>
void store(Frame frame, std::int32_t mantissa, std::int32_t shift, std::int32_t zero_point, T* elements) {
  const std::int64_t half = std::int64_t{1} << (shift - 1);
  for (const std::int32_t value : frame) {
    const std::int64_t steps = (std::int64_t{value} * mantissa + half - (value < 0 ? 1 : 0)) >> shift;
    *elements++ = static_cast<T>(
        std::clamp<std::int64_t>(steps + zero_point, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  }
}

}  // namespace

Status Quantizer::validate(DataType type, const QuantizationInfo& quantization) {
  if (type != DataType::QASYMM8_SIGNED && type != DataType::QASYMM8 && type != DataType::QSYMM16) {
    return invalid("the type must be QASYMM8_SIGNED, QASYMM8 or QSYMM16", "got ", type);
  }
  if (!(quantization.scale() >= 0x1p-32F && quantization.scale() <= 0x1p15F)) {
    return invalid("there must be one scale, from 2^-32 to 2^15", "got ", quantization);
  }
  const std::int32_t least = type == DataType::QASYMM8_SIGNED ? INT8_MIN : 0;
  const std::int32_t most = type == DataType::QSYMM16 ? 0 : least + UINT8_MAX;
  if (quantization.zero_point() < least || quantization.zero_point() > most) {
    return invalid("the zero point does not suit the type", "got ", quantization.zero_point(), ", and ", type,
                   " takes ", least, " to ", most);
  }
  return {};
}

Status Quantizer::configure(DataType type, const QuantizationInfo& quantization) {
  TREFOIL_TRY(validate(type, quantization));
  const Multiplier factor = Multiplier::from(1.0 / (1 << kFractionBits) / quantization.scale());
  type_ = type;
  mantissa_ = factor.mantissa;
  shift_ = 31 - factor.exponent;
  zero_point_ = quantization.zero_point();
  return {};
}

Status Quantizer::run(Frame frame, void* elements) const {
  if (type_ == DataType::Unknown) return failure(StatusCode::NotReady, "the quantizer is not configured");
  if (!frame.empty() && (frame.data() == nullptr || elements == nullptr)) {
    return invalid("the frame or the elements are null");
  }
  if (type_ == DataType::QASYMM8_SIGNED) {
    store(frame, mantissa_, shift_, zero_point_, static_cast<std::int8_t*>(elements));
  } else if (type_ == DataType::QASYMM8) {
    store(frame, mantissa_, shift_, zero_point_, static_cast<std::uint8_t*>(elements));
  } else {
    store(frame, mantissa_, shift_, zero_point_, static_cast<std::int16_t*>(elements));
  }
  return {};
}

}  // namespace trefoil::audio
