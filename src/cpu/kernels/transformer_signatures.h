// What the micro-kernels of low_bit.h, attention.h and linear_attention.h take. Floats' strides count elements.
#pragma once

#include <trefoil/tensor_info.h>

#include <cstddef>
#include <cstdint>

#include "core/fixed_point.h"

namespace trefoil::simd {

// ---- Floats times low-bit weights ----

inline constexpr std::size_t kChunk = 32;

/// A piece of an input row as scale * levels.
struct QuantizedChunk {
  std::int8_t levels[kChunk];
  float scale;
  float negated_sum;       ///< of the levels
  std::byte prepared[16];  ///< whatever a kernel works out once for all its panels
};

inline constexpr std::size_t kMostChunksAtOnce = 16;

/// Up to kMostChunksAtOnce chunks, which follow each other in the input.
struct QuantizingTask {
  const float* input;
  std::size_t count;
  QuantizedChunk* const* chunks;  ///< where each one goes
  float* rest;                    ///< gets what was rounded away, unless it is null
  float norm_limit;               ///< for a coarse kernel: of the levels that go into each of its sums
};

struct LowBitTask {
  const QuantizedChunk* inputs;  ///< [tile][chunk][row in the tile]
  std::size_t rows;
  std::size_t tile_rows;  ///< the kernel's `rows`, or fewer if there is only one tile: 1, 2 or a multiple of 4
  /// For each block: a scale for each column, any zero points as bytes, and then the weights of its chunks. Those are
  /// [depth / 4][column][4] bytes at 8 bits. At 4 bits they are [depth / 8][column][4], with the first four depths in
  /// the low nibbles and the next four in the high ones.
  const std::byte* panel;
  std::size_t panels;
  std::size_t panel_bytes;
  std::size_t blocks;
  std::size_t chunks_per_block;
  bool has_zero_points;
  bool has_short_scales;  ///< They are the upper halves of floats. Only at 4 bits.
  const float* bias;      ///< for each column, or null
  float* output;          ///< All the columns are written.
  std::size_t output_stride;
  bool adds_rows;             ///< There are two, which are parts of one. Only for a kernel that `outruns_memory`.
  const OutputStage* bounds;  ///< null if there are none

  /// The micro-kernel sets these: a tile's part of the next panel, and the steps in which each chunk prefetches it.
  const std::byte* ahead = nullptr;
  std::size_t ahead_lines = 0;
  std::size_t ahead_stride = 0;
};

/// From one panel to floats. The fields mean what those of LowBitTask and LowBitKernel do.
struct ExpandingTask {
  const std::byte* panel;
  std::size_t columns;
  std::size_t blocks;
  std::size_t chunks_per_block;
  std::size_t block_size;
  float gain;
  bool is_signed;
  bool has_zero_points;
  bool has_short_scales;
  float* output;  ///< [depth][column], with room for whole chunks
  std::size_t output_stride;
};

struct LowBitKernel {
  const char* name;
  std::int32_t bits;
  std::size_t rows;     ///< of a tile
  std::size_t columns;  ///< of a panel
  bool is_signed;       ///< Weights are packed with their top bit flipped, which takes half their range off.
  /// What the kernel's integer sums come out multiplied by, and so what the packer divides the scales by.
  float gain;
  void (*quantize)(const QuantizingTask& task);
  /// Gets a whole tile after it has been quantised, and may rearrange it. Null if there is nothing to do.
  void (*prepare)(QuantizedChunk* tile, std::size_t chunks, std::size_t tile_rows);
  void (*multiply)(const LowBitTask& task);
  void (*expand)(const ExpandingTask& task);
  /// A faster twin with the same tiles, for weights with a scale for each column. It may be null.
  const LowBitKernel* for_one_block = nullptr;
  bool outruns_memory = false;  ///< even with two rows
  /// It adds up a chunk's products in two sums of 16 bits, which take pairs of depths in turn, and has inputs of no
  /// more than 7 bits.
  bool is_coarse = false;
  bool is_for_in_order_cores = false;
  DataType type = DataType::F32;
};

// ---- Attention ----

/// How many keys are scored at a time. Their scores, keys and values fit in the first-level cache.
inline constexpr std::size_t kKeyBlock = 64;
inline constexpr std::size_t kMostAttentionRows = 48;

struct AttentionRow {
  const float* query;
  const float* mask;  ///< null in all rows or in none
  float* output;
  std::int32_t first_key;
  std::int32_t end_key;
};

/// Queries that share their keys and values.
struct AttentionTask {
  const AttentionRow* rows;
  std::size_t row_count;
  const void* keys;  ///< These two are of the kernel's type.
  const void* values;
  std::size_t key_stride;
  std::size_t value_stride;
  std::size_t depth;
  std::size_t value_depth;
  float scale;
  float soft_cap;
  bool zeroes_hidden_rows;
  float* scratch;  ///< (depth + value_depth + kKeyBlock) floats for each of the kernel's `rows`
};

struct AttentionKernel {
  const char* name;
  std::size_t rows;  ///< in a task, at most
  void (*run)(const AttentionTask& task);
  DataType type = DataType::F32;  ///< of the keys and the values
  std::size_t depth_step = 1;     ///< Both depths must be multiples of it.
};

// ---- Linear attention ----

inline constexpr std::size_t kMostStripColumns = 64;

/// One token meets a strip of a state.
struct StateUpdateTask {
  float* strip;  ///< [row][the kernel's columns]
  std::size_t rows;
  const float* query;  ///< These two have a number for each row.
  const float* key;
  const float* value;  ///< for each column
  const float* decay;
  std::size_t decay_step;  ///< 0 if all the rows decay alike
  const float* rate;       ///< null without the delta rule
  float scale;
  float* output;  ///< for each column
};

struct LinearAttentionKernel {
  const char* name;
  std::size_t columns;
  void (*update)(const StateUpdateTask& task);
  /// Gives the output for another query, and leaves the strip as it is.
  void (*read)(const StateUpdateTask& task);
  DataType type = DataType::F32;
};

}  // namespace trefoil::simd
