// Protocol Buffers' encoding. The libraries that read it throw, and apps build Trefoil without exceptions.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/model_file.h"

namespace trefoil::onnx {

// A field is known by its number and its encoding together, so one that is encoded wrongly is skipped as unknown.
constexpr std::uint64_t number(std::uint64_t field) { return field << 3; }
constexpr std::uint64_t bytes(std::uint64_t field) { return field << 3 | 2; }
constexpr std::uint64_t real(std::uint64_t field) { return field << 3 | 5; }

/// A cursor over the fields of a message.
class Message {
 public:
  /// Damage sets `fault`, after which every message that shares it has no more fields.
  Message(std::string_view encoded, const char*& fault) : rest_(encoded), fault_(&fault) {}
  /// Over all of a file, of which it fetches only what is looked at.
  Message(ModelFile& file, const char*& fault)
      : rest_(file.image().address().as<char>(), file.image().bytes), fault_(&fault), file_(&file) {}

  bool next();
  /// Goes on to the next field with this key.
  bool find(std::uint64_t key);

  // The current field.
  std::uint64_t key() const { return key_; }
  std::int64_t integer() const { return static_cast<std::int64_t>(integer_); }
  std::string_view text() const { return fetched(contents_); }
  /// Where its bytes lie in the file's image, which may not have them.
  ModelFile::Bytes place() const { return as_bytes(contents_); }
  Message message() const;
  /// A list may come packed or one element at a time. These append the current field if it belongs to that list.
  void collect(std::uint64_t field, std::vector<std::int64_t>& list) const;
  void collect(std::uint64_t field, std::vector<float>& list) const;
  /// For a list of doubles, as their bits.
  void collect_bits(std::uint64_t field, std::vector<std::int64_t>& list) const;

 private:
  static ModelFile::Bytes as_bytes(std::string_view part) {
    return {reinterpret_cast<const std::byte*>(part.data()), part.size()};
  }
  std::string_view fetched(std::string_view part) const;
  template <class T>
  void append_fixed(std::vector<T>& list) const;
  std::uint64_t take_varint();
  std::string_view take(std::uint64_t count);
  void fail(const char* fault) const;

  std::string_view rest_;
  const char** fault_;
  ModelFile* file_ = nullptr;
  std::uint64_t key_ = 0;
  std::uint64_t integer_ = 0;
  std::string_view contents_;
};

}  // namespace trefoil::onnx
