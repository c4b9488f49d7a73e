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

/// Limits on the resources that a model may use. The defaults are far above what real models need; lower them for
/// untrusted files or on a small device. A model that exceeds a limit is refused before the memory is allocated.
struct Limits {
  /// The size of one tensor, counting an empty axis as 1. A tensor can never exceed 2^31 - 1 bytes, whatever this says.
  std::uint64_t tensor_bytes = std::uint64_t{1} << 30;
  /// The size of one network's arena, weights and graph together.
  std::uint64_t total_bytes = std::uint64_t{4} << 30;
  /// The number of nodes in the file and, separately, the number of operators that they become.
  std::uint64_t nodes = 1000000;
  /// The depth of nested subgraphs and function calls. Each level takes a few kilobytes of stack.
  int nesting = 32;
  /// The iterations of all loops in one run. A run that reaches this limit fails, so an endless loop cannot hang the
  /// app.
  std::uint64_t iterations = std::uint64_t{1} << 24;
};

/// A verified .tflite or .onnx file. It is an immutable shared handle: any number of threads and networks may use it,
/// and they keep it alive. The limits that it was loaded with apply to everything that is made from it.
class TREFOIL_API Model {
 public:
  struct Port {
    std::string name;
    TensorInfo info;  ///< as the file declares it, with 1 for the size of an open (dynamic) axis
    /// The name that the model's author gave it in a .tflite signature, or empty if there is none.
    std::string signature_name{};
  };

  /// Loads a model file. An ONNX model's external data must be in the model's folder or below it.
  ///
  /// A file larger than 4 MiB stays open, and its weights are read only when a network is configured. You may delete
  /// the file, or rename another over it. If it is modified in place, whatever next needs its weights fails with
  /// `BadFile`.
  static Result<Model> load(const std::string& path, const Limits& limits = {});
  /// Loads a model from part of an open file, such as an uncompressed asset in an APK. You may close the descriptor
  /// afterwards.
  static Result<Model> load(int descriptor, std::uint64_t offset, std::uint64_t bytes, const Limits& limits = {});
  /// Loads a model from a copy of the bytes, so you may free them afterwards.
  static Result<Model> from_memory(const void* data, std::size_t bytes, const Limits& limits = {});

  // Moving a Model copies the handle, so a Model is never empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;
  ~Model() = default;

  /// These lists stay valid as long as any copy of this Model exists.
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
