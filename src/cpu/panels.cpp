#include "cpu/panels.h"

#include <algorithm>
#include <cstring>

#include "cpu/kernels/squares.h"
#include "cpu/short_rows.h"

namespace trefoil::cpu {
namespace {

constexpr size_t kVectorBytes = 16;
using ByteVector = simd::VectorOf<std::uint8_t, kVectorBytes>::Type;
using ShortVector = simd::VectorOf<std::uint16_t, kVectorBytes>::Type;

/// A sum for each byte of a vector, which has room for 256 terms.
struct ByteSums {
  void add(ByteVector bytes) {
    const auto pairs = reinterpret_cast<ShortVector>(bytes);
    even += pairs & 255;
    odd += pairs >> 8;
  }
  std::int32_t operator[](size_t lane) const { return (lane % 2 == 0 ? even : odd)[lane / 2]; }

  ShortVector even{};
  ShortVector odd{};
};

}  // namespace

PanelWriter::PanelWriter(const simd::GemmKernel& kernel, const ConvolutionPlan& plan, std::byte* body, size_t bytes)
    : body_(body),
      size_(weight_format(plan).block_bytes),
      group_(kernel.group),
      group_stride_(kernel.columns * group_ * size_),
      channel_stride_(plan.weight_strides.output * size_),
      depth_stride_(plan.weight_strides.input * size_),
      is_unsigned_(weight_format(plan).packer == WeightFormat::Packer::ToSigned) {
  std::memset(body, is_unsigned_ ? 128 : 0, bytes);
}

// For weights that lie along the depth. Each group moves as one Unit.
template <class Unit>
PanelWriter::Done PanelWriter::transpose_groups(const std::byte* weights, size_t channels, size_t count,
                                                std::byte* to) const {
  constexpr size_t kSide = kVectorBytes / sizeof(Unit);
  const size_t groups = count / group_ / kSide * kSide;
  const auto from_stride = static_cast<std::ptrdiff_t>(channel_stride_);
  const auto to_stride = static_cast<std::ptrdiff_t>(group_stride_);
  for (size_t channel = 0; channel + kSide <= channels; channel += kSide) {
    for (size_t group = 0; group < groups; group += kSide) {
      simd::transpose_square<Unit>(weights + channel * from_stride + group * sizeof(Unit), from_stride,
                                   to + group * to_stride + channel * sizeof(Unit), to_stride);
    }
  }
  return {channels / kSide * kSide, groups * group_};
}

// For bytes that lie along the channels. A panel of bytes is a multiple of eight channels wide.
template <size_t kGroup>
PanelWriter::Done PanelWriter::interleave_rows(const std::byte* weights, size_t channels, size_t count,
                                               std::byte* to) const {
  const size_t from_stride = depth_stride_, to_stride = group_stride_;
  // What follows the last channel belongs to a later row, and may be read if there is one. It meets no output.
  const size_t spare_rows = divide_up(round_up(channels, kVectorBytes) - channels, from_stride);
  const size_t safe_groups = (count - std::min(count, spare_rows)) / kGroup;
  const size_t groups = count / kGroup;
  for (size_t channel = 0; channel < channels; channel += kVectorBytes) {
    const bool is_half = channels - channel <= kVectorBytes / 2;
    for (size_t group = 0; group < groups; ++group) {
      const std::byte* from = weights + group * kGroup * from_stride + channel;
      ByteVector rows[kGroup];
      if (group < safe_groups) {
        TREFOIL_UNROLL
        for (size_t i = 0; i < kGroup; ++i) rows[i] = simd::read<ByteVector>(from + i * from_stride);
      } else {
        std::byte last[kGroup][kVectorBytes] = {};
        copy_rows(std::min(channels - channel, kVectorBytes), from, static_cast<std::ptrdiff_t>(from_stride), last[0],
                  kVectorBytes, kGroup);
        std::memcpy(rows, last, sizeof rows);
      }
      simd::interleave(rows);
      TREFOIL_UNROLL
      for (size_t i = 0; i < kGroup; ++i) {
        if (i < kGroup / 2 || !is_half)
          simd::write(to + group * to_stride + channel * kGroup + i * kVectorBytes, rows[i]);
      }
    }
  }
  return {channels, groups * kGroup};
}

PanelWriter::Done PanelWriter::write_in_bulk(const std::byte* weights, size_t channels, size_t count,
                                             std::byte* to) const {
  if (depth_stride_ == size_) {
    if (group_ * size_ == 2) return transpose_groups<std::uint16_t>(weights, channels, count, to);
    if (group_ * size_ == 4) return transpose_groups<std::uint32_t>(weights, channels, count, to);
  } else if (channel_stride_ == size_ && group_ == 1) {
    copy_rows(channels * size_, weights, static_cast<std::ptrdiff_t>(depth_stride_), to,
              static_cast<std::ptrdiff_t>(group_stride_), count);
    return {channels, count};
  } else if (channel_stride_ == 1 && size_ == 1 && depth_stride_ > 0) {
    if (group_ == 2) return interleave_rows<2>(weights, channels, count, to);
    if (group_ == 4) return interleave_rows<4>(weights, channels, count, to);
    if (group_ == 8) return interleave_rows<8>(weights, channels, count, to);
  }
  return {0, 0};
}

void PanelWriter::write_channel(size_t channel, size_t depth, const std::byte* weights, size_t count) const {
  const auto place = [&](size_t i) {
    return body_ + (depth + i) / group_ * group_stride_ + (channel * group_ + (depth + i) % group_) * size_;
  };
  const auto from_stride = static_cast<std::ptrdiff_t>(depth_stride_ * group_);
  const auto to_stride = static_cast<std::ptrdiff_t>(group_stride_);
  size_t done = 0;
  if (depth_stride_ == size_ && depth % group_ == 0) {
    copy_rows(group_ * size_, weights, from_stride, place(0), to_stride, count / group_);
    done = count - count % group_;
  }
  // The rest, one place in the groups at a time.
  for (size_t i = done; i < count && i < done + group_; ++i) {
    copy_rows(size_, weights + i * depth_stride_, from_stride, place(i), to_stride, divide_up(count - i, group_));
  }
}

void PanelWriter::write(size_t depth, const std::byte* weights, size_t channels, size_t count) const {
  const Done done = depth % group_ == 0
                        ? write_in_bulk(weights, channels, count, body_ + depth / group_ * group_stride_)
                        : Done{0, 0};
  for (size_t channel = done.count < count ? 0 : done.channels; channel < channels; ++channel) {
    const size_t first = channel < done.channels ? done.count : 0;
    write_channel(channel, depth + first, weights + channel * channel_stride_ + first * depth_stride_, count - first);
  }
}

void PanelWriter::finish_bytes(size_t depth, size_t taken, std::int32_t zero_point, ChannelSums* sums) const {
  const size_t columns = group_stride_ / group_;
  const size_t bytes = depth * columns;
  if (is_unsigned_) {
    for (std::byte *at = body_, *end = body_ + bytes; at < end; at += kVectorBytes) {
      simd::write(at, simd::read<ByteVector>(at) ^ 128);
    }
  }
  std::fill_n(sums, columns,
              ChannelSums{-128 * static_cast<std::int64_t>(depth) - zero_point * static_cast<std::int64_t>(taken),
                          -std::abs(zero_point) * static_cast<std::int64_t>(depth - taken)});
  // Vectors that are a period apart hold the same channels.
  const size_t period = group_stride_ % kVectorBytes == 0 ? group_stride_ : 2 * group_stride_;
  const ByteVector origin = ByteVector{} + static_cast<std::uint8_t>(zero_point + 128);
  const int group_bits = __builtin_ctzl(group_);
  for (size_t first = 0; first < bytes; first += 256 * period) {
    const size_t end = std::min(first + 256 * period, bytes);
    for (size_t strip = 0; strip < period; strip += kVectorBytes) {
      ByteSums plain, absolute;
      for (size_t at = first + strip; at < end; at += period) {
        const ByteVector raised = simd::read<ByteVector>(body_ + at) ^ 128;
        plain.add(raised);
        absolute.add(simd::greater(raised, origin) - simd::lesser(raised, origin));
      }
      TREFOIL_UNROLL
      for (size_t lane = 0; lane < kVectorBytes; ++lane) {
        const size_t place = (strip + lane) >> group_bits;
        ChannelSums& own = sums[place < columns ? place : place - columns];
        own.plain += plain[lane];
        own.absolute += absolute[lane];
      }
    }
  }
}

}  // namespace trefoil::cpu
