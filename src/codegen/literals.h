// Values as C++ source text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/binding.h"

namespace trefoil::codegen {

/// `text` as it is safe in a // comment or a string literal. Anything that could end or continue one becomes '_'.
std::string quotable(std::string_view text);
/// `text` as the end of an identifier.
std::string identifier(std::string_view text);

/// The C++ type of an element, as kernels take it.
const char* element_type(DataType type);
/// The same for C, in which 16-bit floats are their bits.
const char* c_type(DataType type);

std::string literal(float value);
std::string literal(Multiplier factor);
/// The elements of a tensor, as `c_type`.
std::vector<std::string> literals(DataType type, const void* elements, std::size_t count);
/// A braced list, wrapped into lines.
std::string braced(const std::vector<std::string>& items);

/// A constant of this name, which sets every field that differs from its default.
std::string define(const std::string& name, const Plan& plan);

}  // namespace trefoil::codegen
