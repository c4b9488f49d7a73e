// Parts of plans that kernels take by value. cmake/opencl_imports.cmake explains how they are imported.

#pragma import Multiplier from "src/core/fixed_point.h"
#pragma import WeightedSum from "src/core/fixed_point.h"
#pragma import OutputStage from "src/core/fixed_point.h"
#pragma import WindowAxis from "src/ops/plans.h"

// A tensor is two arguments: its buffer, and the offset in bytes of its first element.
#define TENSOR(name) global uchar *name##_buffer, uint name##_offset
#define ELEMENTS(Type, name) ((global Type*)(name##_buffer + name##_offset))

// `pointer + count` for a count that is not negative. Scaling it in 32 bits saves a GPU a 64-bit shift.
#define PLUS(Type, pointer, count) ((global Type*)((global uchar*)(pointer) + (uint)(count) * (uint)sizeof(Type)))
