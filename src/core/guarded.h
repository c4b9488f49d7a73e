// The library throws nothing itself, but its containers do when memory runs out.
#pragma once

#include <trefoil/status.h>

#include <new>
#include <stdexcept>

namespace trefoil {

/// Gives the Status or Result that `step` returns, or OutOfMemory if an allocation in it fails. Every public function
/// that allocates goes through this.
template <class Action>
auto guarded(const Action& action) -> decltype(action()) {
#ifdef __cpp_exceptions
  try {
    return action();
  } catch (const std::bad_alloc&) {
  } catch (const std::length_error&) {
  }
  return Status(detail::OutOfMemory{});
#else
  return action();
#endif
}

}  // namespace trefoil
