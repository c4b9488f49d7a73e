// Batch, instance and group norm. All end in one pass that gives each channel an offset, a scale and a shift.
#include <cmath>
#include <numeric>

#include "cpu/cpu_device.h"
#include "cpu/fused_floats.h"

namespace trefoil::cpu {
namespace {

// The tensor is {outer, channels, inner}. With no inner axis, the micro-kernels take several pixels as one row, and the
// channels' terms are repeated along it, so that few channels fill the vectors too.
class MultiplyAddKernel : public Kernel {
 public:
  [[gnu::cold]] MultiplyAddKernel(const char* what, const CpuDevice& device, const MultiplyAdd& op, ops::Inputs inputs)
      : Kernel(join({device.type_kernels(DataType::F32)->name, "_f32_", what})),
        device_(device),
        kernels_(*device.type_kernels(DataType::F32)),
        op_(op) {
    const Shape& shape = inputs[0]->shape();
    outer_ = product(shape, 0, op.first_axis);
    channels_ = product(shape, op.first_axis, op.end_axis);
    inner_ = product(shape, op.end_axis, shape.rank());
    if (channels_ == 1) inner_ *= std::exchange(outer_, 1);
    constexpr size_t kLongRow = 128, kWholeVectors = 16;
    const size_t whole = std::lcm(channels_, kWholeVectors);
    width_ = inner_ > 1 || channels_ >= kLongRow ? channels_
                                                 : std::min(divide_up(kLongRow, whole) * whole, outer_ * channels_);
    for (size_t i = 0; i < 3; ++i) counts_[i] = inputs[i + 1] != nullptr ? inputs[i + 1]->element_count() : 0;
    layout_.add(std::uint64_t{3} * width_ * sizeof(float));
  }

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    float* terms = read_terms(arguments);
    rescale(arguments.input(0).as<float>(), arguments.output(0).as<float>(), outer_, terms);
    return {};
  }

 protected:
  /// Gives `width_` offsets, then as many scales and shifts. Only the first `channels_` of each are set.
  [[gnu::noinline]] float* read_terms(const Arguments& arguments) const {
    float* terms = arguments.temporary.as<float>();
    const bool negates[] = {op_.subtracts_offset, false, op_.subtracts_shift};
    for (size_t i = 0; i < 3; ++i) {
      float* to = terms + i * width_;
      const float* from = counts_[i] > 0 ? arguments.input(i + 1).as<float>() : &kNothingToAdd;
      repeat(to, std::copy_n(from, std::max<size_t>(counts_[i], 1), to) - to, channels_);
      for (size_t c = 0; negates[i] && c < channels_; ++c) to[c] = -to[c];
    }
    return terms;
  }

  [[gnu::noinline]] static void repeat(float* terms, size_t done, size_t count) {
    for (; done < count; done *= 2) std::copy_n(terms, std::min(done, count - done), terms + done);
  }

  /// The terms start at `terms`, in each of the three arrays.
  [[gnu::noinline]] void rescale_rows(const float* input, float* output, size_t rows, size_t length,
                                      const float* terms) const {
    kernels_.affine_rows({input, output, rows, length, terms, terms + width_, terms + 2 * width_,
                          /*is_by_row=*/inner_ > 1, op_.activation.lower, op_.activation.upper});
  }

  [[gnu::noinline]] void rescale(const float* input, float* output, size_t outer, float* terms) const {
    for (size_t i = 0; i < 3; ++i) repeat(terms + i * width_, channels_, width_);
    const size_t count = outer * channels_ * inner_;
    const size_t row = inner_ > 1 ? inner_ : width_;
    // Threads may share a long plane.
    const size_t unit = inner_ > 1 ? std::min<size_t>(inner_, 1024) : width_;
    device_.for_ranges(divide_up(count, unit), unit / 4.0, [&](size_t first, size_t last, size_t /*worker*/) {
      for (size_t at = first * unit, end = std::min(last * unit, count); at < end;) {
        const size_t channel = inner_ > 1 ? at / row % channels_ : 0;
        const size_t length = std::min(row - at % row, end - at);
        const size_t rows = length < row ? 1 : std::min((end - at) / row, inner_ > 1 ? channels_ - channel : count);
        rescale_rows(input + at, output + at, rows, length, terms + channel);
        at += rows * length;
      }
    });
  }

  /// Unlike 0, it leaves even the sign of a zero as it is.
  static constexpr float kNothingToAdd = -0.0F;

  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  MultiplyAdd op_;
  size_t outer_;
  size_t channels_;
  size_t inner_;
  size_t width_;
  size_t counts_[3];
  WorkspaceLayout layout_;
};

// One pass sums the deviations from a guess at the mean, and their squares. The variance is the difference of two
// terms, which would cancel if the guess were many deviations off. In that rare case the pass is repeated from the
// mean.
class GroupNormKernel final : public MultiplyAddKernel {
 public:
  [[gnu::cold]] GroupNormKernel(const CpuDevice& device, const GroupNormalize& op, ops::Inputs inputs)
      : MultiplyAddKernel("group_norm", device, op.affine, inputs),
        batch_(inputs[0]->shape()[0]),
        group_channels_(op.group_channels),
        epsilon_(op.epsilon) {
    // Each item of the batch has terms of its own.
    (channels_ == 1 ? inner_ : outer_) /= batch_;
    if (inner_ == 1) width_ = std::min(width_, outer_ * channels_);
    constexpr size_t kLeastRows = 64, kMostBands = 16;
    bands_ = std::clamp<size_t>(outer_ * channels_ / width_ / kLeastRows, 1, kMostBands);
    sums_offset_ = layout_.add(std::uint64_t{2} * bands_ * width_ * sizeof(float));
  }

  Status run(const Arguments& arguments) const override {
    const size_t count = outer_ * channels_ * inner_;
    for (size_t item = 0; item < batch_; ++item) {
      const float* input = arguments.input(0).as<float>() + item * count;
      float* output = arguments.output(0).as<float>() + item * count;
      float* terms = read_terms(arguments);
      if (inner_ > 1) {
        normalize_planes(input, output, terms);
      } else {
        measure_pixels(input, terms, (arguments.temporary + sums_offset_).as<float>());
        rescale(input, output, outer_, terms);
      }
    }
    return {};
  }

 private:
  /// Of one group's deviations, while they are being summed.
  struct Totals {
    double sum = 0;
    double squares = 0;
  };

  double group_size() const { return static_cast<double>(outer_ * group_channels_ * inner_); }

  /// Sets a group's offsets from a few elements, which are spread over `count` that lie `stride` apart.
  [[gnu::noinline]] void guess_mean(const float* input, size_t count, size_t stride, float* terms) const {
    double sum = 0;
    for (size_t eighth = 1; eighth < 8; eighth += 2) sum += input[count * eighth / 8 * stride];
    terms[0] = static_cast<float>(sum / -4);
    repeat(terms, 1, group_channels_);
  }

  /// Moves a group's offsets to its mean if they were far from it, and says so.
  [[gnu::noinline]] bool corrects_guess(Totals totals, float* terms) const {
    const double mean = totals.sum / group_size();
    if (!(totals.sum * mean > 0.8 * totals.squares)) return false;
    terms[0] -= static_cast<float>(mean);
    repeat(terms, 1, group_channels_);
    return true;
  }

  [[gnu::noinline]] void fold_statistics(Totals totals, float* terms) const {
    const double mean = totals.sum / group_size();
    const double variance = std::max(totals.squares / group_size() - mean * mean, 0.0);
    const float factor = 1 / std::sqrt(static_cast<float>(variance) + epsilon_);
    for (size_t c = 0; c < group_channels_; ++c) {
      float& scale = terms[width_ + c];
      scale *= factor;
      terms[2 * width_ + c] -= static_cast<float>(mean) * scale;
    }
  }

  // A group is one run of memory, which is rescaled while it is still in the cache.
  void normalize_planes(const float* input, float* output, float* all_terms) const {
    const size_t length = group_channels_ * inner_;
    device_.for_ranges(channels_ / group_channels_, 60 + length / 2.0, [&](size_t first, size_t last, size_t) {
      for (size_t group = first; group < last; ++group) {
        const float* from = input + group * length;
        float* terms = all_terms + group * group_channels_;
        guess_mean(from, length, 1, terms);
        Totals totals = sum_plane(from, length, terms[0]);
        if (corrects_guess(totals, terms)) totals = sum_plane(from, length, terms[0]);
        fold_statistics(totals, terms);
        rescale_rows(from, output + group * length, group_channels_, inner_, terms);
      }
    });
  }

  [[gnu::noinline]] Totals sum_plane(const float* input, size_t length, float offset) const {
    // Few enough not to blur a float.
    constexpr size_t kTermsAtOnce = 4096;
    Totals totals;
    for (size_t at = 0; at < length; at += kTermsAtOnce) {
      const simd::Moments part = kernels_.row_moments(input + at, std::min(kTermsAtOnce, length - at), offset);
      totals = {totals.sum + part.sum, totals.squares + part.squares};
    }
    return totals;
  }

  void measure_pixels(const float* input, float* terms, float* sums) const {
    for (size_t c = 0; c < channels_; c += group_channels_) guess_mean(input + c, outer_, channels_, terms + c);
    sum_bands(input, terms, sums);
    bool has_moved = false;
    for (size_t c = 0; c < channels_; c += group_channels_) has_moved |= corrects_guess(totals_of(sums + c), terms + c);
    if (has_moved) sum_bands(input, terms, sums);
    for (size_t c = 0; c < channels_; c += group_channels_) fold_statistics(totals_of(sums + c), terms + c);
  }

  // Each band of the image has its own sums and squares for each column, so threads do not change the result.
  [[gnu::noinline]] void sum_bands(const float* input, float* offsets, float* all_sums) const {
    repeat(offsets, channels_, width_);
    const size_t count = outer_ * channels_;
    const size_t band_size = divide_up(divide_up(count, width_), bands_) * width_;
    device_.for_ranges(bands_, band_size / 4.0, [&](size_t first, size_t last, size_t /*worker*/) {
      constexpr size_t kRowsAtOnce = 8;
      for (size_t band = first; band < last; ++band) {
        float* sums = all_sums + 2 * band * width_;
        std::fill_n(sums, 2 * width_, 0);
        for (size_t at = band * band_size, end = std::min(at + band_size, count); at < end;) {
          const size_t length = std::min(width_, end - at);
          const size_t rows = std::min((end - at) / length, kRowsAtOnce);
          kernels_.column_moments(input + at, rows, length, offsets, sums, sums + width_);
          at += rows * length;
        }
      }
    });
  }

  [[gnu::noinline]] Totals totals_of(const float* sums) const {
    Totals totals;
    for (size_t band = 0; band < bands_; ++band, sums += 2 * width_) {
      for (size_t pixel = 0; pixel < width_; pixel += channels_) {
        for (size_t at = pixel; at < pixel + group_channels_; ++at) {
          totals = {totals.sum + sums[at], totals.squares + sums[width_ + at]};
        }
      }
    }
    return totals;
  }

  size_t batch_;
  size_t group_channels_;
  float epsilon_;
  size_t bands_;
  size_t sums_offset_;
};

}  // namespace

[[gnu::cold]] Result<KernelPointer> make_fused(const MultiplyAdd& op, const Device& device, ops::Inputs inputs) {
  return new_kernel<MultiplyAddKernel>("multiply_add", CpuDevice::of(device), op, inputs);
}

[[gnu::cold]] Result<KernelPointer> make_fused(const GroupNormalize& op, const Device& device, ops::Inputs inputs) {
  return new_kernel<GroupNormKernel>(CpuDevice::of(device), op, inputs);
}

}  // namespace trefoil::cpu
