// Random numbers are bad indices for some models. Whatever makes up inputs therefore tries them in a run, and falls
// back on plainer ones.
#pragma once

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "core/types.h"
#include "ops/general.h"

namespace trefoil::graph {

inline constexpr std::size_t kUniformAttempts = 5;

/// The stored value that fills an input in one attempt, or nothing if the input is random. After the random attempt
/// the plain integers are 0 and then 1, then all inputs are, and at last each input in turn is 1 while the others are
/// 0.
inline std::optional<std::int32_t> made_up_value(std::size_t attempt, std::size_t input, const TensorInfo& info) {
  const DataType type = info.data_type();
  if (attempt == 0 || (attempt <= 2 && !is_plain(type))) return std::nullopt;
  const std::int32_t value =
      (attempt < kUniformAttempts ? attempt % 2 == 0 : attempt - kUniformAttempts == input) ? 1 : 0;
  return is_quantized(type) ? std::min(info.quantization().zero_point() + value, stored_range(type).max) : value;
}

/// Calls `run` with the number of each attempt, until the result is anything but an index out of range.
template <class Run>
Status until_indices_fit(std::size_t input_count, const Run& run) {
  Status status;
  for (std::size_t attempt = 0; attempt < kUniformAttempts + input_count; ++attempt) {
    status = run(attempt);
    if (!ops::is_bad_index(status)) return status;
  }
  return within("no made-up input suits this model", status);
}

}  // namespace trefoil::graph
