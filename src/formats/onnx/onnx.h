#pragma once

#include "formats/onnx/tensor.h"
#include "graph/model_source.h"

namespace trefoil::onnx {

/// The format has no magic number, but every writer starts with the field that holds its version.
bool has_signature(ModelFile::Bytes header);

/// Neither `stored` nor `open_beside` is kept.
Result<std::shared_ptr<ModelSource>> open(ModelFile& stored, const OpenBeside& open_beside, const Limits& limits);

/// Those that can be imported.
std::vector<std::string> operator_names();

}  // namespace trefoil::onnx
