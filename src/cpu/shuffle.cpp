// Finding a row of a few elements would take longer than copying it. So the innermost axes make one *block* of the
// output, and a table says where each of its elements comes from.
#include "cpu/shuffle.h"

#include <cstring>

#include "cpu/spans.h"

namespace trefoil::cpu {
namespace {

constexpr std::int32_t kLongestShuffledRow = 16, kLargestShuffledBlock = 512;

bool shuffles_short_rows(const MapPlan& plan) {
  const Loop::Axis& row = plan.loop.inner();
  return plan.method == MapPlan::Method::Copy && plan.loop.rank() > 1 && row.extent <= kLongestShuffledRow &&
         row.strides[0] != 1 && row.strides[1] == 1;
}

class ShuffleKernel final : public Kernel {
 public:
  ShuffleKernel(const std::string& name, const CpuDevice& device, const MapPlan& plan)
      : Kernel(name), device_(device), plan_(plan), blocks_(plan.loop), sources_(1) {
    const auto joins_block = [&](const Loop::Axis& axis) {
      const auto length = static_cast<std::int32_t>(sources_.size());
      return axis.strides[1] == length && axis.extent <= kLargestShuffledBlock / length;
    };
    for (; blocks_.rank() > 1 && joins_block(blocks_.inner()); blocks_ = blocks_.without_inner()) {
      const size_t length = sources_.size();
      sources_.resize(length * blocks_.inner().extent);
      for (size_t i = length; i < sources_.size(); ++i) sources_[i] = sources_[i - length] + blocks_.inner().strides[0];
    }
  }

  Status run(const Arguments& arguments) const override {
    const size_t size = element_size(plan_.input.type);
    const auto copy = size == 1   ? &ShuffleKernel::copy_blocks<1>
                      : size == 2 ? &ShuffleKernel::copy_blocks<2>
                      : size == 4 ? &ShuffleKernel::copy_blocks<4>
                                  : &ShuffleKernel::copy_blocks<8>;
    const std::byte* input = arguments.input(plan_.source).as() + plan_.input_offset * size;
    std::byte* output = arguments.output(0).as() + plan_.output_offset * size;
    const auto copy_range = [&](size_t first, size_t last, size_t /*worker*/) {
      for_each_span(blocks_, static_cast<std::int32_t>(first), static_cast<std::int32_t>(last),
                    [&](const Loop::Offsets& at, size_t count) { (this->*copy)(input, output, at, count); });
    };
    device_.for_ranges(blocks_.count(), static_cast<double>(sources_.size()), copy_range);
    return {};
  }

 private:
  template <std::ptrdiff_t kSize>
  void copy_blocks(const std::byte* input, std::byte* output, Loop::Offsets at, size_t count) const {
    const Loop::Offsets strides = blocks_.inner().strides;
    const std::int32_t* sources = sources_.data();
    const size_t length = sources_.size();
    for (std::ptrdiff_t from = at[0], to = at[1]; count > 0; --count, from += strides[0], to += strides[1]) {
      const std::byte* block = input + from * kSize;
      std::byte* next = output + to * kSize;
#pragma GCC unroll 4
      for (size_t i = 0; i < length; ++i) std::memcpy(next + i * kSize, block + sources[i] * kSize, kSize);
    }
  }

  const CpuDevice& device_;
  MapPlan plan_;
  Loop blocks_;
  std::vector<std::int32_t> sources_;  ///< from a block's first element
};

}  // namespace

Candidate<MapPlan> shuffle_candidate(const CpuDevice& device) {
  return {"shuffle", shuffles_short_rows, no_cost<MapPlan>, [&device](const MapPlan& plan, const std::string& name) {
            return new_kernel<ShuffleKernel>(name, device, plan);
          }};
}

}  // namespace trefoil::cpu
