// Positions in images and under windows. Pixels are numbered through the whole batch.
#include "common/plans.cl"
#include "common/vectors.cl"

typedef struct {
  int image;
  int y;
  int x;
} Pixel;

static Pixel pixel_at(uint index, uint height, uint width) {
  const uint row = index / width;
  const uint image = row < height ? 0 : row / height;
  return (Pixel){image, row - image * height, index - row * width};
}

static int source(WindowAxis axis, int position, int tap) {
  return position * axis.stride + tap * axis.dilation - axis.padding;
}
