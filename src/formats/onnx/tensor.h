// The constants of an ONNX file, in each of the ways that it may store them.
#pragma once

#include <map>

#include "core/error.h"
#include "formats/model_file.h"
#include "graph/graph.h"

namespace trefoil::onnx {

/// Gives a file that the model names, relative to its own folder.
using OpenBeside = std::function<Result<ModelFile*>(const std::string& location)>;

template <class... Details>
Status damaged(const Details&... details) {
  return failure<std::decay_t<const Details>...>(StatusCode::BadFile, "the ONNX model is damaged", details...);
}

/// A tensor's fields, unchecked.
struct StoredTensor {
  std::string name;
  std::int64_t type = 0;
  std::vector<std::int64_t> extents;
  ModelFile::Bytes raw;  ///< in the image of the model's file, and not fetched
  std::vector<float> floats;
  std::vector<std::int64_t> integers;  ///< also the bits of 16-bit floats and of doubles
  bool is_external = false;
  std::map<std::string, std::string> external;
};

struct WidenedType;

struct FileTensor {
  graph::Value value;
  Status problem;                 ///< a type or size that we cannot take, which matters only to the nodes that read it
  graph::Contents double_bits{};  ///< of a tensor of doubles, whose `value` has them rounded to F32
  const WidenedType* widened = nullptr;  ///< see widened.h
};

/// The format's numbers for floats and doubles. See doubles.h.
inline constexpr std::int64_t kFloatCode = 1, kDoubleCode = 11;

/// From the format's number for an element type.
Result<DataType> data_type(std::int64_t code);
Result<TensorInfo> describe(std::int64_t type_code, const std::vector<std::int64_t>& extents);

/// `stored.raw` lies in `file`. Fails if the data is missing or has the wrong size.
Result<FileTensor> load_tensor(const StoredTensor& stored, ModelFile& file, const OpenBeside& open_beside);

}  // namespace trefoil::onnx
