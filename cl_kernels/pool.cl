// Pooling over the pixels of a window that lie inside the image.
#include "common/average.cl"
#include "common/fixed_point.cl"
#include "common/pixel.cl"

enum Kind { MAX, AVERAGE, SUM, L2 };

#if REAL_INPUT
#define finish finish_reals
#else
#define finish finish_integers
#endif

// {first, past the last}
static int2 extent_of(WindowAxis axis, int position) {
  return (int2)(max(source(axis, position, 0), 0), min(source(axis, position, axis.size), axis.input));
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
      const Values values = load_lanes(image + (row * x.input + column) * channels, 1, lanes.left);
      result = kind == MAX ? (result < values ? values : result) : result + (kind == L2 ? values * values : values);
    }
  }
  if (kind == AVERAGE || kind == L2) result = average(result, (rows.y - rows.x) * (columns.y - columns.x));
#if REAL_INPUT
  if (kind == L2) result = sqrt(result);
#endif
  store_lanes(finish(result, stage), ELEMENTS(Output, output) + lanes.row * channels + lanes.first, 1, lanes.left);
}
