#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "formats/onnx/operators.h"

namespace trefoil::onnx {
namespace {

Operand transposed(const Operand& matrix) { return {matrix.id, {matrix.order[1], matrix.order[0]}}; }

// `weights` is a matrix with a column for each output. The leading axes of `x` may stay in any order.
Operand dense(NodeImport& n, const Operand& x, const Operand& weights, ValueId bias) {
  const Dims order = with_last_axis_last(x);
  const int outputs = weights.position(1);
  const ValueId rows = n.twins().rearrange_weights(n, weights.id, outputs, n.shape(weights.id), {outputs, 1 - outputs});
  return {n.add(op::FullyConnected{{}, true}, {n.arrange(x, order), rows, bias}), order};
}

bool has_product_kernel(NodeImport& n, const Operand& b) { return is_float(n.type(b.id)) && !n.is_empty(n.dims(b.id)); }

bool can_be_packed(NodeImport& n, const Operand& b) {
  return n.is_constant(b.id) && b.order.rank() == 2 && has_product_kernel(n, b);
}

// Matrices as they are stored, if that is in the file's order or with only their last two axes exchanged.
struct Matrices {
  ValueId id;
  bool is_transposed;
};

Matrices as_matrices(NodeImport& n, const Operand& x) {
  const int rank = x.order.rank();
  Dims order = natural_order(rank);
  const bool is_transposed = rank >= 2 && x.position(rank - 1) < x.position(rank - 2);
  if (is_transposed) std::swap(order[rank - 1], order[rank - 2]);
  return {n.arrange(x, order), is_transposed};
}

ValueId multiplied(NodeImport& n, const Operand& a, const Operand& b) {
  const Matrices left = as_matrices(n, a);
  const Matrices right = as_matrices(n, b);
  return n.add(op::MatMul{left.is_transposed, right.is_transposed}, {left.id, right.id});
}

ValueId scaled_by_attribute(NodeImport& n, ValueId x, const char* name) {
  const float factor = n.real(name, 1);
  if (!is_float(n.type(x)) && factor != std::trunc(factor)) {
    n.refuse_attribute(name, double{factor}, "whole numbers, as the matrices hold integers");
  }
  return factor == 1 ? x : n.times(x, n.scalar(factor, x));
}

// The kernels of matrix products take neither plain integers nor an empty sum, so this lists every term and adds them.
ValueId sum_of_terms(NodeImport& n, ValueId left, ValueId right) {
  const auto with_new_axis = [&](ValueId id, int from_end) {
    const Shape shape = n.shape(id);
    Integers extents(shape.begin(), shape.end());
    extents.insert(extents.end() - std::min(from_end, shape.rank()), 1);
    return n.reshape(id, to_dims(extents));
  };
  n.require(n.ok() && n.shape(left)[n.rank(left) - 1] == n.shape(right)[n.rank(right) - 2],
            "the left factor needs a column for each row of the right one");
  return n.reduce(Formula::Add, n.times(with_new_axis(left, 0), with_new_axis(right, 2)), {-2}, false);
}

void gemm(NodeImport& n) {
  // As in BLAS, a beta of 0 means that the addend is not read, even if it holds infinities.
  const bool adds = n.has_input(2) && n.real("beta", 1) != 0;
  const ValueId addend = adds ? scaled_by_attribute(n, n.input(2), "beta") : kNoValue;
  const Operand a = n.operand(0);
  n.set_output(general_product(n, a, n.operand(1), addend));
}

void matmul(NodeImport& n) {
  const Operand a = n.operand(0);
  n.set_output(matrix_product(n, a, n.operand(1)));
}

constexpr OperatorImport kMatrixOperators[] = {{"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", matmul}};

}  // namespace

Operand matrix_product(NodeImport& n, const Operand& a, const Operand& b) {
  if (!n.require(a.order.rank() > 0 && b.order.rank() > 0, "a scalar is not a matrix")) return {};
  if (can_be_packed(n, b)) return dense(n, a, b, kNoValue);
  // A vector is a row on the left and a column on the right, and the result lacks that axis.
  const bool is_row = a.order.rank() == 1;
  const bool is_column = b.order.rank() == 1;
  const Operand left = is_row ? n.reshaped(a, {1, n.dims(a.id)[0]}) : a;
  const Operand right = is_column ? n.reshaped(b, {n.dims(b.id)[0], 1}) : b;
  const ValueId result = has_product_kernel(n, b) ? multiplied(n, left, right)
                                                  : sum_of_terms(n, n.in_file_order(left), n.in_file_order(right));
  Dims lacking;
  if (is_row) lacking.push_back(n.rank(result) - 2);
  if (is_column) lacking.push_back(n.rank(result) - 1);
  return n.squeezed(n.plain(result), lacking);
}

Operand general_product(NodeImport& n, const Operand& a, const Operand& b, ValueId bias) {
  if (!n.require(a.order.rank() == 2 && b.order.rank() == 2, "both factors must be matrices")) return {};
  const Operand left = n.flag("transA") ? transposed(a) : a;
  const Operand right = n.flag("transB") ? transposed(b) : b;
  const float alpha = n.real("alpha", 1);
  const Dim columns = n.file_dims(right)[1];
  const bool is_by_column = n.dims(bias) == SymbolicShape{columns} || n.dims(bias) == SymbolicShape{1, columns};
  if (can_be_packed(n, right) && alpha == 1 && is_by_column) return dense(n, left, right, n.reshape(bias, {columns}));
  Operand result = matrix_product(n, left, right);
  result.id = scaled_by_attribute(n, result.id, "alpha");
  return bias != kNoValue ? n.combine(Formula::Add, {result, n.plain(bias)}) : result;
}

OperatorTable matrix_operators() { return kMatrixOperators; }

}  // namespace trefoil::onnx
