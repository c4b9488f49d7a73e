#include "formats/npy/npy.h"

#include <algorithm>

#include "core/half.h"
#include "core/types.h"
#include "formats/npy/header.h"

namespace trefoil::npy {
namespace {

constexpr std::size_t kHeaderAlignment = 64;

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
  if (from_size == to_size && !header.is_fortran_order && !header.is_big_endian) {
    const auto* first = reinterpret_cast<const std::byte*>(data.data());
    return {first, first + data.size()};
  }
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

}  // namespace trefoil::npy
