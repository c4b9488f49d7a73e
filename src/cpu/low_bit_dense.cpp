// Packing and scheduling for the micro-kernels of kernels/low_bit.h.
//
// Where the input may not be quantised, the same kernels still serve. A row is split into three int8 *parts*, each of
// which holds what the one before has rounded away. Together they have 24 bits of the largest input in each chunk, and
// three integer products cost about what one in float would.
#include "cpu/low_bit_dense.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/half.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "ops/general.h"
#include "reference/reference.h"
#include "reference/transformer.h"

namespace trefoil::cpu {
namespace {

using simd::kChunk;
using simd::QuantizedChunk;

// A single row of 4-bit weights waits for memory. Some kernels can multiply a second part meanwhile, which takes nearly
// all the rounding error out of a decoding step.
size_t parts_for(const LowBitDensePlan& plan, const simd::LowBitKernel& kernel) {
  if (!plan.may_quantize_input) return 3;
  return plan.rows == 1 && plan.bits == 4 && kernel.outruns_memory ? 2 : 1;
}

class LowBitDenseKernel final : public Kernel {
 public:
  LowBitDenseKernel(const std::string& name, const CpuDevice& device, const simd::LowBitKernel& kernel,
                    const LowBitDensePlan& plan)
      : Kernel(name),
        device_(device),
        kernel_(kernel),
        plan_(plan),
        parts_(parts_for(plan, kernel)),
        chunks_per_block_(divide_up<size_t>(plan.block_size, kChunk)),
        blocks_(plan.blocks()),
        chunks_(blocks_ * chunks_per_block_),
        panels_(divide_up<size_t>(plan.outputs, kernel.columns)),
        tile_rows_(tile_rows_for(plan.rows * parts_)),
        band_rows_(std::min(std::clamp<size_t>(kBandBytes / sizeof(QuantizedChunk) / chunks_ / parts_ / kernel.rows, 1,
                                               256 / kernel.rows) *
                                kernel.rows,
                            static_cast<size_t>(plan.rows))) {
    WorkspaceLayout packed;
    packed.add(sizeof(Header));
    bias_ = packed.add(std::uint64_t{panels_} * kernel.columns * (plan.has_bias ? sizeof(float) : 0));
    first_panel_ = packed.add(panel_bytes(/*has_short_scales=*/false) * panels_);
    packed_bytes_ = packed.size();

    layout_.add(plan.constant_weights ? 0 : packed_bytes_);
    // A kernel may start to load the row after a tile's last, so there is one chunk to spare.
    inputs_ =
        layout_.add((std::uint64_t{chunks_} * round_up(parts_ * plan.rows, tile_rows_) + 1) * sizeof(QuantizedChunk));
    tiles_ = Scratch(layout_, device, band_rows_ * parts_ * kernel.columns * sizeof(float));
  }

  WorkspaceSize workspace() const override { return {layout_.size(), plan_.constant_weights ? packed_bytes_ : 0}; }
  bool packs(size_t input) const override { return plan_.constant_weights && input > 0; }

  Status prepare(const Arguments& arguments) const override {
    if (plan_.constant_weights) pack(arguments, arguments.persistent.as());
    return {};
  }

  Status run(const Arguments& arguments) const override {
    std::byte* packed = (plan_.constant_weights ? arguments.persistent : arguments.temporary).as();
    if (!plan_.constant_weights) pack(arguments, packed);
    auto* inputs = (arguments.temporary + inputs_).as<QuantizedChunk>();
    const float* input = arguments.input(0).as<float>();
    const size_t rows = plan_.rows;
    device_.for_ranges(divide_up(rows, tile_rows_), 25.0 * static_cast<double>(chunks_ * parts_ * tile_rows_),
                       [&](size_t first, size_t last, size_t /*worker*/) {
                         for (size_t row = first * tile_rows_; row < last * tile_rows_; row += tile_rows_) {
                           quantize_tiles(header_of(packed), input, row, std::min(row + tile_rows_, rows), inputs);
                         }
                       });

    // A single row waits for memory, which costs about as much as two more rows would.
    const double cycles = 8.0 * static_cast<double>(chunks_ * (band_rows_ * parts_ + 2));
    float* output = arguments.output(0).as<float>();
    const size_t bands = divide_up<size_t>(plan_.rows, band_rows_);
    device_.for_ranges(bands * panels_, cycles, [&](size_t first, size_t last, size_t worker) {
      float* tile = tiles_.of<float>(arguments, worker);
      for (size_t band = first / panels_; band * panels_ < last; ++band) {
        const size_t end = std::min(last - band * panels_, panels_);
        for (size_t panel = std::max(first, band * panels_) - band * panels_; panel < end;) {
          panel += multiply(inputs, packed, band * band_rows_, panel, end, tile, output);
        }
      }
    });
    return {};
  }

  /// Packing drops whatever a row has beyond its depth.
  bool keeps_whole_rows() const { return plan_.depth == std::int64_t{plan_.row_bytes} * 8 / plan_.bits; }

  /// Undoes `pack` for the weights of one output.
  [[gnu::cold]] void unpack_row(const std::byte* packed, size_t channel, std::uint8_t* row) const {
    const Header& header = header_of(packed);
    const size_t columns = kernel_.columns;
    const unsigned flip = !kernel_for(header).is_signed ? 0 : plan_.bits == 8 ? 0x80 : 0x88;
    const std::byte* from = packed + first_panel_ + channel % columns * 4 +
                            channel / columns * static_cast<size_t>(panel_bytes(header.has_short_scales));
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

 private:
  /// A band of quantised rows meets every panel, and so should stay in the second-level cache.
  static constexpr size_t kBandBytes = 192 << 10;

  /// What follows from the values of the weights, which only `pack` sees.
  struct Header {
    /// Scales that come from bfloat16 weights need only their upper halves. With blocks of 32, that takes a tenth off
    /// what each token must read from memory.
    bool has_short_scales;
    float norm_limit;  ///< for the coarse kernel, or 0 if it is not used
  };

  size_t tile_rows_for(size_t rows) const {
    return std::min(kernel_.rows, rows <= 2 ? std::max<size_t>(rows, 1) : round_up<size_t>(rows, 4));
  }

  static const Header& header_of(const std::byte* packed) { return *reinterpret_cast<const Header*>(packed); }
  const simd::LowBitKernel& kernel_for(const Header& header) const {
    const simd::LowBitKernel* twin = blocks_ == 1 ? kernel_.for_one_block : nullptr;
    return twin != nullptr && (!twin->is_coarse || header.norm_limit > 0) ? *twin : kernel_;
  }

  std::uint64_t panel_bytes(bool has_short_scales) const {
    const std::uint64_t per_block = (has_short_scales ? 2 : 4) + (plan_.has_zero_points ? 1 : 0);
    return std::min((std::uint64_t{chunks_} * kChunk * plan_.bits / 8 + per_block * blocks_) * kernel_.columns,
                    kTooLarge);
  }

  /// The depths of a chunk. A block's last chunk may be short, and the last block's may be empty.
  struct Depths {
    size_t first;
    size_t count;
  };
  Depths depths_of(size_t block, size_t chunk) const {
    const size_t end = std::min<size_t>((block + 1) * plan_.block_size, plan_.depth);
    const size_t first = std::min(block * plan_.block_size + chunk * kChunk, end);
    return {first, std::min(kChunk, end - first)};
  }

  /// The largest norm of 16 inputs that cannot overflow a sum of the coarse kernel, or 0 if that is too coarse.
  float norm_limit_for(const std::uint8_t* weights) const {
    if (kernel_.for_one_block == nullptr || !kernel_.for_one_block->is_coarse || !plan_.may_quantize_coarsely ||
        blocks_ > 1)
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
  void pack_chunk(const std::uint8_t* row, Depths depths, bool is_signed, std::byte* to) const {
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
  void pack(const Arguments& arguments, std::byte* packed) const {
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

  /// Where a part of a row has its first chunk. Parts are counted through all the rows.
  QuantizedChunk* start_of(QuantizedChunk* inputs, size_t part) const {
    return inputs + part / tile_rows_ * tile_rows_ * chunks_ + part % tile_rows_;
  }

  void quantize_row(const Header& header, const float* row, size_t first_part, QuantizedChunk* inputs) const {
    // Blocks of whole chunks need no filling up, and so are all one run.
    const bool is_one_run = plan_.block_size % kChunk == 0;
    const size_t run = is_one_run ? plan_.depth : plan_.block_size;
    const size_t run_chunks = is_one_run ? chunks_ : chunks_per_block_;
    for (size_t chunk = 0, count = 0; chunk < chunks_; chunk += count) {
      count = std::min(simd::kMostChunksAtOnce, run_chunks - chunk % run_chunks);
      const size_t end = std::min<size_t>((chunk / run_chunks + 1) * run, plan_.depth);
      const size_t first = std::min(chunk / run_chunks * run + chunk % run_chunks * kChunk, end);
      const float* from = row + first;
      float rest[simd::kMostChunksAtOnce * kChunk];
      if (end - first < count * kChunk) {
        std::fill(std::copy_n(from, end - first, rest), rest + count * kChunk, 0);
        from = rest;
      }
      for (size_t part = 0; part < parts_; ++part, from = rest) {
        kernel_for(header).quantize({from, count, start_of(inputs, first_part + part) + chunk * tile_rows_, tile_rows_,
                                     part + 1 < parts_ ? rest : nullptr, header.norm_limit});
      }
    }
  }

  /// For rows whose parts begin a tile. Spare rows at the end of the last tile are zeros.
  void quantize_tiles(const Header& header, const float* input, size_t first, size_t end,
                      QuantizedChunk* inputs) const {
    for (size_t row = first; row < end; ++row) quantize_row(header, input + row * plan_.depth, row * parts_, inputs);
    if (kernel_.prepare == nullptr) return;
    for (size_t part = end * parts_; part % tile_rows_ != 0; ++part) {
      QuantizedChunk* const spare = start_of(inputs, part);
      for (size_t at = 0, stride = tile_rows_, last = chunks_ * stride; at < last; at += stride) spare[at] = {};
    }
    for (size_t part = first * parts_; part < end * parts_; part += tile_rows_) {
      kernel_.prepare(start_of(inputs, part), chunks_, tile_rows_);
    }
  }

  /// Returns how many panels it has done: all the whole ones if they can go straight to the output, or else one.
  size_t multiply(const QuantizedChunk* inputs, const std::byte* packed, size_t first_row, size_t panel,
                  size_t end_panel, float* tile, float* output) const {
    const size_t first_column = panel * kernel_.columns;
    const size_t columns = std::min(kernel_.columns, plan_.outputs - first_column);
    const size_t rows = std::min(band_rows_, plan_.rows - first_row);
    const float* bias = plan_.has_bias ? reinterpret_cast<const float*>(packed + bias_) + first_column : nullptr;
    output += first_row * plan_.outputs + first_column;
    const bool has_short_scales = header_of(packed).has_short_scales;
    const auto stride = static_cast<size_t>(panel_bytes(has_short_scales));
    const bool is_direct = parts_ <= 2 && columns == kernel_.columns;
    const size_t panels = is_direct ? std::min(end_panel, plan_.outputs / kernel_.columns) - panel : 1;
    const simd::LowBitKernel& kernel = kernel_for(header_of(packed));
    kernel.multiply({inputs + first_row * parts_ * chunks_, rows * parts_, tile_rows_,
                     packed + first_panel_ + panel * stride, panels, stride, blocks_, chunks_per_block_,
                     plan_.has_zero_points, has_short_scales, is_direct ? bias : nullptr, is_direct ? output : tile,
                     is_direct ? plan_.outputs : kernel_.columns, is_direct && parts_ == 2});
    for (size_t row = 0; row < rows && !is_direct; ++row, output += plan_.outputs) {
      float* sums = tile + row * parts_ * kernel_.columns;
      for (size_t part = parts_ - 1; part > 0; --part) {
        for (size_t i = 0; i < columns; ++i) sums[i + (part - 1) * kernel_.columns] += sums[i + part * kernel_.columns];
      }
      for (size_t i = 0; i < columns; ++i) output[i] = bias != nullptr ? sums[i] + bias[i] : sums[i];
    }
    return panels;
  }

  const CpuDevice& device_;
  const simd::LowBitKernel& kernel_;
  LowBitDensePlan plan_;
  size_t parts_;
  size_t chunks_per_block_;
  size_t blocks_;
  size_t chunks_;  ///< of a row
  size_t panels_;
  size_t tile_rows_;
  size_t band_rows_;
  size_t bias_;  ///< where it is packed
  size_t first_panel_;
  size_t packed_bytes_;
  WorkspaceLayout layout_;
  size_t inputs_;
  Scratch tiles_;
};

class PackedGatherKernel final : public Kernel {
 public:
  PackedGatherKernel(std::shared_ptr<const Kernel> dense, const GatherPlan& plan)
      : Kernel("gather_from_packed"), dense_(std::move(dense)), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    const Address indices = arguments.input(1);
    if (plan_.range != IndexRange::Unchecked && arguments.reports_bad_indices) {
      const std::optional<std::int64_t> bad = reference::find_bad_index(plan_, indices.as());
      if (bad) return ops::bad_index(*bad, plan_.length, plan_.range);
    }
    auto* to = arguments.output(0).as<std::uint8_t>();
    for (std::int32_t i = 0; i < plan_.count; ++i, to += plan_.row_bytes) {
      const std::int64_t index =
          plan_.index_type == DataType::S64 ? indices.as<std::int64_t>()[i] : indices.as<std::int32_t>()[i];
      // As in the reference, the clamp only keeps every read inside the weights.
      const auto row = std::clamp<std::int64_t>(index < 0 ? index + plan_.length : index, 0, plan_.length - 1);
      static_cast<const LowBitDenseKernel&>(*dense_).unpack_row(arguments.persistent.as(), static_cast<size_t>(row),
                                                                to);
    }
    return {};
  }

 private:
  std::shared_ptr<const Kernel> dense_;
  GatherPlan plan_;
};

}  // namespace

// Of the candidates below, only the reference packs nothing.
bool can_gather_from(const Kernel& dense) {
  return !dense.packing().empty() && &dense.without_staging() == &dense &&
         static_cast<const LowBitDenseKernel&>(dense).keeps_whole_rows();
}

Result<KernelPointer> gather_from(std::shared_ptr<const Kernel> dense, const GatherPlan& plan) {
  return new_kernel<PackedGatherKernel>(std::move(dense), plan);
}

template <>
KernelTable<LowBitDensePlan> kernel_table(Device& device) {
  KernelTable<LowBitDensePlan> table{reference_candidate<LowBitDensePlan>()};
  const CpuDevice& cpu = CpuDevice::of(device);
  for (const simd::LowBitKernel* kernel : cpu.processor().low_bit()) {
    table.push_back({kernel->name, [kernel](const LowBitDensePlan& plan) { return plan.bits == kernel->bits; },
                     [kernel, &cpu](const LowBitDensePlan& /*plan*/) {
                       return kernel->is_for_in_order_cores && cpu.processor().is_in_order ? 0.0 : 1.0;
                     },
                     [kernel, &cpu](const LowBitDensePlan& plan, const std::string& name) {
                       return new_kernel<LowBitDenseKernel>(name, cpu, *kernel, plan);
                     },
                     kernel->name});
  }
  return table;
}

}  // namespace trefoil::cpu
