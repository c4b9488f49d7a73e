#include "common/division.cl"
#include "common/lanes.cl"

#if REAL_INPUT
static float4 average(float4 sums, int count) { return exact_divide4(sums, count); }
#else
static int4 average(int4 sums, int count) { return (sums < 0 ? sums - count / 2 : sums + count / 2) / count; }
#endif
