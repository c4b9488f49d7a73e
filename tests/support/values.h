// Tensor contents as doubles, which hold the stored value of any type exactly.
#pragma once

#include <trefoil/tensor.h>

#include <cstdint>
#include <vector>

namespace trefoil::test {

constexpr DataType kInt8 = DataType::QASYMM8_SIGNED;

/// As stored, so neither scaled nor moved by a zero point.
using Values = std::vector<double>;
using Bytes = std::vector<std::uint8_t>;

Bytes encode(DataType type, const Values& values);
/// first, first + 1 and so on.
Values counting(std::size_t count, double first = 0);

/// These fail the test if the tensor refuses.
void store(Tensor& tensor, const Values& values);
Values load(const Tensor& tensor);

}  // namespace trefoil::test
