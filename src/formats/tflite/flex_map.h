#pragma once

#include <trefoil/span.h>
#include <trefoil/status.h>

#include <cstddef>
#include <map>
#include <string>

namespace trefoil::tflite {

using NumberMap = std::map<std::string, double>;

/// The numbers and flags in a FlexBuffers map, as which custom operators store their options. It skips other entries.
Result<NumberMap> read_flex_numbers(Span<const std::byte> bytes);

}  // namespace trefoil::tflite
