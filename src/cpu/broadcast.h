#pragma once

#include <cstddef>

#include "core/loop.h"

namespace trefoil::cpu {

/// After rows shorter than this, these two functions write up to as many bytes too many. That saves each row the cost
/// of ending exactly.
inline constexpr std::size_t kBroadcastSlack = 16;

/// Fills rows of `bytes`, which lie end to end, each with copies of one element of `size` bytes.
void fill_rows(std::size_t size, const std::byte* from, std::ptrdiff_t from_stride, std::byte* to, std::size_t bytes,
               std::size_t rows);

/// The loop with only one operand's strides, which often lets more of its axes merge.
Loop loop_of_operand(const Loop& loop, std::size_t operand);

/// Writes down the element that such a loop's operand has at each of `count` steps, from step `first` on. The operand
/// is dense, apart from the axes along which it is broadcast. Its elements have `size` bytes.
void spell_out(const Loop& loop, std::size_t size, const std::byte* input, std::int32_t first, std::int32_t count,
               std::byte* to);

}  // namespace trefoil::cpu
