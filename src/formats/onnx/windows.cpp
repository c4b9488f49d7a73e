// Convolutions and pools. They work with the channels last, and a single axis is the width of an image one pixel high.
#include <algorithm>
#include <cmath>

#include "core/fixed_point.h"
#include "core/types.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/slides.h"
#include "graph/decompositions/decompositions.h"
#include "ops/window.h"

namespace trefoil::onnx {
namespace {

using decompositions::padded_along;

// Of an axis that takes a node for each tap.
constexpr std::int32_t kMaxTaps = 256;

// The input's shape for read_slides. Its height and width are fixed only if the padding will depend on them.
Shape window_input(NodeImport& n, const Operand& x, bool is_size_needed) {
  const SymbolicShape shape = n.file_dims(x);
  for (int axis = 2; axis < shape.rank() && is_size_needed; ++axis) n.graph().fix(shape[axis]);
  return shape.example();
}

bool has_strides(NodeImport& n) {
  const Integers strides = n.list("strides");
  return std::any_of(strides.begin(), strides.end(), [](std::int32_t stride) { return stride != 1; });
}

// Of the last two axes.
ops::Window window_of(const Slides& slides) {
  const Slide y = slides.size() > 1 ? slides[slides.size() - 2] : Slide{};
  const Slide& x = slides.back();
  return {{y.size, x.size}, {y.stride, x.stride}, {y.dilation, x.dilation}, {y.before, y.after, x.before, x.after}};
}

// A volume keeps its five axes.
ValueId to_image(NodeImport& n, const Operand& x) {
  const ValueId id = n.arrange(x, channels_last(x.order.rank()));
  const SymbolicShape shape = n.dims(id);
  return shape.rank() == 3 ? n.reshape(id, {shape[0], 1, shape[1], shape[2]}) : id;
}

Operand from_image(NodeImport& n, ValueId image, int rank) {
  if (!n.ok()) return {};
  const SymbolicShape shape = n.dims(image);
  return {rank == 3 ? n.reshape(image, {shape[0], shape[2], shape[3]}) : image, channels_last(rank)};
}

Slides slides_of_weights(NodeImport& n, const Operand& x, const Shape& weights, bool has_output_shape = false) {
  if (n.ok() && (weights.rank() < 3 || weights.rank() > 5)) {
    n.fail(unsupported("only convolutions in one to three dimensions are supported", "the weights are ", weights));
  }
  if (!n.ok()) return {};
  const Integers sizes(weights.begin() + 2, weights.end());
  n.require(n.list("kernel_shape", sizes) == sizes, "kernel_shape does not fit the weights");
  return read_slides(n, window_input(n, x, (pads_to_same(n) && has_strides(n)) || has_output_shape), sizes);
}

// `weights` are {out, in / groups, ...}, with the window's extents and perhaps more of 1.
ValueId convolve_image(NodeImport& n, ValueId image, ValueId weights, ValueId bias, const ops::Window& window,
                       bool is_depthwise) {
  const Shape shape = n.shape(weights);
  const Shape flat{shape[0], shape[1], window.size.height, window.size.width};
  const Dims order = is_depthwise ? Dims{1, 2, 3, 0} : Dims{0, 2, 3, 1};
  const ValueId filters = n.twins().rearrange_weights(n, weights, 0, flat, order);
  if (const auto integers = n.ok() && !is_depthwise ? n.graph().values[weights].integers : nullptr) {
    const ValueId levels = n.permute(n.graph().add_value({"", {flat, DataType::S8}, integers->levels}), order);
    if (!n.ok()) return kNoValue;
    auto permuted = std::make_shared<graph::IntegerWeights>(*integers);
    permuted->levels = n.graph().values[levels].contents;
    n.graph().values[filters].integers = permuted->levels ? permuted : nullptr;
  }
  const std::vector<ValueId> inputs{image, filters, bias};
  return is_depthwise ? n.add(op::DepthwiseConvolution{window.stride, window.padding, window.dilation}, inputs)
                      : n.add(op::Convolution{window.stride, window.padding, window.dilation}, inputs);
}

bool does_nothing(const Slide& slide) {
  return slide.size == 1 && slide.stride == 1 && slide.before == 0 && slide.after == 0;
}

// A volume as a batch of its planes, and the same as one image in which each plane is a row.
ValueId as_planes(NodeImport& n, ValueId volume) {
  const SymbolicShape shape = n.dims(volume);
  return n.ok() ? n.reshape(volume, {shape[0] * shape[1], shape[2], shape[3], shape[4]}) : kNoValue;
}
ValueId as_rows(NodeImport& n, ValueId volume) {
  const SymbolicShape shape = n.dims(volume);
  return n.ok() ? n.reshape(volume, {shape[0], shape[1], shape[2] * shape[3], shape[4]}) : kNoValue;
}
ValueId from_rows(NodeImport& n, ValueId image, const SymbolicShape& volume) {
  return n.ok() ? n.reshape(image, {volume[0], n.dims(image)[1], volume[2], volume[3], n.dims(image)[3]}) : kNoValue;
}

// `weights` are {out, in / groups, depth, height, width}. Video networks often factor their windows into a flat one and
// one along the depth, and those need no copy of the input.
ValueId convolve_volume(NodeImport& n, ValueId volume, ValueId weights, ValueId bias, const Slides& slides,
                        std::int32_t groups) {
  const Slide& z = slides[0];
  const Shape filter = n.shape(weights);
  const SymbolicShape shape = n.dims(volume);
  if (!n.require(product(filter) > 0 && groups > 0, "the window is empty")) return kNoValue;
  const bool is_depthwise = groups > 1 && filter[1] == 1;
  const ops::Window window = window_of(slides);
  if (does_nothing(z)) {
    return as_volume(n, convolve_image(n, as_planes(n, volume), weights, bias, window, is_depthwise), shape[0],
                     shape[1]);
  }
  if (does_nothing(slides[1]) && does_nothing(slides[2])) {
    return from_rows(n, convolve_image(n, as_rows(n, volume), weights, bias, window_of({z, Slide{}}), is_depthwise),
                     shape);
  }
  const std::vector<ValueId> planes = planes_under(n, volume, z.size, z.dilation, {z.stride, z.before, z.after});
  ValueId result = kNoValue;
  if (is_depthwise) {
    // Groups of a few stacked planes would fill the lanes of neither kind of kernel.
    for (std::int32_t tap = 0; tap < z.size && n.ok(); ++tap) {
      const ValueId term =
          convolve_image(n, planes[tap], n.slice(weights, 2, tap, tap + 1), tap == 0 ? bias : kNoValue, window, true);
      result = tap == 0 ? term : n.plus(result, term);
    }
  } else {
    const ValueId filters =
        n.twins().rearrange_weights(n, weights, 0, filter, {0, 3, 4, 2, 1}, /*merges_last_axes=*/true);
    result = n.add(op::Convolution{window.stride, window.padding, window.dilation},
                   {stack_planes(n, planes, groups), filters, bias});
  }
  return as_volume(n, result, shape[0], z.positions(shape[1]));
}

ValueId optional_input(NodeImport& n, std::size_t index) { return n.has_input(index) ? n.input(index) : kNoValue; }

void convolve(NodeImport& n) {
  const Operand x = n.operand(0);
  const ValueId weights = n.input(1);
  n.set_output(convolution(n, x, weights, optional_input(n, 2)));
}

// Sets what is cropped from the whole transposed convolution. A negative amount adds pixels that no input reaches.
void set_cropping(NodeImport& n, Slides& slides) {
  const Integers extra = n.list("output_padding", Integers(slides.size(), 0));
  const Integers wanted = n.list("output_shape");
  n.require(extra.size() == slides.size() && (wanted.empty() || wanted.size() >= slides.size()),
            "the output's padding and shape need an entry for each axis");
  for (std::size_t i = 0; i < slides.size() && n.ok(); ++i) {
    Slide& slide = slides[i];
    const std::int64_t whole = (slide.input - 1LL) * slide.stride + slide.reach() + extra[i];
    std::int64_t output = whole - slide.before - slide.after;
    if (pads_to_same(n)) output = std::int64_t{slide.input} * slide.stride;
    if (!wanted.empty()) output = wanted[wanted.size() - slides.size() + i];
    const bool is_sane = extra[i] >= 0 && output > 0 && std::max(whole, output) <= ops::kMaxWindowReach;
    if (!n.require(is_sane, "the output's size is out of range")) return;
    const auto total = static_cast<std::int32_t>(whole - output);
    if (pads_to_same(n) || !wanted.empty()) {
      // The pixels that an output has beyond the whole convolution all come at the end.
      slide.set_padding(std::max(total, 0), pads_end_more(n));
      slide.after += std::min(total, 0);
    }
    slide.after -= extra[i];
  }
}

// For what op::Deconvolution lacks: groups, dilation, and pixels that no input reaches.
ValueId deconvolve_by_convolution(NodeImport& n, ValueId image, ValueId weights, ValueId bias, const Slides& slides) {
  const std::int32_t groups = n.integer("group", 1);
  const Shape shape = n.shape(weights);
  if (!n.require(
          groups > 0 && shape[0] % groups == 0 && shape[0] == n.shape(image)[n.rank(image) - 1] && product(shape) > 0,
          "the weights and groups do not fit the input's channels")) {
    return kNoValue;
  }
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    image = spread_out(n, image, n.rank(image) - 1 - static_cast<int>(slides.size() - i), slide.reach(),
                       {slide.stride, slide.before, slide.after});
  }
  const ops::Window window = window_of(slides);
  const auto [height, width] = window.size;
  const std::int32_t inputs = shape[0] / groups;
  const std::int32_t outputs = shape[1] * groups;
  const std::int32_t taps = product(shape, 2, shape.rank());
  const ValueId mirrored = decompositions::reverse(n, n.reshape(weights, {groups, inputs, shape[1], taps}), {3});
  if (slides.size() == 3) {
    Slides dense;
    for (const Slide& slide : slides) dense.push_back({1, slide.size, 1, slide.dilation});
    const ValueId filters = n.reshape(n.permute(mirrored, {0, 2, 1, 3}), {outputs, inputs, shape[2], height, width});
    return convolve_volume(n, image, filters, bias, dense, groups);
  }
  if (inputs == 1) {
    const ValueId filters = n.reshape(n.permute(mirrored, {1, 3, 0, 2}), {1, height, width, outputs});
    return n.add(op::DepthwiseConvolution{{}, {}, window.dilation}, {image, filters, bias});
  }
  const ValueId filters = n.reshape(n.permute(mirrored, {0, 2, 3, 1}), {outputs, height, width, inputs});
  return n.add(op::Convolution{{}, {}, window.dilation}, {image, filters, bias});
}

void deconvolve(NodeImport& n) {
  const Operand x = n.operand(0);
  const ValueId weights = n.input(1);
  const ValueId bias = optional_input(n, 2);
  const Shape shape = n.shape(weights);
  Slides slides = slides_of_weights(n, x, shape, n.attribute("output_shape") != nullptr);
  set_cropping(n, slides);
  if (!n.ok()) return;
  const ValueId image = to_image(n, x);
  if (!n.ok()) return;
  const auto is_usual = [](const Slide& slide) { return slide.dilation == 1 && slide.before >= 0 && slide.after >= 0; };
  if (n.integer("group", 1) != 1 || !std::all_of(slides.begin(), slides.end(), is_usual)) {
    return n.set_output(from_image(n, deconvolve_by_convolution(n, image, weights, bias, slides), shape.rank()));
  }
  const ops::Window window = window_of(slides);
  if (slides.size() == 3) {
    const Slide& z = slides[0];
    const ValueId volume = deconvolution_3d(n, {window.stride, window.padding}, {z.stride, z.before, z.after}, image,
                                            n.move_axis(weights, 0, 4), bias);
    return n.set_output({volume, channels_last(5)});
  }
  const ValueId filters = n.twins().rearrange_weights(
      n, weights, 1, {shape[0], shape[1], window.size.height, window.size.width}, {1, 2, 3, 0});
  n.set_output(
      from_image(n, n.add(op::Deconvolution{window.stride, window.padding}, {image, filters, bias}), shape.rank()));
}

// Rounding up adds a window only if that starts before the padding at the end.
std::int32_t pooled_extent(NodeImport& n, const Slide& slide) {
  const std::int32_t room = slide.input + slide.before + slide.after - slide.reach();
  const std::int32_t whole = room < 0 ? 0 : room / slide.stride + 1;
  const bool has_partial = n.flag("ceil_mode") && room % slide.stride != 0 && room > -slide.stride &&
                           whole * slide.stride < slide.input + slide.before;
  return whole + (has_partial ? 1 : 0);
}

// The padding at the end that the last window needs.
std::int32_t overhang(NodeImport& n, const Slide& slide) {
  return std::max((pooled_extent(n, slide) - 1) * slide.stride + slide.reach() - slide.before - slide.input, 0);
}

// For each tap of the window along one axis, the elements that it meets.
std::vector<ValueId> taps_along(NodeImport& n, ValueId x, int axis, const Slide& slide, double padding) {
  const std::int32_t output = pooled_extent(n, slide);
  if (slide.size > kMaxTaps) {
    n.refuse_attribute("the window", slide.size, "up to 256 if it is dilated, has over three axes or gives indices");
  }
  n.require(output > 0, "the window is larger than the padded image");
  const ValueId padded = padded_along(n, x, axis, slide.before, overhang(n, slide), padding);
  std::vector<ValueId> taps;
  for (std::int32_t tap = 0; tap < slide.size && n.ok(); ++tap) {
    const std::int32_t first = tap * slide.dilation;
    taps.push_back(n.slice(padded, axis, first, first + (output - 1) * slide.stride + 1, slide.stride));
  }
  return taps;
}

// Folds each window along one axis, a tap at a time.
ValueId fold_taps(NodeImport& n, ValueId x, int axis, const Slide& slide, Formula formula) {
  ValueId result = kNoValue;
  for (const ValueId tap : taps_along(n, x, axis, slide, formula == Formula::Add ? 0 : -HUGE_VAL)) {
    result = result == kNoValue ? tap : n.apply(formula, {result, tap});
  }
  return result;
}

// For the windows that no kernel takes. Both kinds of pooling can be done one axis after another.
Operand pool_by_axis(NodeImport& n, Operand x, const Slides& slides, op::Pooling::Kind kind) {
  for (std::size_t i = 0; i < slides.size() && n.ok(); ++i) {
    const Slide& slide = slides[i];
    const int axis = x.position(static_cast<int>(i) + 2);
    if (kind == op::Pooling::Kind::Max) {
      x.id = fold_taps(n, x.id, axis, slide, Formula::Maximum);
      continue;
    }
    Shape line = filled(x.order.rank(), 1);
    line[axis] = slide.input;
    ValueId counted = n.broadcast(n.scalar(1, x.id), line);
    Slide over_counted = slide;
    if (n.flag("count_include_pad")) {
      counted = padded_along(n, counted, axis, slide.before, slide.after, 1);
      over_counted = {n.shape(counted)[axis], slide.size, slide.stride, slide.dilation};
    }
    const ValueId sums = fold_taps(n, x.id, axis, slide, Formula::Add);
    const ValueId counts = fold_taps(n, counted, axis, over_counted, Formula::Add);
    x.id = n.over(sums, n.slice(counts, axis, 0, n.shape(sums)[axis]));
  }
  return x;
}

ValueId pool_image(NodeImport& n, ValueId image, Slides slides, op::Pooling::Kind kind, bool is_size_needed) {
  for (std::size_t i = 0; i < slides.size() && n.ok(); ++i) {
    Slide& slide = slides[i];
    const auto axis = static_cast<int>(i + 3 - slides.size());
    const bool is_open = !is_size_needed && !n.dims(image)[axis].is_fixed();
    const std::int32_t needed = is_open ? slide.after : overhang(n, slide);
    const bool counts_padding = n.flag("count_include_pad");
    const std::int32_t zeros_after = counts_padding ? std::min(slide.after, needed) : 0;
    if (counts_padding) {
      image = padded_along(n, image, axis, slide.before, zeros_after, 0);
      slide.before = 0;
    }
    slide.after = needed - zeros_after;
  }
  const ops::Window window = window_of(slides);
  return n.add(op::Pooling{kind, window.size, window.stride, window.padding}, {image});
}

// Each element's place in the flattened tensor. `storage_order` makes the first axis of an image the fastest.
ValueId element_numbers(NodeImport& n, const Operand& x) {
  const Shape shape = n.file_shape(x);
  const bool is_column_major = n.flag("storage_order");
  ValueId numbers = kNoValue;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Shape line = filled(shape.rank(), 1);
    line[x.position(axis)] = shape[axis];
    const std::int32_t stride =
        axis >= 2 && is_column_major ? product(shape, 2, axis) : product(shape, axis + 1, shape.rank());
    const ValueId along = n.reshape(decompositions::sequence(n, DataType::S32, shape[axis], 0, stride), line);
    numbers = axis == 0 ? along : n.plus(numbers, along);
  }
  return numbers;
}

// The place of each window's first maximum. Going from the last axis to the first keeps that order among ties.
ValueId places_of_maxima(NodeImport& n, const Operand& x) {
  const Slides slides = read_slides(n, n.file_shape(x), n.list("kernel_shape"));
  if (!n.ok()) return kNoValue;
  ValueId values = n.convert(x.id, DataType::F32);
  ValueId places = element_numbers(n, x);
  const ValueId zero = n.scalar(0, places);
  for (int i = static_cast<int>(slides.size()) - 1; i >= 0 && n.ok(); --i) {
    const int axis = x.position(i + 2);
    const std::vector<ValueId> candidates = taps_along(n, values, axis, slides[i], -HUGE_VAL);
    const std::vector<ValueId> their_places = taps_along(n, places, axis, slides[i], -1);
    for (std::size_t tap = 0; tap < candidates.size() && n.ok(); ++tap) {
      const ValueId candidate = candidates[tap];
      if (tap == 0) {
        values = candidate;
        places = their_places[0];
        continue;
      }
      // A NaN wins, and padding loses even to minus infinity.
      const ValueId wins = n.apply(Formula::Or, {n.apply(Formula::Less, {values, candidate}),
                                                 n.apply(Formula::NotEqual, {candidate, candidate})});
      const ValueId replaces = n.apply(Formula::Or, {wins, n.apply(Formula::Less, {places, zero})});
      places = n.apply(Formula::Select, {replaces, their_places[tap], places});
      values = n.apply(Formula::Select, {replaces, candidate, values});
    }
  }
  return n.convert(places, DataType::S64);
}

void max_pool(NodeImport& n) {
  const Operand x = n.operand(0);
  if (n.is_output_read(1)) n.set_output({places_of_maxima(n, x), x.order}, 1);
  const DataType type = n.type(x.id);
  if (type != DataType::S8 && type != DataType::U8) return n.set_output(pooling(n, x, op::Pooling::Kind::Max));
  ValueId twin = n.twins().twin_of(x.id);
  if (twin == kNoValue) {
    twin = n.convert(x.id, TensorInfo(DataType::QASYMM8_SIGNED, {1, type == DataType::U8 ? -128 : 0}));
  }
  const ValueId real = n.convert(twin, DataType::F32);
  if (!n.ok()) return;
  n.twins().record(real, twin);
  const Operand pooled = pooling(n, {real, x.order}, op::Pooling::Kind::Max);
  const ValueId result = n.twins().quantize(n, pooled.id, n.quantization(twin));
  n.set_output({n.twins().plain_integers(n, result, type), pooled.order});
}

void norm_pool(NodeImport& n) {
  Operand x = n.operand(0);
  const std::int32_t p = n.integer("p", 2);
  if (p < 1) return n.refuse_attribute("p", p, "1 or more");
  const Slides slides = read_slides(n, n.file_shape(x), n.list("kernel_shape"));
  x.id = n.apply(Formula::Power, {n.apply(Formula::Abs, {x.id}), n.scalar(p, x.id)});
  for (std::size_t i = 0; i < slides.size(); ++i) {
    x.id = fold_taps(n, x.id, x.position(static_cast<int>(i) + 2), slides[i], Formula::Add);
  }
  n.set_output({n.apply(Formula::Power, {x.id, n.scalar(1.0 / p, x.id)}), x.order});
}

constexpr OperatorImport kWindowOperators[] = {
    {"AveragePool", [](NodeImport& n) { n.set_output(pooling(n, n.operand(0), op::Pooling::Kind::Average)); }},
    {"Conv", convolve},
    {"ConvTranspose", deconvolve},
    {"LpPool", norm_pool},
    {"MaxPool", max_pool},
};

}  // namespace

Operand convolution(NodeImport& n, const Operand& x, ValueId weights, ValueId bias) {
  const Shape shape = n.shape(weights);
  const Slides slides = slides_of_weights(n, x, shape);
  const std::int32_t groups = n.integer("group", 1);
  if (!n.ok()) return {};
  if (std::int64_t{groups} * shape[1] != n.graph().expect(n.file_dims(x)[1])) {
    n.fail(invalid("the weights do not fit the input's channels", "input is ", n.file_shape(x), " and weights are ",
                   shape, " in ", groups, " groups"));
  }
  const ValueId input = to_image(n, x);
  const ValueId image = slides.size() == 3
                            ? convolve_volume(n, input, weights, bias, slides, groups)
                            : convolve_image(n, input, weights, bias, window_of(slides), groups > 1 && shape[1] == 1);
  return from_image(n, image, shape.rank());
}

Operand pooling(NodeImport& n, const Operand& x, op::Pooling::Kind kind) {
  const bool is_size_needed = n.flag("ceil_mode") || (pads_to_same(n) && has_strides(n));
  const Slides slides = read_slides(n, window_input(n, x, is_size_needed), n.list("kernel_shape"));
  if (!n.ok()) return {};
  const auto is_unusual = [&](const Slide& slide) {
    return slide.dilation > 1 || (slides.size() > 2 && std::max(slide.before, slide.after) >= slide.size);
  };
  if (slides.size() > 3 || std::any_of(slides.begin(), slides.end(), is_unusual)) {
    n.graph().fix_shape(x.id);
    return pool_by_axis(n, x, slides, kind);
  }
  const ValueId image = to_image(n, x);
  if (slides.size() < 3) return from_image(n, pool_image(n, image, slides, kind, is_size_needed), x.order.rank());
  const Shape volume = n.shape(image);
  const ValueId planes = pool_image(n, as_planes(n, image), {slides[1], slides[2]}, kind, is_size_needed);
  const ValueId flat = as_volume(n, planes, volume[0], volume[1]);
  if (does_nothing(slides[0]) || !n.ok()) return {flat, channels_last(5)};
  const Slide across{product(n.shape(flat), 2, 4)};
  return {from_rows(n, pool_image(n, as_rows(n, flat), {slides[0], across}, kind, is_size_needed), n.dims(flat)),
          channels_last(5)};
}

OperatorTable window_operators() { return kWindowOperators; }

}  // namespace trefoil::onnx
