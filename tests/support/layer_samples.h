// A small case of every kind of layer.
#pragma once

#include "graph/graph.h"

namespace trefoil::test {

inline constexpr DataType kSampleTypes[] = {
    DataType::F32,     DataType::F16, DataType::BF16, DataType::QASYMM8, DataType::QASYMM8_SIGNED,
    DataType::QSYMM16, DataType::U8,  DataType::S32,  DataType::S64,     DataType::Bool};

struct LayerSample {
  const char* names;
  graph::Operation operation;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;  ///< with no shapes
  bool is_accepted = false;
};

/// The same layers in the same order for any type, which is that of their first input.
std::vector<LayerSample> layer_samples(DataType type);

/// Null for an input that is left out.
std::vector<const TensorInfo*> pointers_to(const std::vector<TensorInfo>& inputs);

}  // namespace trefoil::test
