#include "support/values.h"

#include <cstring>
#include <numeric>

#include "core/bfloat16.h"
#include "core/half.h"
#include "support/status_matchers.h"

namespace trefoil::test {
namespace {

// Calls visit(element, an arithmetic type that converts to and from it).
template <class Visit>
void with_element(DataType type, Visit visit) {
  switch (type) {
    case DataType::F32:
      return visit(float{}, float{});
    case DataType::F16:
      return visit(Half{}, float{});
    case DataType::BF16:
      return visit(BFloat16{}, float{});
    case DataType::QASYMM8:
    case DataType::U8:
    case DataType::Bool:
      return visit(std::uint8_t{}, int{});
    case DataType::QSYMM16:
    case DataType::S16:
      return visit(std::int16_t{}, int{});
    case DataType::S32:
      return visit(std::int32_t{}, int{});
    case DataType::S64:
      return visit(std::int64_t{}, std::int64_t{});
    default:
      return visit(std::int8_t{}, int{});
  }
}

}  // namespace

Bytes encode(DataType type, const Values& values) {
  Bytes bytes(values.size() * element_size(type));
  with_element(type, [&](auto element, auto number) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      element = static_cast<decltype(element)>(static_cast<decltype(number)>(values[i]));
      std::memcpy(&bytes[i * sizeof element], &element, sizeof element);
    }
  });
  return bytes;
}

Values counting(std::size_t count, double first) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

void store(Tensor& tensor, const Values& values) {
  const Bytes bytes = encode(tensor.info().data_type(), values);
  EXPECT_OK(tensor.write(bytes.data(), bytes.size()));
}

Values load(const Tensor& tensor) {
  Bytes bytes(tensor.info().byte_size());
  EXPECT_OK(tensor.read(bytes.data(), bytes.size()));
  Values values(tensor.info().element_count());
  with_element(tensor.info().data_type(), [&](auto element, auto number) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&element, &bytes[i * sizeof element], sizeof element);
      values[i] = static_cast<double>(static_cast<decltype(number)>(element));
    }
  });
  return values;
}

}  // namespace trefoil::test
