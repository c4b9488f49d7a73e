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

/// How much a model may ask for. The defaults are far above real models; lower them for files that the app does not
/// trust, or on a small device. A model past one is refused, before the memory is taken.
struct Limits {
  /// Of one tensor, with an empty axis counted as 1. None may have more than 2^31 - 1, whatever this says.
  std::uint64_t tensor_bytes = std::uint64_t{1} << 30;
  /// Of one network's arena, weights and graph together.
  std::uint64_t total_bytes = std::uint64_t{4} << 30;
  /// In the file, and again once each has become Trefoil's own operators.
  std::uint64_t nodes = 1000000;
  /// How deep graphs and calls of functions may lie inside each other. Each level takes a few kilobytes of stack.
  int nesting = 32;
  /// Of all loops together, in one run. A run that reaches it fails, so that no model can hang the app.
  std::uint64_t iterations = std::uint64_t{1} << 24;
};

/// A verified .tflite or .onnx file. A shared handle to something that never changes: any number of threads and
/// networks may use it, and they keep it alive. The limits that it is opened with hold for all that is made from it.
class TREFOIL_API Model {
 public:
  struct Port {
    std::string name;
    TensorInfo info;  ///< as the file declares it, with 1 for an extent that it leaves open
    /// What the model's author called it, where a .tflite signature says so. Otherwise empty.
    std::string signature_name{};
  };

  /// Reads the file, and an ONNX model's external data, which must lie in its folder or below.
  ///
  /// A file above 4 MiB stays open, and its weights are read only when a network is configured. It may be removed, or
  /// replaced by renaming another over it. If it is written to, whatever next needs its weights fails with `BadFile`.
  static Result<Model> load(const std::string& path, const Limits& limits = {});
  /// Reads part of an open file, such as an uncompressed asset in an APK, in the same way. The descriptor may be
  /// closed afterwards.
  static Result<Model> load(int descriptor, std::uint64_t offset, std::uint64_t bytes, const Limits& limits = {});
  /// Copies the bytes.
  static Result<Model> from_memory(const void* data, std::size_t bytes, const Limits& limits = {});

  // There is no move, so that no Model is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;
  ~Model() = default;

  /// Both last as long as the model, through any of its handles.
  Span<const Port> inputs() const;
  Span<const Port> outputs() const;
  /// The numbers of the axes of an input whose extents the file leaves open, such as a batch or a sequence's length.
  /// There are none for an index past the last input.
  Dims open_axes(std::size_t input) const;

 private:
  friend struct detail::Access;
  explicit Model(std::shared_ptr<const detail::ModelSource> source) : source_(std::move(source)) {}

  std::shared_ptr<const detail::ModelSource> source_;
};

}  // namespace trefoil
