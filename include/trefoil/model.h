#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstdint>
#include <memory>
#include <string>

namespace trefoil {

namespace detail {
class ModelSource;
struct Access;
}  // namespace detail

/// A verified .tflite or .onnx file. A shared handle to something that never changes: any number of threads and
/// networks may use it, and they keep it alive.
class TREFOIL_API Model {
 public:
  struct Port {
    std::string name;
    TensorInfo info;  ///< as the file declares it, with 1 for an extent that it leaves open
    /// What the model's author called it, where a .tflite signature says so. Otherwise empty.
    std::string signature_name{};
  };

  /// Maps the file, which must not be rewritten while the model lives. The same goes for an ONNX model's
  /// external data, which must lie in its folder or below.
  static Result<Model> load(const std::string& path);
  /// Maps part of an open file, such as an uncompressed asset in an APK. The descriptor may be closed afterwards.
  /// If `offset` is not a multiple of 4, the bytes are copied instead.
  static Result<Model> load(int descriptor, std::uint64_t offset, std::uint64_t bytes);
  /// Copies the bytes.
  static Result<Model> from_memory(const void* data, std::size_t bytes);

  // There is no move, so that no Model is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;
  ~Model() = default;

  /// Both last as long as the model, through any of its handles.
  Span<const Port> inputs() const;
  Span<const Port> outputs() const;

 private:
  friend struct detail::Access;
  explicit Model(std::shared_ptr<const detail::ModelSource> source) : source_(std::move(source)) {}

  std::shared_ptr<const detail::ModelSource> source_;
};

}  // namespace trefoil
