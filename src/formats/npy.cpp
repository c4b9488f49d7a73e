#include "formats/npy.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <system_error>

#include "core/error.h"
#include "core/half.h"
#include "core/types.h"

namespace trefoil::npy {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr std::size_t kHeaderAlignment = 64;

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

Result<Dtype> dtype_of(DataType type) {
  if (type == DataType::Unknown || type == DataType::BF16) return unsupported("NumPy has no such type", type);
  const bool is_unsigned = type == DataType::QASYMM8 || type == DataType::U8;
  const char* kind = is_float(type) ? "f" : type == DataType::Bool ? "b" : is_unsigned ? "u" : "i";
  return find_dtype(join({kind, element_size(type)}));
}

struct Header {
  Dtype dtype{};
  bool is_big_endian = false;
  bool is_fortran_order = false;
  Shape shape;
};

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
  if (header.dtype.size == 0 || !has_order || !has_shape)
    return damaged("the header lacks descr, fortran_order or shape");
  return header;
}

/// Removes `count` bytes from the front of `rest`.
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

/// Where a Fortran-order file keeps the element that comes `index`-th in C order.
std::uint64_t fortran_position(std::uint64_t index, const Shape& shape) {
  std::uint64_t position = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const auto extent = static_cast<std::size_t>(shape[axis]);
    position = position * extent + index % extent;
    index /= extent;
  }
  return position;
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

void convert_float(const std::byte* from, std::size_t from_size, std::byte* to, DataType to_type) {
  const float value = from_size == 2   ? static_cast<float>(load<Half>(from))
                      : from_size == 4 ? load<float>(from)
                                       : static_cast<float>(load<double>(from));
  if (to_type == DataType::F32) {
    std::memcpy(to, &value, sizeof value);
  } else {
    const Half half(value);
    std::memcpy(to, &half, sizeof half);
  }
}

std::vector<std::byte> to_host_layout(std::string_view data, const Header& header, DataType type) {
  const std::size_t from_size = header.dtype.size;
  const std::size_t to_size = element_size(type);
  const std::size_t count = data.size() / from_size;
  std::vector<std::byte> elements(count * to_size);
  for (std::size_t i = 0; i < count; ++i) {
    std::byte element[sizeof(double)];
    std::memcpy(element, &data[(header.is_fortran_order ? fortran_position(i, header.shape) : i) * from_size],
                from_size);
    if (header.is_big_endian) std::reverse(element, element + from_size);
    if (from_size == to_size) {
      std::memcpy(&elements[i * to_size], element, to_size);
    } else {
      convert_float(element, from_size, &elements[i * to_size], type);
    }
  }
  return elements;
}

double number_at(const char* stored, const Header& header) {
  const std::size_t size = header.dtype.size;
  std::byte element[sizeof(double)] = {};
  std::memcpy(element, stored, size);
  if (header.is_big_endian) std::reverse(element, element + size);
  if (header.dtype.is_float()) {
    return size == 8   ? load<double>(element)
           : size == 4 ? load<float>(element)
                       : static_cast<float>(load<Half>(element));
  }
  if (header.dtype.code[0] != 'i') return static_cast<double>(load<std::uint64_t>(element));
  const std::size_t unused_bits = 64 - 8 * size;
  return static_cast<double>(static_cast<std::int64_t>(load<std::uint64_t>(element) << unused_bits) >> unused_bits);
}

/// Fewer if the file ends.
std::string first_bytes(std::ifstream& file, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(static_cast<std::size_t>(file.read(bytes.data(), static_cast<std::streamsize>(count)).gcount()));
  file.clear();
  return bytes;
}

}  // namespace

bool has_signature(std::string_view file) { return file.substr(0, kSignature.size()) == kSignature; }

Result<Array> decode(std::string_view file, DataType type) {
  if (!has_signature(file)) return failure(StatusCode::BadFile, "not a .npy file");
  TREFOIL_LET(header, take_header(file));
  TREFOIL_LET(wanted, dtype_of(type));
  if (header.dtype.code != wanted.code && !(header.dtype.is_float() && wanted.is_float())) {
    return invalid("wrong element type", "the file holds ", header.dtype.name, "; accepted: ", wanted.name);
  }

  // Only the size matters here, so the descriptor needs no scale.
  const TensorInfo info(header.shape, is_quantized(type) ? DataType::U8 : type);
  TREFOIL_TRY(check_descriptor("the array", info));
  TREFOIL_LET(data, take(file, std::uint64_t{info.element_count()} * header.dtype.size, "data"));
  if (!file.empty()) return damaged(file.size(), " bytes follow the ", header.shape, " elements that the header lists");
  return Array{header.shape, type, to_host_layout(data, header, type)};
}

Result<std::string> encode(const Array& array) {
  TREFOIL_LET(dtype, dtype_of(array.type));
  std::string header =
      join({"{'descr': '", dtype.size == 1 ? "|" : "<", dtype.code, "', 'fortran_order': False, 'shape': ("});
  for (const std::int32_t extent : array.shape) header += join({extent, ", "});
  header += ")}";

  std::string file = join({kSignature, std::string_view("\x01\x00", 2)});
  const std::size_t header_start = file.size() + 2;
  header.resize(round_up(header_start + header.size() + 1, kHeaderAlignment) - header_start, ' ');
  header.back() = '\n';
  file += {static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  file += header;
  file.append(reinterpret_cast<const char*>(array.elements.data()), array.elements.size());
  return file;
}

bool file_has_signature(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return has_signature(first_bytes(file, kSignature.size()));
}

struct Reader::State {
  Status fetch(std::uint64_t element, std::size_t count, char* to) {
    file.seekg(static_cast<std::streamoff>(data_start + element * header.dtype.size));
    if (file.read(to, static_cast<std::streamsize>(count * header.dtype.size))) return {};
    return failure(StatusCode::BadFile, "cannot read the .npy file to its end");
  }

  std::ifstream file;
  Header header;
  std::uint64_t data_start = 0;
  /// The rows from `first_row` on, in the file's order.
  std::vector<char> block;
  std::size_t first_row = 0;
  std::size_t block_rows = 0;
  std::vector<double> row;
};

Result<Reader> Reader::open(const std::string& path) {
  constexpr std::size_t kLongestHeader = 1 << 16;
  Reader reader;
  State& state = *(reader.state_ = std::make_shared<State>());
  state.file.open(path, std::ios::binary);
  if (!state.file) return failure(StatusCode::BadFile, "cannot read it", std::generic_category().message(errno));
  const std::string start = first_bytes(state.file, kLongestHeader);
  if (!has_signature(start)) return failure(StatusCode::BadFile, "not a .npy file");
  std::string_view rest = start;
  TREFOIL_LET(header, take_header(rest));
  state.header = header;
  state.data_start = start.size() - rest.size();

  const Shape& shape = header.shape;
  if (shape.overflowed() || std::any_of(shape.begin(), shape.end(), [](std::int32_t extent) { return extent < 0; })) {
    return invalid("wrong shape", "the file holds ", shape);
  }
  auto needed = static_cast<double>(header.dtype.size);
  for (const std::int32_t extent : shape) needed *= extent;
  const auto present = static_cast<std::uint64_t>(state.file.seekg(0, std::ios::end).tellg()) - state.data_start;
  if (static_cast<double>(present) != needed) {
    return damaged("it has ", present, " bytes for ", shape, " elements of ", header.dtype.name);
  }
  return reader;
}

const Shape& Reader::shape() const { return state_->header.shape; }
std::string_view Reader::type_name() const { return state_->header.dtype.name; }
bool Reader::holds_floats() const { return state_->header.dtype.is_float(); }

bool Reader::holds(DataType type) const {
  const Result<Dtype> dtype = dtype_of(type);
  return dtype.ok() && dtype->name == type_name();
}

Result<Span<const double>> Reader::row(std::size_t index, std::size_t length) {
  State& state = *state_;
  const Header& header = state.header;
  const std::size_t size = header.dtype.size;
  if (index < state.first_row || index >= state.first_row + state.block_rows) {
    // In Fortran order a row is strewn over the whole file, but its neighbours' elements lie next to its own.
    constexpr std::size_t kBlockBytes = 1 << 20;
    const bool is_batch = shape().rank() > 0 && static_cast<std::size_t>(product(shape(), 1, shape().rank())) == length;
    const std::size_t left = is_batch && header.is_fortran_order ? shape()[0] - index : 1;
    const std::size_t rows = std::clamp<std::size_t>(kBlockBytes / std::max<std::size_t>(length * size, 1), 1, left);
    state.block_rows = 0;
    state.block.resize(rows * length * size);
    const std::uint64_t first = std::uint64_t{index} * length;
    if (!header.is_fortran_order) TREFOIL_TRY(state.fetch(first, length, state.block.data()));
    for (std::size_t i = 0; header.is_fortran_order && i < length; ++i) {
      TREFOIL_TRY(state.fetch(fortran_position(first + i, shape()), rows, &state.block[i * rows * size]));
    }
    state.first_row = index;
    state.block_rows = rows;
  }
  state.row.resize(length);
  for (std::size_t i = 0; i < length; ++i) {
    state.row[i] = number_at(&state.block[(i * state.block_rows + index - state.first_row) * size], header);
  }
  return Span<const double>(state.row);
}

}  // namespace trefoil::npy
