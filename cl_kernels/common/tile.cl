// The sums that one work-item of a matrix product keeps in registers: TILE pixels by SLICES vectors of channels. With
// ROW_SUMS the weights have a zero point.
#include "common/epilogue.cl"
#include "common/steps.cl"

typedef struct {
  // Mesa keeps a struct in memory if a function that is ALWAYS_INLINE uses its first member, so the sums are not first.
  int weight_zero_point;
  Partial partials[SLICES][TILE];
#ifdef PART_STEPS
  Total totals[SLICES][TILE];
#endif
#if ROW_SUMS
  uint row_sums[TILE];
#endif
} Tile;

static void start_slice(Tile* tile, int s, Partial first, int weight_zero_point) {
  tile->weight_zero_point = weight_zero_point;
  EACH_PIXEL(p) {
    tile->partials[s][p] = first;
#ifdef PART_STEPS
    tile->totals[s][p] = no_total();
#endif
#if ROW_SUMS
    tile->row_sums[p] = 0;
#endif
  }
}

// In a layer of bytes, `start` is the row of the weights with what the input's zero point adds.
static ALWAYS_INLINE void start_tile(Tile* tile, int weight_zero_point, PACKED_WEIGHTS, Cursor start) {
#if BYTE_INPUT && !DEEP
  EACH_SLICE(s) start_slice(tile, s, read_words(PACKED, start, s), weight_zero_point);
#else
  EACH_SLICE(s) start_slice(tile, s, (Partial)0, weight_zero_point);
#endif
}

static void multiply(Tile* tile, int s, int p, Step step, Words words) {
  tile->partials[s][p] = accumulate(tile->partials[s][p], step, words);
#if ROW_SUMS
  if (s == 0) tile->row_sums[p] = add_dot(tile->row_sums[p], step, 0x01010101);
#endif
}

static Sums sums_at(const Tile* tile, int s, int p) {
#if DEEP
  // The last tap's short step is still among the partial sums.
  return add_part(tile->totals[s][p], tile->partials[s][p]);
#elif defined(PART_STEPS)
  return sums_of(tile->totals[s][p]);
#elif ROW_SUMS
  return tile->partials[s][p] - tile->row_sums[p] * (tile->weight_zero_point - UNSIGNED_BIAS);
#else
  return tile->partials[s][p];
#endif
}

// Where a tile's results go.
typedef struct {
  int channel;
  int channels_left;  // in the group, from `channel` on
  int pixel;
  int pixel_stride;
  int first_stored;  // of the tile's pixels, those from this one and before the next are stored
  int end;
} Destination;

static Destination destination_of(Packing packing, int group, int panel, int pixel, int pixel_stride, int first_stored,
                                  int end) {
  const int first = (panel - group * packing.group_panels) * (SLICES * LANES);
  return (Destination){
      group * packing.group_outputs + first, packing.group_outputs - first, pixel, pixel_stride, first_stored, end};
}

static void store_slice(const Tile* tile, int s, Destination to, EPILOGUE_CONSTANTS, EPILOGUE_TENSORS) {
  Sums queue[TILE];
  EACH_PIXEL(p) queue[p] = sums_at(tile, s, p);
  const Outlet outlet = OPEN_OUTLET(to.channel + s * LANES, to.channels_left - s * LANES);
  // Mesa does not unroll the longest epilogues, and would keep an array that is indexed by `p` in memory.
  EACH_PIXEL(p) {
    if (p >= to.end) return;
    const Sums sums = queue[0];
    EACH_PIXEL(i) queue[i] = i + 1 < TILE ? queue[(i + 1) % TILE] : no_sums();
    if (p < to.first_stored) continue;
    emit(epilogue, outlet, sums, to.pixel + p * to.pixel_stride);
  }
}

// One slice at a time leaves the epilogue registers to work in.
static void store_tile(const Tile* tile, Destination to, EPILOGUE_CONSTANTS, EPILOGUE_TENSORS) {
  store_slice(tile, 0, to, EPILOGUE_ARGUMENTS);
#if SLICES == 2
  if (to.channels_left > LANES) store_slice(tile, 1, to, EPILOGUE_ARGUMENTS);
#endif
}
