// The twin of src/reference/reduce.h. A GPU stops a launch that takes too long, so no work-item here walks a whole
// line: src/opencl/reduce.cpp covers a long one in several passes.
#include "common/cooperative.cl"
#include "common/formula.cl"
#include "common/loop.cl"

#pragma import FoldPass from "src/opencl/reduce.cpp"

// Each item, or each work-group, folds one slice of a line's `count` terms, and the output is {slices, outputs}. Or
// else there is an item for each output and a pass for each slice, which continues from what the pass before left
// there.
kernel void reduce(Lines items, FoldPass fold, TENSOR(input), TENSOR(output)) {
  FOLD_MEMORY(Number, shared);
  if (IS_SPARE_ITEM(items)) return;
  const uint item = LINE;
  const int pass = get_global_id(2);
  global const Number* line = ELEMENTS(Number, input) + offsets_at(fold.kept, 0, item % fold.outputs).x;
  const int start = (pass + item / fold.outputs) * fold.slice;
  const int size = min(fold.slice, fold.count - start);
  Number total = line[offsets_at(fold.reduced, 0, start + min(MEMBER, size - 1)).x];
  if (pass > 0) total = folded(fold.formula, ELEMENTS(Number, output)[item], total);
  for (int i = MEMBER + MEMBERS; i < size; i += MEMBERS) {
    total = folded(fold.formula, total, line[offsets_at(fold.reduced, 0, start + i).x]);
  }
  FOLD_MEMBERS(Number, shared, min(MEMBERS, size), total, folded(fold.formula, a, b));
  if (MEMBER == 0) ELEMENTS(Number, output)[item] = total;
}

// There is an item for each line and a pass for each slice, which continues from the end of the slice before.
kernel void cumulative_sum(uint items, int add, int length, int inner, int is_exclusive, int backwards, int slice,
                           TENSOR(input), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int start = get_global_id(2) * slice;
  const int step = backwards ? -inner : inner;
  const int first = (item / inner * length + (backwards ? length - 1 - start : start)) * inner + item % inner;
  global const Number* from = ELEMENTS(Number, input) + first;
  global Number* to = ELEMENTS(Number, output) + first;
  Number total = 0;
  if (start > 0) total = is_exclusive ? folded(add, to[-step], from[-step]) : to[-step];
  for (int i = 0; i < min(slice, length - start); ++i) {
    const Number before = total;
    total = folded(add, total, from[i * step]);
    to[i * step] = is_exclusive ? before : total;
  }
}

// A pass of top-k reads a list of candidates for each line, which are positions in it. It cuts the list into chunks,
// and writes the best `keep` of each chunk, in order. Lists lie as the lines do, with their entries `inner` apart.
#pragma import TopKPass from "src/opencl/reduce.cpp"

// What one item of a pass works on.
typedef struct {
  global const Number* line;
  global const int* from;
  global int* to;
  int start;
  int size;
} Chunk;

static Chunk chunk_at(TopKPass pass, uint index, global const Number* input, global const int* from, global int* to) {
  const int chunks = (pass.candidates - 1) / pass.chunk + 1;
  const int column = index % pass.inner;
  const int place = index / pass.inner % chunks;
  const int outer = index / pass.inner / chunks;
  Chunk chunk;
  chunk.start = place * pass.chunk;
  chunk.size = min(pass.chunk, pass.candidates - chunk.start);
  chunk.line = input + outer * pass.length * pass.inner + column;
  chunk.from = from + (outer * pass.candidates + chunk.start) * pass.inner + column;
  chunk.to = to + (outer * pass.survivors + place * pass.keep) * pass.inner + column;
  return chunk;
}

static bool ranks_before(TopKPass pass, global const Number* line, int i, int j) {
  const Number a = line[i * pass.inner];
  const Number b = line[j * pass.inner];
  if (a < b || b < a) return (b < a) == (pass.greatest != 0);
  if (is_nan(a) != is_nan(b)) return is_nan(a);
  return pass.last_wins_ties ? i > j : i < j;
}

#ifdef COOPERATIVE

// A negative position stands for none.
static int better_of(TopKPass pass, global const Number* line, int i, int j) {
  return i < 0 || (j >= 0 && ranks_before(pass, line, j, i)) ? j : i;
}

// Each work-group does a selection sort of one chunk: a round finds the best of those that rank after the last winner.
kernel void top_k_chunks(Lines items, TopKPass pass, TENSOR(input), TENSOR(from), TENSOR(to)) {
  FOLD_MEMORY(int, shared);
  const Chunk chunk = chunk_at(pass, LINE, ELEMENTS(Number, input), ELEMENTS(int, from), ELEMENTS(int, to));
  int winner = -1;
  for (int place = 0; place < min(pass.keep, chunk.size); ++place) {
    int best = -1;
    for (int i = MEMBER; i < chunk.size; i += MEMBERS) {
      const int candidate = pass.is_first ? chunk.start + i : chunk.from[i * pass.inner];
      if (winner < 0 || ranks_before(pass, chunk.line, winner, candidate))
        best = better_of(pass, chunk.line, best, candidate);
    }
    FOLD_MEMBERS(int, shared, MEMBERS, best, better_of(pass, chunk.line, a, b));
    winner = best;
    if (MEMBER == 0) chunk.to[place * pass.inner] = winner;
  }
}

#else

// Each item does an insertion sort of one short chunk.
kernel void top_k_chunks(uint items, TopKPass pass, TENSOR(input), TENSOR(from), TENSOR(to)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Chunk chunk = chunk_at(pass, item, ELEMENTS(Number, input), ELEMENTS(int, from), ELEMENTS(int, to));
  for (int i = 0; i < chunk.size; ++i) {
    const int candidate = pass.is_first ? chunk.start + i : chunk.from[i * pass.inner];
    int place = min(i, pass.keep);
    for (; place > 0; --place) {
      const int above = chunk.to[(place - 1) * pass.inner];
      if (!ranks_before(pass, chunk.line, candidate, above)) break;
      if (place < pass.keep) chunk.to[place * pass.inner] = above;
    }
    if (place < pass.keep) chunk.to[place * pass.inner] = candidate;
  }
}

#endif

// Each chunk is two sorted halves, of which the second may be short or empty. An item writes `piece` places of their
// merge, after a binary search for where in each half its piece begins. This is known as "merge path".
kernel void merge_ranks(uint items, TopKPass pass, int piece, TENSOR(input), TENSOR(from), TENSOR(to)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int pieces = (pass.keep - 1) / piece + 1;
  const Chunk chunk = chunk_at(pass, item / pieces, ELEMENTS(Number, input), ELEMENTS(int, from), ELEMENTS(int, to));
  const int first = item % pieces * piece;
  const int end = min(first + piece, min(pass.keep, chunk.size));
  if (first >= end) return;
  const int left_size = min(pass.chunk / 2, chunk.size);
  const int right_size = chunk.size - left_size;
  global const int* left = chunk.from;
  global const int* right = chunk.from + left_size * pass.inner;

  int taken = max(0, first - right_size);  // from the left half
  for (int most = min(first, left_size); taken < most;) {
    const int middle = taken + (most - taken) / 2;
    if (ranks_before(pass, chunk.line, left[middle * pass.inner], right[(first - 1 - middle) * pass.inner])) {
      taken = middle + 1;
    } else {
      most = middle;
    }
  }
  for (int place = first; place < end; ++place) {
    const int a = taken < left_size ? left[taken * pass.inner] : -1;
    const int b = place - taken < right_size ? right[(place - taken) * pass.inner] : -1;
    const bool takes_left = b < 0 || (a >= 0 && ranks_before(pass, chunk.line, a, b));
    chunk.to[place * pass.inner] = takes_left ? a : b;
    taken += takes_left;
  }
}
