// The twin of src/reference/indexing.h. INDEX names the type of the indices.
#include "common/formula.cl"

static INDEX from_start(INDEX index, int length) { return index < 0 ? index + length : index; }

// Each item moves up to 16 bytes of a row.
kernel void gather(uint items, int length, int row_bytes, int count, TENSOR(input), TENSOR(indices), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const uint items_per_row = (row_bytes - 1) / 16 + 1;
  const int row = item / items_per_row;
  const int first = (item - row * items_per_row) * 16;
  const int outer = row / count;
  const INDEX wanted = from_start(ELEMENTS(INDEX, indices)[row - outer * count], length);
  const int source = outer * length + (int)clamp(wanted, (INDEX)0, (INDEX)(length - 1));
  global const uchar* from = ELEMENTS(uchar, input) + source * row_bytes + first;
  global uchar* to = ELEMENTS(uchar, output) + row * row_bytes + first;
  if (row_bytes - first >= 16) {
    ALIGNED_TO(1, uint4, to) = ALIGNED_TO(1, uint4, from);
    return;
  }
  for (int i = 0; i < row_bytes - first; ++i) to[i] = from[i];
}

// Each item has a column to itself, so that updates to one place keep their order.
kernel void scatter(uint inner, int length, int count, int replaces, int formula, TENSOR(input), TENSOR(indices),
                    TENSOR(updates), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= inner) return;
  global Number* column = ELEMENTS(Number, output) + item;
  for (int row = 0; row < length; ++row) column[row * inner] = ELEMENTS(Number, input)[row * inner + item];
  for (int i = 0; i < count; ++i) {
    const INDEX row = from_start(ELEMENTS(INDEX, indices)[i], length);
    if (row < 0 || row >= length) continue;
    const Number update = ELEMENTS(Number, updates)[i * inner + item];
    column[row * inner] = replaces ? update : folded(formula, column[row * inner], update);
  }
}
