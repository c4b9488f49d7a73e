#include <trefoil/model.h>

#include <algorithm>
#include <cstring>

#include "backend/host_device.h"
#include "core/error.h"
#include "core/guarded.h"
#include "formats/model_file.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "runtime/access.h"
#include "runtime/left_out.h"

namespace trefoil {
namespace {

constexpr std::size_t kTfliteHeaderBytes = 8;

bool has_tflite_signature(const Memory& bytes) {
  return bytes.bytes >= kTfliteHeaderBytes && std::memcmp(bytes.address().as<char>() + 4, "TFL3", 4) == 0;
}

// Of a file that is no model, which may be huge, it gives only enough to refuse it.
Result<Memory> read_model(int descriptor, std::uint64_t offset, std::uint64_t bytes) {
  TREFOIL_LET(header, read_range(descriptor, offset, std::min<std::uint64_t>(bytes, kTfliteHeaderBytes)));
  bool is_model = has_tflite_signature(header);
  if constexpr (is_built("ONNX")) is_model = is_model || onnx::has_signature(header);
  return is_model ? read_range(descriptor, offset, bytes) : header;
}

// `path` is null for a model that came from memory or a descriptor.
Result<std::shared_ptr<ModelSource>> open_source(const Memory& bytes, [[maybe_unused]] const std::string* path,
                                                 [[maybe_unused]] const Limits& limits) {
  const bool is_tflite = has_tflite_signature(bytes);
  if constexpr (!is_built("ONNX")) {
    if (!is_tflite) return within("not a .tflite model", left_out("ONNX"));
  } else if (!is_tflite && onnx::has_signature(bytes)) {
    ExternalData external(path != nullptr ? *path : "", limits.total_bytes);
    const auto read_beside = [&](const std::string& location) -> Result<Memory> {
      if (path == nullptr) return unsupported("a model with external data must be loaded from its folder");
      Result<Memory> data = external.read(location);
      return data.ok() ? data : within(join({"external data '", location, "'"}), data.status());
    };
    return onnx::open(bytes, read_beside, limits);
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
  Result<Model> model = guarded([&]() -> Result<Model> {
    TREFOIL_LET(file, open_file(path));
    TREFOIL_LET(size, file_size(fileno(file.get())));
    return open_model(read_model(fileno(file.get()), 0, size), &path, limits);
  });
  return model.ok() ? model : within(path, model.status());
}

Result<Model> Model::load(int descriptor, std::uint64_t offset, std::uint64_t bytes, const Limits& limits) {
  return guarded([&]() -> Result<Model> {
    TREFOIL_LET(size, file_size(descriptor));
    if (offset > size || bytes > size - offset) {
      return invalid("the model runs past the end of the file", "got ", bytes, " bytes at ", offset, "; the file has ",
                     size);
    }
    return open_model(read_model(descriptor, offset, bytes), nullptr, limits);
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
