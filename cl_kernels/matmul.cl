// Products of matrices that are read where they lie, since both usually change from run to run.
#include "common/epilogue.cl"
#include "common/loop.cl"

// Each item computes four rows by four columns. Strides are {between rows or columns, along the depth}.
kernel void matmul(uint items, Nest batches, int rows, int depth, int2 a_strides, int2 b_strides, EPILOGUE_CONSTANTS,
                   TENSOR(a), TENSOR(b), EPILOGUE_TENSORS) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes across = lanes_of(item, epilogue.channels);
  const Lanes down = lanes_of(across.row, rows);
  const int3 at = offsets_at(batches, 0, down.row);
  global const Input* a = ELEMENTS(Input, a) + at.x + down.first * a_strides.x;
  global const Weight* b = ELEMENTS(Weight, b) + at.y + across.first * b_strides.x;

  Sums sums[4] = {no_sums(), no_sums(), no_sums(), no_sums()};
  for (int k = 0; k < depth; ++k) {
    const Values x = centred(load_lanes(a + k * a_strides.y, a_strides.x, down.left), epilogue.input_zero_point);
    const Values w = centred(load_weights(b + k * b_strides.y, b_strides.x, across.left), epilogue.weight_zero_point);
    sums[0] = multiply_add(sums[0], x.xxxx, w);
    sums[1] = multiply_add(sums[1], x.yyyy, w);
    sums[2] = multiply_add(sums[2], x.zzzz, w);
    sums[3] = multiply_add(sums[3], x.wwww, w);
  }

  const Outlet outlet = OPEN_OUTLET(across.first, across.left);
  UNROLLED for (int row = 0; row < 4; ++row) {
    if (row < down.left) emit(epilogue, outlet, sums[row], down.row * rows + down.first + row);
  }
}
