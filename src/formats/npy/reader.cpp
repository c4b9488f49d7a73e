#include "formats/npy/reader.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/half.h"
#include "core/types.h"
#include "formats/npy/header.h"

namespace trefoil::npy {
namespace {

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
  std::uint64_t element_count = 0;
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
  state.element_count = present / header.dtype.size;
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
  if (length > 0 && index >= state.element_count / length) return invalid("no such row", index, " in ", shape());
  if (length != state.row.size() || index < state.first_row || index >= state.first_row + state.block_rows) {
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
