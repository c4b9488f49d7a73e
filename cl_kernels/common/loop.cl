// A loop nest over three strided operands, with the innermost level first.
#include "common/vectors.cl"

#define MAX_RANK 8

typedef struct {
  int extent;
  int strides[3];
} Level;

typedef struct {
  int rank;
  Level levels[MAX_RANK];
} Nest;

static int3 strides_of(Level level) { return (int3)(level.strides[0], level.strides[1], level.strides[2]); }

// Where each operand stands after `index` steps of the levels from `innermost` outwards.
static int3 offsets_at(Nest nest, int innermost, int index) {
  int3 offsets = 0;
  UNROLLED for (int level = 0; level < MAX_RANK; ++level) {
    if (level < innermost || level >= nest.rank) continue;
    const int outer = level + 1 == nest.rank ? 0 : index / nest.levels[level].extent;
    offsets += (index - outer * nest.levels[level].extent) * strides_of(nest.levels[level]);
    index = outer;
  }
  return offsets;
}
