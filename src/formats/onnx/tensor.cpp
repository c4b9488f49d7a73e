#include "formats/onnx/tensor.h"

#include <charconv>
#include <cstring>
#include <iterator>

#include "backend/host_device.h"
#include "core/types.h"
#include "formats/onnx/widened.h"

namespace trefoil::onnx {
namespace {

struct ElementType {
  const char* name;
  DataType type = DataType::Unknown;
};

// In the order of their numbers.
constexpr ElementType kElementTypes[] = {
    {"undefined"},
    {"float", DataType::F32},
    {"uint8", DataType::U8},
    {"int8", DataType::S8},
    {"uint16"},
    {"int16", DataType::S16},
    {"int32", DataType::S32},
    {"int64", DataType::S64},
    {"string"},
    {"bool", DataType::Bool},
    {"float16", DataType::F16},
    {"double", DataType::F32},
    {"uint32"},
    {"uint64"},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::BF16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
};

Memory part_of(const Memory& whole, const char* first, std::size_t bytes) {
  return {{whole.base, const_cast<char*>(first)}, bytes};
}

Result<std::uint64_t> external_number(const StoredTensor& stored, const char* key, std::uint64_t otherwise) {
  const auto found = stored.external.find(key);
  if (found == stored.external.end()) return otherwise;
  const std::string& text = found->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return damaged("its ", key, " is '", text, "'");
  return number;
}

Result<Memory> external_bytes(const StoredTensor& stored, std::size_t expected, const OpenBeside& open_beside) {
  const auto location = stored.external.find("location");
  if (location == stored.external.end()) return damaged("its external data has no location");
  TREFOIL_LET(offset, external_number(stored, "offset", 0));
  TREFOIL_LET(length, external_number(stored, "length", expected));
  TREFOIL_LET(file, open_beside(location->second));
  if (offset > file.bytes || length > file.bytes - offset) {
    return damaged("it needs ", length, " bytes from ", offset, " on, and '", location->second, "' has ", file.bytes);
  }
  return part_of(file, file.address().as<char>() + offset, static_cast<std::size_t>(length));
}

Result<Memory> listed_bytes(const StoredTensor& stored, DataType type) {
  const std::size_t size = element_size(type);
  const std::size_t count = type == DataType::F32 ? stored.floats.size() : stored.integers.size();
  TREFOIL_LET(memory, HostDevice::allocate_host(count * size));
  for (std::size_t i = 0; i < count; ++i) {
    // The low bytes come first on every target.
    const void* element = type == DataType::F32 ? static_cast<const void*>(&stored.floats[i]) : &stored.integers[i];
    std::memcpy(memory.address().as<char>() + i * size, element, size);
  }
  return Memory{memory.base, count * size};
}

// Nothing aligns a field of the file, and kernels take a Bool to be 0 or 1.
graph::Contents usable_contents(const Memory& stored, DataType type) {
  return [stored, type]() -> Result<Memory> {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(stored.base.get()) % element_size(type) == 0;
    if (stored.bytes > 0 && is_aligned && type != DataType::Bool) return stored;
    TREFOIL_LET(copy, HostDevice::allocate_host(stored.bytes));
    if (stored.bytes > 0) std::memcpy(copy.base.get(), stored.base.get(), stored.bytes);
    if (type == DataType::Bool) {
      for (std::uint8_t& flag : Span<std::uint8_t>(copy.address().as<std::uint8_t>(), stored.bytes)) flag = flag != 0;
    }
    return copy;
  };
}

graph::Contents rounded_to_floats(const Memory& doubles) {
  return [doubles]() -> Result<Memory> {
    const std::size_t count = doubles.bytes / sizeof(double);
    TREFOIL_LET(floats, HostDevice::allocate_host(count * sizeof(float)));
    for (std::size_t i = 0; i < count; ++i) {
      double number = 0;
      std::memcpy(&number, doubles.address().as<char>() + i * sizeof number, sizeof number);
      floats.address().as<float>()[i] = static_cast<float>(number);
    }
    return floats;
  };
}

}  // namespace

Result<DataType> data_type(std::int64_t code) {
  const bool is_known = code >= 0 && code < static_cast<std::int64_t>(std::size(kElementTypes));
  if (is_known && kElementTypes[code].type != DataType::Unknown) return kElementTypes[code].type;
  return unsupported("unsupported data type", is_known ? kElementTypes[code].name : join({"number ", code}),
                     "; accepted: float, double, float16, bfloat16, uint8, int8, int16, int32, int64, bool");
}

Result<TensorInfo> describe(std::int64_t type_code, const std::vector<std::int64_t>& extents) {
  TREFOIL_LET(type, data_type(type_code));
  Shape shape;
  for (const std::int64_t extent : extents) {
    if (extent < 0 || extent > INT32_MAX) return invalid("an extent is out of range", "got ", extent);
    shape.push_back(static_cast<std::int32_t>(extent));
  }
  const TensorInfo info(shape, type);
  TREFOIL_TRY(check_descriptor("the tensor", info));
  return info;
}

Result<FileTensor> load_tensor(const StoredTensor& stored, const Memory& file, const OpenBeside& open_beside) {
  if (widened_type(stored.type) != nullptr) return load_widened(stored, file, open_beside);
  const std::string place = join({"tensor '", stored.name, "'"});
  constexpr std::int64_t kInt64Code = 7;
  const bool has_doubles = stored.type == kDoubleCode;
  const Result<TensorInfo> info = describe(has_doubles ? kInt64Code : stored.type, stored.extents);
  if (!info.ok()) return FileTensor{{stored.name, {}}, within(place, info.status())};

  const Result<Memory> bytes = stored.is_external   ? external_bytes(stored, info->byte_size(), open_beside)
                               : stored.raw.empty() ? listed_bytes(stored, info->data_type())
                                                    : part_of(file, stored.raw.data(), stored.raw.size());
  TREFOIL_TRY(within(place, bytes.status()));
  if (bytes->bytes != info->byte_size()) {
    return damaged(place, " is ", *info, ", which takes ", info->byte_size(), " bytes, but it has ", bytes->bytes);
  }
  const graph::Contents contents = usable_contents(*bytes, info->data_type());
  if (!has_doubles) return FileTensor{{stored.name, *info, contents}, {}};
  return FileTensor{{stored.name, {info->shape(), DataType::F32}, rounded_to_floats(*bytes)}, {}, contents};
}

}  // namespace trefoil::onnx
