// Products of matrices that are read where they lie, since both usually change from run to run.
#include "common/loop.cl"
#include "common/products.cl"

// Each item computes TILE rows by four columns. Strides are {between rows or columns, along the depth}.
kernel void matmul(uint items, Nest batches, int rows, int depth, int columns, int2 a_strides, int2 b_strides,
                   Arithmetic arithmetic, global const int* multipliers, TENSOR(a), TENSOR(b), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes across = lanes_of(item, columns);
  const Lanes down = lanes_of(across.row, rows);
  const int3 at = offsets_at(batches, 0, down.row);
  global const Input* a = ELEMENTS(Input, a) + at.x + down.first * a_strides.x;
  global const Weight* b = ELEMENTS(Weight, b) + at.y + across.first * b_strides.x;

  const Sum zero = load_bias(arithmetic, 0, 0, 0);
  Sum sums[TILE] = {zero, zero, zero, zero};
  for (int k = 0; k < depth; ++k) {
    const Value4 x = centred(load4(a + k * a_strides.y, a_strides.x, down.left), arithmetic.input_zero_point);
    const Value4 w = load_weights(arithmetic, b + k * b_strides.y, b_strides.x, across.left);
    sums[0] = multiply_add(sums[0], x.xxxx, w);
    sums[1] = multiply_add(sums[1], x.yyyy, w);
    sums[2] = multiply_add(sums[2], x.zzzz, w);
    sums[3] = multiply_add(sums[3], x.wwww, w);
  }

  store_tile(arithmetic, sums, load_factors(multipliers, across.first, across.left),
             ELEMENTS(Output, output) + (down.row * rows + down.first) * columns + across.first, columns, down.left,
             across.left);
}
