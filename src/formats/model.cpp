#include <trefoil/model.h>

#include <cstring>

#include "backend/host_device.h"
#include "core/error.h"
#include "core/guarded.h"
#include "formats/mapped_file.h"
#include "formats/onnx.h"
#include "formats/tflite.h"
#include "runtime/access.h"
#include "runtime/left_out.h"

namespace trefoil {
namespace {

// `path` is null for a model that came from memory or a descriptor.
Result<std::shared_ptr<ModelSource>> open_source(const Memory& bytes, [[maybe_unused]] const std::string* path,
                                                 [[maybe_unused]] const Limits& limits) {
  constexpr std::size_t kTfliteHeaderBytes = 8;
  const bool is_tflite =
      bytes.bytes >= kTfliteHeaderBytes && std::memcmp(bytes.address().as<char>() + 4, "TFL3", 4) == 0;
  if constexpr (!is_built("ONNX")) {
    if (!is_tflite) return within("not a .tflite model", left_out("ONNX"));
  } else if (!is_tflite && onnx::has_signature(bytes)) {
    const auto open_beside = [path](const std::string& location) -> Result<Memory> {
      if (path == nullptr) return unsupported("a model with external data must be loaded from its folder");
      Result<Memory> file = map_beside(*path, location);
      return file.ok() ? file : within(join({"external data '", location, "'"}), file.status());
    };
    return onnx::open(bytes, open_beside, limits);
  }
  if constexpr (!is_built("TFLite")) {
    if (is_tflite) return left_out("TFLite");
  } else if (is_tflite || bytes.bytes < kTfliteHeaderBytes) {
    return tflite::open(bytes, limits);
  }
  return failure(StatusCode::BadFile, "not a .tflite model or an ONNX one", "it starts like neither");
}

Result<Model> open_model(const Result<Memory>& bytes, const std::string* path, const Limits& limits) {
  if (!bytes.ok()) return bytes.status();
  TREFOIL_LET(source, open_source(*bytes, path, limits));
  source->limits = limits;
  return detail::Access::model(source);
}

}  // namespace

Result<Model> Model::load(const std::string& path, const Limits& limits) {
  Result<Model> model = guarded([&] { return open_model(map_file(path), &path, limits); });
  return model.ok() ? model : within(path, model.status());
}

Result<Model> Model::load(int descriptor, std::uint64_t offset, std::uint64_t bytes, const Limits& limits) {
  return guarded([&]() -> Result<Model> {
    TREFOIL_LET(size, file_size(descriptor));
    if (offset > size || bytes > size - offset) {
      return invalid("the model runs past the end of the file", "got ", bytes, " bytes at ", offset, "; the file has ",
                     size);
    }
    TREFOIL_LET(mapped, map_range(descriptor, offset, bytes));
    // A FlatBuffer's 32-bit offsets are read in place. Weights that need more alignment are copied one by one.
    const bool is_misaligned = bytes > 0 && offset % alignof(std::uint32_t) != 0;
    return is_misaligned ? from_memory(mapped.base.get(), mapped.bytes, limits) : open_model(mapped, nullptr, limits);
  });
}

Result<Model> Model::from_memory(const void* data, std::size_t bytes, const Limits& limits) {
  return guarded([&]() -> Result<Model> {
    if (data == nullptr) return invalid("the model's pointer is null");
    TREFOIL_LET(copy, HostDevice::allocate_host(bytes));
    std::memcpy(copy.base.get(), data, bytes);
    return open_model(copy, nullptr, limits);
  });
}

}  // namespace trefoil
