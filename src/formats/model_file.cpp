#include "formats/model_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/host_device.h"
#include "backend/pages.h"
#include "core/error.h"
#include "core/fixed_point.h"

namespace trefoil {
namespace {

// Up to this size, a file's memory matters less than the freedom to overwrite it.
constexpr std::uint64_t kSmallFileBytes = 4 << 20;
constexpr std::size_t kImagePageBytes = 4096;

Result<Memory> read_into_memory(const OpenFile& file, std::uint64_t offset, std::size_t bytes) {
  TREFOIL_LET(memory, HostDevice::allocate_host(bytes));
  populate(memory);
  TREFOIL_TRY(file.read(offset, {memory.address().as(), bytes}));
  return memory;
}

Result<Memory> empty_image(std::size_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    return failure(StatusCode::OutOfMemory, "out of memory", "could not allocate ", bytes, " bytes");
  }
  // With huge pages, the name of each tensor would cost 2 MiB.
  madvise(data, bytes, MADV_NOHUGEPAGE);
  return Memory{{data, [bytes](void* mapped) { munmap(mapped, bytes); }}, bytes};
}

graph::Contents contents_in_image(const Memory& stored, std::size_t alignment) {
  return [stored, alignment]() -> Result<Memory> {
    if (stored.bytes > 0 && reinterpret_cast<std::uintptr_t>(stored.base.get()) % alignment == 0) return stored;
    TREFOIL_LET(copy, HostDevice::allocate_host(stored.bytes));
    if (stored.bytes > 0) std::memcpy(copy.base.get(), stored.base.get(), stored.bytes);
    return copy;
  };
}

// OpenFile notices a write by the file's time. But clocks are coarse, and some updaters give every version the same
// time, so a sample of the tensor must match as well. A checksum would have loading read all the weights once more.
Result<graph::Contents> contents_in_file(const std::shared_ptr<const OpenFile>& file, std::uint64_t offset,
                                         std::size_t bytes) {
  std::array<std::byte, 128> middle{};
  TREFOIL_TRY(file->read(offset + bytes / 2, {middle.data(), middle.size()}));
  const auto read_part = [file, offset, bytes, middle](std::size_t first, Span<std::byte> to) -> Status {
    TREFOIL_TRY(file->read(offset + first, to));
    const bool has_middle = first <= bytes / 2 && bytes / 2 < first + to.size();
    if (!has_middle) return {};
    const std::size_t count = std::min(middle.size(), first + to.size() - bytes / 2);
    return std::memcmp(middle.data(), to.data() + (bytes / 2 - first), count) == 0 ? Status() : file_changed();
  };
  const auto read = [read_part, bytes]() -> Result<Memory> {
    TREFOIL_LET(memory, HostDevice::allocate_host(bytes));
    populate(memory);
    TREFOIL_TRY(read_part(0, {memory.address().as(), bytes}));
    return memory;
  };
  return graph::Contents(read, nullptr, read_part);
}

}  // namespace

Result<ModelFile> ModelFile::open(std::shared_ptr<const OpenFile> file, std::uint64_t offset, std::uint64_t bytes) {
  if (bytes > SIZE_MAX / 2) {
    return failure(StatusCode::BadFile, "cannot read the model: it ends beyond what this process can address");
  }
  const auto size = static_cast<std::size_t>(bytes);
  if (bytes <= kSmallFileBytes || !file->may_stay_open()) {
    TREFOIL_LET(whole, read_into_memory(*file, offset, size));
    return ModelFile(whole);
  }
  TREFOIL_LET(image, empty_image(size));
  ModelFile model(image);
  model.file_ = std::move(file);
  model.offset_ = offset;
  model.is_fetched_.resize(divide_up(size, kImagePageBytes));
  return model;
}

void ModelFile::fetch_pages(Bytes part) {
  if (part.empty()) return;
  const std::size_t end_page = divide_up(position(part) + part.size(), kImagePageBytes);
  for (std::size_t page = position(part) / kImagePageBytes; page < end_page; ++page) {
    if (is_fetched_[page]) continue;
    // One read for each run of missing pages.
    const std::size_t begin = page * kImagePageBytes;
    for (; page < end_page && !is_fetched_[page]; ++page) is_fetched_[page] = true;
    const std::size_t end = std::min(page * kImagePageBytes, image_.bytes);
    if (status_.ok()) status_ = file_->read(offset_ + begin, {image_.address().as() + begin, end - begin});
  }
}

Result<graph::Contents> ModelFile::contents(Bytes part, std::size_t alignment) {
  if (file_ != nullptr && is_large(part)) {
    Result<graph::Contents> left = contents_in_file(file_, offset_ + position(part), part.size());
    if (status_.ok()) status_ = left.status();
    return left;
  }
  fetch(part);
  TREFOIL_TRY(status_);
  return contents_in_image({{image_.base, const_cast<std::byte*>(part.data())}, part.size()}, alignment);
}

}  // namespace trefoil
