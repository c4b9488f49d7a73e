// The micro-kernels of reductions, top-k and short softmaxes. Their types say only how elements are stored, as in
// ops/general_plans.h.
#pragma once

#include "cpu/kernels/signatures.h"

namespace trefoil::simd {

struct FoldTask {
  const std::byte* input;
  std::size_t rows;    ///< at least one
  std::size_t length;  ///< of a row, in elements
  std::size_t stride;  ///< between rows
  std::byte* output;
  bool resumes;  ///< from what the output holds, and not from the first element
};

/// Sums and products of floats take their terms in order, so they round and overflow as the reference's do.
struct FoldKernel {
  const char* name;
  DataType type;
  Formula formula;
  /// One result for each row. The rows have no gaps between them.
  void (*rows)(FoldTask task);
  /// One result for each column.
  void (*columns)(FoldTask task);
};

/// Elements are ranked as int32 keys, of which the greater comes first. Arrays of keys and of positions have room for
/// a further kWideSlack.
struct RankKernels {
  const char* name;
  DataType type;
  void (*keys)(const std::byte* input, std::size_t count, bool greatest, std::int32_t* keys);
  /// Writes the position of each row's greatest key.
  void (*best_in_rows)(const std::int32_t* keys, std::size_t rows, std::size_t length, bool last_wins_ties,
                       std::int32_t* positions);
  /// Updates each column's greatest key and its row, with rows that are numbered from `first_row`.
  void (*best_in_columns)(const std::int32_t* keys, std::size_t rows, std::size_t length, std::int32_t first_row,
                          bool last_wins_ties, std::int32_t* best, std::int32_t* positions);
  /// Writes the positions of the keys that may be among the `wanted` greatest and are at least `least`, in order.
  /// Returns their number.
  std::size_t (*shortlist)(const std::int32_t* keys, std::size_t count, std::size_t wanted, std::int32_t least,
                           std::int32_t* positions);
};

/// The softmax of many short rows.
struct ShortSoftmaxKernel {
  /// The most elements in one call.
  static constexpr std::size_t kBatch = 2048;

  const char* name;
  DataType type;
  std::size_t longest_row;  ///< for which it is the faster way
  /// `spare` has room for kBatch floats and a further kWideSlack. The output may be the input.
  void (*run)(const float* input, float* output, std::size_t rows, std::size_t length, float beta, float* spare);
};

}  // namespace trefoil::simd
