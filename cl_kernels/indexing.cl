// The twin of src/reference/indexing.h. INDEX names the type of the indices.
#include "common/formula.cl"

// Has a twin in src/opencl/index_checks.h.
typedef struct {
  int position;  // of the first bad index, or INT_MAX
  int is_noted;
  INDEX index;
} BadIndex;

// Each item moves up to 16 bytes of a row. If it `checks`, an index below `least` or beyond the axis is recorded in
// `fault`. The clamp only keeps every read inside the input.
kernel void gather(uint items, int length, int row_bytes, int count, int checks, int least, TENSOR(input),
                   TENSOR(indices), TENSOR(fault), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const uint items_per_row = (row_bytes - 1) / 16 + 1;
  const int row = item / items_per_row;
  const int first = (item - row * items_per_row) * 16;
  const int outer = row / count;
  const INDEX index = ELEMENTS(INDEX, indices)[row - outer * count];
  if (checks && (index < least || index >= length) && outer == 0 && first == 0) {
    atomic_min(&ELEMENTS(BadIndex, fault)->position, row);
  }
  const int source = outer * length + (int)clamp(index < 0 ? index + length : index, (INDEX)0, (INDEX)(length - 1));
  global const uchar* from = ELEMENTS(uchar, input) + source * row_bytes + first;
  global uchar* to = ELEMENTS(uchar, output) + row * row_bytes + first;
  if (row_bytes - first >= 16) {
    ALIGNED_TO(1, uint4, to) = ALIGNED_TO(1, uint4, from);
    return;
  }
  for (int i = 0; i < row_bytes - first; ++i) to[i] = from[i];
}

// Saves the first bad index for the host, which looks only after later layers may have overwritten the indices.
kernel void note_bad_index(uint items, TENSOR(indices), TENSOR(fault)) {
  if (get_global_id(0) >= items) return;
  global BadIndex* bad = ELEMENTS(BadIndex, fault);
  if (bad->position == INT_MAX || bad->is_noted) return;
  bad->index = ELEMENTS(INDEX, indices)[bad->position];
  bad->is_noted = 1;
}

kernel void copy_numbers(uint items, TENSOR(input), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item < items) ELEMENTS(Number, output)[item] = ELEMENTS(Number, input)[item];
}

// Applies the updates to an output that already holds the input, a `stretch` of them in each pass. Within a pass, one
// item applies all that go to one element, and so keeps their order.
//
// If `is_sorted`, `order` lists the updates by row, and there is an item for each column of each update; those of the
// first update to a row do the work. Otherwise the updates are few, and an item applies them all to its column.
kernel void scatter(uint items, int length, int inner, int count, int stretch, int is_sorted, int replaces, int formula,
                    TENSOR(rows), TENSOR(order), TENSOR(updates), TENSOR(output)) {
  const uint item = get_global_id(0);
  const int first = get_global_id(2) * stretch;
  const int end = min(first + stretch, count);
  const int column = item % inner;
  const int start = first + item / inner;
  if (item >= items || start >= end) return;
  global const int* row_of = ELEMENTS(int, rows);
  global const int* sorted = ELEMENTS(int, order);
  const int own_row = is_sorted ? row_of[sorted[start]] : 0;
  if (start > first && row_of[sorted[start - 1]] == own_row) return;
  for (int place = start; place < end; ++place) {
    const int i = is_sorted ? sorted[place] : place;
    const int row = row_of[i];
    // Only a failed earlier launch can leave a row outside the output.
    if ((is_sorted && row != own_row) || row < 0 || row >= length) return;
    global Number* target = ELEMENTS(Number, output) + row * inner + column;
    const Number update = ELEMENTS(Number, updates)[i * inner + column];
    *target = replaces ? update : folded(formula, *target, update);
  }
}
