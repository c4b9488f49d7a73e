// Which input pixels lie under the window of an output pixel. Pixels are numbered through the whole batch.
#include "common/plans.cl"

typedef struct {
  int image;
  int y;
  int x;
} Pixel;

static Pixel pixel_at(int index, int height, int width) {
  const int row = index / width;
  const int image = row / height;
  return (Pixel){image, row - image * height, index - row * width};
}

static int source(WindowAxis axis, int position, int tap) {
  return position * axis.stride + tap * axis.dilation - axis.padding;
}

static int transposed_source(WindowAxis axis, int position, int tap) {
  const int spread = position + axis.padding - tap;
  return spread % axis.stride == 0 ? spread / axis.stride : -1;
}

// The number of the input pixel under a tap, or -1 for padding.
static int pixel_under(Pixel pixel, WindowAxis y, WindowAxis x, int tap_y, int tap_x, bool transposed) {
  const int row = transposed ? transposed_source(y, pixel.y, tap_y) : source(y, pixel.y, tap_y);
  const int column = transposed ? transposed_source(x, pixel.x, tap_x) : source(x, pixel.x, tap_x);
  const bool inside = row >= 0 && row < y.input && column >= 0 && column < x.input;
  return inside ? (pixel.image * y.input + row) * x.input + column : -1;
}
