#include "codegen/packing.h"

#include <cstdlib>
#include <cstring>

#include "core/types.h"

namespace trefoil::codegen {
namespace {

/// One output channel. The default one fills up a group.
struct Channel {
  std::vector<std::int32_t> weights;  ///< without their zero point, or the bits of floats
  std::int64_t bias = 0;              ///< likewise
  Multiplier factor;
};

/// How a layer's numbers are stored.
struct Storage {
  std::int32_t weight_bits = 8;
  std::int32_t weight_zero_point = 0;
  std::int32_t input_zero_point = 0;  ///< as the kernel sees it
};

std::int32_t stored_value(DataType type, const void* values, std::int32_t index) {
  if (type == DataType::QASYMM8) return static_cast<const std::uint8_t*>(values)[index];
  if (element_size(type) == 1) return static_cast<const std::int8_t*>(values)[index];
  std::int32_t bits = 0;
  std::memcpy(&bits, static_cast<const std::int32_t*>(values) + index, sizeof bits);
  return bits;
}

Channel channel_of(const ConvolutionPlan& plan, const Weights& weights, std::int32_t index) {
  const ConvolutionPlan::WeightStrides& strides = plan.weight_strides;
  const std::int32_t zero_point = plan.weight_quantization.zero_point();
  Channel channel;
  for (std::int32_t tap = 0; tap < plan.taps(); ++tap) {
    for (std::int32_t i = 0; i < plan.group_inputs; ++i) {
      const std::int32_t at = index * strides.output + tap * strides.tap + i * strides.input;
      channel.weights.push_back(stored_value(plan.weight_type, weights.values, at) - zero_point);
    }
  }
  if (weights.bias != nullptr) {
    channel.bias = plan.bias_type == DataType::S64 ? static_cast<const std::int64_t*>(weights.bias)[index]
                                                   : stored_value(plan.bias_type, weights.bias, index);
  }
  if (plan.input.type != DataType::F32) channel.factor = plan.multiplier(index);
  // The shorter mantissa of rescale_wide.
  std::int32_t& mantissa = channel.factor.mantissa;
  if (plan.wide_sums()) mantissa = mantissa < 0x7FFF0000 ? (mantissa + (1 << 15)) >> 16 << 16 : 0x7FFF0000;
  return channel;
}

std::vector<Channel> channels_of(const ConvolutionPlan& plan, const Weights& weights) {
  std::vector<Channel> channels;
  channels.reserve(plan.output_channels());
  for (std::int32_t c = 0; c < plan.output_channels(); ++c) channels.push_back(channel_of(plan, weights, c));
  return channels;
}

class Packer {
 public:
  Packer(const micro::Layout& layout, const Storage& storage) : layout_(layout), storage_(storage) {}

  /// A group with room for `width` channels, of which the first `count` exist.
  template <class Lane, class Place>
  void add_group(const Channel* channels, std::int32_t count, std::int32_t width, std::int32_t depth, Lane lane,
                 Place place) {
    const std::size_t header = words_.size();
    const std::size_t body = header + static_cast<std::size_t>(layout_.header_words) * width;
    words_.resize(header + micro::words_in_group(width, layout_.header_words, depth, storage_.weight_bits));
    const Channel absent;
    for (std::int32_t c = 0; c < width; ++c) {
      const Channel& channel = c < count ? channels[c] : absent;
      const auto known = static_cast<std::int32_t>(channel.weights.size());
      std::int64_t sum = 0;
      for (std::int32_t d = 0; d < depth; ++d) {
        const std::int32_t value = d < known ? channel.weights[d] : 0;
        sum += value;
        put(body, place(c, d), value + storage_.weight_zero_point);
      }
      words_[header + lane(c)] = static_cast<std::int32_t>(channel.bias - sum * storage_.input_zero_point);
      if (layout_.header_words == 1) continue;
      words_[header + width + lane(c)] = channel.factor.mantissa;
      // A factor of zero gets a shift, which keeps it on the quick path.
      words_[header + width + width + lane(c)] = channel.factor.mantissa == 0 ? -2 : channel.factor.exponent;
    }
  }

  /// Channels that read the same patch, with room for at least `room` of them.
  void add_matrix(const Channel* channels, std::int32_t count, std::int32_t room, std::int32_t depth) {
    const auto place = [&](std::int32_t channel, std::int32_t at) {
      return at / layout_.step * layout_.step * layout_.channels + layout_.place(channel, at % layout_.step);
    };
    for (std::int32_t c = 0; c < room; c += layout_.channels) {
      add_group(channels + std::min(c, count), count - c, layout_.channels, whole_steps(layout_, depth),
                micro::same_lane, place);
    }
  }

  void add_wide_header(const Channel& channel) {
    words_.insert(words_.end(), {static_cast<std::int32_t>(channel.bias), static_cast<std::int32_t>(channel.bias >> 32),
                                 channel.factor.mantissa, channel.factor.exponent});
  }

  Packed finish() && { return {std::move(words_), storage_.weight_bits}; }

 private:
  void put(std::size_t body, std::int64_t place, std::uint32_t value) {
    const std::int32_t bits = storage_.weight_bits;
    if (const std::int64_t run = layout_.nibble_run; bits == 4) {
      place = place / (2 * run) * (2 * run) + place % run * 2 + place / run % 2;
    }
    words_[body + place * bits / 32] |= static_cast<std::int32_t>((value & (~0U >> (32 - bits))) << place * bits % 32);
  }

  const micro::Layout& layout_;
  Storage storage_;
  std::vector<std::int32_t> words_;
};

bool fits_four_bits(const Channel& channel) {
  return std::all_of(channel.weights.begin(), channel.weights.end(),
                     [](std::int32_t weight) { return weight >= -8 && weight < 8; });
}

/// A row of an int8 matrix. The zero point goes into the bias here, since a recurrent layer has two.
Channel row_of(const std::int8_t* matrix, std::int32_t row, std::int32_t depth, std::int64_t bias,
               std::int32_t zero_point, Multiplier factor) {
  const std::int8_t* first = matrix + std::ptrdiff_t{row} * depth;
  Channel channel{{first, first + depth}, bias, factor};
  for (const std::int64_t weight : channel.weights) channel.bias -= weight * zero_point;
  return channel;
}

}  // namespace

Packed pack_convolution(const micro::Layout& layout, const ConvolutionPlan& plan, const Weights& weights) {
  const std::vector<Channel> channels = channels_of(plan, weights);
  Storage storage{plan.input.type == DataType::F32 ? 32 : 8, plan.weight_quantization.zero_point(),
                  plan.input.zero_point};
  if (plan.input.type == DataType::QASYMM8) storage.weight_zero_point += layout.uint8_offset;
  if (plan.input.type == DataType::QASYMM8_SIGNED) {
    const bool is_narrow = std::all_of(channels.begin(), channels.end(), fits_four_bits);
    storage = {is_narrow ? 4 : 8, is_narrow ? 8 : layout.offset, plan.input.zero_point + layout.offset};
  }
  Packer packer(layout, storage);
  for (std::int32_t first = 0; first < plan.output_channels(); first += plan.group_outputs) {
    packer.add_matrix(&channels[first], plan.group_outputs, plan.group_outputs, plan.taps() * plan.group_inputs);
  }
  return std::move(packer).finish();
}

Packed pack_wide_convolution(const micro::Layout& layout, const ConvolutionPlan& plan, const Weights& weights) {
  const std::vector<Channel> channels = channels_of(plan, weights);
  const std::int32_t depth = plan.taps() * plan.group_inputs;
  Packer packer(layout, {});
  for (std::int32_t first = 0, count = 0; first < plan.output_channels(); first += count) {
    count = std::min(plan.group_outputs - first % plan.group_outputs, micro::kUnitsInBlock);
    for (std::int32_t c = 0; c < count; ++c) packer.add_wide_header(channels[first + c]);
    for (std::int32_t at = 0; at < depth; at += micro::kDepthOfPart) {
      const std::int32_t length = std::min(depth - at, micro::kDepthOfPart);
      std::vector<Channel> parts(count);
      for (std::int32_t c = 0; c < count; ++c) {
        const auto start = channels[first + c].weights.begin() + at;
        parts[c].weights.assign(start, start + length);
      }
      packer.add_matrix(parts.data(), count, micro::block_rows(count), length);
    }
  }
  return std::move(packer).finish();
}

Packed pack_depthwise(const micro::Layout& layout, const ConvolutionPlan& plan, const Weights& weights) {
  const std::vector<Channel> channels = channels_of(plan, weights);
  const bool widens = layout.widens_depthwise || plan.input.type == DataType::QASYMM8;
  Packer packer(layout, {plan.input.type == DataType::F32 ? 32 : widens ? 16 : 8, 0, plan.input.zero_point});
  for (std::int32_t c = 0; c < plan.groups;) {
    const std::int32_t width = plan.groups - c >= layout.lanes ? layout.lanes : 1;
    packer.add_group(&channels[c], width, width, plan.taps(), width > 1 ? layout.lane : micro::same_lane,
                     [&](std::int32_t channel, std::int32_t tap) { return tap * width + layout.weight_lane(channel); });
    c += width;
  }
  return std::move(packer).finish();
}

Packed pack_recurrent(const micro::Layout& layout, const RecurrentPlan& plan, const Weights& weights,
                      const std::int8_t* recurrent_weights) {
  const auto bias = [&](std::int32_t row) {
    return weights.bias != nullptr ? static_cast<const std::int32_t*>(weights.bias)[row] : 0;
  };
  const auto of_input = [&](int gate, std::int32_t row) {
    return row_of(static_cast<const std::int8_t*>(weights.values), row, plan.depth, bias(row), plan.input_zero_point,
                  plan.input_factors[gate]);
  };
  const auto of_state = [&](int gate, std::int32_t row) {
    return row_of(recurrent_weights, row, plan.units,
                  plan.kind == RecurrentPlan::Kind::Gru ? bias(plan.gates * plan.units + row) : 0,
                  plan.stage.zero_point, plan.state_factors[gate]);
  };
  Packer packer(layout, {8, layout.offset, layout.offset});
  const auto add_block = [&](std::int32_t first, std::int32_t depth, const auto& make_row) {
    const std::int32_t count = std::min(plan.units - first, micro::kUnitsInBlock);
    for (int gate = 0; gate < plan.gates; ++gate) {
      std::vector<Channel> rows(count);
      for (std::int32_t i = 0; i < count; ++i) rows[i] = make_row(gate, gate * plan.units + first + i);
      packer.add_matrix(rows.data(), count, micro::block_rows(count), depth);
    }
  };
  for (std::int32_t first = 0; first < plan.units; first += micro::kUnitsInBlock) {
    add_block(first, plan.depth, of_input);
    add_block(first, plan.units, of_state);
  }
  return std::move(packer).finish();
}

Packed pack_features(const micro::Layout& layout, const SvdfPlan& plan, const std::int8_t* weights) {
  const std::int32_t filters = plan.units * plan.rank;
  std::vector<Channel> rows(filters);
  for (std::int32_t i = 0; i < filters; ++i)
    rows[i] = row_of(weights, i, plan.depth, 0, plan.input_zero_point, plan.feature_factor);
  Packer packer(layout, {8, layout.offset, layout.offset});
  packer.add_matrix(rows.data(), filters, round_up(filters, 4), plan.depth);
  return std::move(packer).finish();
}

std::int32_t largest_exponent(const ConvolutionPlan& plan) {
  std::int32_t largest = INT32_MIN;
  for (std::int32_t c = 0; c < plan.output_channels(); ++c) {
    if (const Multiplier factor = plan.multiplier(c); factor.mantissa != 0)
      largest = std::max(largest, factor.exponent);
  }
  return largest;
}

bool int16_sums_fit(const ConvolutionPlan& plan, const Weights& weights) {
  for (std::int32_t c = 0; c < plan.output_channels(); ++c) {
    const Channel channel = channel_of(plan, weights, c);
    std::int64_t room = INT32_MAX;
    for (const std::int32_t weight : channel.weights) room -= std::int64_t{std::abs(weight)} << 15;
    if (channel.bias > room || channel.bias < -room) return false;
  }
  return true;
}

}  // namespace trefoil::codegen
