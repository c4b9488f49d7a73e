// Pooling over the pixels of a window that lie inside the image.
#include "common/average.cl"
#include "common/fixed_point.cl"
#include "common/pixel.cl"

#pragma import Pooling::Kind from "include/trefoil/ops.h"

#if REAL_INPUT
#define finish finish_reals
static Values larger(Values a, Values b) { return a < b || isnan(b) ? b : a; }
#else
#define finish finish_integers
#define larger max
#endif

// {first, past the last}
static int2 extent_of(WindowAxis axis, int position) {
  return (int2)(max(source(axis, position, 0), 0), min(source(axis, position, axis.size), axis.input));
}

static Values join(int kind, Values result, Values values) {
  return kind == MAX ? larger(result, values) : result + values;
}

static Values add_pixel(int kind, Values result, Values values) {
  return join(kind, result, kind == L2 ? values * values : values);
}

static Values finish_window(int kind, Values result, int2 rows, int2 columns, OutputStage stage) {
  if (kind == AVERAGE || kind == L2) result = average(result, (rows.y - rows.x) * (columns.y - columns.x));
#if REAL_INPUT
  if (kind == L2) result = exact_sqrt4(result);
#endif
  return finish(result, stage);
}

// Each item computes four channels of one pixel.
kernel void pool(uint items, int kind, WindowAxis y, WindowAxis x, int channels, OutputStage stage, TENSOR(input),
                 TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, channels);
  const Pixel pixel = pixel_at(lanes.row, y.output, x.output);
  const int2 rows = extent_of(y, pixel.y);
  const int2 columns = extent_of(x, pixel.x);
  global const Input* image = ELEMENTS(Input, input) + pixel.image * y.input * x.input * channels + lanes.first;

  Values result = 0;
  if (kind == MAX) result = load_lanes(image + (rows.x * x.input + columns.x) * channels, 1, lanes.left);
  for (int row = rows.x; row < rows.y; ++row) {
    for (int column = columns.x; column < columns.y; ++column) {
      result = add_pixel(kind, result, load_lanes(image + (row * x.input + column) * channels, 1, lanes.left));
    }
  }
  store_lanes(finish_window(kind, result, rows, columns, stage),
              ELEMENTS(Output, output) + lanes.row * channels + lanes.first, 1, lanes.left);
}

// A large window is separable: `pool_down` reduces each of its columns, and `pool_across` joins those.
// Each item computes four neighbouring elements of a row, whichever pixels they belong to.
kernel void pool_down(uint items, int kind, WindowAxis y, int row_length, TENSOR(input), TENSOR(reduced)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, row_length);
  const int2 rows = extent_of(y, lanes.row % y.output);
  global const Input* image = ELEMENTS(Input, input) + lanes.row / y.output * y.input * row_length + lanes.first;

  Values result = 0;
  if (kind == MAX) result = load_lanes(image + rows.x * row_length, 1, lanes.left);
  for (int row = rows.x; row < rows.y; ++row) {
    result = add_pixel(kind, result, load_lanes(image + row * row_length, 1, lanes.left));
  }
  global Value* to = ELEMENTS(Value, reduced) + lanes.row * row_length + lanes.first;
  to[0] = result.x;
  if (lanes.left > 1) to[1] = result.y;
  if (lanes.left > 2) to[2] = result.z;
  if (lanes.left > 3) to[3] = result.w;
}

kernel void pool_across(uint items, int kind, WindowAxis y, WindowAxis x, int channels, OutputStage stage,
                        TENSOR(reduced), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, channels);
  const Pixel pixel = pixel_at(lanes.row, y.output, x.output);
  const int2 columns = extent_of(x, pixel.x);
  global const Value* row = ELEMENTS(Value, reduced) + lanes.row / x.output * x.input * channels + lanes.first;
  const int4 lane = lane_numbers(lanes.left);

  Values result = GATHER(Values, row + columns.x * channels, lane);
  for (int column = columns.x + 1; column < columns.y; ++column) {
    result = join(kind, result, GATHER(Values, row + column * channels, lane));
  }
  store_lanes(finish_window(kind, result, extent_of(y, pixel.y), columns, stage),
              ELEMENTS(Output, output) + lanes.row * channels + lanes.first, 1, lanes.left);
}
