#include "opencl/binary_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

// FNV-1a. Unlike std::hash, it is the same in every build.
std::uint64_t digest(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return hash;
}

// A file's first line. Drivers trust a binary, and may crash on one that was cut short.
std::string heading(const std::string& key, std::string_view binary) {
  return join({"trefoil program ", digest(key), " ", key.size(), " ", digest(binary), " ", binary.size(), "\n"});
}

}  // namespace

std::string BinaryStore::path_of(const std::string& key) const { return join({folder_, "/", digest(key), ".program"}); }

std::string BinaryStore::load(const std::string& key) const {
  if (!is_enabled()) return {};
  // Programs take a few megabytes at most. What is not a regular file has the largest size.
  constexpr std::uintmax_t kLargestFile = 64 << 20;
  const std::string path = path_of(key);
  std::error_code ignored;
  const std::uintmax_t bytes = std::filesystem::file_size(path, ignored);
  if (bytes > kLargestFile) return {};

  std::string contents(static_cast<std::size_t>(bytes), '\0');
  std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(bytes));
  const std::size_t start = contents.find('\n') + 1;
  const std::string binary = contents.substr(start);
  return contents.compare(0, start, heading(key, binary)) == 0 ? binary : "";
}

// There is no draft, which a process that is killed would leave for ever. A part of a file fails its heading, so the
// next start compiles the program and replaces it.
void BinaryStore::save(const std::string& key, const std::string& binary) const {
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::string path = path_of(key);
  const std::string contents = heading(key, binary) + binary;
  // Always a new file, so that two writers never share one and no link is followed.
  unlink(path.c_str());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (file < 0) return;
  const bool is_written = write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size());
  if (close(file) != 0 || !is_written) unlink(path.c_str());
}

}  // namespace trefoil::opencl
