#include <algorithm>

#include "core/error.h"
#include "micro/definition.h"

namespace trefoil::micro::detail {
namespace {

// The descriptors of some tensors, with null for null.
class Descriptors {
 public:
  explicit Descriptors(InputTensors tensors) : size_(tensors.size()) {
    for (std::size_t i = 0; i < size_; ++i) infos_[i] = tensors[i] != nullptr ? &tensors[i]->info() : nullptr;
  }
  ops::Inputs span() const { return {infos_, size_}; }

 private:
  const TensorInfo* infos_[kMaxTensors];
  std::size_t size_;
};

Status check_dense(const TensorInfo* info) {
  if (info == nullptr || info->is_dense()) return {};
  return unsupported("firmware layers take only dense tensors", "got ", *info);
}

Status infer_in_place(const Definition& definition, const void* op, ops::Inputs inputs, TensorInfo& result) {
  if (definition.sharing != Sharing::Elementwise) return invalid("only element-wise layers work in place");
  if (inputs[0] != nullptr) {
    if (inputs[0]->is_constant()) return invalid("a constant cannot be overwritten");
    result = *inputs[0];
  }
  Status status = definition.infer(op, inputs, {&result, 1});
  TensorInfo separate;
  if (status.ok() || !definition.infer(op, inputs, {&separate, 1}).ok()) return status;
  return invalid("the result is not described like the first input, so it needs a tensor of its own", "it is ",
                 separate);
}

bool is_in_place(InputTensors inputs, OutputTensors outputs) {
  return outputs.size() == 1 && !inputs.empty() && (outputs[0] == nullptr || outputs[0] == inputs[0]);
}

// A recurrent layer's last inputs are its states, and its last outputs the next ones.
bool carries_state(const Definition& definition, InputTensors inputs, OutputTensors outputs, std::size_t output) {
  return definition.is_recurrent && output > 0 && outputs[output] == inputs[inputs.size() - outputs.size() + output];
}

Status check_readable(const Model& model, const TensorInfo& info, const Buffer& buffer) {
  if (!buffer.is_borrowed) {
    return buffer.model == nullptr || buffer.model == &model ? Status() : invalid("an input belongs to another model");
  }
  if (buffer.data == nullptr && info.element_count() > 0) return invalid("a borrowed tensor's data is null");
  if (reinterpret_cast<std::uintptr_t>(buffer.data) % element_size(info.data_type()) != 0) {
    return invalid("a borrowed tensor must be aligned to its element", "it is ", info);
  }
  return {};
}

}  // namespace

Status LayerBase::too_many_tensors() { return invalid("a layer takes at most 16 inputs and 16 outputs"); }

Status LayerBase::check(const Definition& definition, const void* op, ops::Inputs inputs, ops::Inputs outputs,
                        TensorInfo* results) {
  if (outputs.size() == 1 && outputs[0] == nullptr) {
    TREFOIL_TRY(infer_in_place(definition, op, inputs, results[0]));
  } else {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] == nullptr) return invalid("a tensor is missing", "output ", i, " is null");
      results[i] = *outputs[i];
    }
    TREFOIL_TRY(definition.infer(op, inputs, {results, outputs.size()}));
  }
  for (const TensorInfo* input : inputs) TREFOIL_TRY(check_dense(input));
  for (std::size_t i = 0; i < outputs.size(); ++i) TREFOIL_TRY(check_dense(&results[i]));
  return {};
}

Status LayerBase::check_wiring(const Model& model, const Definition& definition, const void* op, InputTensors inputs,
                               OutputTensors outputs, TensorInfo* results) const {
  if (model_ != nullptr) return invalid("the layer is already part of a model");
  const bool in_place = is_in_place(inputs, outputs);
  const Tensor* const none[] = {nullptr};
  const Descriptors output_infos(in_place ? InputTensors(none) : InputTensors(outputs));
  TREFOIL_TRY(check(definition, op, Descriptors(inputs).span(), output_infos.span(), results));
  for (const Tensor* input : inputs) {
    if (input != nullptr) TREFOIL_TRY(check_readable(model, input->info_, input->buffer_));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor* output = in_place ? inputs[0] : outputs[i];
    if (output->buffer_.is_borrowed) return invalid("a borrowed tensor cannot be written");
    if (in_place) break;
    const auto uses =
        std::count(inputs.begin(), inputs.end(), output) + std::count(outputs.begin(), outputs.end(), output);
    if (carries_state(definition, inputs, outputs, i)) {
      if (output->info_.is_constant()) return invalid("a constant cannot be overwritten");
      if (output->buffer_.is_computed || uses > 2) return invalid("a state that is carried needs a tensor of its own");
    } else if (output->buffer_.model != nullptr || uses > 1) {
      return invalid("an output is already in use; configure layers in the order in which they run");
    }
  }
  return {};
}

void LayerBase::join(Model& model, const Definition& definition, const void* op, InputTensors inputs,
                     Span<Tensor*> outputs, const TensorInfo* results) {
  model_ = &model;
  definition_ = &definition;
  op_ = op;
  inputs_ = inputs;
  outputs_ = outputs;
  overwrites_input_ = is_in_place(inputs, outputs);
  if (name_ == nullptr) name_ = definition.name(op);
  (model.last_ != nullptr ? model.last_->next_ : model.first_) = this;
  model.last_ = this;
  model.is_allocated_ = false;

  const std::int32_t time = model.layer_count_++;
  const auto use = [&](const Tensor& tensor, bool writes) {
    Buffer& buffer = tensor.buffer_;
    if (buffer.is_borrowed) return;
    if (buffer.model == nullptr) {
      buffer.model = &model;
      buffer.next = std::exchange(model.buffers_, &buffer);
      buffer.bytes = tensor.info_.byte_size();
      buffer.alignment = static_cast<std::uint8_t>(element_size(tensor.info_.data_type()));
      // The caller writes the model's inputs before any layer runs.
      buffer.first_use = writes ? time : 0;
      buffer.is_computed = writes;
      buffer.is_kept = buffer.is_kept || tensor.info_.is_constant();
    }
    buffer.last_use = time;
    buffer.is_unread = writes;
  };
  for (const Tensor* input : inputs) {
    if (input != nullptr) use(*input, false);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (overwrites_input_) {
      // Only the mutable buffer is changed through this.
      outputs[i] = const_cast<Tensor*>(inputs[0]);
    } else if (carries_state(definition, inputs, outputs, i)) {
      outputs[i]->buffer_.is_state = outputs[i]->buffer_.is_kept = true;
    } else {
      outputs[i]->info_ = results[i];
    }
    if (definition.sharing == Sharing::SameBytes && inputs[0]->buffer_.is_borrowed)
      outputs[i]->buffer_ = inputs[0]->buffer_;
    use(*outputs[i], true);
  }
  prepare(nullptr);
}

void LayerBase::prepare(std::byte* tables) {
  Preparation preparation(tables);
  definition_->prepare(op_, Descriptors(inputs_).span(), Descriptors(outputs_).span(), preparation);
  plans_ = preparation.plans();
  table_bytes_ = preparation.bytes();
  macs_ = preparation.macs();
  // Weights in the arena could be the very bytes of the image.
  can_overwrite_image_ = preparation.works_in_place && inputs_[1]->buffer_.is_borrowed;
}

// Layers come in order. A view that is made later reads its tensor later, so `release` already tells whether it is
// free.
void LayerBase::share_memory(std::int32_t time) const {
  if ((definition_->sharing == Sharing::Never && !can_overwrite_image_) || overwrites_input_) return;
  const Tensor& output = *outputs_[0];
  for (const Tensor* input : can_overwrite_image_ ? InputTensors(inputs_.data(), 1) : inputs_) {
    if (input == nullptr || input->buffer_.is_borrowed) continue;
    Buffer& owner = *input->buffer_.owner;
    const bool fits = owner.bytes == output.buffer_.bytes && owner.alignment == output.buffer_.alignment;
    if (definition_->sharing == Sharing::SameBytes || (fits && owner.release == time)) {
      output.buffer_.owner = &owner;
      owner.release = std::max(owner.release, output.buffer_.release);
      return;
    }
  }
}

Status LayerBase::run() {
  if (model_ == nullptr || !model_->is_allocated_) {
    return failure(StatusCode::NotReady, "configure the layer and allocate its model first");
  }
  return definition_->run(op_, plans_, inputs_, outputs_);
}

LayerReport LayerBase::report() const {
  LayerReport report;
  report.name = name_;
  report.macs = macs_;
  report.table_bytes = static_cast<std::size_t>(table_bytes_);
  report.outputs = outputs_;
  for (const Tensor* input : inputs_) {
    if (input != nullptr && input->buffer_.is_borrowed) report.borrowed_bytes += input->info_.byte_size();
  }
  for (const Tensor* output : outputs_) {
    if (!overwrites_input_ && output->buffer_.owner == &output->buffer_) report.output_bytes += output->buffer_.bytes;
  }
  return report;
}

}  // namespace trefoil::micro::detail
