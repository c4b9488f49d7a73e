#include "ops/weight_formats.h"

#include "ops/checks.h"

namespace trefoil {
namespace {
namespace weight_formats {

using Scales = WeightFormat::Scales;
using Sums = WeightFormat::Sums;
using Packer = WeightFormat::Packer;
constexpr DataType kF32 = DataType::F32;
constexpr DataType kF16 = DataType::F16;
constexpr DataType kBf16 = DataType::BF16;
constexpr DataType kUint8 = DataType::QASYMM8;
constexpr DataType kInt8 = DataType::QASYMM8_SIGNED;
constexpr DataType kChannelInt8 = DataType::QSYMM8_PER_CHANNEL;
constexpr DataType kInt16 = DataType::QSYMM16;

// clang-format off
constexpr WeightFormat kTable[] = {
  // input  weights       output  block  bytes  scales              zero point  sums         packer            packed
  {kF32,    kF32,         kF32,   1,     4,     Scales::None,       false,      Sums::Float, Packer::Copy,     kF32},
  {kF16,    kF16,         kF16,   1,     2,     Scales::None,       false,      Sums::Float, Packer::Copy,     kF16},
  {kBf16,   kBf16,        kBf16,  1,     2,     Scales::None,       false,      Sums::Float, Packer::Copy,     kBf16},
  {kUint8,  kUint8,       kUint8, 1,     1,     Scales::PerTensor,  true,       Sums::Int32, Packer::ToSigned, kInt8},
  {kInt8,   kInt8,        kInt8,  1,     1,     Scales::PerTensor,  true,       Sums::Int32, Packer::Copy,     kInt8},
  {kInt8,   kChannelInt8, kInt8,  1,     1,     Scales::PerChannel, false,      Sums::Int32, Packer::Copy,     kInt8},
  {kInt16,  kInt8,        kInt16, 1,     1,     Scales::PerTensor,  false,      Sums::Int64, Packer::Copy,     kInt8},
  {kInt16,  kChannelInt8, kInt16, 1,     1,     Scales::PerChannel, false,      Sums::Int64, Packer::Copy,     kInt8},
};
// clang-format on

}  // namespace weight_formats

Status refuse_weight_type([[maybe_unused]] DataType input, [[maybe_unused]] const TensorInfo& weights) {
#ifdef TREFOIL_FREESTANDING
  return invalid("wrong data type");
#else
  std::string accepted;
  int count = 0;
  for (const WeightFormat& format : weight_formats::kTable) {
    if (format.input == input) accepted += join({count++ > 0 ? ", " : "", format.weights});
  }
  if (count == 1) return invalid("wrong data type", "weights is ", weights.data_type(), "; expected ", accepted);
  return invalid("wrong data type", "weights are ", weights.data_type(), "; with a ", input,
                 " input, accepted: ", accepted);
#endif
}

}  // namespace

const WeightFormat* find_weight_format(DataType input, DataType weights) {
  for (const WeightFormat& format : weight_formats::kTable) {
    if (format.input == input && format.weights == weights) return &format;
  }
  return nullptr;
}

Status ops::check_weight_format(DataType input, const TensorInfo& weights, std::int32_t channels) {
  const WeightFormat* format = find_weight_format(input, weights.data_type());
  if (format == nullptr) return refuse_weight_type(input, weights);
  const QuantizationInfo& quantization = weights.quantization();
  if (format->scales == WeightFormat::Scales::PerChannel &&
      quantization.channel_scales().size() != static_cast<std::size_t>(channels)) {
    return invalid("one scale per output channel is needed", "weights have ", quantization, " for ", channels,
                   " channels");
  }
  if (format->scales == WeightFormat::Scales::PerTensor && !format->has_zero_point && quantization.zero_point() != 0) {
    return invalid("this input needs weights with zero point 0", "the input is ", input, "; got ",
                   quantization.zero_point());
  }
  return {};
}

}  // namespace trefoil
