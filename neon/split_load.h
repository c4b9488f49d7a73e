#pragma once

#include "vector.h"

namespace trefoil::simd {
namespace {

/// A 128-bit load in three instructions, to be spread between others. An offset is a constant or a variable.
///
/// The address is spelled out, because for a memory operand Clang would add the offset in an instruction of its own.
/// The compiler need not know of the read, as a kernel never writes to its operands.
class SplitLoad {
 public:
  /// In one instruction, which the compiler neither moves nor merges with another.
  template <class Vector>
  TREFOIL_INLINE static void whole(Vector& vector, const Byte* from, size_t offset) {
    asm volatile("ldr %q0, [%1, %2]" : "=w"(vector) : "r"(from), "ri"(offset));
  }
  template <class Vector>
  TREFOIL_INLINE static void low(Vector& vector, const Byte* from, size_t offset) {
    asm volatile("ldr %d0, [%1, %2]" : "=w"(vector) : "r"(from), "ri"(offset));
  }
  TREFOIL_INLINE void fetch_high(const Byte* from, size_t offset) {
    asm volatile("ldr %0, [%1, %2]" : "=r"(high_) : "r"(from), "ri"(offset));
  }
  template <class Vector>
  TREFOIL_INLINE void insert_high(Vector& vector) const {
    asm volatile("mov %0.d[1], %1" : "+w"(vector) : "r"(high_));
  }

 private:
  std::uint64_t high_;
};

}  // namespace
}  // namespace trefoil::simd
