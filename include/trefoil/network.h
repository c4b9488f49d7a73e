#pragma once

#include <trefoil/context.h>
#include <trefoil/model.h>
#include <trefoil/ops.h>
#include <trefoil/tensor.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace trefoil {

/// `configure` keeps a copy for `resize`, so what the custom operators refer to must outlive the network.
struct NetworkOptions {
  /// A shape for each of the model's inputs, or none to keep the file's.
  std::vector<Shape> input_shapes;
  /// The elements of inputs, by name, that an ONNX model uses as shapes, axes or conditions and so must know in
  /// advance. Such an input keeps its place among the network's, but what is written to it is ignored.
  std::map<std::string, std::vector<std::byte>> constant_inputs;
  /// Names of tensors inside the model to keep. They become outputs, after the model's own.
  std::vector<std::string> taps;
  /// By the name in the file. Called with a node's option bytes, once per node in each `validate`, `configure` and
  /// `resize`; every Lambda that it returns is freed once. The bytes are the model's, and last at least until then.
  ///
  /// Without `build`, outputs have the shapes that the file declares. Once the node's inputs have other shapes, an
  /// output that was declared in the shape of its input follows it, and any other is refused: that needs `build`.
  std::map<std::string, std::function<op::Lambda(Span<const std::byte> options)>> custom_operators;
  /// Runs F32 layers in F16, but for inputs, outputs, norms and masks. What the others store must stay within 65504.
  /// It is faster only on cores and GPUs with half arithmetic; elsewhere halves are stored, and computed as floats.
  bool half_precision = false;

  // These two matter only on an OpenCL context. Wherever a node runs, integer results are the same.

  /// Sends nodes to the CPU. It is asked about each entry that `Network::nodes` will have.
  std::function<bool(std::size_t index, const std::string& name, const std::string& op)> runs_on_cpu;
  /// Places the other nodes by timing them and the copies between the devices. `configure` and `resize` then run the
  /// model about twenty times on zeros, custom operators included. To skip that later, replay the result through
  /// `runs_on_cpu`.
  bool place_by_timing = false;

  /// Instead of those that the model was opened with.
  std::optional<Limits> limits;
};

namespace detail {
struct NetworkState;
}

/// A whole model, rewritten for one context and planned into one arena. Movable, not copyable, and for one thread
/// at a time, `cancel` apart. It keeps its model and context alive.
class TREFOIL_API Network {
 public:
  /// What runs, after fusion. In an OpenCL network some nodes may be on the CPU, as a Lambda always is.
  struct Node {
    std::string name;
    std::string op;
    Backend backend;
    std::string kernel;
    std::string reason;  ///< for that backend or kernel, for people; empty where there was no choice to make
  };

  Network();
  Network(Network&& other) noexcept;
  Network& operator=(Network&& other) noexcept;
  ~Network();

  /// Lists every node that cannot run, not just the first. The answer holds for all backends.
  static Status validate(const Model& model, const NetworkOptions& options = {});
  /// A failure leaves the network as it was.
  Status configure(const Context& context, const Model& model, const NetworkOptions& options = {});
  /// Plans for other input shapes. Packed weights are kept, or replaced where a layer gets another kernel.
  /// Inputs and outputs are new tensors afterwards. A failure leaves the network as it was.
  Status resize(const std::vector<Shape>& input_shapes);
  /// Another network like this one, for another thread. It shares the packed weights, and has its own arena and state.
  /// It is configured anew from the same options, timing included. The Lambdas of a Graph keep their one `parameters`.
  Result<Network> clone() const;

  /// Allocates nothing and leaves the inputs as they are. On OpenCL it only enqueues, and reading an output waits;
  /// but a node on the CPU, such as a custom one, waits for those before it.
  /// A stateful model's state advances with each run that is not cancelled, and with each `profile`.
  Status run();
  /// Makes the next run start from the model's initial state, as the first after `configure` or `resize` does.
  Status reset();
  /// Runs one node at a time, and gives the milliseconds that each of `nodes()` took.
  Result<std::vector<double>> profile();
  /// From any thread, while `run` is in progress: makes it return Cancelled before its next node. It has no effect
  /// on a later run, or on `profile`. On OpenCL it stops only the enqueueing: the nodes already enqueued still run.
  void cancel();

  std::size_t input_count() const;
  std::size_t output_count() const;
  /// Views of the arena, valid until the next `configure` or `resize`. Past the count, a tensor on which calls fail.
  /// Use `write`, `read` or `map`. They cannot import memory, and `run` refuses if one was assigned to or moved from.
  Tensor& input(std::size_t index);
  Tensor& output(std::size_t index);

  /// Valid until the next `configure` or `resize`, or the end of the network.
  Span<const Node> nodes() const;
  /// Memory for inputs, outputs, intermediate tensors and temporary workspace.
  std::size_t arena_bytes() const;

 private:
  std::unique_ptr<detail::NetworkState> state_;
  Tensor missing_;
};

}  // namespace trefoil
