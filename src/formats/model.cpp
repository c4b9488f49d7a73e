#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <trefoil/model.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "backend/host_device.h"
#include "core/error.h"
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

Result<Model> open_model(const Result<Memory>& bytes) {
  if (!bytes.ok()) return bytes.status();
  TREFOIL_LET(source, tflite::open(*bytes));
  return detail::Access::model(source);
}

}  // namespace

Result<Model> Model::load(const std::string& path) {
  Result<Model> model = open_model(map_file(path));
  return model.ok() ? model : within(path, model.status());
}

Result<Model> Model::from_memory(const void* data, std::size_t bytes) {
  if (data == nullptr) return invalid("the model's pointer is null");
  TREFOIL_LET(copy, HostDevice::allocate_host(bytes));
  std::memcpy(copy.base.get(), data, bytes);
  return open_model(copy);
}

}  // namespace trefoil
