#include "kernels/operand.h"

#include <cmath>
#include <cstring>

#include "core/dispatch.h"
#include "core/types.h"

namespace trefoil::test {
namespace {

constexpr std::byte kMarker{0x5A};

template <class T>
using Number = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

}  // namespace

Operand::Operand(const TensorInfo& info) : info(info), bytes(span_bytes(info), kMarker) {}

double Operand::get(std::size_t index) const {
  return with_element_type(info.data_type(), [&](auto element) {
    std::memcpy(&element, &bytes[index * sizeof element], sizeof element);
    return static_cast<double>(static_cast<Number<decltype(element)>>(element));
  });
}

void Operand::set(std::size_t index, double value) {
  with_element_type(info.data_type(), [&](auto element) {
    using T = decltype(element);
    element = static_cast<T>(static_cast<Number<T>>(value));
    std::memcpy(&bytes[index * sizeof element], &element, sizeof element);
  });
}

Operand widened(const Operand& operand) {
  if (operand.info.data_type() != DataType::F16) return operand;
  const TensorInfo& info = operand.info;
  Operand wide(TensorInfo(info.shape(), DataType::F32).with_strides(info.strides()).as_constant(info.is_constant()));
  for (std::size_t i = 0; i < wide.size(); ++i) wide.set(i, operand.get(i));
  return wide;
}

Operand magnitudes(Operand operand) {
  for (std::size_t i = 0; i < operand.size(); ++i) operand.set(i, std::fabs(operand.get(i)));
  return operand;
}

}  // namespace trefoil::test
