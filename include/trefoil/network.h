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

/// `configure` keeps a copy of these options for later resizes, so anything that the callbacks refer to must outlive
/// the network.
struct NetworkOptions {
  /// One shape for each of the model's inputs, in order. Leave it empty to use the shapes in the file.
  std::vector<Shape> input_shapes;
  /// Fixed values for some inputs of an ONNX model, by name. This is only an optimisation: shapes and branches that
  /// depend on these inputs are then worked out once instead of in each run. Such an input keeps its index among the
  /// network's inputs, and anything written to it is ignored.
  std::map<std::string, std::vector<std::byte>> constant_inputs;
  /// Names of intermediate tensors to expose as extra outputs, which come after the model's own.
  std::vector<std::string> taps;
  /// Factories for custom operators, by the operator's name in the file. A factory is called with a node's option bytes
  /// each time that the node is imported, as in `validate` and `configure`. Each Lambda that it returns is freed
  /// exactly once, and the option bytes stay valid at least until then.
  ///
  /// If the Lambda has no `build` function, its outputs have the shapes that the file declares. When the node's inputs
  /// are resized, an output that was declared with its input's shape follows that input. Any other output needs
  /// `build`, and the resize is refused without it.
  std::map<std::string, std::function<op::Lambda(Span<const std::byte> options)>> custom_operators;
  /// Runs F32 layers in F16. The model's inputs and outputs, norms and masks stay F32; all other values must stay
  /// within 65504. This is faster only on cores and GPUs with F16 arithmetic. Others store F16 but compute in F32.
  bool half_precision = false;

  // The next two options and `cpu_share` apply only to an OpenCL context. Integer results are the same wherever a node
  // runs.

  /// Return true to run a node on the CPU. It is called for each entry that `Network::nodes` will have.
  std::function<bool(std::size_t index, const std::string& name, const std::string& op)> runs_on_cpu;
  /// Chooses the CPU or the GPU for the remaining nodes, by timing them and the copies between the two. Independent
  /// branches, and the rows of large layers, run on both at once where that is faster. `configure` then runs the model
  /// about thirty times on zeros, including its custom operators. To avoid that on later starts, save the placement
  /// that `Network::nodes` reports and pass it back through `runs_on_cpu` and `cpu_share`.
  bool place_by_timing = false;

  /// Overrides the limits that the model was loaded with.
  std::optional<Limits> limits;

  /// Maps the name of an input to the name of an output that is fed back into it after each run, with its shape. Use it
  /// for a key-value cache or the state of a streaming model. The two become one tensor, which stays inside the
  /// network. It starts as zeros in the input's configured shape, and you may write to it between runs.
  std::map<std::string, std::string> tied_inputs;
  /// Seeds the random operators. The same seed gives the same series of results after `configure` or `reset`.
  std::uint64_t seed = 0;

  /// Splits nodes between the GPU and the CPU, which then work at the same time. It is called for each node that
  /// `runs_on_cpu` leaves on the GPU, and returns the fraction of that node's rows for the CPU to compute, from 0 to 1.
  /// Only convolutions and dense layers with fixed shapes can be split. The `reason` of any other node says so.
  std::function<float(std::size_t index, const std::string& name, const std::string& op)> cpu_share{};

  /// The sequence length to reserve for a tied cache that grows, such as the most tokens in a conversation. A cache may
  /// outgrow this, but it is then copied, and briefly needs both the old and the new memory.
  std::int32_t cache_capacity = 0;
};

namespace detail {
struct NetworkState;
struct Access;
}  // namespace detail

/// A model that has been optimised for one context and is ready to run. It is movable but not copyable, and keeps its
/// model and context alive. Only one thread may use it at a time, but any thread may call `cancel`.
class TREFOIL_API Network {
 public:
  /// One step of a run, after fusion. An OpenCL network may run some nodes on the CPU, and always runs a Lambda there.
  struct Node {
    std::string name;
    std::string op;
    Backend backend;
    std::string kernel;
    std::string reason;   ///< why this backend or kernel was chosen; empty if there was no choice
    float cpu_share = 0;  ///< if an OpenCL node is split, the fraction of its rows that the CPU computes
  };

  Network();
  Network(Network&& other) noexcept;
  Network& operator=(Network&& other) noexcept;
  ~Network();

  /// Checks that the model can run, without needing a device. The answer holds for every backend, and a failure reports
  /// every node that cannot run, not just the first.
  static Status validate(const Model& model, const NetworkOptions& options = {});
  /// Prepares the model to run: chooses kernels, packs the weights and allocates memory. A failure leaves the network
  /// unchanged.
  Status configure(const Context& context, const Model& model, const NetworkOptions& options = {});
  /// Changes the input shapes, and reuses the graph and the packed weights. This is quick, except the first time that
  /// you change the batch size or an axis that the file fixes. Memory grows as needed and does not shrink. A failure
  /// leaves the network unchanged.
  ///
  /// Write the inputs again afterwards. A tied input keeps its values if its shape is the same, and otherwise becomes
  /// zeros.
  Status resize(const std::vector<Shape>& input_shapes);
  /// Like `resize`, for the named inputs only. The others keep their shapes.
  Status resize_inputs(const std::map<std::string, Shape>& input_shapes);
  /// Makes a copy of the network for another thread. The copy shares the packed weights, and has its own memory and
  /// state. The factories of custom operators are called again, but the Lambdas of a Graph share their `parameters`.
  Result<Network> clone() const;

  /// Runs the model once. It does not change the inputs, except for tied ones. It does not allocate, unless the shape
  /// of a tied tensor, or a shape that depends on values, differs from that of the previous run. A model's state
  /// advances with each run that is not cancelled, and with each `profile`.
  ///
  /// On OpenCL this only enqueues the work, and reading an output waits for it. However, `run` itself waits for the
  /// results that a node on the CPU, a loop, a branch or a shape that depends on values needs.
  Status run();
  /// Starts a run on a background thread and returns at once, so that the app can prepare the next input. Until `wait`
  /// returns, do not touch the network's tensors or any memory bound to them; other calls on the network that return a
  /// status fail. Destroying the network waits for the run.
  Status start();
  /// Waits for the run that `start` began, including its work on the GPU, and returns its status.
  Status wait();
  /// Restores the model's initial state, as it was after `configure` or `resize`. Tied inputs become zeros in their
  /// initial shapes, and random operators restart from the seed.
  Status reset();
  /// Whether the model keeps state of its own between runs, as a streaming .tflite model does. A resize resets that
  /// state. Tied inputs do not count.
  bool has_variables() const;
  /// Runs the model one node at a time, and returns the milliseconds that each entry of `nodes()` took.
  Result<std::vector<double>> profile();
  /// Makes a run in progress return Cancelled before its next node, even inside a loop. Any thread may call it. It does
  /// not affect later runs or `profile`. On OpenCL, nodes that are already enqueued still run.
  void cancel();

  std::size_t input_count() const;
  std::size_t output_count() const;
  /// The network's own tensors, in the order of the model's inputs and outputs. The references stay valid until the
  /// next `configure`, and mappings and views of a tensor stay valid until its shape changes. An index out of range
  /// gives a tensor on which every call fails. An output whose shape depends on values has no shape until the first
  /// run.
  ///
  /// Use `write`, `read` or `map`, or bind your own memory with `import_memory`, `import_buffer` and the like. You may
  /// bind other memory between runs. It stays bound across resizes, and `run` fails if the shape does not fit in it. An
  /// output's memory must not overlap that of another input or output. `run` also fails if you assign to or move from
  /// these tensors.
  Tensor& input(std::size_t index);
  Tensor& output(std::size_t index);

  /// The nodes that run. The result is valid until the next `configure` or `resize`, until you call this again after a
  /// run, or until the network is destroyed. Between `start` and `wait` it returns its previous answer.
  Span<const Node> nodes() const;
  /// The bytes held for inputs, outputs, intermediate tensors and temporary workspace. Do not call it between `start`
  /// and `wait`.
  std::size_t arena_bytes() const;

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::NetworkState> state_;
  Tensor missing_;
};

}  // namespace trefoil
