#pragma once

#include <cstddef>
#include <new>
#include <type_traits>

namespace trefoil {

template <class Signature>
class Closure;

/// A std::function for lambdas that capture only a few pointers and numbers. The kernel tables have hundreds of those,
/// and the code and type information with which std::function copies and destroys each would be 3% of the library.
template <class Returned, class... Parameters>
class Closure<Returned(Parameters...)> {
 public:
  Closure() = default;
  template <class Callable>
  Closure(Callable callable)
      : call_([](const void* stored, Parameters... parameters) -> Returned {
          return (*static_cast<const Callable*>(stored))(parameters...);
        }) {
    static_assert(std::is_trivially_copyable_v<Callable> && sizeof(Callable) <= sizeof stored_);
    static_assert(alignof(Callable) <= alignof(double));
    new (stored_) Callable(callable);
  }

  explicit operator bool() const { return call_ != nullptr; }
  Returned operator()(Parameters... parameters) const { return call_(stored_, parameters...); }

 private:
  Returned (*call_)(const void*, Parameters...) = nullptr;
  alignas(double) std::byte stored_[48] = {};
};

}  // namespace trefoil
