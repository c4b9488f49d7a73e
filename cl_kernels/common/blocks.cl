// For pointwise layers whose work-items share operands. A block of neighbouring items reads the same pixels, so it
// must lie within one group of channels. The items that fill up a block cannot return, as the others wait for them.
// They repeat the last panel or pixel, and store nothing.
#include "common/tile.cl"

typedef struct {
  int group;
  int panel;
  int is_spare;
} Column;

// Each group has a whole number of blocks of `width` columns.
static Column column_at(Packing packing, uint number, uint width) {
  const uint group_columns = (packing.group_panels + width - 1) / width * width;
  const int group = number / group_columns;
  const int in_group = number - group * group_columns;
  return (Column){group, group * packing.group_panels + min(in_group, packing.group_panels - 1),
                  in_group >= packing.group_panels};
}

// Where a group's channels of a pixel begin.
static global const Input* channels_of(Packing packing, int group, int pixel, int pixels, TENSOR(input)) {
  return PLUS(Input, ELEMENTS(Input, input), (min(pixel, pixels - 1) * packing.groups + group) * packing.group_inputs);
}

// Any step of a pixel that has so many `inputs`. Those beyond its end are zero.
static Step load_any_step(global const Input* channels, int inputs, int step) {
  const int left = inputs - step * STEP_CHANNELS;
  if (left <= 0) return 0;
#if BYTE_INPUT
  if (left < STEP_CHANNELS) return load_short_step(channels + step * STEP_CHANNELS, left);
#endif
  return load_step(channels + step * STEP_CHANNELS);
}

static Destination destination_in_block(Packing packing, Column column, int pixel, int pixels) {
  return destination_of(packing, column.group, column.panel, pixel, 1, 0, column.is_spare ? 0 : pixels - pixel);
}
