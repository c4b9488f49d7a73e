#pragma once

#include "graph/model_source.h"

namespace trefoil::tflite {

/// Verifies the bytes of a .tflite file, which the result keeps alive. They must be aligned to 8.
Result<std::shared_ptr<const ModelSource>> open(const Memory& bytes);

/// Those that can be imported.
std::vector<std::string> operator_names();

}  // namespace trefoil::tflite
