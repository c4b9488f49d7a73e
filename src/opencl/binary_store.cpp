#include "opencl/binary_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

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
  std::ifstream file(path_of(key), std::ios::binary);
  std::string first_line;
  if (!std::getline(file, first_line)) return {};
  std::ostringstream rest;
  rest << file.rdbuf();
  const std::string binary = rest.str();
  return first_line + "\n" == heading(key, binary) ? binary : "";
}

// Through a draft, so that a reader sees a whole file or none.
void BinaryStore::save(const std::string& key, const std::string& binary) const {
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::string path = path_of(key);
  std::string draft = path + ".XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  fchmod(file, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
  const std::string contents = heading(key, binary) + binary;
  const bool is_written = write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size());
  if (close(file) != 0 || !is_written || std::rename(draft.c_str(), path.c_str()) != 0) std::remove(draft.c_str());
}

}  // namespace trefoil::opencl
