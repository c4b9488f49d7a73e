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

struct StoredBytes {
  graph::Contents contents;
  std::size_t size = 0;
};

Result<StoredBytes> bytes_in(ModelFile& file, ModelFile::Bytes part, DataType type) {
  TREFOIL_LET(contents, file.contents(part, element_size(type)));
  return StoredBytes{contents, part.size()};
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

Result<StoredBytes> external_bytes(const StoredTensor& stored, const TensorInfo& info, const OpenBeside& open_beside) {
  const auto location = stored.external.find("location");
  if (location == stored.external.end()) return damaged("its external data has no location");
  TREFOIL_LET(offset, external_number(stored, "offset", 0));
  TREFOIL_LET(length, external_number(stored, "length", info.byte_size()));
  TREFOIL_LET(file, open_beside(location->second));
  const ModelFile::Bytes whole = file->bytes();
  if (offset > whole.size() || length > whole.size() - offset) {
    return damaged("it needs ", length, " bytes from ", offset, " on, and '", location->second, "' has ", whole.size());
  }
  return bytes_in(*file, {whole.data() + offset, static_cast<std::size_t>(length)}, info.data_type());
}

Result<StoredBytes> listed_bytes(const StoredTensor& stored, DataType type) {
  const std::size_t size = element_size(type);
  const std::size_t count = type == DataType::F32 ? stored.floats.size() : stored.integers.size();
  TREFOIL_LET(memory, HostDevice::allocate_host(count * size));
  for (std::size_t i = 0; i < count; ++i) {
    // The low bytes come first on every target.
    const void* element = type == DataType::F32 ? static_cast<const void*>(&stored.floats[i]) : &stored.integers[i];
    std::memcpy(memory.address().as<char>() + i * size, element, size);
  }
  return StoredBytes{graph::contents_in(memory), memory.bytes};
}

// Kernels take a Bool to be 0 or 1.
graph::Contents as_flags(const graph::Contents& stored) {
  return [stored]() -> Result<Memory> {
    TREFOIL_LET(bytes, stored());
    TREFOIL_LET(flags, HostDevice::allocate_host(bytes.bytes));
    for (std::size_t i = 0; i < bytes.bytes; ++i) flags.address().as<bool>()[i] = bytes.address().as<char>()[i] != 0;
    return flags;
  };
}

graph::Contents rounded_to_floats(const graph::Contents& stored) {
  return [stored]() -> Result<Memory> {
    TREFOIL_LET(doubles, stored());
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

Result<FileTensor> load_tensor(const StoredTensor& stored, ModelFile& file, const OpenBeside& open_beside) {
  if (widened_type(stored.type) != nullptr) return load_widened(stored, file, open_beside);
  const std::string place = join({"tensor '", stored.name, "'"});
  constexpr std::int64_t kInt64Code = 7;
  const bool has_doubles = stored.type == kDoubleCode;
  const Result<TensorInfo> info = describe(has_doubles ? kInt64Code : stored.type, stored.extents);
  if (!info.ok()) return FileTensor{{stored.name, {}}, within(place, info.status())};

  const Result<StoredBytes> bytes = stored.is_external   ? external_bytes(stored, *info, open_beside)
                                    : stored.raw.empty() ? listed_bytes(stored, info->data_type())
                                                         : bytes_in(file, stored.raw, info->data_type());
  TREFOIL_TRY(within(place, bytes.status()));
  if (bytes->size != info->byte_size()) {
    return damaged(place, " is ", *info, ", which takes ", info->byte_size(), " bytes, but it has ", bytes->size);
  }
  const graph::Contents contents = info->data_type() == DataType::Bool ? as_flags(bytes->contents) : bytes->contents;
  if (!has_doubles) return FileTensor{{stored.name, *info, contents}, {}};
  return FileTensor{{stored.name, {info->shape(), DataType::F32}, rounded_to_floats(contents)}, {}, contents};
}

}  // namespace trefoil::onnx
