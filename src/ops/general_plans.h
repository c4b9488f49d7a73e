// The primitives behind ops/general.h. Their types say only how elements are stored: F32, U8, S8, S16, S32 or S64, and
// as a result also Bool. F16 and BF16 reach a backend only to be declined, and are then computed as F32.
#pragma once

#include <optional>

#include "ops/plans.h"

namespace trefoil {

/// Inputs: the operands.
struct FormulaPlan {
  Formula formula = Formula::Convert;
  Loop loop;                          ///< over the inputs; the output follows densely
  DataType type = DataType::Unknown;  ///< of the operands, a condition apart
  DataType result_type = DataType::Unknown;

  TREFOIL_FIELDS(formula, loop, type, result_type)
};

/// Folds from the first element on.
struct ReducePlan {
  Formula formula = Formula::Maximum;
  Loop kept;     ///< over the input; the output follows densely
  Loop reduced;  ///< over the input; never empty
  DataType type = DataType::Unknown;

  TREFOIL_FIELDS(formula, kept, reduced, type)
};

/// Along the middle axis of {outer, length, inner}. The terms are added in order.
struct CumulativeSumPlan {
  std::int32_t outer = 1;
  std::int32_t length = 1;
  std::int32_t inner = 1;
  bool is_exclusive = false;
  bool backwards = false;
  DataType type = DataType::Unknown;

  TREFOIL_FIELDS(outer, length, inner, is_exclusive, backwards, type)
};

/// Layer norm or RMS norm of each row. Inputs: input {rows, length}, scale {length}, shift {length}.
/// Unlike the other plans here, it may have kernels for F16.
struct NormalizePlan {
  std::int32_t rows = 0;
  std::int32_t length = 0;
  bool centres = true;
  float epsilon = 0;
  bool has_scale = false;
  bool has_shift = false;
  DataType type = DataType::Unknown;

  TREFOIL_FIELDS(rows, length, centres, epsilon, has_scale, has_shift, type)
};

/// From {outer, length, inner} to S32 {outer, count, inner}. NaN ranks before every number.
struct TopKPlan {
  std::int32_t outer = 1;
  std::int32_t length = 1;
  std::int32_t inner = 1;
  std::int32_t count = 1;
  bool greatest = true;
  bool last_wins_ties = false;
  DataType type = DataType::Unknown;

  TREFOIL_FIELDS(outer, length, inner, count, greatest, last_wins_ties, type)
};

/// The indices that a gather accepts. Any other is an error.
enum class IndexRange : std::uint8_t {
  Unchecked,    ///< Trefoil computed them itself, so they need no check.
  Signed,       ///< From -length to length - 1. Negative indices count from the end.
  NonNegative,  ///< From 0 to length - 1.
};

constexpr std::int32_t least_index(IndexRange range, std::int32_t length) {
  return range == IndexRange::NonNegative ? 0 : -length;
}

/// From {outer, length, row_bytes} to {outer, count, row_bytes}, in any type. Inputs: input, indices.
struct GatherPlan {
  std::int32_t outer = 1;
  std::int32_t length = 1;
  std::int32_t row_bytes = 1;
  std::int32_t count = 1;
  DataType index_type = DataType::S32;
  IndexRange range = IndexRange::Unchecked;

  TREFOIL_FIELDS(outer, length, row_bytes, count, index_type, range)
};

/// Inputs: input {length, inner}, S32 rows {count}, updates {count, inner}.
struct ScatterPlan {
  std::int32_t length = 1;
  std::int32_t inner = 1;
  std::int32_t count = 1;
  bool replaces = true;
  Formula formula = Formula::Add;  ///< unless it replaces
  DataType type = DataType::Unknown;

  TREFOIL_FIELDS(length, inner, count, replaces, formula, type)
};

}  // namespace trefoil
