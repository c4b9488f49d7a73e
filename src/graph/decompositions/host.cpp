// Nodes that call a function on the host.
#include <algorithm>

#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {

std::vector<ValueId> on_host(Builder& b, std::vector<ValueId> inputs, const std::vector<TensorInfo>& outputs,
                             std::function<void(LambdaInputs, LambdaOutputs)> run) {
  return try_on_host(b, std::move(inputs), outputs, [run = std::move(run)](LambdaInputs from, LambdaOutputs to) {
    run(from, to);
    return Status();
  });
}

std::vector<ValueId> try_on_host(Builder& b, std::vector<ValueId> inputs, const std::vector<TensorInfo>& outputs,
                                 std::function<Status(LambdaInputs, LambdaOutputs)> run) {
  struct Job {
    std::vector<TensorInfo> outputs;
    std::function<Status(LambdaInputs, LambdaOutputs)> run;
  };
  for (const ValueId id : inputs) b.graph().fix_shape(id);
  op::Lambda lambda;
  lambda.run = [](LambdaInputs from, LambdaOutputs to, void* job) { return static_cast<Job*>(job)->run(from, to); };
  lambda.build = [](Span<const TensorInfo* const> /*inputs*/, Span<TensorInfo> described, void* job) {
    std::copy_n(static_cast<Job*>(job)->outputs.begin(), described.size(), described.begin());
    return Status();
  };
  lambda.free = [](void* job) { delete static_cast<Job*>(job); };
  lambda.parameters = new Job{outputs, std::move(run)};
  return b.add_many(lambda, std::move(inputs), outputs);
}

std::vector<ValueId> on_host_for_any_shapes(Builder& b, std::vector<ValueId> inputs,
                                            const std::vector<Builder::HostOutput>& outputs,
                                            std::function<void(LambdaInputs, LambdaOutputs)> run) {
  using Function = decltype(run);
  op::Lambda lambda;
  lambda.run = [](LambdaInputs from, LambdaOutputs to, void* function) {
    (*static_cast<Function*>(function))(from, to);
    return Status();
  };
  lambda.free = [](void* function) { delete static_cast<Function*>(function); };
  lambda.parameters = new Function(std::move(run));
  return b.add_on_host(lambda, std::move(inputs), outputs);
}

}  // namespace trefoil::decompositions
