#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "backend/device.h"

namespace trefoil::graph {

/// Gives a constant's bytes. They are read or computed only when asked for and not kept, so that weights which are
/// converted and then packed never all exist three times over.
///
/// It also identifies them without reading them, which is how clones, the branches of a condition, and later imports
/// of a model find the weights that are already packed.
class Contents {
 public:
  using Read = std::function<Result<Memory>()>;
  /// Appends a text that only the same bytes have.
  using Identify = std::function<void(std::string& key)>;
  using ReadPart = std::function<Status(std::size_t offset, Span<std::byte> to)>;

  Contents() = default;
  /// Only its copies have the same identity.
  template <class Function, class = std::enable_if_t<std::is_invocable_r_v<Result<Memory>, Function> &&
                                                     !std::is_same_v<Function, Contents>>>
  Contents(Function read) : Contents(Read(std::move(read)), nullptr) {}
  Contents(Read read, Identify identify, ReadPart read_part = nullptr);

  explicit operator bool() const { return source_ != nullptr; }
  Result<Memory> operator()() const { return source_->read(); }
  void identify(std::string& key) const;
  /// Whether the bytes are still in a file, from which a part can be read without the rest.
  bool has_parts() const { return source_->read_part != nullptr; }
  Status read_part(std::size_t offset, Span<std::byte> to) const { return source_->read_part(offset, to); }

  /// Whether the bytes are floats that lose nothing as BF16. Whoever finds that out notes it here, so that a later
  /// import need not read the file again.
  enum class FitsBfloat16 { Unknown, No, Yes };
  std::atomic<FitsBfloat16>& fits_bfloat16() const { return source_->fits_bfloat16; }

 private:
  struct Source {
    Read read;
    Identify identify;
    ReadPart read_part;
    std::uint64_t serial_number = 0;
    mutable std::atomic<FitsBfloat16> fits_bfloat16{FitsBfloat16::Unknown};
  };

  std::shared_ptr<const Source> source_;
};

/// For bytes that exist already.
Contents contents_in(const Memory& memory);

}  // namespace trefoil::graph
