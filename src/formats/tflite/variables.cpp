#include "formats/tflite/variables.h"

#include <cstring>

#include "backend/host_device.h"
#include "core/error.h"
#include "formats/tflite/schema.h"

namespace trefoil::tflite {
namespace {

// Only 8-bit types have a zero point here, so one byte makes the pattern.
graph::Contents zeros(const TensorInfo& info) {
  const int pattern = is_quantized(info.data_type()) ? info.quantization().zero_point() : 0;
  return [pattern, bytes = info.byte_size()]() -> Result<Memory> {
    TREFOIL_LET(memory, HostDevice::allocate_host(bytes));
    std::memset(memory.base.get(), pattern, bytes);
    return memory;
  };
}

bool have_one_layout(const TensorInfo& a, const TensorInfo& b) {
  return a.shape() == b.shape() && a.data_type() == b.data_type();
}

}  // namespace

Status Variables::add_state(Variable& variable, const std::string& name, const TensorInfo& info) {
  TREFOIL_TRY(check_descriptor("the variable", info));
  if (info.data_type() == DataType::QSYMM8_PER_CHANNEL) return unsupported("a variable cannot have per-channel scales");
  if (variable.initial != nullptr && !have_one_layout(variable.initial->info, info)) {
    return invalid("the initial value does not fit the variable", "got ", variable.initial->info, " for ", info);
  }
  variable.latest = graph_.add_value({name, info});
  variable.state = static_cast<int>(graph_.states.size());
  graph_.states.push_back(
      {variable.latest, variable.latest, variable.initial != nullptr ? variable.initial->contents : zeros(info)});
  return {};
}

void Variables::update(Variable& variable, ValueId value) {
  variable.latest = value;
  if (variable.state >= 0) graph_.states[variable.state].next = value;
}

Result<ValueId> Variables::read_tensor(ValueId tensor, std::int32_t batch) {
  if (tensor == graph::kNoValue) return invalid("the state is missing");
  const FileTensor& stored = file_.tensors[tensor];
  if (!stored.is_variable) {
    TREFOIL_TRY(stored.problem);
    return invalid("the state must be a variable tensor", "'", stored.name, "' is not");
  }
  Variable& variable = tensors_[tensor];
  if (variable.latest == graph::kNoValue) {
    Shape shape = stored.info.shape();
    if (shape.rank() == 2) shape[0] = batch;
    if (stored.is_stored) variable.initial = &stored;
    TREFOIL_TRY(add_state(variable, stored.name, {shape, stored.info.data_type(), stored.info.quantization()}));
  }
  return variable.latest;
}

void Variables::assign_tensor(ValueId tensor, ValueId value) { update(tensors_[tensor], value); }

Status Variables::declare_handle(const Subgraph& graph, const FileNode& node, Handles& handles) {
  using namespace schema::var_handle;
  if (node.outputs.size() != 1 || !graph.tensors[node.outputs[0]].is_handle) {
    return invalid("a variable's handle must be one RESOURCE tensor");
  }
  const FlatBuffer::Table options = buffer_.table_at(node.options_kind == kOptionsKind ? node.options_position : 0);
  handles[node.outputs[0]] = &resources_[{options.text(kContainer), options.text(kName)}];
  return {};
}

Status Variables::declare_handle(const FileNode& node) { return declare_handle(file_, node, handles_); }

Result<Variables::Variable*> Variables::find(const Handles& handles, ValueId handle) {
  const auto found = handles.find(handle);
  if (found == handles.end()) return invalid("the first input must come from VAR_HANDLE");
  return found->second;
}

Status Variables::initialize(const FileNode& node) {
  const Subgraph& called = file_.subgraphs.at(node.callees[0]);
  Handles handles;
  for (const FileNode& step : called.nodes) {
    const std::string name = operator_name(step);
    if (name == "VAR_HANDLE") {
      TREFOIL_TRY(declare_handle(called, step, handles));
      continue;
    }
    if (name != "ASSIGN_VARIABLE") {
      return unsupported("the called graph may only assign constants to variables", "it has ", name);
    }
    if (step.inputs.size() != 2 || step.inputs[1] == graph::kNoValue) return invalid("an initial value is missing");
    TREFOIL_LET(variable, find(handles, step.inputs[0]));
    const FileTensor& value = called.tensors[step.inputs[1]];
    TREFOIL_TRY(value.problem);
    if (!value.contents) {
      return unsupported("an initial value must be constant", "'", value.name, "' is not");
    }
    if (variable->latest != graph::kNoValue) return unsupported("a variable is used before it is initialised");
    variable->initial = &value;
  }
  return {};
}

Result<ValueId> Variables::read(ValueId handle, const TensorInfo& declared) {
  TREFOIL_LET(variable, find(handles_, handle));
  if (variable->latest == graph::kNoValue) {
    const Shape& shape = (variable->initial != nullptr ? variable->initial->info : declared).shape();
    TREFOIL_TRY(add_state(*variable, "", {shape, declared.data_type(), declared.quantization()}));
  }
  return variable->latest;
}

Status Variables::assign(ValueId handle, ValueId value) {
  TREFOIL_LET(variable, find(handles_, handle));
  if (variable->state >= 0) {
    graph_.fix_shape(value);
    const TensorInfo& current = graph_.values[graph_.states[variable->state].current].info;
    if (!have_one_layout(current, graph_.values[value].info)) {
      return unsupported("a variable must keep its shape and type", "it is ", current, " and is given ",
                         graph_.values[value].info);
    }
  }
  update(*variable, value);
  return {};
}

}  // namespace trefoil::tflite
