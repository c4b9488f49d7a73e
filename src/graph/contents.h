#pragma once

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

  Contents() = default;
  /// Only its copies have the same identity.
  template <class Function, class = std::enable_if_t<std::is_invocable_r_v<Result<Memory>, Function> &&
                                                     !std::is_same_v<Function, Contents>>>
  Contents(Function read) : Contents(Read(std::move(read)), nullptr) {}
  Contents(Read read, Identify identify);

  explicit operator bool() const { return source_ != nullptr; }
  Result<Memory> operator()() const { return source_->read(); }
  void identify(std::string& key) const;

 private:
  struct Source {
    Read read;
    Identify identify;
    std::uint64_t serial_number;
  };

  std::shared_ptr<const Source> source_;
};

/// For bytes that exist already.
Contents contents_in(const Memory& memory);

}  // namespace trefoil::graph
