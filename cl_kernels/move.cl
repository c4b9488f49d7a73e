// Copies and fills of any type. The nest counts bytes, and steps from one unbroken run of them to the next.
#include "common/loop.cl"
#include "common/plans.cl"

// Each item moves up to 16 bytes of a run. A fill repeats `pattern` and reads no input.
kernel void move(uint items, Nest runs, int run_bytes, int input_start, int output_start, int is_fill, uchar16 pattern,
                 TENSOR(input), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const uint items_per_run = (run_bytes - 1) / 16 + 1;
  const int run = item / items_per_run;
  const int first = (item - run * items_per_run) * 16;
  const int3 at = offsets_at(runs, 0, run) + first;
  global const uchar* from = ELEMENTS(uchar, input) + input_start + at.x;
  global uchar* to = ELEMENTS(uchar, output) + output_start + at.y;

  if (run_bytes - first >= 16) {
    ALIGNED_TO(1, uint4, to) = is_fill ? as_uint4(pattern) : ALIGNED_TO(1, uint4, from);
    return;
  }
  for (int i = 0; i < run_bytes - first; ++i, pattern = pattern.s123456789abcdef0) {
    to[i] = is_fill ? pattern.s0 : from[i];
  }
}
