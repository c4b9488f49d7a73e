// Keeps track of operands whose axes are stored in another order than the file's.
#include <algorithm>
#include <tuple>

#include "core/types.h"
#include "formats/onnx/doubles.h"
#include "formats/onnx/node.h"
#include "ops/checks.h"

namespace trefoil::onnx {
namespace {

// Neighbouring axes before a reshape, and those after it that hold the same elements.
struct Run {
  Dims from;
  Dims to;
  int position = kMaxRank;  ///< the least at which an axis longer than 1 is stored
};

// The shapes have the same number of elements, which is more than 1.
std::vector<Run> matching_runs(const Operand& x, const Shape& from, const Shape& to) {
  std::vector<Run> runs;
  int i = 0;
  int j = 0;
  while (product(from, i, from.rank()) > 1) {
    Run& run = runs.emplace_back();
    std::int32_t taken = 1;
    std::int32_t given = 1;
    while (taken == 1 || taken != given) {
      if (taken <= given) {
        if (from[i] > 1) run.position = std::min(run.position, x.position(i));
        taken *= from[i];
        run.from.push_back(i++);
      } else {
        given *= to[j];
        run.to.push_back(j++);
      }
    }
  }
  while (i < from.rank()) runs.back().from.push_back(i++);
  while (j < to.rank()) runs.back().to.push_back(j++);
  return runs;
}

}  // namespace

int Operand::position(int axis) const {
  const auto* found = std::find(order.begin(), order.end(), axis);
  return found != order.end() ? static_cast<int>(found - order.begin()) : 0;
}

Dims Operand::stored(const Dims& entries) const {
  Dims result;
  for (const int axis : order) result.push_back(entries[axis]);
  return result;
}

Dims natural_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Dims channels_last(int rank) {
  if (rank < 3) return natural_order(rank);
  Dims order{0};
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

Dims filled(int rank, std::int32_t value) { return to_dims(Integers(rank, value)); }

Dims to_dims(const Integers& values) {
  Dims dims;
  for (const std::int32_t value : values) dims.push_back(value);
  return dims;
}

bool contains(const Dims& dims, std::int32_t value) { return std::count(dims.begin(), dims.end(), value) > 0; }

Shape NodeImport::file_shape(const Operand& x) const {
  const Shape stored = shape(x.id);
  Shape result;
  for (int axis = 0; axis < stored.rank(); ++axis) result.push_back(stored[x.position(axis)]);
  return result;
}

Dims NodeImport::checked_axes(const Integers& axes, int rank) {
  Dims result;
  if (rank > kMaxRank) fail(unsupported("too many axes", "got ", rank, "; the limit is ", kMaxRank));
  for (const std::int32_t axis : axes) {
    if (!check(ops::check_axis(axis, rank))) return {};
    if (!require(!contains(result, ops::wrap_axis(axis, rank)), "an axis is named twice")) return {};
    result.push_back(ops::wrap_axis(axis, rank));
  }
  return result;
}

ValueId NodeImport::arrange(const Operand& x, const Dims& order) {
  if (!ok()) return kNoValue;
  if (x.order.rank() != order.rank()) {
    return fail(invalid("wrong rank", "an input has shape ", file_shape(x), "; expected rank ", order.rank()));
  }
  if (x.order == order) return x.id;
  Integers steps;
  for (const int axis : order) steps.push_back(x.position(axis));
  const auto known = workspace_.permuted.find({x.id, steps});
  if (known != workspace_.permuted.end()) return known->second;
  const ValueId result = permute(x.id, to_dims(steps));
  if (!ok()) return kNoValue;
  // The order may be that of whichever operand is the largest.
  if (result != x.id) graph().values[result].depends_on_shapes = true;
  return workspace_.permuted[{x.id, steps}] = result;
}

Operand NodeImport::reshaped(const Operand& x, const Shape& to) {
  const Shape from = file_shape(x);
  if (!check(check_descriptor("the new shape", TensorInfo(to, DataType::U8)))) return {};
  if (from == to) return x;
  if (x.order == natural_order(from.rank()) || product(from) <= 1 || product(from) != product(to)) {
    return plain(reshape(x.id, to));
  }
  std::vector<Run> runs = matching_runs(x, from, to);
  std::sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) { return a.position < b.position; });
  Dims gathered;
  Operand result;
  for (const Run& run : runs) {
    for (const int axis : run.from) gathered.push_back(axis);
    for (const int axis : run.to) result.order.push_back(axis);
  }
  result.id = reshape(arrange(x, gathered), result.stored(to));
  return result;
}

Operand NodeImport::squeezed(const Operand& x, const Dims& axes) {
  const Shape extents = file_shape(x);
  Shape kept;
  Dims order;
  for (const int axis : x.order) {
    if (contains(axes, axis)) continue;
    kept.push_back(extents[axis]);
    const auto gone_before = std::count_if(axes.begin(), axes.end(), [&](int gone) { return gone < axis; });
    order.push_back(axis - static_cast<int>(gone_before));
  }
  return {reshape(x.id, kept), order};
}

std::vector<Operand> NodeImport::aligned(std::vector<Operand> operands) {
  int widest = 0;
  for (const Operand& x : operands) widest = std::max(widest, x.order.rank());
  const Dims natural = natural_order(widest);
  const auto claim = [&](const Operand& x) {
    return std::make_tuple(x.order.rank(), !is_constant(x.id), product(shape(x.id)), x.order != natural);
  };
  const Dims order = std::max_element(operands.begin(), operands.end(), [&](const Operand& a, const Operand& b) {
                       return claim(a) < claim(b);
                     })->order;
  for (Operand& x : operands) {
    const bool broadcasts_as_it_is = x.order == natural_order(x.order.rank()) && order == natural;
    if (x.order.rank() > 0 && !broadcasts_as_it_is) {
      Shape widened = filled(widest - x.order.rank(), 1);
      for (const std::int32_t extent : file_shape(x)) widened.push_back(extent);
      x.id = arrange(reshaped(x, widened), order);
    }
    x.order = order;
  }
  return operands;
}

Operand NodeImport::combine(Formula formula, const std::vector<Operand>& operands) {
  for (const Operand& x : operands) {
    if (is_double(*this, x.id)) return combine_doubles(*this, formula, operands);
  }
  const std::vector<Operand> alike = aligned(operands);
  std::vector<ValueId> ids;
  ids.reserve(alike.size());
  for (const Operand& x : alike) ids.push_back(x.id);
  return {apply(formula, ids), alike[0].order};
}

}  // namespace trefoil::onnx
