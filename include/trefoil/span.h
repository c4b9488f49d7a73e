#pragma once

#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace trefoil {

/// A view of contiguous elements that it does not own. A Span made from a braced list is valid only until the end of
/// the statement.
template <class T>
class Span {
 public:
  constexpr Span() = default;
  constexpr Span(T* data, std::size_t size) : data_(data), size_(size) {}
  constexpr Span(std::initializer_list<std::remove_const_t<T>> list) : Span(list.begin(), list.size()) {}
  template <std::size_t kSize>
  constexpr Span(T (&array)[kSize]) : Span(array, kSize) {}
  template <class Container,
            class = std::enable_if_t<std::is_convertible_v<decltype(std::declval<Container&>().data()), T*>>>
  constexpr Span(Container&& container)  // NOLINT(bugprone-forwarding-reference-overload): copies equally well
      : Span(container.data(), container.size()) {}

  constexpr T* data() const { return data_; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* begin() const { return data_; }
  constexpr T* end() const { return data_ + size_; }
  constexpr T& operator[](std::size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace trefoil
