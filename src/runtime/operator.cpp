#include <trefoil/operator.h>

#include "core/error.h"
#include "core/guarded.h"
#include "runtime/configured_operator.h"
#include "runtime/overlap.h"
#include "runtime/prepared_workspaces.h"
#include "runtime/tensor_state.h"

namespace trefoil::detail {
namespace {

// The caller's memory may start anywhere, so the size that we ask for has room to align it.
std::size_t with_slack(std::size_t bytes) { return bytes == 0 ? 0 : bytes + kAlignment - 1; }

Result<Address> workspace_address(const ConfiguredOperator& op, const char* kind, const Tensor* tensor,
                                  std::size_t bytes) {
  if (bytes == 0) return Address{};
  if (tensor == nullptr || !tensor->info().is_dense() || tensor->info().byte_size() < bytes) {
    return within(op.name, invalid("the workspace is too small", "the ", kind, " one needs ", bytes,
                                   " dense bytes and has ", tensor != nullptr ? tensor->info().byte_size() : 0));
  }
  TREFOIL_TRY(within(op.name, check_usable("workspace", 0, tensor, *op.device)));
  const Address address = address_of(*tensor);
  const std::size_t start = position(*op.device, address);
  return address + (round_up(start, kAlignment) - start);
}

}  // namespace

Status validate(const Binding& binding, const void* op, const List<const TensorInfo>& inputs,
                const List<const TensorInfo>& outputs) {
  return guarded([&] { return ConfiguredOperator::describe(binding, op, inputs, outputs).status(); });
}

Status OperatorBase::configure(const Binding& binding, const void* op, const Context& context,
                               const List<const TensorInfo>& inputs, const List<TensorInfo>& outputs) {
  return guarded([&]() -> Status {
    const Span<TensorInfo* const> results = outputs;
    TREFOIL_LET(made,
                ConfiguredOperator::create(binding, op, binding.adopt(op), Access::device(context), inputs, results,
                                           /*overlaps=*/false));
    // The last copy of the operator takes its records with it, as another operator may get its address.
    configured_ = {made.get(), [kept = made](const ConfiguredOperator* gone) {
                     if (kept->kernel->workspace().persistent > 0) prepared_workspaces::forget_operator(gone);
                   }};
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i] != nullptr && !results[i]->has_shape()) *results[i] = made->outputs[i];
    }
    return {};
  });
}

WorkspaceSize OperatorBase::workspace() const {
  if (!configured_) return {};
  const WorkspaceSize size = configured_->kernel->workspace();
  return {with_slack(size.temporary), with_slack(size.persistent)};
}

Status OperatorBase::prepare(Span<const Tensor* const> inputs, const experimental::Workspace& workspace) const {
  if (!configured_) return not_configured();
  const std::size_t bytes = this->workspace().persistent;
  if (bytes == 0) return {};
  TREFOIL_LET(persistent, workspace_address(*configured_, "persistent", workspace.persistent, bytes));
  TREFOIL_TRY(configured_->prepare(inputs, persistent));
  return guarded([&] {
    prepared_workspaces::record(configured_.get(), *configured_->device, persistent,
                                configured_->kernel->workspace().persistent);
    return Status();
  });
}

Status OperatorBase::run(Span<const Tensor* const> inputs, Span<Tensor* const> outputs,
                         const experimental::Workspace& workspace) const {
  if (!configured_) return not_configured();
  const WorkspaceSize size = this->workspace();
  TREFOIL_LET(temporary, workspace_address(*configured_, "temporary", workspace.temporary, size.temporary));
  TREFOIL_LET(persistent, workspace_address(*configured_, "persistent", workspace.persistent, size.persistent));
  const Device& device = *configured_->device;
  const WorkspaceSize used = configured_->kernel->workspace();
  if (used.persistent > 0 && !prepared_workspaces::is_recorded(configured_.get(), device, persistent)) {
    return within(name(), failure(StatusCode::NotReady, "not prepared: call prepare with this persistent workspace"));
  }
  if (overlap(device, temporary, used.temporary, persistent, used.persistent)) {
    return within(name(), invalid("the temporary workspace shares memory with the persistent one"));
  }
  return configured_->run(inputs, outputs, temporary, persistent);
}

const char* OperatorBase::name() const { return configured_ ? configured_->name.c_str() : ""; }
const char* OperatorBase::kernel() const { return configured_ ? configured_->kernel->name().c_str() : ""; }

}  // namespace trefoil::detail
