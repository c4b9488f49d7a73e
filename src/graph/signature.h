// Signatures are strings of bytes that are equal only for things that are interchangeable. They let the layers of a
// deep model share a kernel, and are the keys of packed weights.
#pragma once

#include <trefoil/tensor_info.h>

#include <string>
#include <type_traits>

namespace trefoil::graph {

class Operation;

template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number> || std::is_enum_v<Number>>>
void sign(std::string& key, Number number) {
  key.append(reinterpret_cast<const char*>(&number), sizeof number);
}
void sign(std::string& key, const Dims& dims);
void sign(std::string& key, const QuantizationInfo& quantization);
/// All but the shape.
void sign_elements(std::string& key, const TensorInfo& info);
/// An operator that this does not know is equal only to its own copies.
void sign(std::string& key, const Operation& operation);

}  // namespace trefoil::graph
