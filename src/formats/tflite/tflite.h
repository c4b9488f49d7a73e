#pragma once

#include "graph/model_source.h"

namespace trefoil::tflite {

/// Verifies the bytes of a .tflite file, which the result keeps alive. They must be aligned to 8.
Result<std::shared_ptr<ModelSource>> open(const Memory& bytes, const Limits& limits);

/// Those that can be imported.
std::vector<std::string> operator_names();

}  // namespace trefoil::tflite
