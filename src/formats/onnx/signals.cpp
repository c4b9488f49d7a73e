// Fourier transforms, and the windows and filters that go with them.
#include <cmath>
#include <numeric>

#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// Beyond about this length the FFT is faster than a product with a matrix.
constexpr std::int32_t kLongestFourierProduct = 128;

ValueId spectrum_of(NodeImport& n, ValueId x, int axis, bool is_one_sided, bool is_inverse) {
  const std::int32_t length = n.extent(x, axis);
  return decompositions::fourier(n, x, axis, is_one_sided ? length / 2 + 1 : length, is_inverse,
                                 kLongestFourierProduct);
}

// Cut, or padded with zeros.
ValueId with_length(NodeImport& n, ValueId x, int axis, std::int32_t length) {
  const ValueId kept = n.slice(x, axis, 0, length);
  if (!n.ok()) return kNoValue;
  const SymbolicShape none = filled(n.rank(x), 0);
  SymbolicShape after = none;
  after[axis] = length - n.dims(kept)[axis];
  return n.pad(kept, none, after, 0);
}

// A bin and its missing mirror image add up to twice the real part of the one. The first and middle bins have none.
ValueId real_signal(NodeImport& n, ValueId half_spectrum, int axis, std::int32_t length) {
  const std::int32_t bins = length / 2 + 1;
  if (!n.check_table("a Fourier transform that is too long", bins)) return kNoValue;
  std::vector<double> counts(bins, 2);
  counts[0] = 1;
  if (length % 2 == 0) counts.back() = 1;
  Shape line = filled(n.rank(half_spectrum), 1);
  line[axis] = bins;
  const ValueId half = with_length(n, half_spectrum, axis, bins);
  const ValueId whole = with_length(n, n.times(half, n.constant({line, DataType::F32}, counts)), axis, length);
  return n.slice(spectrum_of(n, whole, axis, /*is_one_sided=*/false, /*is_inverse=*/true), -1, 0, 1);
}

void discrete_fourier(NodeImport& n) {
  const ValueId x = n.input(0);
  const int listed = n.opset() < 20 ? n.integer("axis", 1) : n.has_input(2) ? n.known_integer(2, "the axis") : -2;
  const int axis = n.axis(x, listed);
  const bool is_one_sided = n.flag("onesided");
  const bool is_inverse = n.flag("inverse");
  const bool gives_reals = is_one_sided && is_inverse;
  const std::int64_t length = n.has_input(1) ? n.known_integer(1, "the length")
                              : gives_reals  ? 2 * (n.extent(x, axis) - std::int64_t{1})
                                             : n.extent(x, axis);
  if (!n.require(length >= 1 && length < INT32_MAX, "the length must be a positive number of 32 bits")) return;
  const auto count = static_cast<std::int32_t>(length);
  n.set_output(gives_reals ? real_signal(n, x, axis, count)
                           : spectrum_of(n, with_length(n, x, axis, count), axis, is_one_sided, is_inverse));
}

// From {batch, samples, parts} to {batch, frames, length, parts}. It gathers the longest blocks that frames are made
// of.
ValueId frames_of(NodeImport& n, ValueId signals, std::int32_t length, std::int32_t step) {
  const SymbolicShape shape = n.dims(signals);
  if (n.graph().assume(less(shape[1], length))) {
    return n.fail(invalid("the signal is shorter than a frame", "got ", shape[1].example(), " and ", length));
  }
  const std::int32_t block = std::gcd(length, step);
  const Dim frames = (shape[1] - length) / step + 1;
  const Dim blocks = shape[1] / block;
  const ValueId table = n.reshape(n.slice(signals, 1, 0, blocks * block), {shape[0], blocks, block * shape[2]});
  const ValueId numbers = n.reshape(n.count_up(DataType::S32, frames), {frames, 1});
  const std::int32_t blocks_per_step = step / block;
  const ValueId starts = n.times(numbers, n.scalar(blocks_per_step, numbers));
  const ValueId places = n.plus(starts, n.count_up(DataType::S32, length / block));
  return n.reshape(n.add(ops::Gather{1}, {table, places}), {shape[0], frames, length, shape[2]});
}

void short_time_fourier(NodeImport& n) {
  ValueId signals = n.input(0);
  // PyTorch leaves out the last axis of a real signal.
  if (n.rank(signals) == 2) signals = n.reshape(signals, {n.dims(signals)[0], n.dims(signals)[1], 1});
  n.require(n.rank(signals) == 3, "the signal must be [batch, samples, parts]");
  n.require(n.has_input(2) || n.has_input(3), "a window or a frame length is needed");
  const std::int32_t step = n.known_integer(1, "the frame step");
  const std::int32_t length = n.has_input(3) ? n.known_integer(3, "the frame length") : n.extent(n.input(2), 0);
  if (!n.require(step >= 1 && length >= 1, "the frame step and the frame length must be positive")) return;
  ValueId frames = frames_of(n, signals, length, step);
  if (n.has_input(2)) {
    n.require(n.shape(n.input(2)) == Shape{length}, "the window must be a list as long as a frame");
    frames = n.times(frames, n.reshape(n.input(2), {length, 1}));
  }
  n.set_output(spectrum_of(n, frames, 2, n.flag("onesided", true), /*is_inverse=*/false));
}

void set_table(NodeImport& n, const Shape& shape, const std::vector<double>& values) {
  const Result<DataType> type = data_type(n.integer("output_datatype", 1));
  if (n.check(type.status())) n.set_output(n.constant({shape, *type}, values));
}

// a0 - a1 cos(x) + a2 cos(2 x), over one turn.
void cosine_window(NodeImport& n, double a0, double a1, double a2) {
  const std::int32_t size = n.known_integer(0, "the size");
  const bool is_periodic = n.flag("periodic", true);
  if (!n.check_table("a window", size)) return;
  const std::int32_t period = is_periodic ? size : size - 1;
  std::vector<double> values(size, 1);
  for (std::int32_t i = 0; i < size && period > 0; ++i) {
    const double angle = 2 * std::acos(-1.0) * i / period;
    values[i] = a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
  }
  set_table(n, {size}, values);
}

// Triangles whose corners are evenly spaced in mels, and then rounded down to whole bins.
void mel_weights(NodeImport& n) {
  const std::int32_t bands = n.known_integer(0, "the number of bands");
  const std::int32_t length = n.known_integer(1, "the length");
  const std::int32_t rate = n.known_integer(2, "the sample rate");
  const double lowest = n.known_value(3, "the lower edge");
  const double highest = n.known_value(4, "the upper edge");
  n.require(bands >= 1 && length >= 1 && rate >= 1, "the bands, the length and the sample rate must be positive");
  n.require(lowest >= 0 && lowest <= highest && std::isfinite(highest), "the edges must be frequencies, in order");
  const std::int32_t bins = length / 2 + 1;
  if (!n.check_table("a mel matrix", static_cast<double>(bins) * bands)) return;

  const auto mels = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const auto corner = [&](std::int32_t index) {
    const double mel = mels(lowest) + index * (mels(highest) - mels(lowest)) / (bands + 2);
    return std::floor((length + 1.0) * 700 * (std::pow(10, mel / 2595) - 1) / rate);
  };
  std::vector<double> weights(static_cast<std::size_t>(bins) * bands);
  for (std::int32_t band = 0; band < bands; ++band) {
    const double left = corner(band);
    const double peak = corner(band + 1);
    const double right = corner(band + 2);
    for (std::int32_t bin = 0; bin < bins; ++bin) {
      const double foot = bin < peak ? left : right;
      weights[bin * bands + band] = bin == peak ? 1 : bin > left && bin < right ? (bin - foot) / (peak - foot) : 0;
    }
  }
  set_table(n, {bins, bands}, weights);
}

constexpr OperatorImport kSignalOperators[] = {
    {"BlackmanWindow", [](NodeImport& n) { cosine_window(n, 0.42, 0.5, 0.08); }},
    {"DFT", discrete_fourier},
    {"HammingWindow", [](NodeImport& n) { cosine_window(n, 25.0 / 46, 21.0 / 46, 0); }},
    {"HannWindow", [](NodeImport& n) { cosine_window(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", mel_weights},
    {"STFT", short_time_fourier},
};

}  // namespace

OperatorTable signal_operators() { return kSignalOperators; }

}  // namespace trefoil::onnx
