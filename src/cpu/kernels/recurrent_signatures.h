// The micro-kernels of the layers with state, under the rules of signatures.h.
//
// Their types are those of the reference: for F32 all are floats, and for int8 a sum is int32, and a gate, a cell and
// an SVDF's memory are int16.
#pragma once

#include <trefoil/tensor_info.h>

#include <cstddef>
#include <cstdint>

#include "core/fixed_point.h"

namespace trefoil::simd {

/// The bytes of a sum, in either type.
inline constexpr std::size_t kSumBytes = 4;
/// No panel has more columns, and no block more units. Each divides this.
inline constexpr std::size_t kWidestPanel = 32;

/// A matrix product that leaves its sums as they are. Integers wrap.
struct PanelTask {
  const std::byte* operands;
  std::size_t operand_stride;
  std::size_t rows;
  std::size_t steps;
  /// Each panel is the sums to start from, and then [step][column][group].
  const std::byte* weights;
  std::size_t panel_bytes;
  std::size_t panels;
  std::byte* sums;
  std::size_t sum_stride;
  bool runs_backwards;  ///< from the last panel to the first
};

struct PanelKernel {
  const char* name;
  DataType type;
  std::size_t columns;       ///< of a panel
  std::size_t group;         ///< depths in a step
  std::size_t operand_size;  ///< 2 where bytes are widened first
  float macs_per_cycle;      ///< roughly
  void (*run)(const PanelTask& task);
};

/// The fields of a RecurrentPlan that the gates need.
struct CellParameters {
  std::size_t gates;
  bool is_linear;
  float cell_clip;
  const Multiplier* input_factors;
  const Multiplier* state_factors;
  std::int32_t cell_fraction_bits;
  std::int32_t cell_limit;
  Multiplier factor;
};

/// Some units of one sequence, during one step. Every array is filled up to whole blocks.
struct CellTask {
  const CellParameters* parameters;
  const std::byte* input_sums;  ///< [block][gate][unit of the block]
  const std::byte* state_sums;  ///< likewise
  std::byte* gates;             ///< before their functions: [gate][unit]
  std::size_t gate_stride;
  std::byte* cell;
  std::byte* hidden;  ///< the result, and until then a GRU's state
  std::size_t blocks;
  OutputStage stage;  ///< of `hidden`
};

/// output = stage.finish(R(input - zero_point, factor)), among integers of 8, 16 and 32 bits.
struct RescaleTask {
  const std::byte* input;
  std::byte* output;
  std::size_t count;
  DataType input_type;
  DataType output_type;
  std::int32_t zero_point;
  Multiplier factor;
  OutputStage stage;
};

struct CellKernels {
  const char* name;
  DataType type;
  std::size_t block;  ///< units at once
  void (*rnn)(const CellTask& task);
  void (*gru)(const CellTask& task);
  /// An LSTM is these three in turn, so that peepholes and norms can come between them.
  void (*sum_gates)(const CellTask& task);
  void (*update_cell)(const CellTask& task);
  void (*emit)(const CellTask& task);
  /// Adds to each of `count` sums the products of its own `length` weights and values of an SVDF's memory.
  void (*filter)(const std::byte* weights, const std::byte* memory, std::size_t length, std::size_t count,
                 std::byte* sums);
  void (*rescale)(const RescaleTask& task);  ///< null for floats
};

}  // namespace trefoil::simd
