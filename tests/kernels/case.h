// A case is one plan with values to run it on. Plans come from the operators, so each is one that can really occur.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "kernels/operand.h"
#include "kernels/random.h"
#include "ops/registry.h"

namespace trefoil::test {

/// An operator's tensors.
struct Layer {
  std::string description;  ///< of the operator and its parameters
  std::vector<Operand> inputs;
  TensorInfo output;
  std::optional<std::size_t> in_place{};  ///< the input whose memory is the output's too

  std::vector<const TensorInfo*> descriptors() const {
    std::vector<const TensorInfo*> infos;
    infos.reserve(inputs.size());
    for (const Operand& input : inputs) infos.push_back(input.is_given() ? &input.info : nullptr);
    return infos;
  }
};

template <class Plan>
struct Case {
  Plan plan;
  Layer layer;
};

/// Completes the layer's output. A refusal fails the test: the draws below make only valid layers.
template <class Op>
bool infer(const Op& op, Layer& layer) {
  const Status status = ops::infer(op, layer.descriptors(), layer.output);
  EXPECT_TRUE(status.ok()) << layer.description << ": " << status.message();
  return status.ok();
}

template <class Plan>
using Cases = std::vector<Case<Plan>>;

template <class Op, class Plan>
void add_case(const Op& op, Layer layer, Cases<Plan>& cases) {
  if (!infer(op, layer) || layer.output.element_count() == 0) return;
  Plan plan = ops::lower(op, layer.descriptors(), layer.output);
  cases.push_back({std::move(plan), std::move(layer)});
}

// Each draws a layer of the given type, and adds a case for every plan that it lowers to.
#define TREFOIL_DECLARE_DRAW(Plan) void draw(Random& random, DataType type, Cases<Plan>& cases);
TREFOIL_PRIMITIVE_PLANS(TREFOIL_DECLARE_DRAW)

/// Adds a convolution with a square window. The rest of it is drawn.
void add_convolution(Random& random, DataType type, std::int32_t window, std::int32_t stride, std::int32_t group_inputs,
                     std::int32_t groups, Cases<ConvolutionPlan>& cases);

}  // namespace trefoil::test
