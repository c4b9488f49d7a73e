// A model's files as read-only memory.
#pragma once

#include <string>

#include "backend/device.h"

namespace trefoil {

Result<std::uint64_t> file_size(int descriptor);
/// The range must lie within the file.
Result<Memory> map_range(int descriptor, std::uint64_t offset, std::uint64_t bytes);
Result<Memory> map_file(const std::string& path);
/// Only within the model's folder, or it could pass off any other file that the app can read as its weights.
Result<Memory> map_beside(const std::string& model_path, const std::string& location);

}  // namespace trefoil
