// The discrete Fourier transform: a dense layer if it is short, and else an FFT on the host.
#include <cmath>
#include <memory>

#include "core/error.h"
#include "core/four_floats.h"
#include "graph/decompositions/decompositions.h"
#include "graph/decompositions/fft.h"

namespace trefoil::decompositions {
namespace {

// From rows {length, parts} to rows {bins, 2}.
struct Transform {
  std::int32_t length;
  std::int32_t parts;
  std::int32_t bins;
  bool is_inverse;
};

// A real signal's first and middle bins are real. Where they are negative their phase is pi, and rounding must not make
// it -pi. An imaginary part of exactly 0 is not safe either: PyTorch exports atan2 in a form that gives -pi for that,
// which ruins a vocoder's sound. So it is the real part times this, which is far below any rounding error.
constexpr float kLeanOfRealBins = -0x1p-60F;

bool is_real_bin(const Transform& transform, std::int64_t bin) {
  return transform.parts == 1 && (bin == 0 || 2 * bin == transform.length);
}

ValueId transform_by_matrix(Builder& b, const Transform& transform, ValueId rows) {
  const auto [length, parts, bins, is_inverse] = transform;
  if (!b.check_table("the matrix of a Fourier transform", 2.0 * bins * length * parts)) return kNoValue;
  const double turn = (is_inverse ? 2 : -2) * std::acos(-1.0) / length;
  const double gain = is_inverse ? 1.0 / length : 1.0;
  std::vector<double> matrix(static_cast<std::size_t>(bins) * 2 * length * parts);
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    double* to_real = matrix.data() + 2 * bin * length * parts;
    double* to_imaginary = to_real + length * parts;
    for (std::int32_t i = 0; i < length; ++i, to_real += parts, to_imaginary += parts) {
      const auto steps = static_cast<double>(bin * i % length);
      to_real[0] = gain * std::cos(turn * steps);
      to_imaginary[0] = 2 * steps == length ? 0 : gain * std::sin(turn * steps);
      if (is_real_bin(transform, bin)) to_imaginary[0] = to_real[0] * kLeanOfRealBins;
      if (parts == 1) continue;
      to_real[1] = -to_imaginary[0];
      to_imaginary[1] = to_real[0];
    }
  }
  const ValueId weights = b.constant(TensorInfo({2 * bins, length * parts}, b.type(rows)), matrix);
  return b.add(op::FullyConnected{}, {rows, weights, kNoValue});
}

// One element from each of the rows that are transformed together, which lie `gap` apart.
[[gnu::always_inline]] inline void load_lanes(float& to, const float* from, std::size_t /*gap*/) { to = *from; }
[[gnu::always_inline]] inline void load_lanes(FourFloats& to, const float* from, std::size_t gap) {
  to = FourFloats{from[0], from[gap], from[2 * gap], from[3 * gap]};
}
[[gnu::always_inline]] inline void store_lanes(float from, float* to, std::size_t /*gap*/) { *to = from; }
[[gnu::always_inline]] inline void store_lanes(const FourFloats& from, float* to, std::size_t gap) {
  to[0] = from[0];
  to[gap] = from[1];
  to[2 * gap] = from[2];
  to[3 * gap] = from[3];
}

// Transforms as many rows as Real has lanes. The inverse is the forward transform between two conjugations.
template <class Real>
void transform_rows(const Transform& transform, const Fft& fft, const float* from, float* to, void* scratch) {
  const auto [length, parts, bins, is_inverse] = transform;
  const float sign = is_inverse ? -1 : 1;
  const float gain = is_inverse ? 1 / static_cast<float>(length) : 1;
  auto* signal = static_cast<Complex<Real>*>(scratch);
  for (std::int32_t i = 0; i < length; ++i, from += parts) {
    Real imaginary{};
    if (parts == 2) load_lanes(imaginary, from + 1, length * parts);
    load_lanes(signal[i].real, from, length * parts);
    signal[i].imaginary = imaginary * sign;
  }
  const Complex<Real>* spectrum = fft.transform(signal, signal + fft.padded_length());
  for (std::int32_t i = 0; i < bins; ++i, to += 2) {
    const Real imaginary =
        is_real_bin(transform, i) ? spectrum[i].real * kLeanOfRealBins : spectrum[i].imaginary * sign;
    store_lanes(spectrum[i].real * gain, to, 2 * bins);
    store_lanes(imaginary * gain, to + 1, 2 * bins);
  }
}

// (rows) -> (spectra, scratch)
void run_fft(const Transform& transform, const Fft& fft, LambdaInputs inputs, LambdaOutputs outputs) {
  void* scratch = outputs[1].data;
  std::size_t room = outputs[1].info->byte_size();
  std::align(alignof(FourFloats), room - sizeof(FourFloats), scratch, room);
  const std::int32_t rows = inputs[0].info->shape()[0];
  for (std::int32_t row = 0; row < rows;) {
    const float* from = static_cast<const float*>(inputs[0].data) + row * transform.length * transform.parts;
    float* to = static_cast<float*>(outputs[0].data) + row * transform.bins * 2;
    const bool has_four = rows - row >= 4;
    (has_four ? transform_rows<FourFloats> : transform_rows<float>)(transform, fft, from, to, scratch);
    row += has_four ? 4 : 1;
  }
}

ValueId transform_by_fft(Builder& b, const Transform& transform, ValueId rows) {
  const std::int64_t padded = Fft::padded_length(transform.length);
  if (!b.check_table("a Fourier transform that is too long", 2 * static_cast<double>(padded)) ||
      !b.spend(3 * padded * sizeof(Complex<float>))) {
    return kNoValue;
  }
  const Dim count = b.dims(rows)[0];
  // Two buffers of complex numbers, and room to align them.
  const Dim scratch = select(less(count, 4), 1, 4) * (4 * padded) + 4;
  const std::vector<ValueId> results = on_host_for_any_shapes(
      b, {b.convert(rows, DataType::F32)}, {{{count, 2 * transform.bins}, DataType::F32}, {{scratch}, DataType::F32}},
      [transform, fft = Fft(transform.length)](LambdaInputs in, LambdaOutputs out) {
        run_fft(transform, fft, in, out);
      });
  return b.convert(results[0], b.type(rows));
}

}  // namespace

ValueId fourier(Builder& b, ValueId input, int axis, std::int32_t bins, bool inverse, std::int32_t longest_product) {
  axis = b.axis(input, axis);
  if (!check_float(b, input)) return kNoValue;
  const int last = b.rank(input) - 1;
  const Transform transform{b.extent(input, axis), b.extent(input, last), bins, inverse};
  if (axis == last || transform.parts < 1 || transform.parts > 2) {
    return b.fail(invalid("the last axis must hold only the 1 or 2 parts of a number", "got axis ", axis, " of ",
                          b.shape(input)));
  }
  if (bins < 1 || bins > transform.length) {
    return b.fail(invalid("wrong number of bins", "got ", bins, " of ", transform.length));
  }

  const ValueId signals = b.move_axis(input, axis, last - 1);
  if (!b.ok()) return kNoValue;
  SymbolicShape shape = b.dims(signals);
  const ValueId rows = b.reshape(signals, {shape.product(0, last - 1), Dim(transform.length) * transform.parts});
  const ValueId spectra = transform.length <= longest_product ? transform_by_matrix(b, transform, rows)
                                                              : transform_by_fft(b, transform, rows);
  shape[last - 1] = bins;
  shape[last] = 2;
  return b.move_axis(b.reshape(spectra, shape), last - 1, axis);
}

}  // namespace trefoil::decompositions
