#pragma once

#include "formats/model_file.h"
#include "graph/model_source.h"

namespace trefoil::tflite {

/// Verifies a .tflite file, whose image the result keeps alive. That must be aligned to 8.
Result<std::shared_ptr<ModelSource>> open(ModelFile& stored, const Limits& limits);

/// Those that can be imported.
std::vector<std::string> operator_names();

}  // namespace trefoil::tflite
