#include "formats/tflite/flex_map.h"

#include <cstring>
#include <optional>

#include "core/error.h"

namespace trefoil::tflite {
namespace {

// A type byte holds one of these above two bits, which give the width of what an offset leads to.
enum Kind : std::uint8_t { kSigned = 1, kUnsigned = 2, kReal = 3, kMap = 9, kFlag = 26 };
constexpr std::size_t kLongestKey = 256;

// Reading outside the bytes gives 0 and marks them damaged. Positions wrap, and so are outside too.
class Reader {
 public:
  explicit Reader(Span<const std::byte> bytes) : bytes_(bytes) {}

  bool damaged() const { return damaged_; }

  std::uint64_t bits(std::uint64_t position, std::uint64_t width) {
    std::uint64_t value = 0;
    damaged_ = damaged_ || width < 1 || width > 8 || position > bytes_.size() || width > bytes_.size() - position;
    if (!damaged_) std::memcpy(&value, bytes_.data() + position, static_cast<std::size_t>(width));
    return value;
  }

  std::uint64_t follow(std::uint64_t position, std::uint64_t width) { return position - bits(position, width); }

  std::string key(std::uint64_t position) {
    std::string text;
    while (text.size() < kLongestKey && bits(position, 1) != 0) text += static_cast<char>(bits(position++, 1));
    return text;
  }

  std::optional<double> number(std::uint64_t kind, std::uint64_t position, std::uint64_t width) {
    const std::uint64_t value = bits(position, width);
    if (damaged_) return std::nullopt;
    if (kind == kUnsigned || kind == kFlag) return static_cast<double>(value);
    const std::uint64_t sign = std::uint64_t{1} << (8 * width - 1);
    if (kind == kSigned) return static_cast<double>(static_cast<std::int64_t>((value ^ sign) - sign));
    if (kind != kReal || width < sizeof(float)) return std::nullopt;
    return width == sizeof(float) ? real<float>(value) : real<double>(value);
  }

 private:
  template <class Real>
  static double real(std::uint64_t bits) {
    Real value = 0;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

  Span<const std::byte> bytes_;
  bool damaged_ = false;
};

}  // namespace

// The bytes end with the root's offset, type and width. Before a map's values lie the offset and width of its keys and
// their count, and after them their types.
Result<NumberMap> read_flex_numbers(Span<const std::byte> bytes, std::optional<double> other) {
  Reader reader(bytes);
  const std::uint64_t end = bytes.size();
  const std::uint64_t root_width = reader.bits(end - 1, 1);
  const std::uint64_t root_type = reader.bits(end - 2, 1);
  const std::uint64_t width = std::uint64_t{1} << (root_type & 3);
  const std::uint64_t values = reader.follow(end - 2 - root_width, root_width);
  const std::uint64_t keys = reader.follow(values - 3 * width, width);
  const std::uint64_t key_width = reader.bits(values - 2 * width, width);
  const std::uint64_t count = reader.bits(values - width, width);

  NumberMap numbers;
  for (std::uint64_t i = 0; i < count && !reader.damaged(); ++i) {
    const std::uint64_t kind = reader.bits(values + count * width + i, 1) >> 2;
    std::optional<double> number = reader.number(kind, values + i * width, width);
    if (!number) number = other;
    if (number) numbers[reader.key(reader.follow(keys + i * key_width, key_width))] = *number;
  }
  if (reader.damaged() || root_type >> 2 != kMap) {
    return failure(StatusCode::BadFile, "the options are not a FlexBuffers map");
  }
  return numbers;
}

}  // namespace trefoil::tflite
