// The operators that importers build the rarer layers from. Unless one says otherwise, it takes floats, plain integers
// and Bool, and works on the stored values of quantised tensors.
#pragma once

#include "ops/general_plans.h"
#include "ops/ops.h"

namespace trefoil::ops {

/// (a), (a, b) or for Select (condition, a, b) -> output, with broadcasting. Quantised operands must be quantised
/// alike, and are only for the formulas that choose or compare.
struct Evaluate {
  Formula formula = Formula::Convert;
};

/// (quantised) -> the same type with the output's scale, through a table of a formula of one operand.
struct Tabulate {
  Formula formula = Formula::Abs;
};

/// (input) -> `shape`, which it must broadcast to.
struct Broadcast {
  Shape shape{};
};

/// (float or quantised) -> the same type with the output's scale. It runs on the kernels of ReduceMean.
struct ReduceSum {
  Dims axes{};
  bool keep_dims = false;
};

/// (input) -> the axes folded by Add, Multiply, Maximum or Minimum. Quantised tensors take only the last two.
struct Reduce {
  Formula formula = Formula::Maximum;
  Dims axes{};
  bool keep_dims = false;
};

/// (floats or plain integers) -> each element plus those before it along `axis`, or those after it if `backwards`.
struct CumulativeSum {
  int axis = 0;
  bool is_exclusive = false;  ///< leaves the element itself out
  bool backwards = false;
};

/// (floats, scale, shift) -> x / sqrt(mean(x^2) + epsilon) * scale + shift, with the mean over the last axis. That is
/// RMS norm, and layer norm if it `centres` x first. The scale and shift have the input's type and one element for each
/// position along that axis, and either may be null. The statistics are computed in F32.
struct Normalize {
  bool centres = true;  ///< subtracts the mean
  float epsilon = 1e-5F;
};

/// (input) -> S32 positions of the `count` greatest or least elements along `axis`, best first, in place of that axis.
struct TopK {
  int axis = -1;
  std::int32_t count = 1;
  bool greatest = true;
  bool last_wins_ties = false;
};

/// (input, S32 or S64 indices) -> the input with `axis` replaced by the indices' axes.
/// Negative indices count from the end. Whatever the indices are, nothing outside the input is read.
struct Gather {
  int axis = 0;
  IndexRange range = IndexRange::Unchecked;
  bool serves_scatter = false;  ///< It checks the indices of a scatter, and so messages call it one.
};

/// (input {n, ...}, S32 rows {m}, updates {m, ...}) -> the input with each update, in order, put in its row.
/// The rows are from 0 to n - 1: the layers in decompositions/indexing.cpp compute them from checked indices.
struct Scatter {
  std::optional<Formula> combine{};  ///< Add, Multiply, Maximum or Minimum with what is there; else it is replaced
};

/// (a {..., depth}, b {depth, columns}, S32 bias or null) -> a @ b + bias, for the 8-bit types of FullyConnected.
/// An output that is described as S32 gets the sums themselves, and any other is requantised.
struct IntegerProduct {
  Activation activation{};
};

// matrix.cpp
Status infer(const IntegerProduct& op, Inputs inputs, TensorInfo& output);
ConvolutionPlan lower(const IntegerProduct& op, Inputs inputs, const TensorInfo& output);

// formula.cpp
Status infer(const Evaluate& op, Inputs inputs, TensorInfo& output);
Status infer(const Tabulate& op, Inputs inputs, TensorInfo& output);
FormulaPlan lower(const Evaluate& op, Inputs inputs, const TensorInfo& output);
MapPlan lower(const Tabulate& op, Inputs inputs, const TensorInfo& output);

// movement.cpp
Status infer(const Broadcast& op, Inputs inputs, TensorInfo& output);
MapPlan lower(const Broadcast& op, Inputs inputs, const TensorInfo& output);

// reduction.cpp
Status infer(const ReduceSum& op, Inputs inputs, TensorInfo& output);
Status infer(const Reduce& op, Inputs inputs, TensorInfo& output);
Status infer(const CumulativeSum& op, Inputs inputs, TensorInfo& output);
Status infer(const Normalize& op, Inputs inputs, TensorInfo& output);
Status infer(const TopK& op, Inputs inputs, TensorInfo& output);
MeanPlan lower(const ReduceSum& op, Inputs inputs, const TensorInfo& output);
ReducePlan lower(const Reduce& op, Inputs inputs, const TensorInfo& output);
CumulativeSumPlan lower(const CumulativeSum& op, Inputs inputs, const TensorInfo& output);
NormalizePlan lower(const Normalize& op, Inputs inputs, const TensorInfo& output);
TopKPlan lower(const TopK& op, Inputs inputs, const TensorInfo& output);

// indexing.cpp
Status infer(const Gather& op, Inputs inputs, TensorInfo& output);
Status infer(const Scatter& op, Inputs inputs, TensorInfo& output);
GatherPlan lower(const Gather& op, Inputs inputs, const TensorInfo& output);
ScatterPlan lower(const Scatter& op, Inputs inputs, const TensorInfo& output);
/// The error for an index outside an axis of `length`, and a test for that error.
Status bad_index(std::int64_t index, std::int32_t length, IndexRange range);
bool is_bad_index(const Status& status);

}  // namespace trefoil::ops
