// Each of these is a host node that counts its results, an observation of that count, and nodes that are planned once
// it is known. Scratch memory is one more output, so that a run allocates nothing.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/four_floats.h"
#include "core/types.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {
namespace {

using Index = std::int64_t;

template <class T, class Tensor>
T* data_of(const Tensor& tensor) {
  return static_cast<T*>(tensor.data);
}

// An example of 0 or 1 would lead the importer to special cases.
Dim observed_count(Builder& b, ValueId count, Dim most) {
  constexpr std::int64_t kUsualCount = 16;
  const std::vector<Dim> numbers = b.observe(count, std::min(most.example(), kUsualCount));
  if (!b.ok()) return 0;
  graph::Symbols::note_extent(numbers[0]);
  return numbers[0];
}

void count_set_flags(LambdaInputs inputs, LambdaOutputs outputs) {
  const auto* flags = data_of<const std::uint8_t>(inputs[0]);
  *data_of<Index>(outputs[0]) =
      std::count_if(flags, flags + inputs[0].info->element_count(), [](auto flag) { return flag != 0; });
}

void list_set_flags(LambdaInputs inputs, LambdaOutputs outputs) {
  const Shape& shape = inputs[0].info->shape();
  const std::int32_t count = outputs[0].info->shape()[1];
  std::int32_t found = 0;
  for (std::int32_t i = 0, end = product(shape); i < end && found < count; ++i) {
    if (data_of<const std::uint8_t>(inputs[0])[i] == 0) continue;
    for (std::int32_t axis = shape.rank() - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
      data_of<Index>(outputs[0])[axis * count + found] = rest % shape[axis];
    }
    ++found;
  }
}

// (rows) -> (first, inverse, counts, how many, scratch)
template <class Number>
void find_unique_rows(LambdaInputs inputs, LambdaOutputs outputs, bool sorts) {
  const Index rows = inputs[0].info->shape()[0];
  const Index length = inputs[0].info->shape()[1];
  const auto precedes = [&](Index a, Index b) {
    const Number* x = data_of<const Number>(inputs[0]) + a * length;
    const Number* y = data_of<const Number>(inputs[0]) + b * length;
    // NaN comes last, as in NumPy.
    return std::lexicographical_compare(x, x + length, y, y + length,
                                        [](Number p, Number q) { return p < q || (std::isnan(q) && !std::isnan(p)); });
  };
  Index* first = data_of<Index>(outputs[0]);
  Index* inverse = data_of<Index>(outputs[1]);
  Index* counts = data_of<Index>(outputs[2]);
  Index* order = data_of<Index>(outputs[4]);
  std::iota(order, order + rows, 0);
  std::sort(order, order + rows, [&](Index a, Index b) { return precedes(a, b) || (!precedes(b, a) && a < b); });
  // At first `inverse` names the earliest equal row. Each of those is met before its equals, and numbered then.
  for (Index i = 0; i < rows; ++i)
    inverse[order[i]] = i > 0 && !precedes(order[i - 1], order[i]) ? inverse[order[i - 1]] : order[i];
  Index found = 0;
  for (Index i = 0; i < rows; ++i) {
    const Index row = sorts ? order[i] : i;
    if (inverse[row] == row) {
      first[found] = row;
      counts[found] = 0;
      inverse[row] = found++;
    } else {
      inverse[row] = inverse[inverse[row]];
    }
    ++counts[inverse[row]];
  }
  *data_of<Index>(outputs[3]) = found;
}

// Each candidate meets every box that was kept, so those lie four to a vector.
struct FourBoxes {
  /// In every lane.
  FourBoxes(const float* box, bool has_centres) {
    for (int axis = 0; axis < 2; ++axis) {
      const float first = box[axis], second = box[axis + 2];
      low[axis] = FourFloats{} + (has_centres ? first - second / 2 : std::min(first, second));
      high[axis] = FourFloats{} + (has_centres ? first + second / 2 : std::max(first, second));
    }
    area = (high[0] - low[0]) * (high[1] - low[1]);
  }

  FourFloats low[2];
  FourFloats high[2];
  FourFloats area;
};
constexpr std::int32_t kFloatsPerBox = sizeof(FourBoxes) / sizeof(FourFloats);

// Whether the intersection over the union is too large for any of the first `count` boxes. Spare lanes repeat a box.
bool is_covered(const FourBoxes& box, const float* kept, Index count, float most_overlap, bool allows_most) {
  for (Index first = 0; first < count; first += 4) {
    FourBoxes others = box;
    std::memcpy(static_cast<void*>(&others), kept + first * kFloatsPerBox, sizeof others);
    FourFloats sides[2];
#pragma GCC unroll 2
    for (int axis = 0; axis < 2; ++axis) {
      const FourFloats length = (box.high[axis] < others.high[axis] ? box.high[axis] : others.high[axis]) -
                                (others.low[axis] < box.low[axis] ? box.low[axis] : others.low[axis]);
      sides[axis] = length < 0 ? FourFloats{} : length;
    }
    const FourFloats shared = sides[0] * sides[1];
    const FourFloats overlap = shared > 0 ? shared / (others.area + box.area - shared) : FourFloats{};
    const auto covers = allows_most ? overlap > most_overlap : overlap >= most_overlap;
    if ((covers[0] | covers[1] | covers[2] | covers[3]) != 0) return true;
  }
  return false;
}

void keep_box(const FourBoxes& box, float* kept, Index place) {
  const float fields[] = {box.low[0][0], box.low[1][0], box.high[0][0], box.high[1][0], box.area[0]};
  float* lanes = kept + place / 4 * 4 * kFloatsPerBox;
  for (const float field : fields) {
    std::fill(lanes + place % 4, lanes + 4, field);
    lanes += 4;
  }
}

// An integer that is less for a higher score, and on a tie for an earlier box. Its low half is the box's number.
Index rank_key(float score, Index box) {
  std::int32_t bits = 0;
  std::memcpy(&bits, &score, sizeof bits);
  const Index magnitude = bits & INT32_MAX;
  return (bits < 0 ? magnitude : -magnitude) * (Index{1} << 32) + box;
}

// (boxes, scores, most per class, most overlap, and perhaps the score to beat) -> (selected, how many, two of scratch)
void suppress_by_class(LambdaInputs inputs, LambdaOutputs outputs, const Suppression& how) {
  const Shape& shape = inputs[1].info->shape();
  const Index count = shape[2];
  const Index most = *data_of<const Index>(inputs[2]);
  const float most_overlap = *data_of<const float>(inputs[3]);
  Index* selected = data_of<Index>(outputs[0]);
  Index* candidates = data_of<Index>(outputs[2]);
  float* kept_boxes = data_of<float>(outputs[3]);
  Index found = 0;
  for (Index list = 0; list < Index{shape[0]} * shape[1] && count > 0; ++list) {
    const float* boxes = data_of<const float>(inputs[0]) + list / shape[1] * count * 4;
    const float* scores = data_of<const float>(inputs[1]) + list * count;
    Index* end = candidates;
    for (Index box = 0; box < count; ++box) {
      const bool competes =
          inputs.size() > 4 ? scores[box] > *data_of<const float>(inputs[4]) : !std::isnan(scores[box]);
      if (competes) *end++ = rank_key(scores[box], box);
    }
    Index kept = 0;
    for (Index *next = candidates, *sorted = candidates; next != end && kept < most; ++next) {
      // The best few often fill the quota, so the candidates are sorted in growing instalments.
      if (next == sorted) {
        sorted += std::min(end - next, 3 * (next - candidates) + 64);
        std::nth_element(next, sorted - 1, end);
        std::sort(next, sorted);
      }
      const Index number = static_cast<std::uint32_t>(*next);
      const FourBoxes box(boxes + 4 * number, how.has_centres);
      if (is_covered(box, kept_boxes, kept, most_overlap, how.allows_most_overlap)) continue;
      keep_box(box, kept_boxes, kept++);
      const Index entry[] = {list / shape[1], list % shape[1], number};
      std::copy_n(entry, 3, selected + 3 * found++);
    }
  }
  *data_of<Index>(outputs[1]) = found;
}

}  // namespace

ValueId nonzero(Builder& b, ValueId input) {
  const ValueId flags = b.convert(input, DataType::Bool);
  const ValueId total = on_host_for_any_shapes(b, {flags}, {{{}, DataType::S64}}, count_set_flags)[0];
  const Dim count = observed_count(b, total, b.dims(flags).product());
  return on_host_for_any_shapes(b, {flags}, {{{b.rank(input), count}, DataType::S64}}, list_set_flags)[0];
}

Unique unique(Builder& b, ValueId input, bool sorts) {
  const SymbolicShape shape = b.dims(input);
  if (shape.empty()) return {b.fail(invalid("a scalar has no slices")), kNoValue, kNoValue, kNoValue};
  const bool is_real = is_float(b.type(input));
  const ValueId rows =
      b.reshape(b.convert(input, is_real ? DataType::F32 : DataType::S64), {shape[0], shape.product(1, shape.rank())});
  const Builder::HostOutput list{{shape[0]}, DataType::S64};
  const std::vector<ValueId> found = on_host_for_any_shapes(
      b, {rows}, {list, list, list, {{}, DataType::S64}, list}, [=](LambdaInputs in, LambdaOutputs out) {
        (is_real ? find_unique_rows<float> : find_unique_rows<std::int64_t>)(in, out, sorts);
      });
  const Dim count = observed_count(b, found[3], shape[0]);
  const ValueId first = b.slice(found[0], 0, 0, count);
  return {b.add(ops::Gather{}, {input, first}), first, found[1], b.slice(found[2], 0, 0, count)};
}

ValueId select_boxes(Builder& b, const Suppression& suppression) {
  const SymbolicShape boxes = b.dims(suppression.boxes);
  const SymbolicShape scores = b.dims(suppression.scores);
  const auto agree = [&](Dim x, Dim y) { return b.graph().assume(equal(x, y)); };
  if (boxes.rank() != 3 || scores.rank() != 3 || !agree(boxes[2], 4) || !agree(boxes[0], scores[0]) ||
      !agree(boxes[1], scores[2])) {
    return b.fail(invalid("boxes must be [batch, count, 4] and scores [batch, classes, count]", "got ", boxes.example(),
                          " and ", scores.example()));
  }
  const auto single = [&](ValueId id, DataType type) { return b.reshape(b.convert(id, type), {}); };
  std::vector<ValueId> inputs{b.convert(suppression.boxes, DataType::F32), b.convert(suppression.scores, DataType::F32),
                              single(suppression.most_per_class, DataType::S64),
                              single(suppression.most_overlap, DataType::F32)};
  if (suppression.score_to_beat != kNoValue) inputs.push_back(single(suppression.score_to_beat, DataType::F32));
  const std::vector<std::int32_t> limit =
      b.is_constant(inputs[2]) ? b.integers(inputs[2], "the limit") : std::vector<std::int32_t>();
  const Dim most = scores[0] * scores[1] * (limit.empty() ? scores[2] : minimum(scores[2], std::max(limit[0], 0)));
  const std::vector<ValueId> found = on_host_for_any_shapes(
      b, inputs,
      {{{most, 3}, DataType::S64},
       {{}, DataType::S64},
       {{scores[2]}, DataType::S64},
       {{scores[2] + 3, kFloatsPerBox}, DataType::F32}},
      [suppression](LambdaInputs in, LambdaOutputs out) { suppress_by_class(in, out, suppression); });
  return b.slice(found[0], 0, 0, observed_count(b, found[1], most));
}

}  // namespace trefoil::decompositions
