// Y, U and V are resized first, and only the result is converted to RGB, so the conversion costs nothing for the pixels
// that are dropped. Both steps are linear, and so their order matters only where a colour is beyond RGB's range.
#include "reference/camera.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/bfloat16.h"
#include "core/half.h"
#include "core/types.h"

namespace trefoil::reference {
namespace {

/// The pixels of the crop that one pixel of the resized image reads along an axis, and how much each counts.
/// Lengths are whole numbers: a pixel of the crop is 2 * outputs long, and one of the result is 2 * inputs long.
class FilterWindow {
 public:
  using Filter = op::CameraToTensor::Filter;

  FilterWindow(Filter filter, const CameraAxis& axis, std::int32_t pixel)
      : step_(2 * axis.outputs), centre_((2 * pixel + 1) * axis.inputs) {
    reach_ = filter == Filter::Area          ? axis.inputs + axis.outputs
             : filter == Filter::Antialiased ? 2 * std::max(axis.inputs, axis.outputs)
                                             : step_;
    const bool is_nearest = filter == Filter::Nearest;
    // Of two pixels that are equally near, the nearest is the one that comes later in the tensor.
    first_ = is_nearest ? (centre_ - axis.is_reversed) / step_
                        : std::max<std::int32_t>(centre_ - reach_ + axis.outputs, 0) / step_;
    last_ = is_nearest ? first_ : std::min((centre_ + reach_ - axis.outputs - 1) / step_, axis.inputs - 1);
    // A pixel of the crop cannot overlap one of the result by more than the shorter of the two.
    most_ = filter == Filter::Area ? 2 * std::min(axis.inputs, axis.outputs) : reach_;
  }

  std::int32_t first() const { return first_; }
  std::int32_t last() const { return last_; }
  std::int32_t weight(std::int32_t input) const {
    return std::min(reach_ - std::abs(input * step_ + step_ / 2 - centre_), most_);
  }

 private:
  std::int32_t step_;
  std::int32_t centre_;
  std::int32_t reach_;  // the distance between centres at which the weight becomes 0
  std::int32_t most_;
  std::int32_t first_;
  std::int32_t last_;
};

// A subsampled channel's sample stands for two pixels, and so takes the weights of both.
std::int32_t sample_of(const CameraAxis& axis, std::int32_t input, bool is_subsampled) {
  return (axis.first_input + input) >> (is_subsampled ? 1 : 0);
}

CameraFilter add_filter(const CameraPlan& plan, const CameraAxis& axis, bool is_subsampled, std::int32_t& entries) {
  CameraFilter filter{entries, 1};
  for (std::int32_t pixel = 0; pixel < axis.outputs; ++pixel) {
    const FilterWindow window(plan.filter, axis, pixel);
    const std::int32_t first = sample_of(axis, window.first(), is_subsampled);
    filter.count = std::max(filter.count, sample_of(axis, window.last(), is_subsampled) - first + 1);
  }
  entries += axis.outputs * (1 + filter.count);
  return filter;
}

void fill_filter(const CameraPlan& plan, const CameraAxis& axis, bool is_subsampled, CameraFilter filter,
                 std::int32_t* taps) {
  const std::int32_t last_start = sample_of(axis, axis.inputs - 1, is_subsampled) - filter.count + 1;
  taps += filter.start;
  for (std::int32_t pixel = 0; pixel < axis.outputs; ++pixel, taps += 1 + filter.count) {
    const FilterWindow window(plan.filter, axis, pixel);
    taps[0] = std::min(sample_of(axis, window.first(), is_subsampled), last_start);
    std::fill_n(taps + 1, filter.count, 0);
    std::int64_t total = 0;
    for (std::int32_t i = window.first(); i <= window.last(); ++i) total += window.weight(i);
    // Rounding the running sum, instead of each weight, makes the weights add up exactly.
    std::int64_t sum = 0;
    std::int32_t given = 0;
    for (std::int32_t i = window.first(); i <= window.last(); ++i) {
      sum += window.weight(i);
      const auto rounded = static_cast<std::int32_t>(((sum << kTapBits) + total / 2) / total);
      taps[1 + sample_of(axis, i, is_subsampled) - taps[0]] += rounded - given;
      given = rounded;
    }
  }
}

std::uint32_t stored_bits(float value, const Encoding& output) {
  if (output.type == DataType::F16) return Half(value).bits;
  if (output.type == DataType::BF16) return BFloat16(value).bits;
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  if (output.type == DataType::F32) return bits;
  const IntegerRange range = stored_range(output.type);
  if (is_quantized(output.type)) return quantize(value, output.scale, {0, 0, output.zero_point, range.min, range.max});
  return static_cast<std::int32_t>(std::clamp<double>(std::round(value), range.min, range.max));
}

constexpr std::int32_t without_bits(std::int32_t value, int bits) { return (value + (1 << (bits - 1))) >> bits; }

// Columns are filtered first, and then the row that they make.
std::int32_t resized_sample(const CameraPlan& plan, const CameraTableView& tables, int c, const std::uint8_t* samples,
                            std::int32_t y, std::int32_t x) {
  const std::int32_t* rows = tables.taps_of(tables.filters.y[c], y);
  const std::int32_t* columns = tables.taps_of(tables.filters.x[c], x);
  std::int32_t sum = 0;
  for (std::int32_t j = 0; j < tables.filters.x[c].count; ++j) {
    const std::uint8_t* column = samples + (columns[0] + j) * plan.channels[c].pixel_stride;
    std::int32_t column_sum = 0;
    for (std::int32_t i = 0; i < tables.filters.y[c].count; ++i) {
      column_sum += rows[1 + i] * column[(rows[0] + i) * plan.channels[c].row_stride];
    }
    sum += columns[1 + j] * without_bits(column_sum, kTapBits - kSampleBits);
  }
  return without_bits(sum, kTapBits);
}

std::int32_t level_of(const CameraPlan& plan, const std::int32_t (&samples)[3], int color) {
  if (!plan.is_yuv) return without_bits(samples[color], kSampleBits);
  const YuvMatrix& m = plan.matrix;
  const auto [y, u, v] = samples;
  const std::int32_t chroma = color == 0   ? m.red_v * v + m.red_bias
                              : color == 1 ? m.green_u * u + m.green_v * v + m.green_bias
                                           : m.blue_u * u + m.blue_bias;
  return std::clamp<std::int32_t>((m.luma * y + chroma) >> (kYuvMatrixBits + kSampleBits), 0, 255);
}

}  // namespace

CameraFilters camera_filters(const CameraPlan& plan) {
  CameraFilters filters;
  for (int c = 0; c < 3; ++c) {
    const bool is_new = c == 0 || plan.is_subsampled(c) != plan.is_subsampled(c - 1);
    filters.y[c] = is_new ? add_filter(plan, plan.y, plan.is_subsampled(c), filters.entries) : filters.y[c - 1];
    filters.x[c] = is_new ? add_filter(plan, plan.x, plan.is_subsampled(c), filters.entries) : filters.x[c - 1];
  }
  return filters;
}

void fill_camera_taps(const CameraPlan& plan, const CameraFilters& filters, std::int32_t* taps) {
  for (int c = 0; c < (plan.is_yuv ? 2 : 1); ++c) {
    fill_filter(plan, plan.y, plan.is_subsampled(c), filters.y[c], taps);
    fill_filter(plan, plan.x, plan.is_subsampled(c), filters.x[c], taps);
  }
}

void fill_camera_levels(const CameraPlan& plan, std::uint32_t* levels) {
  for (int color = 0; color < 3; ++color) {
    for (int level = 0; level < 256; ++level) {
      *levels++ = stored_bits((static_cast<float>(level) - plan.mean[color]) * plan.scale[color], plan.output);
    }
  }
}

void camera(const CameraPlan& plan, const CameraTableView& tables, const std::uint8_t* const (&channels)[3],
            void* output) {
  const std::size_t size = element_size(plan.output.type);
  for (std::int32_t row = 0; row < plan.height(); ++row) {
    for (std::int32_t column = 0; column < plan.width(); ++column) {
      const std::int32_t y = plan.y.pixel_at(plan.is_transposed ? column : row);
      const std::int32_t x = plan.x.pixel_at(plan.is_transposed ? row : column);
      const bool is_padding = y < 0 || x < 0;
      std::int32_t samples[3] = {};
      for (int c = 0; c < 3 && !is_padding; ++c) samples[c] = resized_sample(plan, tables, c, channels[c], y, x);
      for (int color = 0; color < 3; ++color) {
        const std::int32_t level = is_padding ? plan.padding[color] : level_of(plan, samples, color);
        const std::int32_t element = (row * plan.width() + column) * plan.pixel_stride() + color * plan.color_stride();
        // The host is little-endian, so an element's bytes are the first of its entry.
        std::memcpy(static_cast<std::byte*>(output) + element * size, &tables.levels[color * 256 + level], size);
      }
    }
  }
}

}  // namespace trefoil::reference
