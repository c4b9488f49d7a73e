// Which plans the kernels of src/micro/kernels/rows.h can run, and the tables that they need. They take no scratch, so
// the choice does not concern the memory planner.
#pragma once

#include <optional>
#include <vector>

#include "ops/plans.h"

namespace trefoil::codegen {

/// The plan as the tuned addition needs it, if it can run it.
std::optional<BinaryPlan> tuned_addition(BinaryPlan plan);

bool suits_tuned_multiply(const BinaryPlan& plan);
bool suits_tuned_mean(const MeanPlan& plan);

struct PReluTables {
  std::vector<std::uint8_t> positives;
  std::vector<std::int16_t> slopes;
};

/// For PReLU of bytes, if its input is dense. `slopes` are the constant's stored values.
std::optional<PReluTables> make_prelu_tables(const BinaryPlan& plan, const void* slopes);

}  // namespace trefoil::codegen
