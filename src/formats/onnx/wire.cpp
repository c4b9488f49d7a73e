#include "formats/onnx/wire.h"

#include <cstring>

namespace trefoil::onnx {
namespace {

enum Encoding { kVarint = 0, kEightBytes = 1, kCounted = 2, kFourBytes = 5 };

constexpr const char* kCutShort = "a field runs past the end of the file or of its message";
constexpr const char* kMisencoded = "a field is wrongly encoded";

}  // namespace

bool Message::next() {
  if (rest_.empty() || *fault_ != nullptr) return false;
  key_ = take_varint();
  if (key_ < number(1)) fail(kMisencoded);
  switch (key_ & 7) {
    case kVarint:
      integer_ = take_varint();
      break;
    case kEightBytes:
      contents_ = take(8);
      break;
    case kCounted:
      contents_ = take(take_varint());
      break;
    case kFourBytes:
      contents_ = take(4);
      break;
    default:
      fail(kMisencoded);
  }
  return *fault_ == nullptr;
}

bool Message::find(std::uint64_t key) {
  while (next()) {
    if (key_ == key) return true;
  }
  return false;
}

Message Message::message() const {
  Message inner(contents_, *fault_);
  inner.file_ = file_;
  return inner;
}

std::string_view Message::fetched(std::string_view part) const {
  if (file_ != nullptr) file_->fetch(as_bytes(part));
  return part;
}

void Message::collect(std::uint64_t field, std::vector<std::int64_t>& list) const {
  if (key_ == number(field)) list.push_back(integer());
  if (key_ != bytes(field)) return;
  for (Message packed = message(); !packed.rest_.empty();) {
    list.push_back(static_cast<std::int64_t>(packed.take_varint()));
  }
}

template <class T>
void Message::append_fixed(std::vector<T>& list) const {
  if (contents_.empty()) return;
  if (contents_.size() % sizeof(T) != 0) return fail(kMisencoded);
  const std::size_t before = list.size();
  list.resize(before + contents_.size() / sizeof(T));
  std::memcpy(&list[before], text().data(), contents_.size());
}

void Message::collect(std::uint64_t field, std::vector<float>& list) const {
  if (key_ == real(field) || key_ == bytes(field)) append_fixed(list);
}

void Message::collect_bits(std::uint64_t field, std::vector<std::int64_t>& list) const {
  if (key_ == (number(field) | kEightBytes) || key_ == bytes(field)) append_fixed(list);
}

std::uint64_t Message::take_varint() {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::string_view byte = fetched(take(1));
    if (byte.empty()) return 0;
    value |= static_cast<std::uint64_t>(byte[0] & 0x7F) << shift;
    if ((byte[0] & 0x80) == 0) return value;
  }
  fail(kMisencoded);
  return 0;
}

std::string_view Message::take(std::uint64_t count) {
  if (count > rest_.size()) {
    fail(kCutShort);
    return rest_ = {};
  }
  const std::string_view taken(rest_.data(), count);
  rest_.remove_prefix(count);
  return taken;
}

void Message::fail(const char* fault) const {
  if (*fault_ == nullptr) *fault_ = fault;
}

}  // namespace trefoil::onnx
