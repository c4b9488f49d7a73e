// What a .npy file says about its elements.
#pragma once

#include <cstring>

#include "core/error.h"

namespace trefoil::npy {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

inline constexpr std::string_view kSignature = "\x93NUMPY";

template <class... Details>
Status damaged(const Details&... details) {
  return failure<std::decay_t<const Details>...>(StatusCode::BadFile, "damaged .npy file", details...);
}

/// A NumPy type without its byte order, such as "f4".
struct Dtype {
  std::string_view code;
  std::string_view name;
  std::size_t size;

  bool is_float() const { return code[0] == 'f'; }
};

struct Header {
  Dtype dtype{};
  bool is_big_endian = false;
  bool is_fortran_order = false;
  Shape shape;
};

Result<Dtype> dtype_of(DataType type);

/// These remove what they read from the front of `rest`. The header's starts with the signature.
Result<std::string_view> take(std::string_view& rest, std::uint64_t count, const char* part);
Result<Header> take_header(std::string_view& rest);

/// Where a Fortran-order file keeps the element that comes `index`-th in C order.
std::uint64_t fortran_position(std::uint64_t index, const Shape& shape);

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

}  // namespace trefoil::npy
