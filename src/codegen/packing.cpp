#include "codegen/packing.h"

#include "core/types.h"

namespace trefoil::codegen {
namespace {

class Packer {
 public:
  Packer(const ConvolutionPlan& plan, const std::int8_t* weights, const std::int32_t* bias, std::int32_t offset)
      : plan_(plan), weights_(weights), bias_(bias), offset_(offset) {}

  /// A group with room for `width` channels, of which the `count` from `first` on exist.
  template <class Lane, class Place>
  void add_group(std::int32_t first, std::int32_t count, std::int32_t width, std::int32_t depth, Lane lane,
                 Place place) {
    const std::size_t header = words.size();
    const std::size_t body = header + static_cast<std::size_t>(micro::kHeaderWords) * width;
    words.resize(body + divide_up(width * depth, 4));
    for (std::int32_t c = 0; c < width; ++c) {
      std::int64_t sum = 0;
      for (std::int32_t d = 0; d < depth; ++d) {
        const std::int32_t value = c < count ? weight(first + c, d) : 0;
        const std::int32_t at = place(c, d);
        sum += value;
        words[body + at / 4] |= static_cast<std::int32_t>(((value + offset_) & 0xFFU) << at % 4 * 8);
      }
      const std::int64_t bias = c < count && bias_ != nullptr ? bias_[first + c] : 0;
      // A factor of zero gets a shift, which keeps it on the quick path.
      Multiplier factor = c < count ? plan_.multiplier(first + c) : Multiplier{};
      if (factor.mantissa == 0) factor.exponent = -2;
      words[header + lane(c)] = static_cast<std::int32_t>(bias - sum * (plan_.input.zero_point + offset_));
      words[header + width + lane(c)] = factor.mantissa;
      words[header + width + width + lane(c)] = factor.exponent;
    }
  }

  std::vector<std::int32_t> words;

 private:
  std::int32_t weight(std::int32_t channel, std::int32_t depth) const {
    const ConvolutionPlan::WeightStrides& strides = plan_.weight_strides;
    const std::int32_t tap = depth / plan_.group_inputs;
    if (tap >= plan_.taps()) return 0;
    return weights_[channel * strides.output + tap * strides.tap + depth % plan_.group_inputs * strides.input];
  }

  const ConvolutionPlan& plan_;
  const std::int8_t* weights_;
  const std::int32_t* bias_;
  std::int32_t offset_;
};

}  // namespace

std::vector<std::int32_t> pack_convolution(const micro::Layout& layout, const ConvolutionPlan& plan,
                                           const std::int8_t* weights, const std::int32_t* bias) {
  Packer packer(plan, weights, bias, layout.offset);
  const auto place = [&](std::int32_t channel, std::int32_t depth) {
    return depth / layout.step * layout.step * layout.channels + layout.place(channel, depth % layout.step);
  };
  for (std::int32_t group = 0; group < plan.groups; ++group) {
    for (std::int32_t c = 0; c < plan.group_outputs; c += layout.channels) {
      packer.add_group(group * plan.group_outputs + c, plan.group_outputs - c, layout.channels,
                       whole_steps(layout, plan.taps() * plan.group_inputs), micro::same_lane, place);
    }
  }
  return std::move(packer.words);
}

std::vector<std::int32_t> pack_depthwise(const micro::Layout& layout, const ConvolutionPlan& plan,
                                         const std::int8_t* weights, const std::int32_t* bias) {
  Packer packer(plan, weights, bias, 0);
  for (std::int32_t c = 0; c < plan.groups;) {
    const std::int32_t width = plan.groups - c >= layout.lanes ? layout.lanes : 1;
    packer.add_group(c, width, width, plan.taps(), width > 1 ? layout.lane : micro::same_lane,
                     [&](std::int32_t channel, std::int32_t tap) { return tap * width + channel; });
    c += width;
  }
  return std::move(packer.words);
}

}  // namespace trefoil::codegen
