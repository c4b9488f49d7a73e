#pragma once

#include "formats/onnx/tensor.h"
#include "graph/model_source.h"

namespace trefoil::onnx {

/// The format has no magic number, but every writer starts with the field that holds its version.
bool has_signature(const Memory& bytes);

/// `open_beside` is not kept.
Result<std::shared_ptr<ModelSource>> open(const Memory& bytes, const OpenBeside& open_beside, const Limits& limits);

/// Those that can be imported.
std::vector<std::string> operator_names();

}  // namespace trefoil::onnx
