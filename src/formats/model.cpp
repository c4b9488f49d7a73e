#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <trefoil/model.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <limits>
#include <system_error>

#include "backend/host_device.h"
#include "core/error.h"
#include "formats/onnx.h"
#include "formats/tflite.h"
#include "runtime/access.h"
#include "runtime/left_out.h"

namespace trefoil {
namespace {

Status system_failure() {
  return failure(StatusCode::BadFile, "cannot read the model", std::generic_category().message(errno));
}

Result<std::uint64_t> file_size(int descriptor) {
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0) return system_failure();
  if (!S_ISREG(facts.st_mode)) return failure(StatusCode::BadFile, "cannot read the model: it is not a regular file");
  return static_cast<std::uint64_t>(facts.st_size);
}

// The range must lie within the file.
Result<Memory> map_range(int descriptor, std::uint64_t offset, std::uint64_t bytes) {
  if (bytes == 0) return Memory{};
  // 32-bit Android reports sizes that its off_t and size_t cannot hold.
  if (offset + bytes > static_cast<std::uint64_t>(std::numeric_limits<off_t>::max())) {
    return failure(StatusCode::BadFile, "cannot read the model: it ends beyond what this process can map");
  }
  const std::size_t lead = offset % static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const std::size_t length = lead + bytes;
  void* pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED) return system_failure();
  return Memory{{static_cast<char*>(pages) + lead, [pages, length](void*) { munmap(pages, length); }}, length - lead};
}

Result<Memory> map_descriptor(int descriptor) {
  TREFOIL_LET(bytes, file_size(descriptor));
  return map_range(descriptor, 0, bytes);
}

Result<Memory> map_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_failure();
  Result<Memory> memory = map_descriptor(descriptor);
  close(descriptor);
  return memory;
}

// A model must not be able to pass off any other file that the app can read as its weights.
[[maybe_unused]] Result<Memory> map_beside(const std::string& model_path, const std::string& location) {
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

// `path` is null for a model that came from memory or a descriptor.
Result<std::shared_ptr<const ModelSource>> open_source(const Memory& bytes, [[maybe_unused]] const std::string* path) {
  constexpr std::size_t kTfliteHeaderBytes = 8;
  const bool is_tflite =
      bytes.bytes >= kTfliteHeaderBytes && std::memcmp(bytes.address().as<char>() + 4, "TFL3", 4) == 0;
  if constexpr (!is_built("ONNX")) {
    if (!is_tflite) return unsupported("not a .tflite model, and this build of Trefoil leaves out ONNX");
  } else if (!is_tflite && onnx::has_signature(bytes)) {
    return onnx::open(bytes, [path](const std::string& location) -> Result<Memory> {
      if (path == nullptr) return unsupported("a model with external data must be loaded from its folder");
      Result<Memory> file = map_beside(*path, location);
      return file.ok() ? file : within(join({"external data '", location, "'"}), file.status());
    });
  }
  if constexpr (!is_built("TFLite")) {
    if (is_tflite) return left_out("TFLite");
  } else if (is_tflite || bytes.bytes < kTfliteHeaderBytes) {
    return tflite::open(bytes);
  }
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

Result<Model> Model::load(int descriptor, std::uint64_t offset, std::uint64_t bytes) {
  TREFOIL_LET(size, file_size(descriptor));
  if (offset > size || bytes > size - offset) {
    return invalid("the model runs past the end of the file", "got ", bytes, " bytes at ", offset, "; the file has ",
                   size);
  }
  TREFOIL_LET(mapped, map_range(descriptor, offset, bytes));
  // A FlatBuffer's 32-bit offsets are read in place. Weights that need more alignment are copied one by one.
  const bool is_misaligned = bytes > 0 && offset % alignof(std::uint32_t) != 0;
  return is_misaligned ? from_memory(mapped.base.get(), mapped.bytes) : open_model(mapped, nullptr);
}

Result<Model> Model::from_memory(const void* data, std::size_t bytes) {
  if (data == nullptr) return invalid("the model's pointer is null");
  TREFOIL_LET(copy, HostDevice::allocate_host(bytes));
  std::memcpy(copy.base.get(), data, bytes);
  return open_model(copy, nullptr);
}

}  // namespace trefoil
