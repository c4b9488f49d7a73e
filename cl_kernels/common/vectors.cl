// Vectors of LANES elements. That is 4, unless the host asks for 8 or 16.

#ifndef LANES
#define LANES 4
#endif

#define PASTE_EXPANDED(a, b) a##b
#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define VECTOR(name) PASTE(name, LANES)

typedef VECTOR(int) Ints;
typedef VECTOR(uint) Uints;
typedef VECTOR(float) Reals;
#define as_ints VECTOR(as_int)
#define as_uints VECTOR(as_uint)

// A vector in memory that is aligned only to its element. Some compilers turn vloadn into a load for each element, and
// this into one.
#define UNALIGNED(Element, count, address) ALIGNED_TO(sizeof(Element), PASTE(Element, count), address)
#define ALIGNED_TO(bytes, Type, address) \
  (((global struct __attribute__((packed, aligned(bytes))) { Type value; }*)(address))->value)

// X(0), X(1)... with a hexadecimal digit, which names a component as `.s##i` and a number as `0x##i`.
// OpenCL C has no other way to walk a vector that keeps it in registers.
#define EACH_LANE VECTOR(EACH_OF_)
#define EACH_OF_4(X) X(0), X(1), X(2), X(3)
#define EACH_OF_8(X) EACH_OF_4(X), X(4), X(5), X(6), X(7)
#define EACH_OF_16(X) EACH_OF_8(X), X(8), X(9), X(a), X(b), X(c), X(d), X(e), X(f)

#define LANE_NUMBER(i) 0x##i
#define LANE_NUMBERS ((Ints)(EACH_LANE(LANE_NUMBER)))

// A GPU keeps an array in registers only if every index is a constant.
#define UNROLLED _Pragma("unroll")
