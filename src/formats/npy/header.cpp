#include "formats/npy/header.h"

#include <algorithm>
#include <charconv>

#include "core/types.h"

namespace trefoil::npy {
namespace {

constexpr Dtype kDtypes[] = {
    {"f2", "float16", 2}, {"f4", "float32", 4}, {"f8", "float64", 8}, {"i1", "int8", 1},
    {"i2", "int16", 2},   {"i4", "int32", 4},   {"i8", "int64", 8},   {"u1", "uint8", 1},
    {"u2", "uint16", 2},  {"u4", "uint32", 4},  {"u8", "uint64", 8},  {"b1", "bool", 1},
};

Result<Dtype> find_dtype(std::string_view code) {
  for (const Dtype& dtype : kDtypes) {
    if (dtype.code == code) return dtype;
  }
  return unsupported("wrong element type", "the file holds '", code, "'; accepted: floats, integers and bool");
}

/// Reads the few Python literals that a header is made of.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  /// Moves past `token` if it comes next.
  bool accept(std::string_view token) {
    skip_spaces();
    if (rest_.substr(0, token.size()) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Status expect(std::string_view token) { return accept(token) ? Status() : expected(token); }

  Result<std::string_view> string() {
    const char* quote = accept("'") ? "'" : accept("\"") ? "\"" : nullptr;
    const std::size_t length = quote == nullptr ? std::string_view::npos : rest_.find(quote);
    if (length == std::string_view::npos) return expected("a string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  Result<bool> boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    return expected("True or False");
  }

  Result<Shape> shape() {
    TREFOIL_TRY(expect("("));
    Shape shape;
    while (!accept(")")) {
      std::int32_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc()) return expected("an extent below 2^31");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      shape.push_back(extent);
      accept("L");  // Python 2 wrote this after long integers.
      accept(",");
    }
    return shape;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  Status expected(std::string_view what) const {
    return damaged("expected ", what, " in the header, at \"", rest_.substr(0, 16), "\"");
  }

  std::string_view rest_;
};

Result<Header> parse_header(std::string_view text) {
  Scanner scanner(text);
  Header header;
  bool has_order = false;
  bool has_shape = false;
  TREFOIL_TRY(scanner.expect("{"));
  while (!scanner.accept("}")) {
    TREFOIL_LET(key, scanner.string());
    TREFOIL_TRY(scanner.expect(":"));
    if (key == "descr") {
      if (scanner.accept("[")) return unsupported("wrong element type", "the file holds records with named fields");
      TREFOIL_LET(descr, scanner.string());
      TREFOIL_LET(dtype, find_dtype(descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()))));
      header.is_big_endian = descr[0] == '>';
      header.dtype = dtype;
    } else if (key == "fortran_order") {
      TREFOIL_LET(is_fortran_order, scanner.boolean());
      header.is_fortran_order = is_fortran_order;
      has_order = true;
    } else if (key == "shape") {
      TREFOIL_LET(shape, scanner.shape());
      header.shape = shape;
      has_shape = true;
    } else {
      return damaged("the header has the unknown key '", key, "'");
    }
    scanner.accept(",");
  }
  if (header.dtype.size == 0 || !has_order || !has_shape) {
    return damaged("the header lacks descr, fortran_order or shape");
  }
  return header;
}

}  // namespace

Result<Dtype> dtype_of(DataType type) {
  if (type == DataType::Unknown || type == DataType::BF16) return unsupported("NumPy has no such type", type);
  const bool is_unsigned = type == DataType::QASYMM8 || type == DataType::U8;
  const char* kind = is_float(type) ? "f" : type == DataType::Bool ? "b" : is_unsigned ? "u" : "i";
  return find_dtype(join({kind, element_size(type)}));
}

Result<std::string_view> take(std::string_view& rest, std::uint64_t count, const char* part) {
  if (count > rest.size()) {
    return failure(StatusCode::BadFile, "truncated .npy file", rest.size(), " of the ", count, " bytes of its ", part,
                   " are there");
  }
  const std::string_view front = rest.substr(0, static_cast<std::size_t>(count));
  rest.remove_prefix(front.size());
  return front;
}

Result<Header> take_header(std::string_view& rest) {
  TREFOIL_LET(start, take(rest, kSignature.size() + 2, "signature"));
  const int version = static_cast<unsigned char>(start[kSignature.size()]);
  if (version < 1 || version > 3) return unsupported("unknown .npy version", version, "; accepted: 1 to 3");
  TREFOIL_LET(length_bytes, take(rest, version == 1 ? 2 : 4, "header length"));
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  TREFOIL_LET(text, take(rest, length, "header"));
  return parse_header(text);
}

std::uint64_t fortran_position(std::uint64_t index, const Shape& shape) {
  std::uint64_t position = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const auto extent = static_cast<std::size_t>(shape[axis]);
    position = position * extent + index % extent;
    index /= extent;
  }
  return position;
}

}  // namespace trefoil::npy
