#include "graph/execution/call_steps.h"

#include <algorithm>

#include "backend/host_device.h"
#include "core/fixed_point.h"
#include "graph/execution/executable.h"

namespace trefoil::graph {
namespace {

using CallInputs = Span<const CallStep::Input>;

CallInputs from(CallInputs inputs, std::size_t first) { return {inputs.data() + first, inputs.size() - first}; }

std::vector<InputExample> examples_from(const Graph& caller, const Node& node, std::size_t first) {
  std::vector<InputExample> examples;
  for (std::size_t i = first; i < node.inputs.size(); ++i) examples.push_back(caller.example_of(node.inputs[i]));
  return examples;
}

/// Makes `inputs` those of the graph, from its input `first` on.
void lend(Executable& graph, std::size_t first, CallInputs inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    graph.set_input(first + i, *inputs[i].info);
    detail::TensorState& port = *graph.input(first + i);
    port.is_view = true;
    port.storage->memory = inputs[i].memory != nullptr ? *inputs[i].memory : Memory{};
    port.offset = inputs[i].offset;
  }
}

// A graph need not suit shapes for which it does not run.
Status try_to_reshape(Executable& graph) {
  const Status status = graph.reshape();
  return status.code() == StatusCode::InvalidArgument ? Status() : status;
}

template <class Number>
Result<Number> read_number(Device& device, Address address) {
  Number number{};
  TREFOIL_TRY(device.read(address, &number, sizeof number));
  return number;
}

class LayerStep final : public CallStep {
 public:
  LayerStep(Environment& environment, const Call& call, std::vector<Port> outputs, int depth)
      : CallStep(std::move(outputs)), environment_(environment), call_(call), depth_(depth) {}

  Status reshape(const Arguments& arguments) override {
    if (is_made_for(arguments)) return {};
    std::vector<InputExample> examples;
    for (const Input& input : arguments.inputs) examples.push_back({input.info->as_constant(false)});
    const std::int64_t* size = arguments.sizes.begin();
    for (const TensorInfo& parameter : call_.parameters) {
      TREFOIL_LET(memory, HostDevice::allocate_host(parameter.byte_size()));
      for (std::size_t i = 0; i < parameter.element_count(); ++i) {
        store_element(parameter.data_type(), memory.base.get(), i, *size++);
      }
      examples.push_back({parameter, 0, contents_in(memory)});
    }
    // The earlier one lives until now, so that its packed weights are found again.
    auto layer = std::make_unique<Executable>(environment_, call_.graphs[0], std::move(examples), outputs_,
                                              std::vector<Tie>(), depth_);
    lend(*layer, 0, arguments.inputs);
    TREFOIL_TRY(layer->reshape());
    sizes_.assign(arguments.sizes.begin(), arguments.sizes.end());
    layer_ = std::move(layer);
    return {};
  }

  Status run(const Arguments& arguments) override {
    TREFOIL_TRY(reshape(arguments));
    lend(*layer_, 0, arguments.inputs);
    return layer_->run();
  }

 private:
  bool is_made_for(const Arguments& arguments) const {
    if (layer_ == nullptr || !std::equal(sizes_.begin(), sizes_.end(), arguments.sizes.begin())) return false;
    for (std::size_t i = 0; i < arguments.inputs.size(); ++i) {
      if (layer_->input(i)->info != *arguments.inputs[i].info) return false;
    }
    return true;
  }

  Environment& environment_;
  const Call& call_;
  int depth_;
  std::unique_ptr<Executable> layer_;
  std::vector<std::int64_t> sizes_;
};

class IfStep final : public CallStep {
 public:
  IfStep(Environment& environment, const Call& call, const std::vector<InputExample>& inputs, std::vector<Port> outputs,
         int depth)
      : CallStep(std::move(outputs)),
        device_(environment.device()),
        branches_{{environment, call.graphs[0], inputs, outputs_, {}, depth},
                  {environment, call.graphs[1], inputs, outputs_, {}, depth}} {}

  Status reshape(const Arguments& arguments) override {
    if (is_prepared_) return {};
    for (Executable& branch : branches_) {
      lend(branch, 0, from(arguments.inputs, 1));
      TREFOIL_TRY(try_to_reshape(branch));
    }
    is_prepared_ = true;
    return {};
  }

  Status run(const Arguments& arguments) override {
    TREFOIL_LET(holds, read_number<std::uint8_t>(device_, arguments.inputs[0].address()));
    Executable& branch = branches_[holds != 0 ? 0 : 1];
    lend(branch, 0, from(arguments.inputs, 1));
    return within(holds != 0 ? "then_branch" : "else_branch", branch.run());
  }

 private:
  Device& device_;
  Executable branches_[2];
  bool is_prepared_ = false;
};

// What a loop carries is tied in its body, and so passes from one iteration to the next without a copy.
class LoopStep final : public CallStep {
 public:
  LoopStep(Environment& environment, const Call& call, std::vector<InputExample> inputs, std::vector<Port> outputs,
           int depth)
      : CallStep(std::move(outputs)),
        environment_(environment),
        device_(environment.device()),
        carried_(call.carried),
        body_(environment, call.graphs[0], with_iteration(std::move(inputs)),
              new_ports(environment, 1 + outputs_.size()), ties_of(call), depth),
        copiers_(outputs_.size()),
        share_(environment) {}

  Status reshape(const Arguments& arguments) override {
    if (is_prepared_) return {};
    describe_inputs(arguments);
    TREFOIL_TRY(try_to_reshape(body_));
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const TensorInfo& result = body_.output(1 + i)->info;
      if (result.has_shape()) TREFOIL_TRY(copiers_[i].out.prepare(device_, result, result));
      if (i < carried_ && result.has_shape()) TREFOIL_TRY(copiers_[i].in.prepare(device_, result, result));
    }
    is_prepared_ = true;
    return {};
  }

  Status run(const Arguments& arguments) override {
    const Input& count = arguments.inputs[0];
    const Input& condition = arguments.inputs[1];
    TREFOIL_LET(most, count.info != nullptr ? read_number<std::int64_t>(device_, count.address()) : INT64_MAX);
    TREFOIL_LET(goes_on,
                condition.info != nullptr ? read_number<std::uint8_t>(device_, condition.address()) : std::uint8_t{1});
    describe_inputs(arguments);
    if (most <= 0 || goes_on == 0) return skip(arguments);

    TREFOIL_TRY(within("body", body_.reshape()));
    for (std::size_t i = 0; i < carried_; ++i) {
      const Input& first = arguments.inputs[kFirstCarried + i];
      const detail::TensorState& state = *body_.input(1 + i);
      TREFOIL_TRY(copiers_[i].in.copy(device_, *first.info, first.address(), state.info, address_of(state)));
    }
    for (std::int64_t iteration = 0; iteration < most && goes_on != 0; ++iteration) {
      TREFOIL_TRY(iterate(iteration));
      TREFOIL_LET(flag, read_number<std::uint8_t>(device_, address_of(*body_.output(0))));
      goes_on = flag;
    }
    for (std::size_t i = 0; i < carried_; ++i)
      TREFOIL_TRY(give(i, body_.input(1 + i)->info, address_of(*body_.input(1 + i))));
    return {};
  }

 private:
  static constexpr std::size_t kFirstCarried = 2;

  static std::vector<InputExample> with_iteration(std::vector<InputExample> inputs) {
    inputs.insert(inputs.begin(), {TensorInfo(Shape{}, DataType::S64)});
    return inputs;
  }
  static std::vector<Port> new_ports(const Environment& environment, std::size_t count) {
    std::vector<Port> ports(count);
    for (Port& port : ports) port = make_port(environment.context);
    return ports;
  }
  static std::vector<Tie> ties_of(const Call& call) {
    std::vector<Tie> ties;
    for (std::size_t i = 1; i <= call.carried; ++i) ties.push_back({i, i});
    return ties;
  }

  void describe_inputs(const Arguments& arguments) {
    for (std::size_t i = 0; i < carried_; ++i) body_.set_input(1 + i, *arguments.inputs[kFirstCarried + i].info);
    lend(body_, 1 + carried_, from(arguments.inputs, kFirstCarried + carried_));
  }

  Status iterate(std::int64_t iteration) {
    TREFOIL_TRY(environment_.check_cancelled());
    if (++environment_.iterations > environment_.limits.iterations) {
      return unsupported("the model's loops run for too long", "the limit on iterations is ",
                         environment_.limits.iterations);
    }
    TREFOIL_TRY(device_.write(address_of(*body_.input(0)), &iteration, sizeof iteration));
    if (const Status status = body_.run(); !status.ok()) return within(join({"iteration ", iteration}), status);
    const TensorInfo& flag = body_.output(0)->info;
    if (flag.data_type() != DataType::Bool || flag.element_count() != 1) {
      return invalid("one number is needed", "the body's condition is ", flag, "; expected a single Bool");
    }
    for (std::size_t i = carried_; i < outputs_.size(); ++i) TREFOIL_TRY(stack(i, iteration));
    return {};
  }

  Status make_room(std::size_t index, const TensorInfo& info) {
    detail::TensorState& output = *outputs_[index];
    TREFOIL_TRY(Budget(environment_.limits).admit(info));
    TREFOIL_TRY(check_descriptor("a loop's output", info));
    const std::size_t earlier = output.storage->memory.bytes;
    if (info.byte_size() > earlier) TREFOIL_TRY(environment_.check_room(info.byte_size() - earlier));
    TREFOIL_TRY(reserve(output, info.byte_size()));
    TREFOIL_TRY(check_has_memory(output, "a loop's output"));
    if (!output.storage->is_imported) share_.set(share_.bytes() + output.storage->memory.bytes - earlier);
    output.info = info;
    return {};
  }

  Status give(std::size_t index, const TensorInfo& info, Address elements) {
    TREFOIL_TRY(make_room(index, info.with_strides({}).as_constant(false)));
    return copiers_[index].out.copy(device_, info, elements, outputs_[index]->info, address_of(*outputs_[index]));
  }

  static TensorInfo stack_of(const TensorInfo& item, std::int64_t count) {
    Shape shape{saturate(count)};
    for (const std::int32_t extent : item.shape()) shape.push_back(extent);
    return {shape, item.data_type(), item.quantization()};
  }

  Status stack(std::size_t index, std::int64_t iteration) {
    const detail::TensorState& item = *body_.output(1 + index);
    detail::TensorState& output = *outputs_[index];
    const TensorInfo so_far = stack_of(item.info, iteration);
    if (iteration > 0 && so_far != output.info) {
      return invalid("what a loop stacks must keep its shape", "after ", output.info, " came ", item.info);
    }
    const Memory earlier = output.storage->memory;
    TREFOIL_TRY(make_room(index, stack_of(item.info, iteration + 1)));
    if (earlier.base != output.storage->memory.base) {
      TREFOIL_TRY(Copier().copy(device_, so_far, earlier.address(), so_far, address_of(output)));
    }
    return copiers_[index].out.copy(device_, item.info, address_of(item), item.info,
                                    address_of(output) + so_far.byte_size());
  }

  // With no iteration, what is carried stays as it was, and the stacks are empty.
  Status skip(const Arguments& arguments) {
    for (std::size_t i = 0; i < carried_; ++i) {
      const Input& first = arguments.inputs[kFirstCarried + i];
      TREFOIL_TRY(give(i, *first.info, first.address()));
    }
    if (carried_ < outputs_.size()) TREFOIL_TRY(try_to_reshape(body_));
    for (std::size_t i = carried_; i < outputs_.size(); ++i) {
      const TensorInfo& item = body_.output(1 + i)->info;
      const TensorInfo& last = outputs_[i]->info;
      if (!item.has_shape() && !last.has_shape())
        return unsupported("a loop that never runs cannot say what it would stack");
      TREFOIL_TRY(make_room(i, stack_of(item.has_shape() ? item
                                                         : TensorInfo(without_axis(last.shape(), 0), last.data_type(),
                                                                      last.quantization()),
                                        0)));
    }
    return {};
  }

  struct Copiers {
    Copier in;
    Copier out;
  };

  Environment& environment_;
  Device& device_;
  std::size_t carried_;
  Executable body_;
  std::vector<Copiers> copiers_;
  MemoryShare share_;  ///< what the outputs have grown by
  bool is_prepared_ = false;
};

}  // namespace

std::unique_ptr<CallStep> CallStep::make(Environment& environment, const Graph& caller, const Node& node,
                                         std::vector<Port> outputs, int depth) {
  const Call& call = *node.operation.as<Call>();
  if (call.kind == Call::Kind::Layer)
    return std::make_unique<LayerStep>(environment, call, std::move(outputs), depth + 1);
  if (call.kind == Call::Kind::If) {
    return std::make_unique<IfStep>(environment, call, examples_from(caller, node, 1), std::move(outputs), depth + 1);
  }
  return std::make_unique<LoopStep>(environment, call, examples_from(caller, node, 2), std::move(outputs), depth + 1);
}

}  // namespace trefoil::graph
