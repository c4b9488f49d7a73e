#pragma once

namespace trefoil::test {

/// cl_arm_matrix_multiply through local memory, in the roles that Compute Library's kernels give the 16 work-items. A
/// kernel's one call of get_local_id is where that memory can be declared. Loops stay rolled, since a CPU's driver
/// takes long to compile each barrier.
inline constexpr char kMatrixMultiplyEmulation[] = R"(
#define _Pragma(text)
#define EMULATE(Factor, Sum, add_product)                                                              \
  __attribute__((overloadable)) Sum emulated_product(Factor a, Factor b, Sum sum, local uint2* all) {  \
    local uint2* square = all + 16 * get_local_id(1);                                                  \
    const int member = get_local_id(0);                                                                \
    square[member] = (uint2)(as_uint(a), as_uint(b));                                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                      \
    for (int k = 0; k < 4; ++k) {                                                                      \
      a = as_##Factor(square[member / 4 * 4 + k].x);                                                   \
      b = as_##Factor(square[k * 4 + member % 4].y);                                                   \
      sum = add_product;                                                                               \
    }                                                                                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                      \
    return sum;                                                                                        \
  }
EMULATE(float, float, sum + a * b)
EMULATE(char4, int, as_int(as_uint(sum) + (a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w)))
#define arm_matrix_multiply(a, b, sum) emulated_product(a, b, sum, exchanged)
#define get_local_id(dimension) get_local_id(dimension); local uint2 exchanged[GROUP_WIDTH * GROUP_HEIGHT]
)";

}  // namespace trefoil::test
