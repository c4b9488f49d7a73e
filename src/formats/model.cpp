#include <trefoil/model.h>

#include <algorithm>
#include <cstring>

#include "backend/host_device.h"
#include "core/error.h"
#include "core/guarded.h"
#include "formats/external_data.h"
#include "formats/model_file.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "runtime/access.h"
#include "runtime/left_out.h"

namespace trefoil {
namespace {

constexpr std::size_t kTfliteHeaderBytes = 8;

bool has_tflite_signature(ModelFile::Bytes bytes) {
  return bytes.size() >= kTfliteHeaderBytes && std::memcmp(bytes.data() + 4, "TFL3", 4) == 0;
}

// Of a file that is no model, which may be huge, it gives only enough to refuse it.
Result<ModelFile> open_part(const std::shared_ptr<const OpenFile>& file, std::uint64_t offset, std::uint64_t bytes) {
  TREFOIL_LET(header, ModelFile::open(file, offset, std::min<std::uint64_t>(bytes, kTfliteHeaderBytes)));
  bool is_model = has_tflite_signature(header.bytes());
  if constexpr (is_built("ONNX")) is_model = is_model || onnx::has_signature(header.bytes());
  return is_model ? ModelFile::open(file, offset, bytes) : header;
}

// `path` is null for a model that came from memory or a descriptor.
Result<std::shared_ptr<ModelSource>> open_source(ModelFile& file, [[maybe_unused]] const std::string* path,
                                                 [[maybe_unused]] const Limits& limits) {
  const ModelFile::Bytes header(file.bytes().data(), std::min(file.bytes().size(), kTfliteHeaderBytes));
  file.fetch(header);
  const bool is_tflite = has_tflite_signature(header);
  if constexpr (!is_built("ONNX")) {
    if (!is_tflite) return within("not a .tflite model", left_out("ONNX"));
  } else if (!is_tflite && onnx::has_signature(header)) {
    ExternalData external(path != nullptr ? *path : "", limits.total_bytes);
    const auto open_external = [&](const std::string& location) -> Result<ModelFile*> {
      if (path == nullptr) return unsupported("a model with external data must be loaded from its folder");
      Result<ModelFile*> data = external.open(location);
      return data.ok() ? data : within(join({"external data '", location, "'"}), data.status());
    };
    return onnx::open(file, open_external, limits);
  }
  if constexpr (!is_built("TFLite")) {
    if (is_tflite) return left_out("TFLite");
  } else if (is_tflite || header.size() < kTfliteHeaderBytes) {
    return tflite::open(file, limits);
  }
  return failure(StatusCode::BadFile, "not a .tflite model or an ONNX one", "it starts like neither");
}

Result<Model> open_model(Result<ModelFile> file, const std::string* path, const Limits& limits) {
  TREFOIL_TRY(file.status());
  const Result<std::shared_ptr<ModelSource>> source = open_source(*file, path, limits);
  // A read that failed left zeros, so it comes before whatever the parser made of them.
  TREFOIL_TRY(file->status());
  TREFOIL_TRY(source.status());
  (*source)->limits = limits;
  return detail::Access::model(*source);
}

}  // namespace

Result<Model> Model::load(const std::string& path, const Limits& limits) {
  Result<Model> model = guarded([&]() -> Result<Model> {
    TREFOIL_LET(file, OpenFile::open(path));
    return open_model(open_part(file, 0, file->size()), &path, limits);
  });
  return model.ok() ? model : within(path, model.status());
}

Result<Model> Model::load(int descriptor, std::uint64_t offset, std::uint64_t bytes, const Limits& limits) {
  return guarded([&]() -> Result<Model> {
    TREFOIL_LET(file, OpenFile::duplicate(descriptor));
    const std::uint64_t size = file->size();
    if (offset > size || bytes > size - offset) {
      return invalid("the model runs past the end of the file", "got ", bytes, " bytes at ", offset, "; the file has ",
                     size);
    }
    return open_model(open_part(file, offset, bytes), nullptr, limits);
  });
}

Result<Model> Model::from_memory(const void* data, std::size_t bytes, const Limits& limits) {
  return guarded([&]() -> Result<Model> {
    if (data == nullptr) return invalid("the model's pointer is null");
    TREFOIL_LET(copy, HostDevice::allocate_host(bytes));
    std::memcpy(copy.base.get(), data, bytes);
    return open_model(ModelFile(copy), nullptr, limits);
  });
}

}  // namespace trefoil
