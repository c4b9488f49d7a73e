#pragma once

#include <trefoil/span.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace flatbuffers {
class Table;
}

namespace trefoil {

class ModelFile;

/// A field's number in its table, and its type.
template <class T>
struct Field {
  int number;
  T fallback{};
};
struct Reference {
  int number;
};

/// One pass over a FlatBuffer. Each access goes through the FlatBuffers verifier first. One that fails reads as an
/// absent field and marks the buffer damaged, which the caller checks when it has finished.
class FlatBuffer {
 public:
  explicit FlatBuffer(Span<const std::byte> bytes);
  /// Over all of a file, of which it fetches what it looks at. That leaves out what `Table::bytes` points to.
  explicit FlatBuffer(ModelFile& file);
  FlatBuffer(const FlatBuffer&) = delete;
  FlatBuffer& operator=(const FlatBuffer&) = delete;
  ~FlatBuffer();

  class Table {
   public:
    bool exists() const { return table_ != nullptr; }
    /// Identifies the table to a later pass over the same bytes. 0 if it is absent.
    std::size_t position() const;

    template <class T>
    T get(Field<T> field) const;
    Table table(Reference field) const;
    std::vector<Table> tables(Reference field) const;
    std::string text(Reference field) const;
    Span<const std::byte> bytes(Reference field) const { return elements(field, 1); }
    template <class T>
    std::vector<T> numbers(Reference field) const;

   private:
    friend class FlatBuffer;
    Table(FlatBuffer& buffer, const flatbuffers::Table* table) : buffer_(&buffer), table_(table) {}
    std::size_t target(Reference field) const;
    Span<const std::byte> elements(Reference field, std::size_t element_size) const;

    FlatBuffer* buffer_;
    const flatbuffers::Table* table_;
  };

  Table root() { return table_at(follow(0)); }
  Table table_at(std::size_t position);
  bool damaged() const { return damaged_; }

 private:
  struct Verifier;

  bool check(bool holds);
  bool charge(std::size_t bytes);
  std::size_t follow(std::size_t position);
  void fetch(std::size_t position, std::size_t bytes);
  void fetch_vtable(std::size_t table);

  Span<const std::byte> bytes_;
  ModelFile* file_ = nullptr;
  std::unique_ptr<Verifier> verifier_;
  std::uint64_t budget_;
  bool damaged_ = false;
};

}  // namespace trefoil
