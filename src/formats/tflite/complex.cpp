// The operators that make or take complex tensors, which are F32 with a last axis for the two parts.
#include <algorithm>

#include "formats/tflite/composition.h"

namespace trefoil::tflite {
namespace {

bool check_complex(Composition& b, bool input, bool output) {
  const NodeImport& node = b.node();
  const Shape shape = b.shape(b.input(0));
  const bool has_parts = shape.rank() > 0 && shape[shape.rank() - 1] == 2;
  if (node.is_complex(b.input(0)) == input && node.is_complex(node.output()) == output && (has_parts || !input)) {
    return b.ok();
  }
  return b.check(invalid("wrong data type", "expected a ", input ? "complex" : "real", " input and a ",
                         output ? "complex" : "real", " output"));
}

// Cut or padded with zeros.
ValueId with_extent(Composition& b, ValueId input, int axis, std::int32_t extent) {
  const Shape shape = b.shape(input);
  if (shape[axis] >= extent) return b.slice(input, axis, 0, extent);
  op::Pad zeros;
  for (int other = 0; other < shape.rank(); ++other) {
    zeros.before.push_back(0);
    zeros.after.push_back(other == axis ? extent - shape[axis] : 0);
  }
  return b.add(zeros, {input});
}

ValueId real_fourier(Composition& b) {
  const Dims lengths = b.dims(1, "the lengths");
  const int rows = b.axis(b.input(0), -2);
  if (!check_complex(b, /*input=*/false, /*output=*/true)) return kNoValue;
  if (lengths.rank() != 2 || std::min(lengths[0], lengths[1]) < 1) {
    return b.fail(invalid("two positive lengths are needed", "got ", lengths));
  }
  const ValueId signal = with_extent(b, with_extent(b, b.input(0), rows, lengths[0]), rows + 1, lengths[1]);
  // Firmware and the quantiser have no FFT, so for them the matrices are as large as a table may be.
  const bool has_fft = b.node().workspace().request.is_for_cpu;
  const ValueId spectra = decompositions::fourier(b, b.add(op::ExpandDims{-1}, {signal}), rows + 1, lengths[1] / 2 + 1,
                                                  /*inverse=*/false, has_fft ? 256 : 4095);
  if (lengths[0] == 1) return spectra;
  return decompositions::fourier(b, spectra, rows, lengths[0], /*inverse=*/false, has_fft ? 256 : 2048);
}

template <int kPart>
ValueId part(Composition& b) {
  if (!check_complex(b, /*input=*/true, /*output=*/false)) return kNoValue;
  const Shape input = b.shape(b.input(0));
  const Shape shape = without_axis(input, input.rank() - 1);
  return b.reshape(b.slice(b.input(0), shape.rank(), kPart, kPart + 1), shape);
}

ValueId magnitude(Composition& b) {
  const ValueId real = part<0>(b);
  const ValueId imaginary = part<1>(b);
  return b.apply(Formula::Sqrt, {b.plus(b.times(real, real), b.times(imaginary, imaginary))});
}

ValueId reshape(Composition& b) {
  Result<SymbolicShape> shape = new_shape(b.node());
  if (!b.check(shape.status()) || !check_complex(b, /*input=*/true, /*output=*/true)) return kNoValue;
  shape->push_back(2);
  for (const Dim extent : *shape) b.graph().fix(extent);
  return b.add(op::Reshape{shape->example()}, {b.input(0)});
}

// The converter drops the row that it added to make a transform 2-D.
ValueId squeeze(Composition& b) {
  if (!check_complex(b, /*input=*/true, /*output=*/true)) return kNoValue;
  const SymbolicShape input = b.dims(b.input(0));
  Result<SymbolicShape> shape = squeezed_shape(b.node(), {input.begin(), input.end() - 1});
  if (!b.check(shape.status())) return kNoValue;
  shape->push_back(2);
  return b.reshape(b.input(0), *shape);
}

constexpr Builtin kComplexBuiltins[] = {
    {"COMPLEX_ABS", composed<magnitude>, 1}, {"IMAG", composed<part<1>>, 1},
    {"REAL", composed<part<0>>, 1},          {"RESHAPE", composed<reshape>, 1, 17},
    {"RFFT2D", composed<real_fourier>, 2},   {"SQUEEZE", composed<squeeze>, 1, 30},
};

}  // namespace

Span<const Builtin> complex_builtins() { return {kComplexBuiltins, std::size(kComplexBuiltins)}; }

}  // namespace trefoil::tflite
