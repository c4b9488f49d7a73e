#pragma once

#include "codegen/compile.h"
#include "graph/graph.h"

namespace trefoil::codegen {

inline constexpr const char* kSelfTestHeaders[] = {"core/bfloat16.h", "core/half.h", "micro/kernels/self_test.h"};

/// NAME_self_test.cpp, with the outputs that the host computes. `graph` is the one that was compiled.
Result<std::string> write_self_test(const Model& model, const graph::Graph& graph, const Options& options);

}  // namespace trefoil::codegen
