// Any convolution as a matrix product, by the *indirect GEMM* of Dukhan, "The Indirect Convolution Algorithm" (2019).
//
// The left matrix has a row for each output pixel, which holds the input pixels under its window end to end. The right
// matrix has a column of weights for each output channel. The usual way to get the left matrix, im2col, copies every
// input pixel once for each tap that covers it: nine times for a 3x3 window. But in NHWC the channels of a pixel
// already lie together. So the micro-kernel gets a table with a pointer for each tap of each row, and reads the image
// in place:
//
//     image          pointers for one output pixel         its row, which is never written down
//     a b c .
//     d e f .   ->   [&a, &b, &c, &d, &e, &f, 0, 0, 0]  =  a b c d e f 0 0 0
//     (padding)
//
// A tap outside the image points at a pixel of zeros, so stride, dilation and padding are all in the table, and one
// micro-kernel serves every geometry. Unlike in the paper, the table is filled in at run time, for one block of rows
// at a time. It then stays in L1, and a new image size or address needs nothing to be rebuilt.
//
// The right matrix is packed into *panels*, each as wide as the micro-kernel's tile, in the order in which it is read.
// That does not depend on the image, so constant weights are packed once for all shapes.
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/convolution.h"
#include "cpu/feed.h"
#include "cpu/gemm_blocks.h"
#include "cpu/narrow_panels.h"
#include "cpu/panels.h"
#include "cpu/patches.h"
#include "cpu/phases.h"
#include "cpu/short_rows.h"
#include "cpu/weighted_kernel.h"

namespace trefoil::cpu {
namespace {

/// Micro-kernels take signed bytes, and some take them widened.
const simd::OperandKernel* converter_for(const CpuDevice& device, const simd::GemmKernel& kernel, DataType type) {
  if (is_float(type)) return nullptr;
  for (const simd::OperandKernel* converter : device.processor().operands()) {
    if (converter->input == type && converter->operand_size == kernel.operand_size) return converter;
  }
  return nullptr;
}

class GemmConvolution final : public WeightedKernel {
 public:
  GemmConvolution(const std::string& name, const CpuDevice& device, const simd::GemmKernel& kernel,
                  const ConvolutionPlan& plan)
      : WeightedKernel(name, device, plan),
        kernel_(kernel),
        converter_(converter_for(device, kernel, plan.input.type)),
        operand_size_(kernel.operand_size),
        input_size_(element_size(format_.input)),
        panels_(divide_up<size_t>(plan.group_outputs, kernel.columns)) {
    is_dynamic_ = plan.keeps_sums && kernel.type == DataType::F32;
    const std::int32_t centre = format_.packing_offset();
    input_zero_point_ = plan.input.zero_point - centre;
    weight_zero_point_ = format_.has_zero_point ? plan.weight_quantization.zero_point() - centre : 0;
    if (weight_zero_point_ != 0) {
      summer_ = device.type_kernels(operand_size_ == 1 ? DataType::QASYMM8_SIGNED : DataType::QSYMM16);
    }
    feed_ = feed_for(plan, kernel);
    // Looking for taps that meet only padding pays where they are deep, and a good part of all: on a small image, or
    // with a wide dilation.
    constexpr std::int32_t kLeastSkippedDepth = 64;
    skips_padding_ = kernel.skips_taps && feed_ == Feed::Pointers && plan.group_inputs >= kLeastSkippedDepth &&
                     plan.y.padding >= plan.y.input / 16 + 1;
    if (feed_ != Feed::Pixels) make_padding();
    for (const AxisPhase& y : phases_of(plan.y, plan.transposed)) {
      for (const AxisPhase& x : phases_of(plan.x, plan.transposed)) add_phase(y, x);
    }
    packed_bytes_ += simd::kPanelSlack;
    if (may_narrow(kernel, plan)) format_offset_ = std::exchange(packed_bytes_, packed_bytes_ + kAlignment);
    output_stride_ = plan.output_channels() * size_;
    lay_out_workspace();
  }

 private:
  struct Phase {
    AxisPhase y;
    AxisPhase x;
    size_t taps;   ///< as the micro-kernel sees them: 1 if gathered
    size_t depth;  ///< of each, before it is rounded up to whole steps
    size_t steps;
    size_t panel_bytes;
    size_t packed_offset;
    size_t rows;
    GemmBlocks blocks;
  };

  void make_padding() {
    const size_t row = feed_ == Feed::Gathered ? plan_.x.input : feed_ == Feed::WindowRows ? first_column().input : 0;
    padding_.resize((row * plan_.group_inputs + round_up<size_t>(plan_.group_inputs, kernel_.step)) * operand_size_ +
                    Patches::kOverrun);
    const auto value = static_cast<std::int16_t>(input_zero_point_);
    for (size_t at = 0; at < padding_.size() && value != 0; at += operand_size_) {
      std::memcpy(&padding_[at], &value, operand_size_);
    }
  }

  void add_phase(const AxisPhase& y, const AxisPhase& x) {
    Phase phase{
        y, x, static_cast<size_t>(y.window.size) * x.window.size, static_cast<size_t>(plan_.group_inputs), 0, 0, 0,
        0, {}};
    const size_t joined = joined_taps(feed_, phase.taps, x.window.size);
    phase.taps /= joined;
    phase.depth *= joined;
    phase.steps = divide_up(phase.depth, kernel_.step);
    phase.panel_bytes = round_up(header_bytes(kernel_.columns, kernel_.requantizer) +
                                     format_.bytes(phase.taps * phase.steps * kernel_.step * kernel_.columns),
                                 kAlignment);
    phase.packed_offset = packed_bytes_;
    packed_bytes_ += plan_.groups * panels_ * phase.panel_bytes;
    phase.rows = static_cast<size_t>(plan_.batch) * y.window.output * x.window.output;
    phase.blocks = choose_blocks(device_, kernel_, size_of(phase));
    phases_.push_back(phase);
  }

  double cycles_of(const Phase& phase, size_t rows, size_t panels) const {
    const size_t depth = phase.taps * phase.steps * kernel_.step;
    // A few rows wait for the weights to come from the second-level cache.
    constexpr double kBytesPerCycle = 32;
    const double arithmetic =
        static_cast<double>(rows * kernel_.columns) * (static_cast<double>(depth) / kernel_.macs_per_cycle + 0.25);
    return static_cast<double>(panels) * std::max(arithmetic, static_cast<double>(phase.panel_bytes) / kBytesPerCycle);
  }

  GemmSize size_of(const Phase& phase) const {
    const size_t strides = size_t{1} * phase.y.window.stride * phase.x.window.stride;
    return {phase.rows,
            panels_,
            phase.panel_bytes,
            phase.taps * phase.steps * kernel_.step * operand_size_,
            std::max<size_t>(phase.taps / strides, 1),
            plan_.group_inputs * input_size_,
            plan_.group_outputs * size_,
            divide_up<size_t>(device_.items_for(cycles_of(phase, phase.rows, panels_)), plan_.groups)};
  }

  size_t staged_stride(const Phase& phase) const {
    const size_t bytes = phase.steps * kernel_.step * operand_size_;
    return feed_ == Feed::Pixels ? phase.depth * operand_size_ : round_up(bytes + Patches::kOverrun, Patches::kOverrun);
  }

  size_t input_elements() const {
    return static_cast<size_t>(plan_.batch) * plan_.y.input * plan_.x.input * plan_.input_channels();
  }

  /// For Feed::WindowRows: the window's first column, over the image with its left and right padding written out.
  WindowAxis first_column() const {
    WindowAxis column = plan_.x;
    column.input = (plan_.x.output - 1) * plan_.x.stride + plan_.x.size;
    column.padding = 0;
    column.size = 1;
    return column;
  }

  /// A dynamic layer's image has its padding already, and bytes to spare after it.
  bool pads_rows() const { return feed_ == Feed::WindowRows && (!is_dynamic_ || plan_.groups > 1); }

  /// In that copy of the image, each group has a plane of its own.
  size_t padded_plane_bytes() const {
    return static_cast<size_t>(plan_.batch) * plan_.y.input * first_column().input * plan_.group_inputs * operand_size_;
  }

  void lay_out_workspace() {
    size_t rows = 0;
    std::uint64_t pointers = 0;
    std::uint64_t staged = 0;
    for (const Phase& phase : phases_) {
      rows = std::max(rows, phase.blocks.rows);
      pointers = std::max(pointers, std::uint64_t{phase.blocks.rows} * phase.taps);
      staged = std::max(staged, std::uint64_t{phase.blocks.rows} * staged_stride(phase));
    }
    const bool converts_blocks = converter_ != nullptr && feed_ == Feed::Pixels;
    if (converter_ != nullptr && feed_ == Feed::WindowRows && plan_.groups > 1) {
      converted_row_ = {layout_, device_, std::uint64_t{operand_size_} * plan_.x.input * plan_.input_channels()};
    }
    inputs_ = {layout_, device_, pointers * sizeof(void*)};
    outputs_ = {layout_, device_, rows * sizeof(void*)};
    addends_ = {layout_, device_, plan_.addend_channels > 0 ? rows * sizeof(void*) : 0};
    row_offsets_ = {layout_, device_, weight_zero_point_ != 0 ? rows * sizeof(std::int32_t) : 0};
    staged_ = {layout_, device_, feed_ == Feed::Gathered || converts_blocks ? staged + kAlignment : 0};
    const std::uint64_t pixels = std::uint64_t{1} * plan_.batch * plan_.y.input *
                                 (feed_ == Feed::WindowRows ? first_column().input : plan_.x.input);
    const bool copies_image = pads_rows() || (converter_ != nullptr && !converts_blocks);
    converted_ = layout_.add(copies_image ? pixels * plan_.input_channels() * operand_size_ + kAlignment : 0);
  }

  // ---- Packing ----

  void pack_taps(const Phase& phase, const std::byte* filters, size_t channels, const PanelWriter& writer) const {
    const size_t count = plan_.group_inputs;
    const size_t joined = phase.depth / count;
    // Most often the taps lie end to end, both in the file and in the panel, and are one long run.
    const auto& strides = plan_.weight_strides;
    const bool has_no_gaps = phase.taps == 1 || phase.depth % kernel_.step == 0;
    if (!plan_.transposed && has_no_gaps && strides.input == 1 && strides.tap == plan_.group_inputs) {
      return writer.write(0, filters, channels, phase.taps * phase.depth);
    }
    size_t tap = 0;
    for (std::int32_t i = 0; i < phase.y.window.size; ++i) {
      for (std::int32_t j = 0; j < phase.x.window.size; ++j, ++tap) {
        const std::int32_t tap_y = phase.y.first_tap + i * phase.y.tap_step;
        const std::int32_t tap_x = phase.x.first_tap + j * phase.x.tap_step;
        if (tap_y >= plan_.y.size || tap_x >= plan_.x.size) continue;
        writer.write(tap / joined * phase.steps * kernel_.step + tap % joined * count,
                     filters + format_.bytes<size_t>((tap_y * plan_.x.size + tap_x) * strides.tap), channels, count);
      }
    }
  }

  void pack(const Weights& weights, std::byte* packed) const override {
    const size_t header = header_bytes(kernel_.columns, kernel_.requantizer);
    for (const Phase& phase : phases_) {
      const size_t depth = phase.taps * phase.steps * kernel_.step;
      const auto cycles = static_cast<double>(phase.panel_bytes);
      device_.for_ranges(plan_.groups * panels_, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
        for (size_t index = first; index < last; ++index) {
          std::byte* panel = packed + phase.packed_offset + index * phase.panel_bytes;
          const size_t column = index % panels_ * kernel_.columns;
          const size_t channel = index / panels_ * plan_.group_outputs + column;
          const size_t count = std::min(kernel_.columns, plan_.group_outputs - column);
          const PanelWriter writer(kernel_, plan_, panel + header, phase.panel_bytes - header);
          pack_taps(phase, weights.filter + format_.bytes(channel * plan_.weight_strides.output), count, writer);
          ChannelSums sums[kMostHeaderChannels];
          if (format_.sums == WeightFormat::Sums::Int32) {
            writer.finish_bytes(depth, phase.taps * phase.depth, weight_zero_point_, sums);
          }
          pack_header(weights, channel, count, kernel_.columns, kernel_.requantizer, sums,
                      input_zero_point_ + kernel_.input_offset, panel);
          if (kernel_.inspect != nullptr) kernel_.inspect(panel + header, depth * kernel_.columns);
        }
      });
    }
    if (format_offset_ == 0) return;
    // With many rows the multipliers set the pace, and on some cores widening the weights takes turns from them.
    // Most prompts are within this limit, and the steps that follow one keep the same packed weights.
    constexpr size_t kMostRows = 256;
    const bool has_few_rows = phases_[0].rows <= kMostRows;
    packed[format_offset_] =
        std::byte{has_few_rows ? narrow_panels(kernel_, all_panels(), packed) : simd::kNarrowFormats};
  }

  Panels all_panels() const {
    return {plan_.groups * panels_, header_bytes(kernel_.columns, kernel_.requantizer), phases_[0].panel_bytes};
  }

  // ---- Running ----

  struct Block {
    const Phase& phase;
    size_t group;
    size_t first_row;
    size_t rows;
    size_t worker;
  };

  void convert(const std::byte* from, std::byte* to, size_t count) const { converter_->run({}, &from, to, count); }

  void point_at_rows(const std::byte** table, size_t rows, const std::byte* first, size_t stride) const {
    fill_table(table, rows, first, stride);
    std::fill(table + rows, table + round_up(rows, kernel_.rows), table[rows - 1]);
  }

  Patches patches_of(const std::byte* image, const Block& block) const {
    const size_t depth = plan_.group_inputs * operand_size_;
    const bool is_padded = feed_ == Feed::WindowRows;
    return {block.phase.y.window,
            is_padded ? first_column() : block.phase.x.window,
            image + block.group * (is_padded ? padded_plane_bytes() : depth),
            image + input_elements() * operand_size_,
            is_padded ? depth : plan_.groups * depth,
            depth,
            padding_.data()};
  }

  void feed_block(const Arguments& arguments, const std::byte* image, const Block& block,
                  const std::byte** table) const {
    const Phase& phase = block.phase;
    std::byte* staged = staged_.of(arguments, block.worker);
    const size_t stride = staged_stride(phase);
    if (feed_ == Feed::Pixels) {
      const std::byte* pixels = image + block.first_row * phase.depth * input_size_;
      if (converter_ != nullptr) convert(pixels, staged, block.rows * phase.depth);
      return point_at_rows(table, block.rows, converter_ != nullptr ? staged : pixels, stride);
    }
    const Patches patches = patches_of(image, block);
    if (feed_ != Feed::Gathered) {
      patches.point_at(block.first_row, block.rows, kernel_.rows, table);
      if (skips_padding_ && block.rows > kernel_.few_rows) {
        patches.mark_padding(divide_up(block.rows, kernel_.rows) * phase.taps, kernel_.rows, table);
      }
      return;
    }
    patches.gather(block.first_row, block.rows, staged, stride);
    point_at_rows(table, block.rows, staged, stride);
  }

  // The weights keep their zero point, so its product with each row is taken off the row's sums.
  void sum_rows(const std::byte* image, const Block& block, const std::byte* first_row, std::int32_t* offsets) const {
    const Phase& phase = block.phase;
    if (feed_ == Feed::Pixels || feed_ == Feed::Gathered) {
      summer_->sum_rows(first_row, block.rows, staged_stride(phase), phase.depth, offsets);
    } else {
      patches_of(image, block).sum(block.first_row, block.rows, *summer_, phase.depth, input_zero_point_, offsets);
    }
    const auto raised = static_cast<std::uint32_t>(phase.taps * phase.depth * kernel_.input_offset);
    const auto factor = static_cast<std::uint32_t>(-weight_zero_point_);
    for (size_t row = 0; row < block.rows; ++row)
      offsets[row] = static_cast<std::int32_t>((offsets[row] + raised) * factor);
    std::fill(offsets + block.rows, offsets + round_up(block.rows, kernel_.rows), offsets[block.rows - 1]);
  }

  /// Where each row of the block is in an image of the output's size.
  template <class Pointer>
  void point_at_pixels(const Block& block, Pointer image, size_t pixel_bytes, Pointer* table) const {
    const AxisPhase& y = block.phase.y;
    const AxisPhase& x = block.phase.x;
    Pointer* next = table;
    if (plan_.transposed) {
      for_each_output_run(y.window, x.window, block.first_row, block.rows,
                          [&](size_t n, size_t row, size_t begin, size_t end) {
                            const size_t line = n * plan_.y.output + y.first_output + row * y.output_step;
                            const size_t pixel = line * plan_.x.output + x.first_output + begin * x.output_step;
                            fill_table(next, end - begin, image + pixel * pixel_bytes, x.output_step * pixel_bytes);
                            next += end - begin;
                          });
    } else {
      fill_table(table, block.rows, image + block.first_row * pixel_bytes, pixel_bytes);
    }
    std::fill(table + block.rows, table + round_up(block.rows, kernel_.rows), table[block.rows - 1]);
  }

  void run_block(const Arguments& arguments, const std::byte* image, const std::byte* packed, const Block& block,
                 size_t first_panel, size_t last_panel) const {
    const Phase& phase = block.phase;
    const auto** inputs = inputs_.of<const std::byte*>(arguments, block.worker);
    auto** outputs = outputs_.of<std::byte*>(arguments, block.worker);
    const auto** addends = addends_.of<const std::byte*>(arguments, block.worker);
    auto* row_offsets = weight_zero_point_ != 0 ? row_offsets_.of<std::int32_t>(arguments, block.worker) : nullptr;
    const size_t column = first_panel * kernel_.columns;
    const size_t columns = std::min<size_t>(last_panel * kernel_.columns, plan_.group_outputs) - column;
    const size_t channel = block.group * plan_.group_outputs + column;
    const size_t addend_columns = std::max<size_t>(plan_.addend_channels, channel) - channel;

    feed_block(arguments, image, block, inputs);
    point_at_pixels(block, arguments.output(0).as() + channel * size_, output_stride_, outputs);
    if (addend_columns > 0) {
      point_at_pixels<const std::byte*>(block, arguments.input(plan_.addend_input).as() + channel * size_,
                                        plan_.addend_channels * size_, addends);
      // The epilogue reads a little of each row at a time, and on some cores would wait for memory at every tile.
      for (size_t row = 0; row < block.rows && kernel_.needs_addends_fetched; ++row) {
        for (size_t at = 0; at < std::min(addend_columns, columns) * size_; at += kAlignment) {
          __builtin_prefetch(addends[row] + at);
        }
      }
    }
    if (row_offsets != nullptr) sum_rows(image, block, inputs[0], row_offsets);
    const auto format = format_offset_ != 0 ? std::to_integer<size_t>(packed[format_offset_]) : simd::kNarrowFormats;
    const bool is_narrow = format < simd::kNarrowFormats;
    const size_t panel_bytes = is_narrow ? all_panels().narrow_bytes() : phase.panel_bytes;
    const std::byte* panels = packed + phase.packed_offset;
    const bool has_scale_per_row = is_dynamic_ && plan_.batch > 1;
    const auto* scales = is_dynamic_ ? arguments.input(kDynamicScaleInput).as<simd::DynamicScale>() : nullptr;
    const auto multiply = is_narrow ? kernel_.narrow[format].run : kernel_.run;
    multiply({inputs, outputs, block.rows, phase.taps, phase.steps,
              panels + (block.group * panels_ + first_panel) * panel_bytes, panel_bytes, columns, row_offsets, addends,
              std::min(addend_columns, columns), epilogue_,
              are_weights_far(panels_ * panel_bytes, block.first_row == 0)
                  ? panels + plan_.groups * panels_ * panel_bytes
                  : nullptr,
              has_scale_per_row ? scales + block.first_row : scales, has_scale_per_row});
  }

  void run_phase(const Arguments& arguments, const std::byte* image, const std::byte* packed,
                 const Phase& phase) const {
    const size_t row_blocks = divide_up(phase.rows, phase.blocks.rows);
    const size_t column_blocks = divide_up(panels_, phase.blocks.panels);
    const double cycles = cycles_of(phase, phase.blocks.rows, phase.blocks.panels);
    device_.for_ranges(
        plan_.groups * column_blocks * row_blocks, cycles, [&](size_t first, size_t last, size_t worker) {
          for (size_t item = first; item < last; ++item) {
            const size_t place = item % (row_blocks * column_blocks);
            const size_t row =
                (phase.blocks.are_shared_by_rows ? place / column_blocks : place % row_blocks) * phase.blocks.rows;
            const size_t panel =
                (phase.blocks.are_shared_by_rows ? place % column_blocks : place / row_blocks) * phase.blocks.panels;
            const Block block{phase, item / row_blocks / column_blocks, row,
                              std::min(phase.blocks.rows, phase.rows - row), worker};
            run_block(arguments, image, packed, block, panel, std::min(panel + phase.blocks.panels, panels_));
          }
        });
  }

  void pad_rows(const Arguments& arguments, std::byte* padded) const {
    const size_t channels = plan_.input_channels();
    const size_t width = first_column().input;
    const size_t left = std::min<size_t>(plan_.x.padding, width);
    const size_t inside = std::min<size_t>(plan_.x.input, width - left);
    const size_t pixel_bytes = plan_.group_inputs * operand_size_;
    const size_t plane_bytes = padded_plane_bytes();
    const auto cycles = static_cast<double>(width * (channels * operand_size_ + 16 * (plan_.groups - 1))) / 16;
    device_.for_ranges(plan_.batch * plan_.y.input, cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t y = first; y < last; ++y) {
        const std::byte* from = arguments.input(0).as() + y * plan_.x.input * channels * input_size_;
        std::byte* to = padded + y * width * pixel_bytes;
        if (converter_ != nullptr) {
          std::byte* converted = plan_.groups > 1 ? converted_row_.of(arguments, worker) : to + left * pixel_bytes;
          convert(from, converted, inside * channels);
          from = converted;
        }
        for (std::int32_t group = 0; group < plan_.groups; ++group, from += pixel_bytes, to += plane_bytes) {
          std::memcpy(to, padding_.data(), left * pixel_bytes);
          if (plan_.groups > 1) {
            const auto stride = static_cast<std::ptrdiff_t>(pixel_bytes);
            copy_rows(pixel_bytes, from, plan_.groups * stride, to + left * pixel_bytes, stride, inside);
          } else if (converter_ == nullptr) {
            std::memcpy(to + left * pixel_bytes, from, inside * pixel_bytes);
          }
          std::memcpy(to + (left + inside) * pixel_bytes, padding_.data(), (width - left - inside) * pixel_bytes);
        }
      }
    });
  }

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    const std::byte* image = arguments.input(0).as();
    std::byte* converted = (arguments.temporary + converted_).as();
    // Windows overlap, so the image is converted once for all of them.
    if (pads_rows()) {
      pad_rows(arguments, converted);
      image = converted;
    } else if (converter_ != nullptr && feed_ != Feed::Pixels) {
      device_.for_ranges(input_elements(), 0.1, [&](size_t first, size_t last, size_t /*worker*/) {
        convert(image + first, converted + first * operand_size_, last - first);
      });
      image = converted;
    }
    for (const Phase& phase : phases_) run_phase(arguments, image, packed, phase);
  }

  const simd::GemmKernel& kernel_;
  const simd::OperandKernel* converter_;
  const simd::TypeKernels* summer_ = nullptr;
  size_t operand_size_;
  size_t input_size_;
  size_t panels_;  ///< per group
  Feed feed_;
  bool skips_padding_;
  /// Both as signed bytes.
  std::int32_t input_zero_point_;
  std::int32_t weight_zero_point_;
  std::vector<std::byte> padding_;
  std::vector<Phase> phases_;

  Scratch inputs_;
  Scratch outputs_;
  Scratch addends_;
  Scratch row_offsets_;
  Scratch staged_;
  Scratch converted_row_;
  size_t converted_ = 0;
  /// Of the packed byte that says whether the weights have been narrowed, or 0 if they never are.
  size_t format_offset_ = 0;
};

double phase_count(const ConvolutionPlan& plan) { return plan.transposed ? 1.0 * plan.y.stride * plan.x.stride : 1; }

size_t taps_per_phase(const ConvolutionPlan& plan) {
  if (!plan.transposed) return plan.taps();
  return static_cast<size_t>(divide_up(plan.y.size, plan.y.stride)) * divide_up(plan.x.size, plan.x.stride);
}

// Filling up the tiles can multiply a size. Within this bound on the packed weights and the row of padding, nothing
// that the constructor computes from them overflows.
bool fits_in_memory(const simd::GemmKernel& kernel, const ConvolutionPlan& plan) {
  const auto inputs = static_cast<double>(round_up<size_t>(plan.group_inputs, kernel.step));
  const double column = weight_format(plan).bytes(static_cast<double>(taps_per_phase(plan)) * inputs) + kAlignment;
  const auto columns = static_cast<double>(round_up<size_t>(plan.group_outputs, kernel.columns));
  const Feed feed = feed_for(plan, kernel);
  const double row = (feed == Feed::Gathered     ? 1.0 * plan.x.input
                      : feed == Feed::WindowRows ? 1.0 * plan.x.output * plan.x.size
                                                 : 0) *
                     plan.group_inputs;
  return phase_count(plan) * plan.groups * columns * column + row * static_cast<double>(kernel.operand_size) <
         kTooLarge;
}

}  // namespace

bool Gemm::accepts(const ConvolutionPlan& plan) const {
  const WeightFormat& format = weight_format(plan);
  const DataType input = format.packer == WeightFormat::Packer::ToSigned ? DataType::QASYMM8_SIGNED : format.input;
  if (kernel.type != (plan.keeps_sums ? DataType::S32 : input) || kernel.weight_type != format.packed) return false;
  if (static_cast<size_t>(plan.group_outputs) > kernel.most_columns) return false;
  // Too few zeros follow a gathered row to fill up a step of many floats.
  if (is_float(input) && kernel.group > 1 && plan.group_inputs % kernel.step != 0) return false;
  // Each phase has its own weights, even one that no tap reaches.
  constexpr double kMostPhases = 64 * 64;
  if (phase_count(plan) > kMostPhases) return false;
  // Half kernels add up partial sums in half, which is sound for a few dozen of them. Deeper layers run in float.
  constexpr std::int32_t kMostHalfDepth = 64 * 256;
  return input != DataType::F16 || plan.taps() * plan.group_inputs <= kMostHalfDepth;
}

double Gemm::cost(const ConvolutionPlan& plan) const {
  const size_t pixels = static_cast<size_t>(plan.batch) * plan.y.output * plan.x.output;
  const Feed feed = feed_for(plan, kernel);
  const size_t joined = joined_taps(feed, taps_per_phase(plan), plan.x.size);
  const size_t taps = taps_per_phase(plan) / joined;
  const size_t depth = taps * round_up(joined * plan.group_inputs, kernel.step);
  const size_t pieces = plan.groups > 1 || plan.x.dilation > 1 ? joined : 0;
  const size_t summing =
      plan.weight_quantization.zero_point() != weight_format(plan).packing_offset() ? 6 + depth / 32 : 0;
  const size_t feeding = summing + (feed == Feed::Gathered ? 4 + 2 * pieces + depth * kernel.operand_size / 8 : taps);
  // Some phases have fewer taps than the others if the stride does not divide the window.
  const double share =
      plan.transposed ? plan.taps() / phase_count(plan) / static_cast<double>(taps_per_phase(plan)) : 1;
  const auto usual_depth = static_cast<size_t>(std::ceil(share * static_cast<double>(depth)));
  return plan.groups * (gemm_cycles(device, kernel, pixels, plan.group_outputs, usual_depth) +
                        static_cast<double>(pixels) * static_cast<double>(feeding));
}

// All that the packed bytes depend on besides the layer itself. The height of a tile is not among it.
std::string Gemm::packing() const {
  return join({"gemm ", kernel.columns, "c", kernel.group, "g", kernel.step, "s", kernel.operand_size, "b",
               kernel.requantizer.channels, "r", kernel.input_offset != 0 ? "+" : "",
               kernel.inspect != nullptr ? "!" : "", kernel.narrow != nullptr ? "n" : ""});
}

Result<KernelPointer> Gemm::make(const ConvolutionPlan& plan, const std::string& name) const {
  return fits_in_memory(kernel, plan) ? new_kernel<GemmConvolution>(name, device, kernel, plan) : workspace_too_large();
}

double gemm_cycles(const CpuDevice& device, const simd::GemmKernel& kernel, size_t rows, size_t columns, size_t depth) {
  const double each =
      static_cast<double>(round_up(depth, kernel.step)) / kernel.macs_per_cycle + kernel.finishing_cycles;
  const double ragged_edge = columns % kernel.columns != 0 && !kernel.masks_columns ? 10 : 0;
  const bool suits_cores = (kernel.cores == simd::Cores::InOrder) == device.processor().is_in_order;
  const double slowdown = suits_cores ? 1 : 1.2;
  if (rows <= kernel.few_rows) {
    // A row by itself needs a load for each multiply, and runs at half the speed.
    const size_t swept = round_up(columns, kernel.columns * kernel.panels_at_once);
    return 2 * static_cast<double>(rows) * static_cast<double>(swept) * each * slowdown;
  }
  // A half tile loads as many weights as a whole one.
  const size_t rest = rows % kernel.rows;
  const double last_tile = rest == 0 ? 0 : rest <= kernel.rows / 2 ? 0.7 : 1;
  return (static_cast<double>(rows - rest) + last_tile * static_cast<double>(kernel.rows)) *
         (static_cast<double>(round_up(columns, kernel.columns)) * each + ragged_edge) * slowdown;
}

void add_gemm_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device) {
  for (const simd::GemmKernel* kernel : device.processor().gemm()) {
    const Gemm gemm{device, *kernel};
    table.push_back({kernel->name, [gemm](const ConvolutionPlan& plan) { return gemm.accepts(plan); },
                     [gemm](const ConvolutionPlan& plan) { return gemm.cost(plan); },
                     [gemm](const ConvolutionPlan& plan, const std::string& name) {
                       return without_overflow(plan, gemm.make(plan, name));
                     },
                     gemm.packing()});
  }
}

}  // namespace trefoil::cpu
