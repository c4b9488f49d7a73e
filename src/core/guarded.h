// The library throws nothing itself, but its containers do when memory runs out.
#pragma once

#include <trefoil/status.h>

#include <new>
#include <stdexcept>

namespace trefoil {

/// Gives the Status or Result that `step` returns, or OutOfMemory if an allocation in it fails. Every public function
/// that allocates goes through this.
template <class Step>
auto guarded(const Step& step) -> decltype(step()) {
#ifdef __cpp_exceptions
  try {
    return step();
  } catch (const std::bad_alloc&) {
  } catch (const std::length_error&) {
  }
  return Status(detail::OutOfMemory{});
#else
  return step();
#endif
}

}  // namespace trefoil
