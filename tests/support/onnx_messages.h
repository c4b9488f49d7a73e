// Writes small ONNX files.
#pragma once

#include <trefoil/model.h>

#include <protozero/pbf_writer.hpp>
#include <string>

#include "support/values.h"

namespace trefoil::test {

using Message = std::string;

inline constexpr int kFloat = 1;
inline constexpr int kInt64 = 7;
inline constexpr int kBool = 9;

// Messages are put together by joining their fields.
inline Message field(std::uint32_t number, const std::string& bytes) {
  Message message;
  protozero::pbf_writer(message).add_string(number, bytes);
  return message;
}

inline Message field(std::uint32_t number, std::int64_t value) {
  Message message;
  protozero::pbf_writer(message).add_int64(number, value);
  return message;
}

inline Message node(const char* op, std::initializer_list<const char*> inputs, const char* output, Message rest = "") {
  for (const char* input : inputs) rest += field(1, input);
  return field(1, rest + field(2, output) + field(4, op));
}

inline Message constant(const char* name, const Shape& shape, int type, const Values& values) {
  const Bytes bytes = encode(type == kFloat ? DataType::F32 : DataType::S64, values);
  Message tensor = field(2, type) + field(8, name) + field(9, std::string(bytes.begin(), bytes.end()));
  for (const std::int32_t extent : shape) tensor += field(1, extent);
  return field(5, tensor);
}

// An extent of -1 is left open.
inline Message input(const char* name, const Shape& shape, int type = kFloat) {
  Message axes;
  for (const std::int32_t extent : shape) axes += field(1, extent < 0 ? field(2, "open") : field(1, extent));
  return field(11, field(1, name) + field(2, field(1, field(1, type) + field(2, axes))));
}

inline Message output(const char* name) { return field(12, field(1, name) + field(2, field(1, field(1, kFloat)))); }
/// An input or an output whose type follows from the graph.
inline Message untyped_input(const char* name) { return field(11, field(1, name)); }
inline Message untyped_output(const char* name) { return field(12, field(1, name)); }

inline Message attribute(const char* name, std::int64_t value) { return field(5, field(1, name) + field(3, value)); }
inline Message text_attribute(const char* name, const char* text) { return field(5, field(1, name) + field(4, text)); }
inline Message list_attribute(const char* name, const Dims& values) {
  Message list = field(1, name);
  for (const std::int32_t value : values) list += field(8, value);
  return field(5, list);
}
inline Message branch(const char* name, const Message& graph) { return field(5, field(1, name) + field(6, graph)); }

inline Message file_of(const Message& graph) { return field(1, 9) + field(7, graph) + field(8, field(2, 21)); }

inline Result<Model> model_of(const Message& graph) {
  const Message file = file_of(graph);
  return Model::from_memory(file.data(), file.size());
}

}  // namespace trefoil::test
