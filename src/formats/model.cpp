#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <trefoil/model.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "backend/host_device.h"
#include "core/error.h"
#include "formats/onnx.h"
#include "formats/tflite.h"
#include "runtime/access.h"

namespace trefoil {
namespace {

Status system_failure() {
  return failure(StatusCode::BadFile, "cannot read the model", std::generic_category().message(errno));
}

Result<Memory> map_descriptor(int descriptor) {
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0) return system_failure();
  if (!S_ISREG(facts.st_mode)) return failure(StatusCode::BadFile, "cannot read the model: it is not a regular file");
  const auto bytes = static_cast<std::size_t>(facts.st_size);
  if (bytes == 0) return Memory{};
  void* data = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return system_failure();
  return Memory{{data, [bytes](void* mapped) { munmap(mapped, bytes); }}, bytes};
}

Result<Memory> map_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_failure();
  Result<Memory> memory = map_descriptor(descriptor);
  close(descriptor);
  return memory;
}

// A model must not be able to pass off any other file that the app can read as its weights.
Result<Memory> map_beside(const std::string& model_path, const std::string& location) {
  namespace fs = std::filesystem;
  const Status outside = failure(StatusCode::BadFile, "it must lie in the model's folder");
  const fs::path relative(location);
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0) return outside;
  std::error_code error;
  const fs::path folder = fs::canonical((fs::path(".") / model_path).parent_path(), error);
  const fs::path file = error ? fs::path() : fs::canonical(folder / relative, error);
  if (error) return failure(StatusCode::BadFile, "cannot read it", error.message());
  if (std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first != folder.end()) return outside;
  return map_file(file);
}

// `path` is null for a model that came from memory.
Result<std::shared_ptr<const ModelSource>> open_source(const Memory& bytes, const std::string* path) {
  constexpr std::size_t kTfliteHeaderBytes = 8;
  const bool is_tflite =
      bytes.bytes >= kTfliteHeaderBytes && std::memcmp(bytes.address().as<char>() + 4, "TFL3", 4) == 0;
  if (!is_tflite && onnx::has_signature(bytes)) {
    return onnx::open(bytes, [path](const std::string& location) -> Result<Memory> {
      if (path == nullptr) return unsupported("a model with external data must be loaded from its folder");
      Result<Memory> file = map_beside(*path, location);
      return file.ok() ? file : within(join({"external data '", location, "'"}), file.status());
    });
  }
  if (is_tflite || bytes.bytes < kTfliteHeaderBytes) return tflite::open(bytes);
  return failure(StatusCode::BadFile, "not a .tflite model or an ONNX one", "it starts like neither");
}

Result<Model> open_model(const Result<Memory>& bytes, const std::string* path) {
  if (!bytes.ok()) return bytes.status();
  TREFOIL_LET(source, open_source(*bytes, path));
  return detail::Access::model(source);
}

}  // namespace

Result<Model> Model::load(const std::string& path) {
  Result<Model> model = open_model(map_file(path), &path);
  return model.ok() ? model : within(path, model.status());
}

Result<Model> Model::from_memory(const void* data, std::size_t bytes) {
  if (data == nullptr) return invalid("the model's pointer is null");
  TREFOIL_LET(copy, HostDevice::allocate_host(bytes));
  std::memcpy(copy.base.get(), data, bytes);
  return open_model(copy, nullptr);
}

}  // namespace trefoil
