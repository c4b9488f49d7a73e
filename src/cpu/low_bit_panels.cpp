#include "cpu/low_bit_panels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/half.h"
#include "reference/transformer.h"

namespace trefoil::cpu {

using simd::kChunk;

PackedLowBitKernel::PackedLowBitKernel(const std::string& name, const CpuDevice& device,
                                       const simd::LowBitKernel& kernel, const LowBitDensePlan& plan)
    : Kernel(name),
      device_(device),
      kernel_(kernel),
      plan_(plan),
      chunks_per_block_(divide_up<size_t>(plan.block_size, kChunk)),
      blocks_(plan.blocks()),
      chunks_(blocks_ * chunks_per_block_),
      panels_(divide_up<size_t>(plan.outputs, kernel.columns)) {
  WorkspaceLayout packed;
  packed.add(sizeof(Header));
  bias_ = packed.add(std::uint64_t{panels_} * kernel.columns * (plan.has_bias ? sizeof(float) : 0));
  first_panel_ = packed.add(panel_bytes(/*has_short_scales=*/false) * panels_);
  packed_bytes_ = packed.size();

  layout_.add(plan.constant_weights ? 0 : packed_bytes_);
}

Status PackedLowBitKernel::prepare(const Arguments& arguments) const {
  if (plan_.constant_weights) pack(arguments, arguments.persistent.as());
  return {};
}

Status PackedLowBitKernel::run(const Arguments& arguments) const {
  std::byte* packed = (plan_.constant_weights ? arguments.persistent : arguments.temporary).as();
  if (!plan_.constant_weights) pack(arguments, packed);
  compute(arguments, packed);
  return {};
}

PackedLowBitKernel::Depths PackedLowBitKernel::depths_of(size_t block, size_t chunk, size_t count) const {
  const size_t end = std::min<size_t>((block + 1) * plan_.block_size, plan_.depth);
  const size_t first = std::min(block * plan_.block_size + chunk * kChunk, end);
  return {first, std::min(count * kChunk, end - first)};
}

/// The largest norm of 16 inputs that cannot overflow a sum of the coarse kernel, or 0 if that is too coarse.
float PackedLowBitKernel::norm_limit_for(const std::uint8_t* weights) const {
  if (kernel_.for_one_block == nullptr || !kernel_.for_one_block->is_coarse ||
      plan_.precision != InputPrecision::CoarseInt8 || blocks_ > 1)
    return 0;
  std::int32_t most = 1;
  for (std::int32_t channel = 0; channel < plan_.outputs; ++channel, weights += plan_.row_bytes) {
    for (size_t chunk = 0; chunk < chunks_; ++chunk) {
      const Depths depths = depths_of(0, chunk);
      std::uint8_t levels[kChunk];
      std::fill(std::copy_n(weights + depths.first, depths.count, levels), std::end(levels), 128);
      std::int32_t squares[4] = {};
      for (size_t i = 0; i < kChunk; i += 4) {
        for (size_t j = 0; j < 4; ++j) squares[j] += (levels[i + j] - 128) * (levels[i + j] - 128);
      }
      most = std::max({most, squares[0] + squares[1], squares[2] + squares[3]});
    }
  }
  // Rounding 16 inputs adds up to 2 to their norm. Under the least limit, normally distributed inputs would have over
  // a third more error than 8 bits over the whole tensor give them.
  constexpr float kRounding = 2.01F, kLeastLimit = 100;
  const float limit = INT16_MAX / std::sqrt(static_cast<float>(most)) - kRounding;
  return limit >= kLeastLimit ? limit : 0;
}

// Whatever fills up a chunk meets inputs of zero.
void PackedLowBitKernel::pack_chunk(const std::uint8_t* row, Depths depths, bool is_signed, std::byte* to) const {
  std::uint8_t levels[kChunk] = {};
  if (plan_.bits == 8) {
    std::memcpy(levels, row + depths.first, depths.count);
  } else if (depths.count == kChunk && depths.first % 2 == 0) {
    for (size_t i = 0; i < kChunk / 2; ++i) {
      levels[2 * i] = row[depths.first / 2 + i] & 15;
      levels[2 * i + 1] = row[depths.first / 2 + i] >> 4;
    }
  } else {
    for (size_t i = 0; i < depths.count; ++i) {
      levels[i] = reference::typed::stored_weight(row, 4, static_cast<std::int32_t>(depths.first + i));
    }
  }
  std::uint32_t quads[kChunk / 4];
  std::memcpy(quads, levels, sizeof quads);
  const std::uint32_t flip = !is_signed ? 0 : plan_.bits == 8 ? 0x80808080 : 0x88888888;
  for (size_t i = 0; i < kChunk / 4 * plan_.bits / 8; ++i) {
    const std::uint32_t word = (plan_.bits == 8 ? quads[i] : quads[2 * i] | quads[2 * i + 1] << 4) ^ flip;
    std::memcpy(to + i * kernel_.columns * sizeof word, &word, sizeof word);
  }
}

// Spare columns repeat the last one.
void PackedLowBitKernel::pack(const Arguments& arguments, std::byte* packed) const {
  const size_t columns = kernel_.columns;
  const std::uint8_t* weights = arguments.input(1).as<std::uint8_t>();
  const float* scales = arguments.input(2).as<float>();
  const std::byte* zero_points = arguments.input(3).as();
  const float inverse_gain = 1 / kernel_.gain;
  const auto bits_of = [&](float scale) { return half_bits::same_bits<std::uint32_t>(scale * inverse_gain); };
  const bool are_short = plan_.bits == 4 && std::all_of(scales, scales + plan_.outputs * blocks_,
                                                        [&](float scale) { return (bits_of(scale) & 0xFFFF) == 0; });
  const Header header{are_short, norm_limit_for(weights)};
  *reinterpret_cast<Header*>(packed) = header;
  const auto stride = static_cast<size_t>(panel_bytes(are_short));
  for (size_t place = 0; place < panels_ * columns; ++place) {
    const size_t channel = std::min<size_t>(place, plan_.outputs - 1);
    const size_t column = place % columns;
    std::byte* to = packed + first_panel_ + place / columns * stride;
    for (size_t block = 0; block < blocks_; ++block) {
      const std::uint32_t scale = bits_of(scales[channel * blocks_ + block]);
      const auto upper = static_cast<std::uint16_t>(scale >> 16);
      are_short ? std::memcpy(to + 2 * column, &upper, 2) : std::memcpy(to + 4 * column, &scale, 4);
      to += columns * (are_short ? 2 : 4);
      if (plan_.has_zero_points) {
        to[column] = zero_points[channel * blocks_ + block];
        to += columns;
      }
      for (size_t chunk = 0; chunk < chunks_per_block_; ++chunk, to += columns * kChunk * plan_.bits / 8) {
        pack_chunk(weights + channel * plan_.row_bytes, depths_of(block, chunk), kernel_for(header).is_signed,
                   to + 4 * column);
      }
    }
    if (plan_.has_bias) reinterpret_cast<float*>(packed + bias_)[place] = arguments.input(4).as<float>()[channel];
  }
}

[[gnu::cold]] void PackedLowBitKernel::unpack_row(const std::byte* packed, size_t channel, std::uint8_t* row) const {
  const Header& header = header_of(packed);
  const size_t columns = kernel_.columns;
  const unsigned flip = !kernel_for(header).is_signed ? 0 : plan_.bits == 8 ? 0x80 : 0x88;
  const std::byte* from = panel_at(packed, channel / columns) + channel % columns * 4;
  for (size_t block = 0; block < blocks_; ++block) {
    from += columns * ((header.has_short_scales ? 2 : 4) + (plan_.has_zero_points ? 1 : 0));
    for (size_t chunk = 0; chunk < chunks_per_block_; ++chunk, from += columns * kChunk * plan_.bits / 8) {
      const Depths depths = depths_of(block, chunk);
      for (size_t i = 0, depth = depths.first; i < depths.count; ++i, ++depth) {
        const size_t word = plan_.bits == 8 ? i / 4 : i / 8;
        const unsigned byte = std::to_integer<unsigned>(from[word * columns * 4 + i % 4]) ^ flip;
        if (plan_.bits == 8) {
          row[depth] = static_cast<std::uint8_t>(byte);
        } else {
          const unsigned level = byte >> (i & 4) & 15;
          row[depth / 2] = static_cast<std::uint8_t>(depth % 2 == 0 ? level : row[depth / 2] | level << 4);
        }
      }
    }
  }
}

}  // namespace trefoil::cpu
