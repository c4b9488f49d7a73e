// FlatBuffers has a reader for these, but its verifier (as of 2.0.8) does not make that safe on a hostile file: it
// accepts a key with no terminator, and a map with fewer keys than values.
#pragma once

#include <trefoil/span.h>
#include <trefoil/status.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>

namespace trefoil::tflite {

using NumberMap = std::map<std::string, double>;

/// The numbers and flags in a FlexBuffers map, as which custom operators store their options. It skips other entries,
/// unless they are to have the value `other`.
Result<NumberMap> read_flex_numbers(Span<const std::byte> bytes, std::optional<double> other = {});

}  // namespace trefoil::tflite
