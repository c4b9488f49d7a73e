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
  /// The elements of some inputs of an ONNX model, by name. No model needs this, but what follows from them, such as
  /// a shape or the branch of a condition, is then settled once and not in each run. Such an input keeps its place
  /// among the network's, and what is written to it is ignored.
  std::map<std::string, std::vector<std::byte>> constant_inputs;
  /// Names of tensors inside the model to keep. They become outputs, after the model's own.
  std::vector<std::string> taps;
  /// By the name in the file. Called with a node's option bytes each time that the node is imported, as in `validate`
  /// and `configure`; every Lambda that it returns is freed once. The bytes are the model's, and last at least until
  /// then.
  ///
  /// Without `build`, outputs have the shapes that the file declares. Once the node's inputs have other shapes, an
  /// output that was declared in the shape of its input follows it, and any other is refused: that needs `build`.
  std::map<std::string, std::function<op::Lambda(Span<const std::byte> options)>> custom_operators;
  /// Runs F32 layers in F16, but for inputs, outputs, norms and masks. What the others store must stay within 65504.
  /// It is faster only on cores and GPUs with half arithmetic; elsewhere halves are stored, and computed as floats.
  bool half_precision = false;

  // These two and `cpu_share` matter only on an OpenCL context. Wherever a node runs, integer results are the same.

  /// Sends nodes to the CPU. It is asked about each entry that `Network::nodes` will have.
  std::function<bool(std::size_t index, const std::string& name, const std::string& op)> runs_on_cpu;
  /// Places the other nodes by timing them and the copies between the devices. Where that is faster, independent
  /// branches and the rows of large layers run on both at once. `configure` then runs the model about thirty times on
  /// zeros, custom operators included. To skip that later, replay the result through `runs_on_cpu` and `cpu_share`.
  bool place_by_timing = false;

  /// Instead of those that the model was opened with.
  std::optional<Limits> limits;

  /// From the name of an input to that of the output which becomes it after each run, shape and all: a key-value
  /// cache, or the state of a streaming model. The two are then one tensor, which stays inside the network. It starts
  /// as zeros, in the shape that the input was configured with, and may be written between runs.
  std::map<std::string, std::string> tied_inputs;
  /// For random operators. With the same seed, a network gives the same series of results after `configure` or `reset`.
  std::uint64_t seed = 0;

  /// Divides nodes between the GPU and the CPU, which then work at the same time. It is asked about each node that
  /// `runs_on_cpu` leaves on the GPU, and gives the part of its rows that the CPU computes, from 0 to 1. Convolutions
  /// and dense layers of fixed shapes can be divided; other nodes stay whole, and their `reason` says so.
  std::function<float(std::size_t index, const std::string& name, const std::string& op)> cpu_share{};

  /// The length for which a tied cache that grows has room from the start, such as the most tokens of a conversation.
  /// It may outgrow that, but is then copied, and for a moment needs its memory twice.
  std::int32_t cache_capacity = 0;
};

namespace detail {
struct NetworkState;
struct Access;
}  // namespace detail

/// A whole model, rewritten for one context and planned. Movable, not copyable, and for one thread
/// at a time, `cancel` apart. It keeps its model and context alive.
class TREFOIL_API Network {
 public:
  /// What runs, after fusion. In an OpenCL network some nodes may be on the CPU, as a Lambda always is.
  struct Node {
    std::string name;
    std::string op;
    Backend backend;
    std::string kernel;
    std::string reason;   ///< for that backend or kernel, for people; empty where there was no choice to make
    float cpu_share = 0;  ///< of an OpenCL node that is divided: the part of its rows that the CPU computes
  };

  Network();
  Network(Network&& other) noexcept;
  Network& operator=(Network&& other) noexcept;
  ~Network();

  /// Lists every node that cannot run, not just the first. The answer holds for all backends.
  static Status validate(const Model& model, const NetworkOptions& options = {});
  /// A failure leaves the network as it was.
  Status configure(const Context& context, const Model& model, const NetworkOptions& options = {});
  /// Plans for other input shapes, keeping the graph and the packed weights. That is quick, except the first time that
  /// the batch changes, or an axis that the file does not leave open. Memory grows as needed, and is kept.
  /// Afterwards the inputs must be written again, but for a tied one whose shape is the same; with another shape it is
  /// zeros. A failure leaves the network as it was.
  Status resize(const std::vector<Shape>& input_shapes);
  /// The same for some inputs, by name. The others keep their shapes.
  Status resize_inputs(const std::map<std::string, Shape>& input_shapes);
  /// Another network like this one, for another thread. It shares the packed weights, and has its own memory and state.
  /// Custom operators are made anew, but the Lambdas of a Graph keep their one `parameters`.
  Result<Network> clone() const;

  /// Leaves the inputs as they are, unless they are tied. It allocates nothing, unless a shape that depends on values
  /// or on a tie differs from the last time. On OpenCL it only enqueues, and reading an output waits; but a node on the
  /// CPU, a loop, a branch and a shape that depends on values wait for the nodes that they need.
  /// A stateful model's state advances with each run that is not cancelled, and with each `profile`.
  Status run();
  /// Begins a run on a thread of the network's own and returns at once, so that the app can prepare the next input.
  /// Until `wait` returns, the network's tensors and any memory bound to them must be left alone, and the calls here
  /// that return a status are refused. Destroying the network waits for the run.
  Status start();
  /// Waits until the run that `start` began has ended, on the GPU too, and gives its status.
  Status wait();
  /// Makes the next run start from the model's initial state, as the first after `configure` or `resize` does. Tied
  /// inputs become zeros in their first shapes again, and random operators start over.
  Status reset();
  /// Runs one node at a time, and gives the milliseconds that each of `nodes()` took.
  Result<std::vector<double>> profile();
  /// From any thread, while a run is in progress: makes it return Cancelled before its next node, in a loop too. It has
  /// no effect on a later run, or on `profile`. On OpenCL it stops only the enqueueing: the nodes already enqueued
  /// still run.
  void cancel();

  std::size_t input_count() const;
  std::size_t output_count() const;
  /// Valid until the next `configure`; mappings and views of them, until their shape changes. Past the count, a tensor
  /// on which calls fail. An output whose shape depends on values has none until a run.
  ///
  /// Use `write`, `read` or `map`, or bind the app's own memory with `import_memory`, `import_buffer` and the like,
  /// which may be changed between runs. It stays bound for every shape that fits in it, and `run` refuses any other.
  /// An output's may not overlap another's. `run` also refuses if one of these was assigned to or moved from.
  Tensor& input(std::size_t index);
  Tensor& output(std::size_t index);

  /// Valid until the next `configure` or `resize`, the next call of this after a run, or the end of the network.
  /// Between `start` and `wait` it repeats its last answer.
  Span<const Node> nodes() const;
  /// Memory for inputs, outputs, intermediate tensors and temporary workspace. Not between `start` and `wait`.
  std::size_t arena_bytes() const;

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::NetworkState> state_;
  Tensor missing_;
};

}  // namespace trefoil
