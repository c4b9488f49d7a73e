#include "opencl/binary_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "core/error.h"
#include "core/types.h"

namespace trefoil::opencl {
namespace {

constexpr const char* kKindNames[] = {"program", "check"};

const char* name_of(BinaryStore::Kind kind) { return kKindNames[static_cast<int>(kind)]; }

// A file's first line. Drivers trust a binary, and may crash on one that was cut short.
std::string heading(BinaryStore::Kind kind, const std::string& key, std::string_view binary) {
  return join(
      {"trefoil ", name_of(kind), " ", digest(key), " ", key.size(), " ", digest(binary), " ", binary.size(), "\n"});
}

std::string first_bytes(const std::string& path, std::size_t count) {
  std::string bytes(count, '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(count));
  return bytes;
}

// The app may keep other things in the folder. A file of ours is named by a number, which its heading repeats.
bool is_from_store(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  const std::string number = name.substr(0, name.find_first_not_of("0123456789"));
  for (const char* kind : kKindNames) {
    const std::string start = join({"trefoil ", kind, " ", number, " "});
    if (name == join({number, ".", kind})) return first_bytes(path, start.size()) == start;
  }
  return false;
}

}  // namespace

std::uint64_t digest(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return hash;
}

std::string BinaryStore::path_of(Kind kind, const std::string& key) const {
  return join({folder_, "/", digest(key), ".", name_of(kind)});
}

std::string BinaryStore::load(Kind kind, const std::string& key) const {
  if (!is_enabled()) return {};
  const std::string path = path_of(kind, key);
  std::error_code ignored;
  // What is not a regular file has the largest size.
  const std::uintmax_t bytes = std::filesystem::file_size(path, ignored);
  if (bytes > most_bytes_) return {};

  const std::string contents = first_bytes(path, static_cast<std::size_t>(bytes));
  const std::size_t start = contents.find('\n') + 1;
  std::string binary = contents.substr(start);
  if (contents.compare(0, start, heading(kind, key, binary)) != 0) return {};
  // Phones do not record when a file is read, so the time of its last change stands for that of its last use.
  utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  return binary;
}

// There is no draft, which a process that is killed would leave for ever. A part of a file fails its heading, so the
// next start compiles the program and replaces it.
void BinaryStore::save(Kind kind, const std::string& key, const std::string& binary) const {
  const std::string contents = heading(kind, key, binary) + binary;
  if (!is_enabled() || contents.size() > most_bytes_) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::string path = path_of(kind, key);
  // Always a new file, so that two writers never share one and no link is followed.
  unlink(path.c_str());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (file < 0) return;
  const bool is_written = write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size());
  if (close(file) != 0 || !is_written) unlink(path.c_str());
  trim();
}

void BinaryStore::trim() const {
  namespace fs = std::filesystem;
  // A file takes whole blocks of the disk, however short it is.
  constexpr std::uintmax_t kBlock = 4096;
  struct File {
    std::string path;
    fs::file_time_type used;
    std::uintmax_t bytes;
  };
  std::vector<File> files;
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code is_gone;
    if (!fs::is_regular_file(fs::symlink_status(path, is_gone)) || !is_from_store(path.native())) continue;
    const std::uintmax_t bytes = fs::file_size(path, is_gone);
    if (is_gone) continue;
    files.push_back({path.native(), fs::last_write_time(path, is_gone), round_up(bytes, kBlock)});
    total += files.back().bytes;
  }
  while (total > most_bytes_) {
    File& oldest =
        *std::min_element(files.begin(), files.end(), [](const File& a, const File& b) { return a.used < b.used; });
    unlink(oldest.path.c_str());
    total -= oldest.bytes;
    std::swap(oldest, files.back());
    files.pop_back();
  }
}

}  // namespace trefoil::opencl
