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

// An open extent is taken to be large, whatever its example, so that the layout suits all shapes.
double usual_size(const SymbolicShape& shape) {
  constexpr double kUsualExtent = 64;
  double size = 1;
  for (const Dim extent : shape) size *= extent.is_fixed() ? static_cast<double>(extent.example()) : kUsualExtent;
  return size;
}

// Where each axis of `order` is stored now.
Integers steps_to(const Operand& x, const Dims& order) {
  Integers steps;
  for (const int axis : order) steps.push_back(x.position(axis));
  return steps;
}

// Empty unless both shapes are known to have the same number of elements, and that is more than 1.
std::vector<Run> matching_runs(const Operand& x, const SymbolicShape& from, const SymbolicShape& to) {
  std::vector<Run> runs;
  int i = 0;
  int j = 0;
  while (from.product(i, from.rank()) != 1) {
    Run& run = runs.emplace_back();
    Dim taken = 1;
    Dim given = 1;
    while (taken == 1 || taken != given) {
      // The side with fewer elements goes on. Where the examples are equal, that is the side that divides the other.
      const bool is_behind =
          taken.example() != given.example() ? taken.example() < given.example() : given / taken * taken == given;
      if (j == to.rank() || (is_behind && i < from.rank())) {
        if (i == from.rank()) return {};
        if (from[i] != 1) run.position = std::min(run.position, x.position(i));
        taken = taken * from[i];
        run.from.push_back(i++);
      } else {
        given = given * to[j];
        run.to.push_back(j++);
      }
    }
  }
  if (runs.empty() || to.product(j, to.rank()) != 1) return {};
  while (i < from.rank()) runs.back().from.push_back(i++);
  while (j < to.rank()) runs.back().to.push_back(j++);
  return runs;
}

}  // namespace

int Operand::position(int axis) const {
  const auto* found = std::find(order.begin(), order.end(), axis);
  return found != order.end() ? static_cast<int>(found - order.begin()) : 0;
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

Dims with_last_axis_last(const Operand& x) {
  const int last = x.order.rank() - 1;
  Dims order;
  for (const int axis : x.order) {
    if (axis != last) order.push_back(axis);
  }
  order.push_back(last);
  return order;
}

Dims filled(int rank, std::int32_t value) { return to_dims(Integers(rank, value)); }

Dims to_dims(const Integers& values) {
  Dims dims;
  for (const std::int32_t value : values) dims.push_back(value);
  return dims;
}

bool contains(const Dims& dims, std::int32_t value) { return std::count(dims.begin(), dims.end(), value) > 0; }

SymbolicShape NodeImport::file_dims(const Operand& x) const {
  const SymbolicShape stored = dims(x.id);
  SymbolicShape result;
  for (int axis = 0; axis < stored.rank(); ++axis) result.push_back(stored[x.position(axis)]);
  return result;
}

Shape NodeImport::file_shape(const Operand& x) {
  graph().fix_shape(x.id);
  return file_dims(x).example();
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
  const Integers steps = steps_to(x, order);
  const auto known = workspace_.permuted.find({x.id, steps});
  if (known != workspace_.permuted.end()) return known->second;
  const ValueId result = permute(x.id, to_dims(steps));
  if (!ok()) return kNoValue;
  return workspace_.permuted[{x.id, steps}] = result;
}

Operand NodeImport::reshaped(const Operand& x, const SymbolicShape& to) {
  const SymbolicShape from = file_dims(x);
  if (!check(check_descriptor("the new shape", TensorInfo(to.example(), DataType::U8)))) return {};
  if (from == to) return x;
  // Models merge the batch and the heads for a few layers, and then take them apart again.
  if (const auto found = workspace_.reshaped_from.find(x.id); found != workspace_.reshaped_from.end()) {
    const auto& [order, source] = found->second;
    if (order == x.order && file_dims(source) == to) return source;
  }
  if (x.order == natural_order(from.rank()) || from.product() == 0 || from.product() == 1)
    return plain(reshape(x.id, to));
  std::vector<Run> runs = matching_runs(x, from, to);
  if (runs.empty()) return plain(reshape(in_file_order(x), to));
  std::sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) { return a.position < b.position; });
  Dims gathered;
  Operand result;
  for (const Run& run : runs) {
    for (const int axis : run.from) gathered.push_back(axis);
    for (const int axis : run.to) result.order.push_back(axis);
  }
  result.id = reshape(arrange(x, gathered), result.stored(to));
  if (ok() && gathered != x.order) workspace_.reshaped_from[result.id] = {result.order, {x.id, x.order}};
  return result;
}

Operand NodeImport::squeezed(const Operand& x, const Dims& axes) {
  if (!ok()) return {};
  const SymbolicShape extents = file_dims(x);
  SymbolicShape kept;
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
    // An order is free if the others have been permuted into it already, as a shortcut around a dense layer has.
    // Looking costs the square of their number, which a Concat does not limit.
    constexpr std::size_t kMostOperands = 8;
    const bool is_free =
        operands.size() <= kMostOperands && std::all_of(operands.begin(), operands.end(), [&](const Operand& other) {
          return other.order == x.order || workspace_.permuted.count({other.id, steps_to(other, x.order)}) > 0;
        });
    return std::make_tuple(x.order.rank(), !is_constant(x.id), usual_size(dims(x.id)), is_free, x.order != natural);
  };
  const Dims order = std::max_element(operands.begin(), operands.end(), [&](const Operand& a, const Operand& b) {
                       return claim(a) < claim(b);
                     })->order;
  for (Operand& x : operands) {
    const bool broadcasts_as_it_is = x.order == natural_order(x.order.rank()) && order == natural;
    if (x.order.rank() > 0 && !broadcasts_as_it_is) {
      SymbolicShape widened = filled(widest - x.order.rank(), 1);
      for (const Dim extent : file_dims(x)) widened.push_back(extent);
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
