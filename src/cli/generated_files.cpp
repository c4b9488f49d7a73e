#include "cli/generated_files.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "core/error.h"

namespace trefoil::cli {
namespace {

constexpr std::string_view kBannerStart = "// Made by trefoil compile, for ";
/// Release 0.1 wrote no checksum, and warned that edits would be lost.
constexpr std::string_view kUncheckedBannerEnd = ". Compiling again replaces this file.\n";
constexpr std::string_view kChecksumStart = "// Checksum of the lines above: ";

bool has_banner(std::string_view text) { return text.substr(0, kBannerStart.size()) == kBannerStart; }

/// The hash is 64-bit FNV-1a.
std::string checksum_line(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  return join({kChecksumStart, hash, "\n"});
}

/// Null if nothing is lost when `fresh` takes the place of `old`.
const char* reason_to_keep(std::string old, const std::string& fresh) {
  // Git on Windows changes line ends, which is no edit.
  old.erase(std::remove(old.begin(), old.end(), '\r'), old.end());
  if (old.empty() || old == fresh) return nullptr;
  const std::string_view text = old;
  if (const std::size_t last = text.rfind(kChecksumStart); last != std::string_view::npos) {
    return text.substr(last) == checksum_line(text.substr(0, last)) ? nullptr : "was edited";
  }
  if (!has_banner(text)) return has_banner(fresh) ? "was not written by trefoil compile" : "was edited";
  return text.substr(0, text.find('\n') + 1).find(kUncheckedBannerEnd) != std::string_view::npos ? nullptr
                                                                                                 : "was edited";
}

}  // namespace

std::string with_checksum(std::string contents) {
  if (has_banner(contents)) contents += checksum_line(contents);
  return contents;
}

Status check_replaceable(const std::string& folder, const std::vector<NamedContents>& files) {
  std::string lines;
  for (const NamedContents& file : files) {
    const std::string path = std::filesystem::path(folder) / file.name;
    TREFOIL_LET(destination, destination_of(path));
    if (std::error_code absent; !std::filesystem::exists(destination, absent)) continue;
    TREFOIL_LET(old, read_file(destination));
    if (const char* reason = reason_to_keep(std::move(old), file.contents)) {
      lines += join({"\n  '", path, "' ", reason});
    }
  }
  if (lines.empty()) return {};
  return {StatusCode::InvalidArgument,
          "these files would be lost; move or delete them, or give another -o or --name:" + lines};
}

}  // namespace trefoil::cli
