#include "formats/tflite/flat_table.h"

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstring>

#include "formats/model_file.h"

namespace trefoil {
namespace {

flatbuffers::voffset_t slot(int number) {
  return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(number));
}

const std::uint8_t* octets(const void* data) { return static_cast<const std::uint8_t*>(data); }

}  // namespace

struct FlatBuffer::Verifier {
  flatbuffers::Verifier checks;
};

// Offsets reach only 2 GB. Weights that follow the FlatBuffer in a larger file are found by other means.
FlatBuffer::FlatBuffer(Span<const std::byte> bytes)
    : bytes_(bytes.data(), std::min<std::size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)),
      verifier_(new Verifier{
          flatbuffers::Verifier(octets(bytes_.data()), bytes_.size(), /*max_depth=*/1, /*max_tables=*/bytes_.size())}),
      budget_(16 * std::uint64_t{bytes_.size()}) {}

FlatBuffer::FlatBuffer(ModelFile& file) : FlatBuffer(file.bytes()) { file_ = &file; }

FlatBuffer::~FlatBuffer() = default;

bool FlatBuffer::check(bool holds) {
  damaged_ = damaged_ || !holds;
  return holds;
}

// Tables may share a vector, so that a small file could otherwise be copied out into gigabytes.
bool FlatBuffer::charge(std::size_t bytes) {
  if (!check(bytes <= budget_)) return false;
  budget_ -= bytes;
  return true;
}

// It comes before the verifier, which reads too, and so ignores what lies outside the buffer.
void FlatBuffer::fetch(std::size_t position, std::size_t bytes) {
  if (file_ == nullptr || position >= bytes_.size()) return;
  file_->fetch({bytes_.data() + position, std::min(bytes, bytes_.size() - position)});
}

// A table starts with the distance back to its vtable, which starts with its own size.
void FlatBuffer::fetch_vtable(std::size_t table) {
  const auto read = [&](std::size_t position, auto number) {
    fetch(position, sizeof number);
    if (verifier_->checks.Verify(position, sizeof number)) std::memcpy(&number, &bytes_[position], sizeof number);
    return static_cast<std::size_t>(number);
  };
  const std::size_t vtable = table - read(table, flatbuffers::soffset_t{});
  fetch(vtable, read(vtable, flatbuffers::voffset_t{}));
}

std::size_t FlatBuffer::follow(std::size_t position) {
  fetch(position, sizeof(flatbuffers::uoffset_t));
  const flatbuffers::uoffset_t distance = verifier_->checks.VerifyOffset(position);
  return check(distance != 0) ? position + distance : 0;
}

FlatBuffer::Table FlatBuffer::table_at(std::size_t position) {
  if (position == 0) return {*this, nullptr};
  fetch_vtable(position);
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(bytes_.data() + position);
  const bool sound = table->VerifyTableStart(verifier_->checks) && verifier_->checks.EndTable();
  return {*this, check(sound) ? table : nullptr};
}

std::size_t FlatBuffer::Table::position() const {
  return exists() ? octets(table_) - octets(buffer_->bytes_.data()) : 0;
}

template <class T>
T FlatBuffer::Table::get(Field<T> field) const {
  // Old writers align 64-bit fields to only 4 bytes.
  if (!exists() || !buffer_->check(table_->VerifyField<T>(buffer_->verifier_->checks, slot(field.number), 1))) {
    return field.fallback;
  }
  const std::uint8_t* stored = table_->GetAddressOf(slot(field.number));
  if (stored == nullptr) return field.fallback;
  buffer_->fetch(stored - octets(buffer_->bytes_.data()), sizeof(T));
  std::memcpy(&field.fallback, stored, sizeof(T));
  return field.fallback;
}

std::size_t FlatBuffer::Table::target(Reference field) const {
  const std::size_t offset = exists() ? table_->GetOptionalFieldOffset(slot(field.number)) : 0;
  return offset != 0 ? buffer_->follow(position() + offset) : 0;
}

Span<const std::byte> FlatBuffer::Table::elements(Reference field, std::size_t element_size) const {
  const std::size_t start = target(field);
  const std::byte* base = buffer_->bytes_.data();
  buffer_->fetch(start, sizeof(flatbuffers::uoffset_t));
  std::size_t end = 0;
  if (start == 0 ||
      !buffer_->check(buffer_->verifier_->checks.VerifyVectorOrString(octets(base + start), element_size, &end))) {
    return {};
  }
  const std::size_t first = start + sizeof(flatbuffers::uoffset_t);
  return {base + first, end - first};
}

FlatBuffer::Table FlatBuffer::Table::table(Reference field) const { return buffer_->table_at(target(field)); }

std::vector<FlatBuffer::Table> FlatBuffer::Table::tables(Reference field) const {
  constexpr std::size_t kEntry = sizeof(flatbuffers::uoffset_t);
  const Span<const std::byte> entries = elements(field, kEntry);
  std::vector<Table> tables;
  for (std::size_t at = 0; at < entries.size() && !buffer_->damaged(); at += kEntry) {
    tables.push_back(buffer_->table_at(buffer_->follow(entries.data() + at - buffer_->bytes_.data())));
  }
  return tables;
}

std::string FlatBuffer::Table::text(Reference field) const {
  const Span<const std::byte> stored = elements(field, 1);
  if (stored.empty() || !buffer_->charge(stored.size())) return {};
  buffer_->fetch(stored.data() - buffer_->bytes_.data(), stored.size());
  return {reinterpret_cast<const char*>(stored.data()), stored.size()};
}

template <class T>
std::vector<T> FlatBuffer::Table::numbers(Reference field) const {
  const Span<const std::byte> stored = elements(field, sizeof(T));
  if (stored.empty() || !buffer_->charge(stored.size())) return {};
  buffer_->fetch(stored.data() - buffer_->bytes_.data(), stored.size());
  std::vector<T> values(stored.size() / sizeof(T));
  std::memcpy(values.data(), stored.data(), stored.size());
  return values;
}

template std::int8_t FlatBuffer::Table::get(Field<std::int8_t>) const;
template std::uint8_t FlatBuffer::Table::get(Field<std::uint8_t>) const;
template std::int32_t FlatBuffer::Table::get(Field<std::int32_t>) const;
template std::uint32_t FlatBuffer::Table::get(Field<std::uint32_t>) const;
template std::uint64_t FlatBuffer::Table::get(Field<std::uint64_t>) const;
template float FlatBuffer::Table::get(Field<float>) const;
template std::vector<std::uint8_t> FlatBuffer::Table::numbers(Reference) const;
template std::vector<std::uint16_t> FlatBuffer::Table::numbers(Reference) const;
template std::vector<std::int32_t> FlatBuffer::Table::numbers(Reference) const;
template std::vector<std::int64_t> FlatBuffer::Table::numbers(Reference) const;
template std::vector<float> FlatBuffer::Table::numbers(Reference) const;

}  // namespace trefoil
