#include "cli/exif.h"

#include <stb_image.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <sstream>
#include <string>

namespace trefoil::cli {
namespace {

constexpr std::string_view kExifPrefix("Exif\0\0", 6);

std::string_view after(std::string_view bytes, std::size_t count) {
  return bytes.substr(std::min(count, bytes.size()));
}

/// 0 if it does not lie within `bytes`.
std::uint32_t number_at(std::string_view bytes, std::size_t start, std::size_t size, bool is_big_endian = true) {
  const std::string_view digits = after(bytes, start).substr(0, size);
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < size && digits.size() == size; ++i) {
    number = number << 8 | static_cast<unsigned char>(digits[is_big_endian ? i : size - 1 - i]);
  }
  return number;
}

/// A segment is 0xFF, its kind, and a length that counts itself. All that matter come before the pixels.
std::string_view exif_in_jpeg(std::string_view file) {
  constexpr std::uint32_t kPadding = 0xFF, kApplication1 = 0xE1, kStartOfScan = 0xDA;
  for (std::string_view rest = after(file, 2); !rest.empty();) {
    const std::uint32_t kind = number_at(rest, 1, 1);
    if (number_at(rest, 0, 1) != kPadding || kind == kPadding) {
      rest.remove_prefix(1);
      continue;
    }
    if (kind == kStartOfScan) break;
    const std::string_view segment = after(rest, 2).substr(0, number_at(rest, 2, 2));
    const std::string_view data = after(segment, 2);
    if (kind == kApplication1 && data.substr(0, kExifPrefix.size()) == kExifPrefix) return data;
    rest = after(rest, 2 + segment.size());
  }
  return {};
}

/// Empty if it is damaged, or longer than EXIF data in hexadecimal has any reason to be.
std::string inflate(std::string_view compressed) {
  constexpr int kMostBytes = 1 << 20;
  if (compressed.size() > kMostBytes) return {};
  std::string text(kMostBytes, '\0');
  text.resize(std::max(
      stbi_zlib_decode_buffer(text.data(), kMostBytes, compressed.data(), static_cast<int>(compressed.size())), 0));
  return text;
}

/// The text is a name, a length, and lines of hexadecimal digits.
std::string bytes_of_profile(const std::string& text) {
  std::istringstream words(text);
  std::string word;
  words >> word >> word;
  std::string bytes;
  while (words >> word) {
    for (std::size_t i = 0; i + 1 < word.size(); i += 2) {
      std::uint8_t byte = 0;
      std::from_chars(word.data() + i, word.data() + i + 2, byte, 16);
      bytes += static_cast<char>(byte);
    }
  }
  return bytes;
}

/// A chunk is its length, its kind, its data and a checksum. PNG got a chunk for EXIF only in 2017, so GIMP and older
/// ImageMagick use a text chunk, whose data is a keyword, a zero, and for compressed text one more byte.
std::string exif_in_png(std::string_view file) {
  std::string_view profile;
  bool is_compressed = false;
  for (std::string_view rest = after(file, 8); !rest.empty();) {
    const std::string_view kind = after(rest, 4).substr(0, 4);
    const std::string_view data = after(rest, 8).substr(0, number_at(rest, 0, 4));
    if (kind == "eXIf") return std::string(data);
    const std::string_view keyword = data.substr(0, data.find('\0'));
    if ((kind == "tEXt" || kind == "zTXt") && keyword == "Raw profile type exif") {
      is_compressed = kind == "zTXt";
      profile = after(data, keyword.size() + (is_compressed ? 2 : 1));
    }
    rest = after(rest, 12 + data.size());
  }
  return bytes_of_profile(is_compressed ? inflate(profile) : std::string(profile));
}

/// EXIF data is a TIFF file, whose first directory has entries of a tag, a type, a count and a value.
std::uint32_t orientation_tag(std::string_view tiff) {
  constexpr std::uint32_t kOrientation = 0x0112, kLong = 4;
  constexpr std::size_t kEntryBytes = 12;
  if (tiff.substr(0, kExifPrefix.size()) == kExifPrefix) tiff.remove_prefix(kExifPrefix.size());
  const bool is_big_endian = tiff.substr(0, 2) == "MM";
  if (!is_big_endian && tiff.substr(0, 2) != "II") return 0;
  const std::string_view directory = after(tiff, number_at(tiff, 4, 4, is_big_endian));
  for (std::size_t i = 0; i < number_at(directory, 0, 2, is_big_endian); ++i) {
    const std::string_view entry = after(directory, 2 + i * kEntryBytes);
    if (number_at(entry, 0, 2, is_big_endian) != kOrientation) continue;
    return number_at(entry, 8, number_at(entry, 2, 2, is_big_endian) == kLong ? 4 : 2, is_big_endian);
  }
  return 0;
}

}  // namespace

Orientation read_orientation(std::string_view file) {
  const std::uint32_t tag = file.substr(0, 2) == "\xFF\xD8"  ? orientation_tag(exif_in_jpeg(file))
                            : file.substr(0, 4) == "\x89PNG" ? orientation_tag(exif_in_png(file))
                                                             : 0;
  const auto is_among = [tag](std::initializer_list<std::uint32_t> tags) {
    return std::find(tags.begin(), tags.end(), tag) != tags.end();
  };
  return {is_among({5, 6, 7, 8}), is_among({2, 3, 7, 8}), is_among({3, 4, 6, 7})};
}

}  // namespace trefoil::cli
